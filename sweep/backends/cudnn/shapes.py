"""A case as cuDNN takes it."""

from dataclasses import replace

from sweep.cases.case import Case
from sweep.cases.strides import Dims


def at_least_2d(case: Case) -> Case:
    """cuDNN has no 1-D convolution. Like the frameworks, run a 2-D one of height 1 on the same memory."""
    if len(case.pad) > 1:
        return case

    def tall(values: Dims, height: int) -> Dims:
        return (*values[:-1], height, values[-1])

    def row(dims: Dims, strides: Dims) -> Dims:
        whole = dims[2] * strides[2]
        return tall(strides, max(whole, strides[1] if case.layout == "channels_first" else 0))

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
