"""A case as an operation graph."""

from sweep.backends.cudnn.constants import DATA_TYPES, MODES, Attr, Kind, Pointwise, Type
from sweep.backends.cudnn.descriptor import Descriptor
from sweep.backends.cudnn.library import Library
from sweep.cases.case import Case, Tensor
from sweep.cases.fusion import Operation
from sweep.cases.strides import strides_of

UIDS = {"x": 1, "w": 2, "y": 3, "bias": 4, "residual": 5}
DECLARED_ALIGNMENT = 16
"""What frameworks tell cuDNN of a well-aligned tensor."""

CONVOLUTIONS = {
    "fwd": (Kind.OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, "FORWARD", ("X", "W", "Y")),
    "dgrad": (Kind.OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, "BWD_DATA", ("DX", "W", "DY")),
    "wgrad": (Kind.OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, "BWD_FILTER", ("X", "DW", "DY")),
}


def operation_graph(library: Library, handle: int, case: Case) -> Descriptor:
    operations = case.operations
    tensors = {role: _tensor(library, case, tensor, UIDS[role]) for role, tensor in case.tensors.items()}
    between = Tensor(case.output, strides_of(case.output, case.layout))
    for uid, operation in enumerate(operations[:-1], start=100):
        tensors[operation.output] = _tensor(library, case, between, uid, virtual=True)
    nodes = [
        (_convolution if operation.kind == "conv" else _pointwise)(library, case, operation, tensors)
        for operation in operations
    ]
    return (
        Descriptor(library, Kind.OPERATIONGRAPH_DESCRIPTOR)
        .link(Attr.OPERATIONGRAPH_OPS, *nodes)
        .set(Attr.OPERATIONGRAPH_HANDLE, Type.HANDLE, handle)
        .finalize()
    )


def _tensor(library: Library, case: Case, tensor: Tensor, uid: int, virtual: bool = False) -> Descriptor:
    return (
        Descriptor(library, Kind.TENSOR_DESCRIPTOR)
        .set(Attr.TENSOR_DATA_TYPE, Type.DATA_TYPE, DATA_TYPES[case.compute_type if virtual else case.dtype])
        .set(Attr.TENSOR_DIMENSIONS, Type.INT64, *tensor.dims)
        .set(Attr.TENSOR_STRIDES, Type.INT64, *tensor.strides)
        .set(Attr.TENSOR_UNIQUE_ID, Type.INT64, uid)
        .set(Attr.TENSOR_BYTE_ALIGNMENT, Type.INT64, min(case.alignment, DECLARED_ALIGNMENT))
        .set(Attr.TENSOR_IS_VIRTUAL, Type.BOOLEAN, virtual)
        .finalize()
    )


def _convolution(library: Library, case: Case, op: Operation, tensors: dict[str, Descriptor]) -> Descriptor:
    convolution = (
        Descriptor(library, Kind.CONVOLUTION_DESCRIPTOR)
        .set(Attr.CONVOLUTION_COMP_TYPE, Type.DATA_TYPE, DATA_TYPES[case.compute_type])
        .set(Attr.CONVOLUTION_CONV_MODE, Type.CONVOLUTION_MODE, MODES[case.mode])
        .set(Attr.CONVOLUTION_SPATIAL_DIMS, Type.INT64, len(case.pad))
        .set(Attr.CONVOLUTION_PRE_PADDINGS, Type.INT64, *case.pad)
        .set(Attr.CONVOLUTION_POST_PADDINGS, Type.INT64, *case.pad_post)
        .set(Attr.CONVOLUTION_DILATIONS, Type.INT64, *case.dilation)
        .set(Attr.CONVOLUTION_FILTER_STRIDES, Type.INT64, *case.stride)
        .finalize()
    )
    kind, direction, ports = CONVOLUTIONS[case.function]
    prefix = f"OPERATION_CONVOLUTION_{direction}_"
    scalar = Type.DOUBLE if case.dtype == "fp64" else Type.FLOAT
    node = Descriptor(library, kind).link(Attr[prefix + "CONV_DESC"], convolution)
    for port, name in zip(ports, (*op.inputs, op.output), strict=True):
        node.link(Attr[prefix + port], tensors[name])
    return node.set(Attr[prefix + "ALPHA"], scalar, 1.0).set(Attr[prefix + "BETA"], scalar, 0.0).finalize()


def _pointwise(library: Library, case: Case, op: Operation, tensors: dict[str, Descriptor]) -> Descriptor:
    mode = {"add": Pointwise.ADD, "relu": Pointwise.RELU_FWD}[op.kind]
    pointwise = (
        Descriptor(library, Kind.POINTWISE_DESCRIPTOR)
        .set(Attr.POINTWISE_MODE, Type.POINTWISE_MODE, mode)
        .set(Attr.POINTWISE_MATH_PREC, Type.DATA_TYPE, DATA_TYPES[case.compute_type])
        .finalize()
    )
    node = Descriptor(library, Kind.OPERATION_POINTWISE_DESCRIPTOR)
    node.link(Attr.OPERATION_POINTWISE_PW_DESCRIPTOR, pointwise)
    ports = Attr.OPERATION_POINTWISE_XDESC, Attr.OPERATION_POINTWISE_BDESC
    for port, name in zip(ports, op.inputs, strict=False):
        node.link(port, tensors[name])
    return node.link(Attr.OPERATION_POINTWISE_YDESC, tensors[op.output]).finalize()
