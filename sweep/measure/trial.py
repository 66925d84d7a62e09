"""A case's data and reference on the device, and the checking of one launch against them."""

import math
import time
from dataclasses import dataclass

import numpy as np

from sweep.backends.host_memory import Array, to_values
from sweep.backends.protocol import Addresses, Executable
from sweep.cases.case import Case, Tensor
from sweep.cases.strides import memory_order
from sweep.measure.data import source_of
from sweep.measure.device import Audit, Buffer, Device, Errors, Pending, Tolerance
from sweep.measure.memory import Memory
from sweep.measure.pieces import Piece, pieces_of


@dataclass(frozen=True)
class Stray:
    """A write where none belongs."""

    role: str
    buffer: Buffer
    offset: int


def stray_of(role: str, buffer: Buffer, audit: Audit) -> Stray | None:
    return None if audit.stray is None else Stray(role, buffer, audit.stray)


@dataclass(frozen=True)
class Comparison:
    beyond: int
    fractions: int
    worst: float
    """The largest error over its bound."""
    norm: float
    """The errors' root mean square over its bound."""
    example: str | None

    @property
    def is_within(self) -> bool:
        return not self.beyond and self.norm <= 1


@dataclass(frozen=True)
class Observation:
    """What one launch did."""

    stray: Stray | None
    output_hash: int
    seconds: float
    """By the host's clock: only a rough figure."""
    errors: Comparison


def addresses_of(buffers: dict[str, Buffer]) -> Addresses:
    return {role: buffer.address for role, buffer in buffers.items()}


def workspace_for(executable: Executable, memory: Memory) -> Buffer:
    return memory.buffer(Tensor((executable.workspace_bytes,), (1,)), None)


class Trial:
    """One set of inputs: small integers if `exact`, else real values. It lives in the memory's scope."""

    def __init__(
        self, device: Device, memory: Memory, case: Case, seed: int, exact: bool, result: Buffer
    ) -> None:
        self.case, self.exact, self.result = case, exact, result
        self._device = device
        roles = [role for role in case.tensors if role != case.result_role]
        self.inputs = {role: memory.buffer(case.tensors[role], case.dtype, case.alignment) for role in roles}
        self._sources = {role: source_of(case, seed, role, exact) for role in roles}
        self._pieces = pieces_of(case, device.piece_elements)
        self._expected = memory.take(8 * self._pieces[0].expected.size)
        self.renew()

    def renew(self) -> None:
        """Make the inputs again and forget the reference: a faulty plan may have written over either."""
        self._hashes = {role: self._device.write(self.inputs[role], s) for role, s in self._sources.items()}
        self._held: Piece | None = None

    @property
    def input_hash(self) -> int:
        return sum(digest() for digest in self._hashes.values()) % 2**64

    def _hold(self, piece: Piece) -> None:
        if self._held is not piece:
            self._device.reference(piece, addresses_of(self.inputs), self._expected)
            self._held = piece

    def buffers(self, workspace: Buffer) -> dict[str, Buffer]:
        return {**self.inputs, self.case.result_role: self.result, "workspace": workspace}

    def prepare(self) -> None:
        """Enqueue the reference, or its first piece."""
        self._hold(self._pieces[0])

    def observe(self, executable: Executable, workspace: Buffer, tolerance: Tolerance) -> Observation:
        device, buffers = self._device, self.buffers(workspace)
        self.prepare()
        for buffer in (self.result, workspace):
            device.poison(buffer.start, buffer.total_bytes)
        launch, start = executable.bind(addresses_of(buffers), device.stream), time.perf_counter()
        launch()
        device.synchronize()
        seconds = time.perf_counter() - start
        result, strays = device.audit(self.result), self.watch(buffers, but=self.case.result_role)
        comparison = self.compare(tolerance)
        stray = strays() or stray_of(self.case.result_role, self.result, result())
        return Observation(stray, result().hash, seconds, comparison)

    def watch(self, buffers: dict[str, Buffer], but: str | None = None) -> Pending[Stray | None]:
        """The first write to these buffers that is no business of a plan's."""
        audits = {role: self._device.audit(buffer) for role, buffer in buffers.items() if role != but}

        def first() -> Stray | None:
            for role, audit in audits.items():
                changed = role in self._hashes and audit().hash != self._hashes[role]()
                located = self._device.audit(buffers[role], self._sources[role]) if changed else audit
                if stray := stray_of(role, buffers[role], located()):
                    return stray
            return None

        return first

    def compare(self, tolerance: Tolerance) -> Comparison:
        """The result of the last launch with the reference."""
        parts, example = [], None
        for piece in self._pieces:
            self._hold(piece)
            parts.append(self._device.compare(piece, self.result.address, self._expected, tolerance)())
            example = example or self._example(piece, parts[-1])
        # A few elements say little about a mean, so one of them may use its whole bound.
        allowed = math.hypot(tolerance.rms * math.sqrt(self.result.tensor.size), tolerance.absolute)
        return Comparison(
            beyond=sum(part.beyond for part in parts),
            fractions=sum(part.fractions for part in parts),
            worst=max(part.worst for part in parts),
            norm=math.sqrt(sum(part.squares for part in parts)) / allowed,
            example=example,
        )

    def glance(self, result: Buffer, tolerance: Tolerance) -> Pending[Errors]:
        """Compare a result that lies elsewhere, as far as the reference is at hand."""
        piece = self._held or self._pieces[0]
        self._hold(piece)
        return self._device.compare(piece, result.address, self._expected, tolerance)

    def _example(self, piece: Piece, errors: Errors) -> str | None:
        if errors.first is None:
            return None
        role, dims = self.case.result_role, piece.expected.dims
        order = memory_order(len(dims), self.case.layout)
        digits = dict(zip(order, np.unravel_index(errors.first, [dims[axis] for axis in order]), strict=True))
        index = [corner + int(digits[axis]) for axis, corner in enumerate(piece.corners[role])]
        offset = sum(i * stride for i, stride in zip(index, self.result.tensor.strides, strict=True))
        size = self.result.element_size
        raw = self._device.read(self.result.address + offset * size, size)
        [wanted] = np.frombuffer(self._device.read(self._expected + 8 * errors.first, 8))
        [got] = to_values(np.frombuffer(raw, f"u{size}"), self.case.dtype)
        return f"{index} is {'unwritten' if raw == bytes([255] * size) else f'{got:.9g}'}, not {wanted:.9g}"

    def download(self) -> tuple[Array, Array] | None:
        """The last result and the reference, unless they are too large to be held whole."""
        if len(self._pieces) > 1:
            return None

        def array(address: int, tensor: Tensor, size: int, dtype: str) -> Array:
            data, strides = self._device.read(address, tensor.span * size), [s * size for s in tensor.strides]
            return to_values(np.ndarray(tensor.dims, f"u{size}", data, strides=strides), dtype)

        got = array(self.result.address, self.result.tensor, self.result.element_size, self.case.dtype)
        return got, array(self._expected, self._pieces[0].expected, 8, "fp64")
