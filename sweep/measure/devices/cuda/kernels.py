"""Generating, auditing, the reference and comparing, as kernel launches with one read-back for many."""

import struct
from abc import ABC, abstractmethod
from pathlib import Path

from sweep.backends.protocol import Addresses
from sweep.measure.devices.cuda import arguments
from sweep.measure.devices.device import (
    POISON,
    Allocation,
    Audit,
    Buffer,
    Errors,
    KernelCall,
    Pending,
    Piece,
    Preparation,
    Tolerance,
)
from sweep.measure.devices.sources import Source, normal_quantiles

SLOT_BYTES, SLOTS = 64, 256
ALL_ONES = 2**64 - 1
COMPILE_OPTIONS = ("--std=c++17",)


def source_code(file: Path, preludes: tuple[str, ...] = ("half.cu", "types.cu")) -> str:
    return "\n".join(each.read_text() for each in (*map(Path(__file__).with_name, preludes), file))


class Kernels(ABC):
    """The part of a device that our kernels provide, over the few primitives that they need."""

    def __init__(self) -> None:
        table = normal_quantiles().tobytes()
        self._quantiles, self._slots = self.allocate(len(table)), self.allocate(SLOTS * SLOT_BYTES)
        self.upload(self._quantiles.ptr, table)
        self.fill(self._slots.ptr, 0, SLOTS * SLOT_BYTES)
        self._awaited: list[bytearray] = []

    @abstractmethod
    def allocate(self, size: int) -> Allocation: ...

    @abstractmethod
    def upload(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def fill(self, address: int, byte: int, size: int) -> None: ...

    @abstractmethod
    def read(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def launch(self, call: KernelCall) -> None: ...

    def _slot(self) -> tuple[int, Pending[bytearray]]:
        """A zeroed place on the device for a kernel's result, and the way to get that."""
        if len(self._awaited) == SLOTS:
            self._read_back()
        content = bytearray()
        self._awaited.append(content)

        def result() -> bytearray:
            if not content:
                self._read_back()
            return content

        return self._slots.ptr + (len(self._awaited) - 1) * SLOT_BYTES, result

    def _read_back(self) -> None:
        data = self.read(self._slots.ptr, len(self._awaited) * SLOT_BYTES)
        self.fill(self._slots.ptr, 0, len(data))
        for index, content in enumerate(self._awaited):
            content += data[index * SLOT_BYTES :][:SLOT_BYTES]
        self._awaited = []

    def poison(self, address: int, size: int) -> None:
        self.fill(address, POISON, size)

    def prepare(self, preparation: Preparation, addresses: Addresses) -> None:
        for call in preparation.kernel_calls(addresses):
            self.launch(call)

    def write(self, buffer: Buffer, source: Source) -> Pending[int]:
        audit = self._walk(buffer, source, writes=True)
        return lambda: audit().hash

    def audit(self, buffer: Buffer, source: Source | None = None) -> Pending[Audit]:
        return self._walk(buffer, source, writes=False)

    def _walk(self, buffer: Buffer, source: Source | None, writes: bool) -> Pending[Audit]:
        slot, result = self._slot()
        self.launch(arguments.walk(buffer, source, writes, self._quantiles.ptr, slot))

        def audit() -> Audit:
            digest, inverted = struct.unpack_from("QQ", result())
            stray = (inverted ^ ALL_ONES) * buffer.tensor.element_size - buffer.guard if inverted else None
            return Audit(digest, stray)

        return audit

    def reference(self, piece: Piece, addresses: Addresses, into: int) -> None:
        self.fill(into, 0, piece.expected_bytes)
        for call in piece.kernel_calls(addresses, into):
            self.launch(call)

    def compare(self, piece: Piece, result: int, expected: int, tolerance: Tolerance) -> Pending[Errors]:
        slot, content = self._slot()
        self.launch(arguments.compare(piece, result, expected, tolerance, slot))

        def errors() -> Errors:
            beyond, fractions, inverted, worst, squares = struct.unpack_from("QQQdd", content())
            return Errors(beyond, fractions, inverted ^ ALL_ONES if inverted else None, worst, squares)

        return errors
