"""A convolution on either API, for the binding and for the script of `repro --emit`."""

from dataclasses import replace
from typing import Any

from sweep.backends.cudnn.constants import DATA_TYPES, MODES
from sweep.backends.cudnn.graph_problem import GraphProblem
from sweep.backends.cudnn.handles import Handles
from sweep.backends.protocol import Executable, Problem
from sweep.cases.dtypes import DTYPES
from sweep.cases.tensor import Dims
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.cudnn.graph import describe_graph
from sweep.ops.conv.cudnn.legacy import FUNCTIONS, LegacyProblem, why_not_legacy
from sweep.ops.conv.cudnn.legacy_descriptors import MATH, tensor_setter
from sweep.ops.conv.cudnn.unfused import unfused_calls
from sweep.ops.conv.fusion import LEAKY_SLOPE


class ConvGraphProblem(GraphProblem):
    def __init__(self, handles: Handles, case: Convolution) -> None:
        super().__init__(handles, describe_graph(case))
        self._case = case

    def with_separate_steps(self, convolution: Executable) -> Executable:
        return unfused_calls(self._handles, self._case, convolution)


def cudnn_problem(case: Convolution, handles: Handles, api: str) -> Problem:
    return (ConvGraphProblem if api == "graph" else LegacyProblem)(handles, at_least_2d(case))


def script_values(case: Convolution) -> dict[str, Any]:
    return {
        "case": at_least_2d(case),
        "graph": describe_graph(at_least_2d(case)),
        "setters": {role: tensor_setter(at_least_2d(case), role) for role in case.tensors if role != "prior"},
        "stored": DTYPES[case.out_dtype],
        "leaky_slope": LEAKY_SLOPE,
        "needs_statistics": "gelu" in case.fusion,
        "why_not_legacy": why_not_legacy(case),
        "compute_type": DATA_TYPES[case.compute_type],
        "mode": MODES[case.mode],
        "math": MATH[case.tensor_op],
        "legacy": FUNCTIONS[case.function],
    }


def at_least_2d(case: Convolution) -> Convolution:
    """cuDNN has no 1-D convolution. Like the frameworks, run a 2-D one of height 1 on the same memory."""
    if len(case.pad) > 1:
        return case

    def tall(values: Dims, height: int) -> Dims:
        return (*values[:-1], height, values[-1])

    def row(dims: Dims, strides: Dims) -> Dims:
        whole = dims[2] * strides[2]
        return tall(strides, max(whole, 0 if case.layout == "channels_last" else strides[1]))

    return replace(
        case,
        input=tall(case.input, 1),
        filter=tall(case.filter, 1),
        pad=tall(case.pad, 0),
        pad_post=tall(case.pad_post, 0),
        stride=tall(case.stride, 1),
        dilation=tall(case.dilation, 1),
        input_stride=row(case.input, case.input_stride),
        output_stride=row(case.output, case.output_stride),
    )
