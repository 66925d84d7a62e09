"""The device work of a measurement, on the CPU. Nothing is enqueued: each call does its work at once."""

import ctypes
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import astuple

import numpy as np
import psutil

from sweep.backends.host_memory import Array, bits_at, raw_bytes, store_values, to_bits, values_at
from sweep.backends.protocol import Addresses, Launch
from sweep.cases.dtypes import DTYPES
from sweep.measure.devices.device import (
    POISON,
    Audit,
    Buffer,
    Errors,
    Loaded,
    Pending,
    Piece,
    Preparation,
    Recording,
    Tolerance,
)
from sweep.measure.devices.row_bounds import row_bounds
from sweep.measure.devices.sources import Source, generate, hash_of
from sweep.measure.task import Notify

TEMPORARIES = 24
"""Bytes that NumPy's fp64 intermediates may need for each byte of a tensor."""


class HostAllocation:
    def __init__(self, size: int) -> None:
        self._array = np.empty(size, np.uint8)
        self.ptr: int = self._array.ctypes.data


def _generated(buffer: Buffer, source: Source) -> Array:
    return to_bits(generate(source, buffer.tensor.size), buffer.tensor.dtype).reshape(buffer.tensor.dims)


def _compare_rows(piece: Piece, result: int, expected: int, tolerance: Tolerance) -> Pending[Errors]:
    got = values_at(result + piece.box.byte_offset(piece.corner), piece.box)
    wanted, variances = (values_at(expected + 8 * got.size * plane, piece.expected) for plane in range(2))
    ratios = row_bounds(got, wanted, variances, *astuple(tolerance))
    beyond = np.flatnonzero(ratios > 1)
    errors = Errors(len(beyond), 0, int(beyond[0]) if len(beyond) else None, float(ratios.max()), 0.0)
    return lambda: errors


class HostDevice:
    name = "cpu"
    uuid: str | None = None
    compute_capability: str | None = None
    stream = 0
    memory_bytes = 512 << 20
    guard_bytes = 4096
    page_bytes = 4096
    piece_elements = 1 << 24

    def following(self, notify: Notify) -> Notify:
        return notify

    def alone(self) -> AbstractContextManager[None]:
        return nullcontext()

    def allocate(self, size: int) -> HostAllocation:
        # Linux grants any allocation, and kills the process when it is used.
        if size * TEMPORARIES > psutil.virtual_memory().available:
            raise MemoryError(f"a buffer of {size:,} bytes is too much for this machine's free memory")
        return HostAllocation(size)

    def poison(self, address: int, size: int) -> None:
        ctypes.memset(address, POISON, size)

    def copy(self, to: int, source: int, size: int) -> None:
        ctypes.memmove(to, source, size)

    def read(self, address: int, size: int) -> bytes:
        return bytes(raw_bytes(address, size))

    def upload(self, address: int, data: bytes) -> None:
        ctypes.memmove(address, data, len(data))

    def prepare(self, preparation: Preparation, addresses: Addresses) -> None:
        preparation.on_host(addresses)

    def write(self, buffer: Buffer, source: Source) -> Pending[int]:
        bits = _generated(buffer, source)
        self.poison(buffer.start, buffer.total_bytes)
        bits_at(buffer.address, buffer.tensor)[...] = bits
        digest = hash_of(bits)
        return lambda: digest

    def audit(self, buffer: Buffer, source: Source | None = None) -> Pending[Audit]:
        found = raw_bytes(buffer.start, buffer.total_bytes)
        wanted, digest = np.full_like(found, POISON), 0
        if buffer.tensor.dtype != "byte":
            bits = bits_at(buffer.address, buffer.tensor)
            inside = bits_at(wanted.ctypes.data + buffer.guard, buffer.tensor)
            inside[...], digest = _generated(buffer, source) if source else bits, hash_of(bits)
        else:
            wanted[buffer.guard : -buffer.guard] = found[buffer.guard : -buffer.guard]
        strays, size = np.flatnonzero(found != wanted), buffer.tensor.element_size
        audit = Audit(digest, int(strays[0]) // size * size - buffer.guard if len(strays) else None)
        return lambda: audit

    def audit_all(self, buffers: Sequence[Buffer]) -> list[Pending[Audit]]:
        return [self.audit(buffer) for buffer in buffers]

    def reference(self, piece: Piece, addresses: Addresses, into: int) -> None:
        planes = piece.on_host(addresses) if piece.has_variances else [piece.on_host(addresses)]
        for number, plane in enumerate(planes):
            store_values(into + 8 * piece.expected.size * number, piece.expected, plane)

    def compare(self, piece: Piece, result: int, expected: int, tolerance: Tolerance) -> Pending[Errors]:
        if piece.has_variances:
            return _compare_rows(piece, result, expected, tolerance)
        order = np.argsort(piece.expected.strides)[::-1]
        got = values_at(result + piece.box.byte_offset(piece.corner), piece.box).transpose(order).ravel()
        wanted = values_at(expected, piece.expected).transpose(order).ravel()
        rounding = tolerance.relative * np.abs(wanted)
        bound = rounding + tolerance.absolute
        may_overflow = np.abs(wanted) + bound > DTYPES[piece.box.dtype].overflows_at
        overflowed = may_overflow & (got == np.copysign(np.inf, wanted))
        with np.errstate(all="ignore"):
            error = np.where(overflowed, 0.0, np.where(np.isnan(got), np.inf, np.abs(got - wanted)))
            beyond = np.flatnonzero(error > bound)
            errors = Errors(
                beyond=len(beyond),
                fractions=int(np.count_nonzero(np.abs(got - np.rint(got)) > 0)),
                first=int(beyond[0]) if len(beyond) else None,
                worst=float((error / bound).max()),
                squares=float(np.square(np.maximum(error - rounding, 0)).sum()),
            )
        return lambda: errors

    def release_stacks(self) -> None:
        pass

    def reset_launch_cost(self) -> None:
        pass

    def stir(self) -> None:
        pass

    def load_kernels(self, launch: Launch) -> Loaded:
        return Loaded()

    def name_kernels(self, launch: Launch) -> tuple[str, ...] | None:
        return None

    def record(self, launch: Launch, calls: int) -> Recording:
        def replay() -> None:
            for _ in range(calls):
                launch()

        return Recording(replay, None)

    def stale_host_copy(self, launch: Launch) -> str | None:
        return None

    def time(self, recording: Recording, warm_up: int, samples: int) -> Pending[list[float]]:
        times = []
        for _ in range(warm_up + samples):
            start = time.perf_counter_ns()
            recording.replay()
            times.append((time.perf_counter_ns() - start) / 1000)
        return lambda: times[warm_up:]

    def synchronize(self) -> None:
        pass
