"""The argument structs of the kernels, field for field as the `.cu` files declare them."""

import functools
import struct
from collections.abc import Sequence
from pathlib import Path

from sweep.cases.dtypes import DTYPES
from sweep.cases.tensor import Dims, Tensor, dense_strides
from sweep.measure.devices.device import Buffer, KernelCall, Piece, Tolerance
from sweep.measure.devices.sources import Source

THREADS = 256
_TYPE_ORDER = ("fp16", "bf16", "fp32", "int32", "fp64", "byte", "int8", "fp8_e4m3", "fp8_e5m2")
TYPES = {name: number for number, name in enumerate(_TYPE_ORDER)}
FULL_GRID = 1024
"""Blocks that keep a large GPU busy."""
ELEMENTS = Path(__file__).with_name("elements.cu")
CHUNK_BYTES = 16
"""What a thread of `walk` takes at once."""
WALKS = 4
"""Buffers that one launch can walk."""
Walk = tuple[int, bytes]
"""The blocks and the arguments for one buffer."""


def pack_words(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


def blocks_for(elements: int) -> int:
    return min(FULL_GRID, -(-elements // (4 * THREADS)))


@functools.lru_cache(maxsize=256)
def pack_axes(source: Tensor, to: Dims) -> bytes:
    """Neighbouring axes that are one run in both arrangements merge, which spares a division."""
    axes: list[tuple[int, int, int]] = []
    for step, extent, to_step in sorted(zip(source.strides, source.dims, to, strict=True), reverse=True):
        if extent > 1:
            outer = axes.pop()[0] if axes and axes[-1][1:] == (extent * step, extent * to_step) else 1
            axes.append((outer * extent, step, to_step))
    return pack_words(len(axes), *(word for axis in axes for word in axis)).ljust(8 * 16, b"\0")


def walk(buffer: Buffer, source: Source | None, writes: bool, quantiles: int, result: int) -> Walk:
    tensor, guard = buffer.tensor, buffer.guard // buffer.tensor.element_size
    values = (source.key, source.kind, source.offset, source.scale, source.factor) if source else (0,) * 5
    walked_bytes = 2 * buffer.guard if tensor.dtype == "byte" else buffer.total_bytes
    blocks = min(FULL_GRID, -(-walked_bytes // (CHUNK_BYTES * THREADS)))
    return blocks, (
        pack_words(blocks, buffer.address, TYPES[tensor.dtype], guard, tensor.span, writes)
        + pack_axes(tensor, dense_strides(tensor.dims))
        + struct.pack("Qqdddqq", *values, quantiles, result)
    )


def walk_all(walks: Sequence[Walk]) -> KernelCall:
    blocks, packed = zip(*walks, strict=True)
    return KernelCall(ELEMENTS, "walk", sum(blocks), b"".join(packed).ljust(WALKS * len(packed[0]), b"\0"))


def compare(piece: Piece, got: int, expected: int, tolerance: Tolerance, result: int) -> KernelCall:
    dtype, dense = piece.box.dtype, piece.expected
    arguments = (
        pack_words(expected, got + piece.box.byte_offset(piece.corner), dense.size, TYPES[dtype])
        + pack_axes(dense, piece.box.strides)
        + struct.pack("dddq", tolerance.relative, tolerance.absolute, DTYPES[dtype].overflows_at, result)
    )
    if piece.has_variances:
        arguments += struct.pack("qd", dense.dims[-1], tolerance.rms)
        return KernelCall(ELEMENTS, "compare_rows", blocks_for(4 * dense.size // dense.dims[-1]), arguments)
    return KernelCall(ELEMENTS, "compare", blocks_for(dense.size), arguments)
