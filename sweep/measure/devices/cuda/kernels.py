"""Generating, auditing, the reference and comparing, as kernel launches with one read-back for many."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TypeVar

from sweep.backends.protocol import Addresses, Declined, Failed
from sweep.measure.devices.cuda import arguments
from sweep.measure.devices.cuda.arguments import WALKS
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
from sweep.measure.devices.turns import Turns
from sweep.measure.devices.work_queue import WorkQueue
from sweep.measure.task import Notify

T = TypeVar("T")

SLOT_BYTES, SLOTS = 64, 256
ALL_ONES = 2**64 - 1
COMPILE_OPTIONS = ("--std=c++17",)


def source_code(file: Path, preludes: tuple[str, ...] = ("half.cu", "types.cu")) -> str:
    return "\n".join(each.read_text() for each in (*map(Path(__file__).with_name, preludes), file))


def _audit_of(buffer: Buffer, result: Pending[bytearray]) -> Audit:
    digest, inverted = struct.unpack_from("QQ", result())
    stray = (inverted ^ ALL_ONES) * buffer.tensor.element_size - buffer.guard if inverted else None
    return Audit(digest, stray)


class Kernels(ABC):
    """The part of a device that our kernels provide, over the few primitives that they need.

    The primitives add their work to `queue`.
    """

    def __init__(self, turns: Turns) -> None:
        self.queue = WorkQueue(turns, self.wait)
        table = normal_quantiles().tobytes()
        self._quantiles, self._slots = self.allocate(len(table)), self.allocate(SLOTS * SLOT_BYTES)
        self.upload(self._quantiles.ptr, table)
        self._awaited: list[bytearray] = []
        self.synchronize()

    @abstractmethod
    def allocate(self, size: int) -> Allocation: ...

    @abstractmethod
    def upload(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def fill(self, address: int, byte: int, size: int) -> None: ...

    @abstractmethod
    def download(self, address: int, into: bytearray) -> None: ...

    @abstractmethod
    def launch(self, call: KernelCall) -> None: ...

    @abstractmethod
    def wait(self) -> None:
        """For the work that has been issued. Raises DeviceLost."""

    def following(self, notify: Notify) -> Notify:
        return self.queue.following(notify)

    def alone(self) -> AbstractContextManager[None]:
        return self.queue.alone()

    def synchronize(self) -> None:
        """Every result that is awaited comes back in the same turn."""
        awaited, self._awaited = self._awaited, []
        if data := bytearray(len(awaited) * SLOT_BYTES):
            self.download(self._slots.ptr, data)
        self.queue.issue()
        self.wait()
        for index, content in enumerate(awaited):
            content += data[index * SLOT_BYTES : (index + 1) * SLOT_BYTES]

    def queued_result(self, work: Callable[[], T]) -> Pending[T]:
        """For a plan's calls. What the library raises is kept for the caller, and the queue goes on."""
        outcome = Future[T]()

        def attempt() -> None:
            try:
                outcome.set_result(work())
            except (Declined, Failed, MemoryError) as error:
                outcome.set_exception(error)

        def result() -> T:
            if not outcome.done():
                self.synchronize()
            return outcome.result(timeout=0)

        self.queue.add(attempt)
        return result

    def read(self, address: int, size: int) -> bytes:
        self.download(address, data := bytearray(size))
        self.synchronize()
        return bytes(data)

    def _slot(self) -> tuple[int, Pending[bytearray]]:
        """A zeroed place on the device for a kernel's result, and the way to get that."""
        if not self._awaited:
            self.fill(self._slots.ptr, 0, SLOTS * SLOT_BYTES)
        content = bytearray()
        self._awaited.append(content)

        def result() -> bytearray:
            if not content:
                self.synchronize()
            return content

        return self._slots.ptr + (len(self._awaited) - 1) * SLOT_BYTES, result

    def _make_room(self, slots: int) -> None:
        if len(self._awaited) + slots > SLOTS:
            self.synchronize()

    def poison(self, address: int, size: int) -> None:
        self.fill(address, POISON, size)

    def prepare(self, preparation: Preparation, addresses: Addresses) -> None:
        for call in preparation.kernel_calls(addresses):
            self.launch(call)

    def write(self, buffer: Buffer, source: Source) -> Pending[int]:
        [audit] = self._walk([buffer], source, writes=True)
        return lambda: audit().hash

    def audit(self, buffer: Buffer, source: Source | None = None) -> Pending[Audit]:
        return self._walk([buffer], source, writes=False)[0]

    def audit_all(self, buffers: Sequence[Buffer]) -> list[Pending[Audit]]:
        starts = range(0, len(buffers), WALKS)
        return [each for at in starts for each in self._walk(buffers[at : at + WALKS], None, writes=False)]

    def _walk(self, buffers: Sequence[Buffer], source: Source | None, writes: bool) -> list[Pending[Audit]]:
        self._make_room(len(buffers))
        slots, quantiles = [(buffer, *self._slot()) for buffer in buffers], self._quantiles.ptr
        walks = [arguments.walk(buffer, source, writes, quantiles, slot) for buffer, slot, _ in slots]
        self.launch(arguments.walk_all(walks))
        return [partial(_audit_of, buffer, result) for buffer, _, result in slots]

    def reference(self, piece: Piece, addresses: Addresses, into: int) -> None:
        self.fill(into, 0, piece.expected_bytes)
        for call in piece.kernel_calls(addresses, into):
            self.launch(call)

    def compare(self, piece: Piece, result: int, expected: int, tolerance: Tolerance) -> Pending[Errors]:
        self._make_room(1)
        slot, content = self._slot()
        self.launch(arguments.compare(piece, result, expected, tolerance, slot))

        def errors() -> Errors:
            beyond, fractions, inverted, worst, squares = struct.unpack_from("QQQdd", content())
            return Errors(beyond, fractions, inverted ^ ALL_ONES if inverted else None, worst, squares)

        return errors
