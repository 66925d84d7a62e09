"""Tensors at raw host addresses, as NumPy arrays. NumPy lacks bf16 and fp8, so elements are bits."""

import ctypes
from typing import Any

import numpy as np

from sweep.cases.dtypes import DTYPES, NumberType
from sweep.cases.tensor import Tensor

Array = Any
"""A NumPy array. Its own type cannot follow an index that is built at run time."""


def raw_bytes(address: int, size: int) -> Array:
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


def bits_at(address: int, tensor: Tensor, dtype: str | None = None) -> Array:
    """A writable view of a tensor's elements as unsigned integers."""
    size = DTYPES[dtype].size if dtype else tensor.element_size
    strides = [stride * size for stride in tensor.strides]
    return np.ndarray(tensor.dims, f"u{size}", raw_bytes(address, tensor.span * size), strides=strides)


def values_at(address: int, tensor: Tensor) -> Array:
    """A copy of a tensor, in fp64."""
    return to_values(bits_at(address, tensor), tensor.dtype)


def store_values(address: int, tensor: Tensor, values: Array) -> None:
    bits_at(address, tensor)[...] = to_bits(values, tensor.dtype)


def to_values(bits: Array, dtype: str) -> Array:
    if DTYPES[dtype].is_integer:
        return bits.view(f"i{bits.itemsize}").astype(np.float64)
    if dtype == "fp8_e5m2":  # the upper half of an fp16
        return to_values(bits.astype(np.uint16) << 8, "fp16")
    if dtype == "fp8_e4m3":  # an fp16 that lacks its highest exponent bit; all ones is the only NaN
        wide = bits.astype(np.uint16)
        return np.where(
            wide & 127 == 127, np.nan, 256 * to_values(wide >> 7 << 15 | (wide & 127) << 7, "fp16")
        )
    with np.errstate(invalid="ignore"):
        if dtype == "bf16":
            return (bits.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
        return bits.view(f"f{bits.itemsize}").astype(np.float64)


def to_bits(values: Array, dtype: str) -> Array:
    """Round to nearest, ties to even. The 16-bit types are reached through fp32, as they are on the GPU."""
    if DTYPES[dtype].saturates:
        return _saturated_bits(values.astype(np.float64), DTYPES[dtype])
    if dtype == "fp64":
        return values.astype(np.float64).view(np.uint64)
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
        if dtype == "fp16":
            return single.astype(np.float16).view(np.uint16)
    bits = single.view(np.uint32)
    if dtype == "fp32":
        return bits
    return np.where(np.isnan(single), 0x7FFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


def _saturated_bits(values: Array, number: NumberType) -> Array:
    inside = np.clip(np.nan_to_num(values), number.lowest, number.largest)
    if number.is_integer:
        return np.rint(inside).astype(f"i{number.size}").view(f"u{number.size}")
    _, octave = np.frexp(np.maximum(np.abs(inside) / number.smallest_normal, 1))
    steps = np.rint(np.ldexp(np.abs(inside) / number.smallest_normal, number.precision - octave))
    magnitude = np.where(np.isnan(values), 127, ((octave - 1) << number.precision - 1) + steps)
    return (magnitude + 128 * np.signbit(inside)).astype(np.uint8)
