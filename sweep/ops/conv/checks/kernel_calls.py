"""The argument structs of `reference.cu` and `steps.cu`, field for field."""

import math
import struct
from pathlib import Path
from typing import TYPE_CHECKING

from sweep.backends.protocol import Addresses
from sweep.cases.tensor import Dims
from sweep.measure.devices.cuda.arguments import FULL_GRID, THREADS, TYPES, blocks_for, pack_axes, pack_words
from sweep.measure.devices.device import KernelCall
from sweep.ops.conv.checks.steps import KINDS, ReferenceStep
from sweep.ops.conv.fusion import is_per_channel

if TYPE_CHECKING:
    from sweep.ops.conv.checks.reference import ConvPiece

TILE, STEP = 64, 16
FEW_CHANNELS = 2
REFERENCE, _STEPS = Path(__file__).with_name("reference.cu"), Path(__file__).with_name("steps.cu")


def convolution_call(piece: "ConvPiece", addresses: Addresses, expected: int) -> KernelCall:
    case = piece.case
    tensors = [piece.sums if role == case.result_role else piece.tensors[role] for role in "xwy"]
    pointers = [expected if role == case.result_role else piece.address(role, addresses) for role in "xwy"]
    output = tensors[2].dims
    pixels, channels = math.prod(output) // output[1], output[1] // case.groups
    patch = math.prod(case.filter[1:])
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

    arguments = pack_words(
        *pointers,
        *(step for tensor in tensors for step in (*tensor.strides[:2], *in_3d(tensor.strides[2:], 0))),
        *(extent for tensor in tensors for extent in in_3d(tensor.dims[2:], 1)),
        *in_3d(piece.pad, 0),
        *in_3d(case.stride, 1),
        *in_3d(case.dilation, 1),
        *(pixels, patch, channels),
        *(case.groups, case.filter[1], TYPES[case.dtype]),
        *(case.mode == "convolution", case.layout == "channels_last"),
        case.lanes("x").bit_length() - 1,
        *(splits, length),
    )
    return KernelCall(REFERENCE, f"{kernel}_{case.function}", blocks, arguments)


def step_call(piece: "ConvPiece", step: ReferenceStep, addresses: Addresses, expected: int) -> KernelCall:
    dense, address, dtype, strides = piece.expected, 0, step.dtype, piece.expected.strides
    if step.side:
        side, address = piece.in_memory(step.side), piece.address(step.side, addresses)
        dense, dtype = piece.sums if is_per_channel(step.side) else dense, side.dtype
        strides = tuple(stride * (extent > 1) for extent, stride in zip(side.dims, side.strides, strict=True))
    arguments = pack_words(expected, dense.size, KINDS.index(step.kind), TYPES[dtype], address)
    arguments += pack_axes(dense, strides) + struct.pack("dd", *step.numbers)
    return KernelCall(_STEPS, "apply_step", blocks_for(dense.size), arguments)
