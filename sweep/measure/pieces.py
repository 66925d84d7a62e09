"""Cut a case into smaller convolutions, so that the reference of a huge one needs little memory."""

import math
from dataclasses import dataclass

from sweep.cases.case import Case, Tensor
from sweep.cases.strides import Dims, strides_of


@dataclass(frozen=True)
class Piece:
    """A box of the result, with the boxes of the other tensors that it depends on."""

    case: Case
    tensors: dict[str, Tensor]
    corners: dict[str, Dims]
    """Where each box starts in its tensor."""
    pad: Dims
    """May be negative."""

    def offset(self, role: str) -> int:
        """In elements."""
        return sum(
            i * stride for i, stride in zip(self.corners[role], self.tensors[role].strides, strict=True)
        )

    @property
    def expected(self) -> Tensor:
        """How the reference of this piece is stored: densely, in the case's layout."""
        dims = self.tensors[self.case.result_role].dims
        return Tensor(dims, strides_of(dims, self.case.layout))


def pieces_of(case: Case, most_elements: int) -> list[Piece]:
    """Cut along the batch, then along the longest spatial axis. A filter's gradient is never cut."""
    dims = case.tensors[case.result_role].dims
    if case.function == "wgrad" or math.prod(dims) <= most_elements:
        corners = dict.fromkeys(case.tensors, (0,) * len(dims))
        return [Piece(case, case.tensors, corners, case.pad)]
    axis, image = max(range(2, len(dims)), key=lambda axis: dims[axis]), math.prod(dims[1:])
    images = _cut(dims[0], most_elements // image)
    slabs = _cut(dims[axis], most_elements // (image // dims[axis]))
    return [_piece(case, batch, axis, slab) for batch in images for slab in slabs]


def _cut(extent: int, step: int) -> list[range]:
    return [range(extent)[start : start + max(step, 1)] for start in range(0, extent, max(step, 1))]


def _piece(case: Case, batch: range, axis: int, slab: range) -> Piece:
    pad, stride = case.pad[axis - 2], case.stride[axis - 2]
    if case.function == "fwd":
        inputs, outputs = range(case.input[axis]), slab
    else:
        reach = (case.filter[axis] - 1) * case.dilation[axis - 2]
        first = min(max((slab.start + pad - reach) // stride, 0), case.output[axis] - 1)
        inputs, outputs = slab, range(case.output[axis])[first : (slab[-1] + pad) // stride + 1]
    tensors, corners = {}, {}
    for role, tensor in case.tensors.items():
        box = [range(extent) for extent in tensor.dims]
        if role not in ("w", "bias"):
            box[0], box[axis] = batch, inputs if role == "x" else outputs
        tensors[role] = Tensor(tuple(map(len, box)), tensor.strides)
        corners[role] = tuple(side.start for side in box)
    pads = list(case.pad)
    pads[axis - 2] += inputs.start - outputs.start * stride
    return Piece(case, tensors, corners, tuple(pads))
