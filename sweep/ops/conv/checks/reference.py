"""The reference of a convolution, cut into smaller ones so that a huge case needs little memory."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from sweep.backends.host_memory import Array, values_at
from sweep.backends.protocol import Addresses
from sweep.cases.tensor import Dims, Tensor, dense_strides
from sweep.measure.devices.device import KernelCall, Piece
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.checks.kernel_calls import convolution_call, step_call
from sweep.ops.conv.checks.steps import reference_steps
from sweep.ops.conv.fusion import is_per_channel
from sweep.ops.conv.layouts import strides_of, with_lanes


class ConvPiece(Piece):
    """A box of the result, with the boxes of the other tensors that it depends on. `pad` may be negative."""

    def __init__(
        self, case: Convolution, tensors: dict[str, Tensor], corners: dict[str, Dims], pad: Dims, rounds: bool
    ) -> None:
        self.case, self.tensors, self._corners, self.pad, self.rounds = case, tensors, corners, pad, rounds
        role, lanes = case.result_role, case.lanes(case.result_role)
        dims, corner = tensors[role].dims, corners[role]
        self.sums = Tensor(
            dims, strides_of(dims, "channels_first" if lanes > 1 else case.output_layout), "fp64"
        )
        """`expected`, with its channels on one axis."""
        self.box, self.corner = self.in_memory(role), (corner[0], *(0,) * (lanes > 1), *corner[1:])
        self.expected = (
            replace(self.sums, dims=self.box.dims, strides=dense_strides(self.box.dims))
            if lanes > 1
            else self.sums
        )

    def in_memory(self, role: str) -> Tensor:
        return with_lanes(self.tensors[role], self.case.lanes(role))

    def address(self, role: str, addresses: Addresses) -> int:
        return addresses[role] + self.tensors[role].byte_offset(self._corners[role])

    def on_host(self, addresses: Addresses) -> Array:
        operands = {
            role: values_at(self.address(role, addresses), self.in_memory(role)).reshape(tensor.dims)
            for role, tensor in self.tensors.items()
            if role != self.case.result_role
        }
        return reference(self, operands).reshape(self.expected.dims)

    def kernel_calls(self, addresses: Addresses, into: int) -> list[KernelCall]:
        steps = reference_steps(self.case, self.rounds)
        return [
            convolution_call(self, addresses, into),
            *(step_call(self, s, addresses, into) for s in steps),
        ]


def pieces_of(case: Convolution, most_elements: int, rounds: bool = False) -> list[ConvPiece]:
    """Cut along the batch, then along the longest spatial axis. A filter's gradient is never cut."""
    dims = case.operands[case.result_role].dims
    if case.function == "wgrad" or math.prod(dims) <= most_elements:
        corners = dict.fromkeys(case.operands, (0,) * len(dims))
        return [ConvPiece(case, case.operands, corners, case.pad, rounds)]
    axis, image = max(range(2, len(dims)), key=lambda axis: dims[axis]), math.prod(dims[1:])
    images = _cut(dims[0], most_elements // image)
    slabs = _cut(dims[axis], most_elements // (image // dims[axis]))
    return [_piece(case, batch, axis, slab, rounds) for batch in images for slab in slabs]


def _cut(extent: int, step: int) -> list[range]:
    return [range(extent)[start : start + max(step, 1)] for start in range(0, extent, max(step, 1))]


def _piece(case: Convolution, batch: range, axis: int, slab: range, rounds: bool) -> ConvPiece:
    pad, stride = case.pad[axis - 2], case.stride[axis - 2]
    if case.function == "fwd":
        inputs, outputs = range(case.input[axis]), slab
    else:
        reach = (case.filter[axis] - 1) * case.dilation[axis - 2]
        first = min(max((slab.start + pad - reach) // stride, 0), case.output[axis] - 1)
        inputs, outputs = slab, range(case.output[axis])[first : (slab[-1] + pad) // stride + 1]
    tensors, corners = {}, {}
    for role, tensor in case.operands.items():
        box = [range(extent) for extent in tensor.dims]
        if role != "w" and not is_per_channel(role):
            box[0], box[axis] = batch, {"x": inputs, "prior": slab}.get(role, outputs)
        tensors[role] = replace(tensor, dims=tuple(map(len, box)))
        corners[role] = tuple(side.start for side in box)
    pads = list(case.pad)
    pads[axis - 2] += inputs.start - outputs.start * stride
    return ConvPiece(case, tensors, corners, tuple(pads), rounds)


Slices = tuple[slice, ...]


def _taps(piece: ConvPiece) -> Iterator[tuple[tuple[int, ...], Slices, Slices]]:
    """Each tap that meets the input, with the inputs that it meets and the outputs that these go to."""
    case, axes = piece.case, []
    extents = zip(*(piece.tensors[role].dims[2:] for role in "xwy"), strict=True)
    windows = zip(extents, piece.pad, case.stride, case.dilation, strict=True)
    for (inputs, taps, outputs), pad, stride, dilation in windows:
        axis = []
        for tap in range(taps):
            shift = (taps - 1 - tap if case.mode == "convolution" else tap) * dilation - pad
            first, last = max(0, -(shift // stride)), min(outputs - 1, (inputs - 1 - shift) // stride)
            if first <= last:
                met = slice(first * stride + shift, last * stride + shift + 1, stride)
                axis.append((tap, met, slice(first, last + 1)))
        axes.append(axis)
    for combination in itertools.product(*axes):
        index, met_inputs, met_outputs = zip(*combination, strict=True)
        yield index, met_inputs, met_outputs


def reference(piece: ConvPiece, operands: Mapping[str, Array]) -> Array:
    """One fp64 matrix product for each filter tap."""
    case, groups = piece.case, piece.case.groups
    result = np.zeros(piece.sums.dims)
    arrays = {**operands, case.result_role: result}
    x, y = (arrays[role].reshape(len(arrays[role]), groups, -1, *arrays[role].shape[2:]) for role in "xy")
    w = arrays["w"].reshape(groups, -1, *case.filter[1:])

    def matrix(window: Array) -> Array:
        return window.reshape(*window.shape[:3], -1)

    for tap, inputs, outputs in _taps(piece):
        x_part, w_part, y_part = x[..., *inputs], w[..., *tap], y[..., *outputs]
        if case.function == "fwd":
            y_part += (w_part @ matrix(x_part)).reshape(y_part.shape)
        elif case.function == "dgrad":
            x_part += (w_part.swapaxes(1, 2) @ matrix(y_part)).reshape(x_part.shape)
        else:
            w_part += (matrix(y_part) @ matrix(x_part).swapaxes(2, 3)).sum(axis=0)
    for step in reference_steps(case, piece.rounds):
        result = step.on_host(result, operands)
    return result
