"""The reference in NumPy: one fp64 matrix product for each filter tap."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from sweep.backends.host_memory import Array
from sweep.measure.pieces import Piece

Slices = tuple[slice, ...]


def _taps(piece: Piece) -> Iterator[tuple[tuple[int, ...], Slices, Slices]]:
    """Each tap that meets the input, with the inputs that it meets and the outputs that these go to."""
    case, axes = piece.case, []
    extents = zip(*(piece.tensors[role].dims[2:] for role in "xwy"), strict=True)
    for (inputs, taps, outputs), pad, stride, dilation in zip(
        extents, piece.pad, case.stride, case.dilation, strict=True
    ):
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


def reference(piece: Piece, operands: Mapping[str, Array]) -> Array:
    case, groups = piece.case, piece.case.groups
    result = np.zeros(piece.expected.dims)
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
    result += operands.get("bias", 0.0) + operands.get("residual", 0.0)
    return np.maximum(result, 0) if case.fusion.endswith("relu") else result
