"""A convolution as an operation graph."""

from dataclasses import replace

from sweep.backends.cudnn.constants import DATA_TYPES, MODES, Attr, Kind, Pointwise, Type
from sweep.backends.cudnn.graph_description import GraphDescription, link
from sweep.cases.tensor import Tensor, dense_strides
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.fusion import LEAKY_SLOPE, FusionNode, is_per_channel
from sweep.ops.conv.layouts import strides_of

UIDS = {"x": 1, "w": 2, "y": 3, "bias": 4, "residual": 5}
UNREAD = "unread"
CONVOLUTIONS = {
    "fwd": (Kind.OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, "FORWARD", ("X", "W", "Y")),
    "dgrad": (Kind.OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, "BWD_DATA", ("DX", "W", "DY")),
    "wgrad": (Kind.OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, "BWD_FILTER", ("X", "DW", "DY")),
}
MODES_OF_STEPS = {
    "add": Pointwise.ADD,
    "mul": Pointwise.MUL,
    **dict.fromkeys(("relu", "relu6", "leakyrelu"), Pointwise.RELU_FWD),
    "sigmoid": Pointwise.SIGMOID_FWD,
    "tanh": Pointwise.TANH_FWD,
    "silu": Pointwise.SWISH_FWD,
    "gelu": Pointwise.GELU_FWD,
}
_SETTINGS = {
    "relu6": [(Attr.POINTWISE_RELU_UPPER_CLIP, Type.DOUBLE, 6.0)],
    "leakyrelu": [(Attr.POINTWISE_RELU_LOWER_CLIP_SLOPE, Type.DOUBLE, LEAKY_SLOPE)],
}


def _nodes(case: Convolution) -> list[FusionNode]:
    """In a fused graph, cuDNN takes alpha and beta only as the weights of an addition after the convolution.

    With nothing to add, the frameworks add the result's own memory with a weight of 0.
    """
    first, *steps = case.operations
    if not steps or (not case.beta and (case.alpha == 1 or steps[0].side == "residual")):
        return [first, *steps]
    blend = FusionNode("add", ("before_weights", "prior" if case.beta else UNREAD), first.output)
    return [replace(first, output="before_weights"), blend, *steps]


def _describe_tensors(graph: GraphDescription, case: Convolution, nodes: list[FusionNode]) -> None:
    def add(name: str, tensor: Tensor, lanes: int, uid: int, virtual: bool = False) -> None:
        if lanes > 1:
            dims = (tensor.dims[0], tensor.dims[1] // lanes, *tensor.dims[2:])
            tensor = replace(tensor, dims=dims, strides=dense_strides(dims))
        graph.tensor(name, tensor, uid, virtual, lanes)

    for uid, role in enumerate(("x", "w", "y", *(node.side for node in nodes if node.side)), start=10):
        held = "y" if role == UNREAD else role
        add(role, case.operands[held], case.lanes("y" if is_per_channel(role) else held), UIDS.get(role, uid))
        graph.roles[UIDS.get(role, uid)] = held
    strides = strides_of(case.output, case.output_layout)
    for uid, node in enumerate(nodes[:-1], start=100):
        dtype = case.compute_type if node.kind == "conv" else case.step_type
        add(
            node.output,
            Tensor(case.output, strides, dtype, case.alignment),
            case.lanes("y"),
            uid,
            virtual=True,
        )


def describe_graph(case: Convolution) -> GraphDescription:
    graph, (first, *steps), (alpha, beta) = GraphDescription(), _nodes(case), case.factors
    _describe_tensors(graph, case, [first, *steps])
    weights: tuple[float, float] | None = None
    if steps and (alpha, beta) != (1, 0):
        weights, alpha, beta = (alpha, 1.0 if steps[0].side == "residual" else beta), 1.0, 0.0
    graph.add(
        "window",
        Kind.CONVOLUTION_DESCRIPTOR,
        (Attr.CONVOLUTION_COMP_TYPE, Type.DATA_TYPE, DATA_TYPES[case.compute_type]),
        (Attr.CONVOLUTION_CONV_MODE, Type.CONVOLUTION_MODE, MODES[case.mode]),
        (Attr.CONVOLUTION_SPATIAL_DIMS, Type.INT64, len(case.pad)),
        (Attr.CONVOLUTION_PRE_PADDINGS, Type.INT64, *case.pad),
        (Attr.CONVOLUTION_POST_PADDINGS, Type.INT64, *case.pad_post),
        (Attr.CONVOLUTION_DILATIONS, Type.INT64, *case.dilation),
        (Attr.CONVOLUTION_FILTER_STRIDES, Type.INT64, *case.stride),
    )
    kind, direction, ports = CONVOLUTIONS[case.function]
    prefix = f"OPERATION_CONVOLUTION_{direction}_"
    scalar = Type.DOUBLE if case.dtype == "fp64" else Type.FLOAT
    graph.add(
        "convolution",
        kind,
        link(Attr[prefix + "CONV_DESC"], "window"),
        *map(link, (Attr[prefix + port] for port in ports), (*first.inputs, first.output)),
        (Attr[prefix + "ALPHA"], scalar, alpha),
        (Attr[prefix + "BETA"], scalar, beta),
    )
    names = Attr.OPERATION_POINTWISE_ALPHA1, Attr.OPERATION_POINTWISE_ALPHA2
    for node in steps:
        own = zip(names, weights, strict=True) if weights and node is steps[0] else ()
        how = _SETTINGS.get(node.kind, ()), [(name, scalar, value) for name, value in own]
        graph.pointwise(MODES_OF_STEPS[node.kind], case.step_type, node.inputs, node.output, *how)
    return graph
