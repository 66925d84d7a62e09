"""An operation graph as plain data. The binding builds it, and the script of `repro --emit` spells it out."""

from collections.abc import Iterable
from typing import Any

from sweep.backends.cudnn.constants import DATA_TYPES, Attr, Kind, Pointwise, Type
from sweep.cases.tensor import Tensor

DECLARED_ALIGNMENT = 16
"""What frameworks tell cuDNN of a well-aligned tensor."""

Attribute = tuple[Any, ...]
"""An `Attr`, a `Type` and the values. A value of the type `BACKEND_DESCRIPTOR` is an earlier part's name."""


def link(attribute: Attr, *names: str) -> Attribute:
    return attribute, Type.BACKEND_DESCRIPTOR, *names


class GraphDescription:
    def __init__(self) -> None:
        self.parts: dict[str, tuple[Kind, tuple[Attribute, ...]]] = {}
        self.operations: list[str] = []
        self.roles: dict[int, str] = {}
        """Of the tensors that are in memory, by uid. Two may lie at one role's address."""

    def add(self, name: str, kind: Kind, *attributes: Attribute) -> None:
        self.parts[name] = kind, attributes
        if kind.name.startswith("OPERATION_"):
            self.operations.append(name)

    def tensor(self, name: str, tensor: Tensor, uid: int, virtual: bool = False, lanes: int = 1) -> None:
        """With `lanes`, the channels are vectorised, and `tensor` counts them and its strides in vectors."""
        if not virtual:
            self.roles[uid] = name
        vectors = (
            (Attr.TENSOR_VECTOR_COUNT, Type.INT64, lanes),
            (Attr.TENSOR_VECTORIZED_DIMENSION, Type.INT64, 1),
        )
        self.add(
            name,
            Kind.TENSOR_DESCRIPTOR,
            (Attr.TENSOR_DATA_TYPE, Type.DATA_TYPE, DATA_TYPES[tensor.dtype]),
            (Attr.TENSOR_DIMENSIONS, Type.INT64, *tensor.dims),
            (Attr.TENSOR_STRIDES, Type.INT64, *tensor.strides),
            (Attr.TENSOR_UNIQUE_ID, Type.INT64, uid),
            (Attr.TENSOR_BYTE_ALIGNMENT, Type.INT64, min(tensor.alignment, max(DECLARED_ALIGNMENT, lanes))),
            (Attr.TENSOR_IS_VIRTUAL, Type.BOOLEAN, virtual),
            *(vectors if lanes > 1 else ()),
        )

    def pointwise(
        self,
        mode: Pointwise,
        compute_type: str,
        inputs: tuple[str, ...],
        output: str,
        settings: Iterable[Attribute] = (),
        weights: Iterable[Attribute] = (),
    ) -> None:
        """`settings` are further attributes of the mode, and `weights` of the operation."""
        self.add(
            f"mode of {output}",
            Kind.POINTWISE_DESCRIPTOR,
            (Attr.POINTWISE_MODE, Type.POINTWISE_MODE, mode),
            (Attr.POINTWISE_MATH_PREC, Type.DATA_TYPE, DATA_TYPES[compute_type]),
            *settings,
        )
        self.add(
            f"step to {output}",
            Kind.OPERATION_POINTWISE_DESCRIPTOR,
            link(Attr.OPERATION_POINTWISE_PW_DESCRIPTOR, f"mode of {output}"),
            *map(link, (Attr.OPERATION_POINTWISE_XDESC, Attr.OPERATION_POINTWISE_BDESC), inputs),
            link(Attr.OPERATION_POINTWISE_YDESC, output),
            *weights,
        )
