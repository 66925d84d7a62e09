"""The argument structs of the kernels, field for field as the `.cu` files declare them."""

import functools
import math
import struct
from dataclasses import dataclass

from sweep.backends.protocol import Addresses
from sweep.cases.case import Tensor
from sweep.cases.dtypes import DTYPES
from sweep.cases.strides import Dims, strides_of
from sweep.measure.data import Source
from sweep.measure.device import Buffer, Tolerance
from sweep.measure.pieces import Piece

THREADS, TILE, STEP = 256, 64, 16
TYPES = {"fp16": 0, "bf16": 1, "fp32": 2, "fp64": 3, None: 4}
FULL_GRID = 1024
"""Blocks that keep a large GPU busy."""
FEW_CHANNELS = 2


@dataclass(frozen=True)
class Call:
    kernel: str
    blocks: int
    arguments: bytes


def _words(*values: int) -> bytes:
    return struct.pack(f"{len(values)}q", *values)


def _blocks(elements: int) -> int:
    return min(FULL_GRID, -(-elements // (4 * THREADS)))


@functools.lru_cache(maxsize=256)
def _axes(source: Tensor, to: Dims) -> bytes:
    """Neighbouring axes that are one run in both arrangements merge, which spares a division."""
    axes: list[tuple[int, int, int]] = []
    for step, extent, to_step in sorted(zip(source.strides, source.dims, to, strict=True), reverse=True):
        if extent > 1:
            outer = axes.pop()[0] if axes and axes[-1][1:] == (extent * step, extent * to_step) else 1
            axes.append((outer * extent, step, to_step))
    return _words(len(axes), *(word for axis in axes for word in axis)).ljust(8 * 16, b"\0")


def _address(piece: Piece, role: str, address: int) -> int:
    return address + piece.offset(role) * DTYPES[piece.case.dtype].size


def walk(buffer: Buffer, source: Source | None, writes: bool, quantiles: int, result: int) -> Call:
    tensor, guard = buffer.tensor, buffer.guard // buffer.element_size
    values = (source.key, source.shape, source.offset, source.scale) if source else (0, 0, 0, 0)
    arguments = (
        _words(buffer.address, TYPES[buffer.dtype], guard, tensor.span, writes)
        + _axes(tensor, strides_of(tensor.dims, "channels_first"))
        + struct.pack("Qqddqq", *values, quantiles, result)
    )
    return Call("walk", _blocks(2 * guard + (tensor.span if buffer.dtype else 0)), arguments)


def finish(piece: Piece, addresses: Addresses, expected: int) -> Call:
    case, dense = piece.case, piece.expected
    arguments = _words(expected, dense.size, TYPES[case.dtype], case.fusion.endswith("relu"))
    for role in ("bias", "residual"):
        side = piece.tensors.get(role, dense)
        broadcast = tuple(
            step if extent > 1 else 0 for extent, step in zip(side.dims, side.strides, strict=True)
        )
        address = _address(piece, role, addresses[role]) if role in piece.tensors else 0
        arguments += _words(address) + _axes(dense, broadcast)
    return Call("finish", _blocks(dense.size), arguments)


def compare(piece: Piece, got: int, expected: int, tolerance: Tolerance, result: int) -> Call:
    role, dtype, dense = piece.case.result_role, piece.case.dtype, piece.expected
    arguments = (
        _words(expected, _address(piece, role, got), dense.size, TYPES[dtype])
        + _axes(dense, piece.tensors[role].strides)
        + struct.pack("dddq", tolerance.relative, tolerance.absolute, DTYPES[dtype].largest, result)
    )
    return Call("compare", _blocks(dense.size), arguments)


def convolution(piece: Piece, addresses: Addresses, expected: int) -> Call:
    case = piece.case
    tensors = [piece.expected if role == case.result_role else piece.tensors[role] for role in "xwy"]
    pointers = [
        expected if role == case.result_role else _address(piece, role, addresses[role]) for role in "xwy"
    ]
    output = tensors[2].dims
    pixels, patch, channels = (
        math.prod(output) // output[1],
        math.prod(case.filter[1:]),
        output[1] // case.groups,
    )
    rows, columns, inner = {
        "fwd": (pixels, channels, patch),
        "dgrad": (pixels, patch, channels),
        "wgrad": (patch, channels, pixels),
    }[case.function]
    if channels <= FEW_CHANNELS:
        kernel, sums = "direct", case.groups * rows * columns
        splits, length = max(1, min(inner // 64, FULL_GRID * THREADS // sums)), 0
        blocks = min(16 * FULL_GRID, -(-sums * splits // THREADS))
    else:
        kernel, tiles = "tiled", case.groups * -(-rows // TILE) * -(-columns // TILE)
        length = max(8, -(-inner // (STEP * -(-FULL_GRID // tiles)))) * STEP
        splits = -(-inner // length)
        blocks = tiles * splits

    def in_3d(values: Dims, filler: int) -> Dims:
        return (filler,) * (3 - len(values)) + values

    arguments = _words(
        *pointers,
        *(step for tensor in tensors for step in (*tensor.strides[:2], *in_3d(tensor.strides[2:], 0))),
        *(extent for tensor in tensors for extent in in_3d(tensor.dims[2:], 1)),
        *in_3d(piece.pad, 0),
        *in_3d(case.stride, 1),
        *in_3d(case.dilation, 1),
        *(pixels, patch, channels),
        *(case.groups, case.filter[1], TYPES[case.dtype]),
        *(case.mode == "convolution", case.layout == "channels_last"),
        *(splits, length),
    )
    return Call(f"{kernel}_{case.function}", blocks, arguments)
