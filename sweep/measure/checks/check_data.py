"""One pass's data and reference on the device, and the checking of one launch against them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sweep.backends.host_memory import Array, to_values, values_at
from sweep.backends.protocol import Addresses, Executable
from sweep.cases.case import Case
from sweep.cases.tensor import Tensor
from sweep.measure.checks.passes import Pass
from sweep.measure.devices.device import (
    POISON,
    Audit,
    Buffer,
    Device,
    Errors,
    Pending,
    Piece,
    Recording,
    Tolerance,
)
from sweep.measure.devices.memory import Memory
from sweep.measure.devices.sources import generate


@dataclass(frozen=True)
class Stray:
    """A write where none belongs."""

    role: str
    buffer: Buffer
    offset: int | None
    """None where only the hash of an input tells of it."""


@dataclass(frozen=True)
class Accuracy:
    beyond: int
    fractions: int
    worst: float
    """The largest error over its bound."""
    norm: float
    """The errors' root mean square over its bound."""
    example: str | None
    allowed: Tolerance

    @property
    def is_within(self) -> bool:
        return not self.beyond and self.norm <= 1


@dataclass(frozen=True)
class Observation:
    """What one launch did."""

    stray: Stray | None
    output_hash: int
    seconds: float
    """Only a rough figure: the caches were cold, and the call may have waited for the host."""
    errors: dict[str, Accuracy]
    """By output."""
    notes: tuple[str, ...]
    """The plan's, with any that this launch has earned it."""

    @property
    def mismatches(self) -> int:
        return sum(each.beyond for each in self.errors.values())


def addresses_of(buffers: dict[str, Buffer]) -> Addresses:
    return {role: buffer.address for role, buffer in buffers.items()}


def workspace_for(executable: Executable, memory: Memory) -> Buffer:
    return memory.buffer(Tensor((executable.workspace_bytes,), (1,)))


def combined_hash(hashes: Iterable[int]) -> int:
    return sum(hashes) % 2**64


def _hash_of(audit: Pending[Audit]) -> int:
    return audit().hash


class CheckData:
    """It lives in the memory's scope. The passes of a case may share the buffers of the `outputs`."""

    def __init__(
        self, device: Device, memory: Memory, case: Case, rules: Pass, outputs: dict[str, Buffer]
    ) -> None:
        self.rules, self.outputs, self._device = rules, outputs, device
        self.priors = case.priors
        self.inputs = {role: memory.buffer(case.tensors[role]) for role in (*rules.sources, *rules.integers)}
        self._pieces = {role: rules.pieces(role, device.piece_elements) for role in outputs}
        self._expected = {role: memory.take(self._pieces[role][0].expected_bytes) for role in outputs}
        self.renew()

    def renew(self) -> None:
        """Make the inputs again and forget the reference: a faulty plan may have written over either."""
        rules, device, inputs = self.rules, self._device, self.inputs
        self._hashes = {role: device.write(inputs[role], source) for role, source in rules.sources.items()}
        self._held: dict[str, Piece] = {}
        for role, values in rules.integers.items():
            device.poison(inputs[role].start, inputs[role].total_bytes)
            device.upload(inputs[role].address, np.array(values, np.int32).tobytes())
        if rules.preparation:
            device.prepare(rules.preparation, addresses_of(inputs))
        for role in inputs if rules.preparation else rules.integers:
            self._hashes[role] = partial(_hash_of, device.audit(inputs[role]))

    @property
    def input_hash(self) -> int:
        return combined_hash(digest() for digest in self._hashes.values())

    def _hold(self, role: str, piece: Piece) -> None:
        if self._held.get(role) is not piece:
            self._device.reference(piece, addresses_of(self.inputs), self._expected[role])
            self._held[role] = piece

    def buffers(self, workspace: Buffer) -> dict[str, Buffer]:
        return {**self.inputs, **self.outputs, "workspace": workspace}

    def prepare(self) -> None:
        """Enqueue each output's reference, or its first piece."""
        for role, pieces in self._pieces.items():
            self._hold(role, pieces[0])

    def reset(self, buffers: dict[str, Buffer]) -> None:
        """Give the outputs and the workspace among these buffers what they hold before a launch."""
        for role in (*self.outputs, "workspace"):
            buffer = buffers[role]
            if role in self.priors:
                self._device.copy(buffer.start, self.inputs[self.priors[role]].start, buffer.total_bytes)
            elif role in self.rules.blanks:
                self._device.write(buffer, self.rules.blanks[role])
            else:
                self._device.poison(buffer.start, buffer.total_bytes)

    def check(self, executable: Executable, workspace: Buffer, notes: tuple[str, ...]) -> Observation:
        return self.queue_check(executable, workspace, notes)(notes)

    def queue_check(
        self, executable: Executable, workspace: Buffer, notes: tuple[str, ...]
    ) -> Callable[[tuple[str, ...]], Observation]:
        """Launch a plan once, and hold each output to the tolerance that its notes are due.

        The result takes the notes again, since an earlier pass may have added to them meanwhile.
        """
        device, buffers = self._device, self.buffers(workspace)
        self.prepare()
        self.reset(buffers)
        times = device.time(Recording(executable.bind(addresses_of(buffers), device.stream), None), 0, 1)
        audit = self.audit({**self.inputs, "workspace": workspace, **self.outputs})
        queued = {role: self._compare_under(role, notes) for role in self.outputs}

        def observation(now: tuple[str, ...]) -> Observation:
            [time_us], errors = times(), {}
            for role, accuracy in queued.items():
                errors[role] = (accuracy if now == notes else self._compare_under(role, now))()
                errors[role], now = self._with_allowances(role, errors[role], now)
            return Observation(*audit(), time_us / 1e6, errors, now)

        return observation

    def _compare_under(self, role: str, notes: tuple[str, ...]) -> Pending[Accuracy]:
        return self._compare(role, self.rules.tolerance(role, notes))

    def _with_allowances(
        self, role: str, strict: Accuracy, notes: tuple[str, ...]
    ) -> tuple[Accuracy, tuple[str, ...]]:
        for noise in () if strict.is_within else self.rules.allowances(role, notes):
            is_due = strict.fractions >= noise.fewest_fractions
            if is_due and (wider := self._compare(role, noise.tolerance)()).is_within:
                return wider, (*notes, noise.note)
        return strict, notes

    def audit(self, buffers: dict[str, Buffer]) -> Pending[tuple[Stray | None, int]]:
        """The first write to these buffers that is no business of a plan's, and the hash of the outputs."""
        audits = dict(zip(buffers, self._device.audit_all(list(buffers.values())), strict=True))

        def stray(role: str) -> Stray | None:
            audit = audits[role]()
            if role in self._hashes and audit.hash != self._hashes[role]():
                # A copy's memory may be in other use by now, and a prepared input is not its source's.
                if buffers[role] is self.inputs[role] and not self.rules.preparation:
                    audit = self._device.audit(buffers[role], self.rules.sources.get(role))()
                return Stray(role, buffers[role], audit.stray)
            return None if audit.stray is None else Stray(role, buffers[role], audit.stray)

        return lambda: (
            next(filter(None, map(stray, audits)), None),
            combined_hash(audits[role]().hash for role in self.outputs if role in audits),
        )

    def _compare(self, role: str, tolerance: Tolerance) -> Pending[Accuracy]:
        """Only the first piece is queued now: the next one takes its place."""
        first = self._compare_piece(role, self._pieces[role][0], self.outputs[role], tolerance)
        return partial(self._accuracy, role, tolerance, first)

    def _compare_piece(
        self, role: str, piece: Piece, result: Buffer, tolerance: Tolerance
    ) -> Pending[Errors]:
        self._hold(role, piece)
        return self._device.compare(piece, result.address, self._expected[role], tolerance)

    def _accuracy(self, role: str, tolerance: Tolerance, first: Pending[Errors]) -> Accuracy:
        parts: list[Errors] = []
        example, result = None, self.outputs[role]
        for piece in self._pieces[role]:
            parts.append((self._compare_piece(role, piece, result, tolerance) if parts else first)())
            example = example or self._example(role, piece, parts[-1])
        # A few elements say little about a mean, so one of them may use its whole bound.
        allowed = math.hypot(tolerance.rms * math.sqrt(result.tensor.size), tolerance.absolute)
        return Accuracy(
            beyond=sum(part.beyond for part in parts),
            fractions=sum(part.fractions for part in parts),
            worst=max(part.worst for part in parts),
            norm=math.sqrt(sum(part.squares for part in parts)) / allowed,
            example=example,
            allowed=tolerance,
        )

    def compare_held(self, role: str, result: Buffer, notes: tuple[str, ...]) -> Pending[Errors]:
        """Compare an output that lies elsewhere with the piece of the reference that is at hand."""
        piece = self._held.get(role) or self._pieces[role][0]
        return self._compare_piece(role, piece, result, self.rules.tolerance(role, notes))

    def _example(self, role: str, piece: Piece, errors: Errors) -> str | None:
        if errors.first is None:
            return None
        result = self.outputs[role]
        axes = zip(piece.corner, piece.expected.dims, piece.expected.strides, strict=True)
        index = tuple(start + errors.first // stride % extent for start, extent, stride in axes)
        size = result.tensor.element_size
        raw = self._device.read(result.address + result.tensor.byte_offset(index), size)
        [wanted] = np.frombuffer(self._device.read(self._expected[role] + 8 * errors.first, 8))
        [got] = to_values(np.frombuffer(raw, f"u{size}"), result.tensor.dtype)
        if role in self.rules.blanks:
            is_unwritten = got == generate(self.rules.blanks[role], 1)[0]
        else:
            is_unwritten = np.isnan(got) and raw == bytes([POISON] * size)
        return f"{list(index)} is {'unwritten' if is_unwritten else f'{got:.9g}'}, not {wanted:.9g}"

    def download(self, role: str) -> list[Array] | None:
        """An output of the last launch, its reference and any variances, unless they are too large."""
        if len(self._pieces[role]) > 1:
            return None

        def array(address: int, tensor: Tensor) -> Array:
            copy = np.frombuffer(self._device.read(address, tensor.span * tensor.element_size), np.uint8)
            return values_at(copy.ctypes.data, tensor)

        result, [piece] = self.outputs[role], self._pieces[role]
        planes = range(0, piece.expected_bytes, 8 * piece.expected.size)
        expected = [array(self._expected[role] + offset, piece.expected) for offset in planes]
        return [array(result.address, result.tensor), *expected]
