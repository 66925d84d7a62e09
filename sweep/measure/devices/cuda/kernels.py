"""Generating, auditing, the reference and comparing, as kernel launches."""

import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sweep.backends.protocol import Addresses
from sweep.measure.devices.cuda import arguments
from sweep.measure.devices.cuda.arguments import WALKS
from sweep.measure.devices.cuda.queued_device import QueuedDevice
from sweep.measure.devices.device import (
    POISON,
    Audit,
    Buffer,
    Errors,
    Pending,
    Piece,
    Preparation,
    Tolerance,
)
from sweep.measure.devices.sources import Source, normal_quantiles
from sweep.measure.devices.turns import Turns

ALL_ONES = 2**64 - 1
COMPILE_OPTIONS = ("--std=c++17",)


def source_code(file: Path, preludes: tuple[str, ...] = ("half.cu", "types.cu")) -> str:
    return "\n".join(each.read_text() for each in (*map(Path(__file__).with_name, preludes), file))


def _audit_of(buffer: Buffer, result: Pending[bytearray]) -> Audit:
    digest, inverted = struct.unpack_from("QQ", result())
    stray = (inverted ^ ALL_ONES) * buffer.tensor.element_size - buffer.guard if inverted else None
    return Audit(digest, stray)


class Kernels(QueuedDevice):
    """The part of a device that our kernels provide."""

    def __init__(self, turns: Turns) -> None:
        super().__init__(turns)
        table = normal_quantiles().tobytes()
        self._quantiles = self.allocate(len(table))
        self.upload(self._quantiles.ptr, table)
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
