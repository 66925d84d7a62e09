"""Descriptors of the legacy API."""

import ctypes
from ctypes import byref, c_int, c_void_p
from typing import Any

from sweep.backends.cudnn.constants import (
    DATA_TYPES,
    MODES,
    Activation,
    DataType,
    Format,
    Math,
    NanPropagation,
    OpTensor,
)
from sweep.backends.cudnn.library import Library
from sweep.backends.protocol import Declined
from sweep.cases.dtypes import default_compute_type
from sweep.cases.tensor import Dims
from sweep.ops.conv.case import Convolution

# DEFAULT_MATH permits TF32: only FMA_MATH keeps a convolution off the tensor cores.
MATH = {True: Math.TENSOR_OP_MATH, False: Math.FMA_MATH, None: Math.DEFAULT_MATH}
FORMATS = {"channels_first": Format.NCHW, "channels_last": Format.NHWC}
VECTOR_TYPES = {4: DataType.INT8x4, 32: DataType.INT8x32}


class LegacyDescriptor:
    """Passed to a ctypes function as it is."""

    def __init__(self, library: Library, kind: str) -> None:
        self._destroy = library.functions[f"cudnnDestroy{kind}Descriptor"]
        self._as_parameter_ = c_void_p()
        library.call(f"cudnnCreate{kind}Descriptor", byref(self._as_parameter_))

    def __del__(self) -> None:
        if self._as_parameter_:
            self._destroy(self._as_parameter_)


def _ints(values: Dims) -> ctypes.Array[c_int]:
    if max(values) >= 2**31:  # ctypes would wrap it round in silence
        raise Declined(f"the legacy API takes 32-bit dims and strides, not {list(values)}")
    return (c_int * len(values))(*values)


def tensor_setter(case: Convolution, role: str) -> tuple[str, str, tuple[Any, ...]]:
    """The kind of descriptor, the function that sets it, and its arguments. A tuple stands for an array."""
    dims, strides, dtype = case.operands[role].dims, case.operands[role].strides, case.operands[role].dtype
    number = VECTOR_TYPES.get(case.lanes(role), DATA_TYPES[dtype])
    format = FORMATS.get(case.layout, Format.NCHW_VECT_C)
    if role == "w":
        return "Filter", "cudnnSetFilterNdDescriptor", (number, format, len(dims), dims)
    if case.lanes(role) > 1:
        return "Tensor", "cudnnSetTensorNdDescriptorEx", (format, number, len(dims), dims)
    return "Tensor", "cudnnSetTensorNdDescriptor", (number, len(dims), dims, strides)


def tensor(library: Library, case: Convolution, role: str) -> LegacyDescriptor:
    kind, setter, arguments = tensor_setter(case, role)
    made = LegacyDescriptor(library, kind)
    library.call(setter, made, *(_ints(each) if isinstance(each, tuple) else each for each in arguments))
    return made


def convolution(library: Library, case: Convolution) -> LegacyDescriptor:
    made = LegacyDescriptor(library, "Convolution")
    window = len(case.pad), _ints(case.pad), _ints(case.stride), _ints(case.dilation)
    mode, compute_type = MODES[case.mode], DATA_TYPES[case.compute_type]
    library.call("cudnnSetConvolutionNdDescriptor", made, *window, mode, compute_type)
    library.call("cudnnSetConvolutionGroupCount", made, case.groups)
    library.call("cudnnSetConvolutionMathType", made, MATH[case.tensor_op])
    return made


def activation(library: Library, mode: Activation) -> LegacyDescriptor:
    made = LegacyDescriptor(library, "Activation")
    library.call(
        "cudnnSetActivationDescriptor",
        made,
        mode,
        NanPropagation.PROPAGATE_NAN,
        6.0 * (mode is Activation.CLIPPED_RELU),
    )
    if mode is Activation.SWISH:
        library.call("cudnnSetActivationDescriptorSwishBeta", made, 1.0)
    return made


def binary_operation(library: Library, case: Convolution, mode: OpTensor) -> LegacyDescriptor:
    made, dtype = LegacyDescriptor(library, "OpTensor"), DATA_TYPES[default_compute_type(case.dtype)]
    library.call("cudnnSetOpTensorDescriptor", made, mode, dtype, NanPropagation.PROPAGATE_NAN)
    return made


def scalar(case: Convolution, value: float) -> object:
    """A pointer to an alpha or a beta."""
    return ctypes.pointer(ctypes.c_double(value) if case.dtype == "fp64" else ctypes.c_float(value))
