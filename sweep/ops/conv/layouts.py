"""Memory strides, in elements, of tensors whose dims are in N, C, spatial order."""

from dataclasses import replace
from functools import lru_cache

from sweep.cases.tensor import RECENT, Dims, Tensor, dense_strides

LAYOUTS = ("channels_first", "channels_last")
LANES = {"channels_by_4": 4, "channels_by_32": 32}
"""The vectorised layouts of int8: channels first, but each pixel holds a vector of so many channels."""
PACKINGS = ("packed", "padded_rows", "channel_slice")
GAP = 8
"""Elements added by a packing with gaps. Eight keep a 16-byte row alignment where there was one."""


@lru_cache(RECENT)
def strides_of(dims: Dims, layout: str, packing: str = "packed") -> Dims:
    """Strides of `dims` as a view of a tensor with longer rows (`padded_rows`) or more channels.

    In a vectorised layout, the stride of the channels is that from one vector to the next.
    """
    if lanes := LANES.get(layout):
        return tuple(lanes * step for step in dense_strides((dims[0], dims[1] // lanes, *dims[2:])))
    widened = {"packed": None, "padded_rows": len(dims) - 1, "channel_slice": 1}[packing]
    whole = tuple(extent + GAP * (axis == widened) for axis, extent in enumerate(dims))
    return dense_strides(whole, None if layout == "channels_first" else (0, *range(2, len(dims)), 1))


def layout_of(dims: Dims, strides: Dims) -> str | None:
    """The layout that given strides follow, or None where both layouts have these very strides."""
    exact = [layout for layout in LAYOUTS if strides == strides_of(dims, layout)]
    if exact:
        return exact[0] if len(exact) == 1 else None
    return "channels_last" if strides[1] < max(strides[2:]) else "channels_first"


def with_lanes(tensor: Tensor, lanes: int, lane_stride: int = 1) -> Tensor:
    """The channels as two axes: the vectors, and the lanes of each. The elements keep their order."""
    if lanes == 1:
        return tensor
    (n, channels, *spatial), steps = tensor.dims, tensor.strides
    return replace(
        tensor, dims=(n, channels // lanes, lanes, *spatial), strides=(*steps[:2], lane_stride, *steps[2:])
    )


def result_layout(layout: str, out_dtype: str) -> str:
    """Only int8 has vectors, so a result of another type lies plainly."""
    return "channels_first" if layout in LANES and out_dtype != "int8" else layout
