"""The number types of a case."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class NumberType:
    size: int
    precision: int
    """Significant bits, the hidden one included."""
    largest: float
    smallest_normal: float
    is_integer: bool = False

    @property
    def roundoff(self) -> float:
        """The largest relative error of rounding to nearest, in a floating-point type."""
        return 2.0**-self.precision

    @property
    def lowest(self) -> float:
        return -self.largest - self.is_integer

    @property
    def saturates(self) -> bool:
        """Whether a result beyond its range is stored as the end of the range, and not as infinity."""
        return self.is_integer or self.size == 1

    @property
    def overflows_at(self) -> float:
        return math.inf if self.saturates else self.largest


DTYPES = {
    "fp16": NumberType(2, 11, 65504.0, 2.0**-14),
    "bf16": NumberType(2, 8, (2 - 2.0**-7) * 2.0**127, 2.0**-126),
    "fp32": NumberType(4, 24, (2 - 2.0**-23) * 2.0**127, 2.0**-126),
    "fp64": NumberType(8, 53, (2 - 2.0**-52) * 2.0**1023, 2.0**-1022),
    "fp8_e4m3": NumberType(1, 4, 448.0, 2.0**-6),
    "fp8_e5m2": NumberType(1, 3, 57344.0, 2.0**-14),
    "int8": NumberType(1, 7, 127.0, 1.0, is_integer=True),
    "int32": NumberType(4, 31, 2.0**31 - 1, 1.0, is_integer=True),
}
WIDE_FLOATS = ("fp16", "bf16", "fp32", "fp64")

SPELLINGS = {
    "fp16": "float16 half f16",
    "bf16": "bfloat16",
    "fp32": "float32 float single f32",
    "fp64": "float64 double f64",
    "int8": "s8 i8 qint8",
    "fp8_e4m3": "e4m3 f8e4m3 f8e4m3fn float8_e4m3 float8_e4m3fn fp8_e4m3fn",
    "fp8_e5m2": "e5m2 f8e5m2 float8_e5m2",
}
"""Of the types that an input can have."""
RESULT_SPELLINGS = SPELLINGS | {"int32": "s32 i32"}
SUM_SPELLINGS = {name: RESULT_SPELLINGS[name] for name in (*WIDE_FLOATS, "int32")}


def default_compute_type(dtype: str) -> str:
    return {"fp64": "fp64", "int8": "int32"}.get(dtype, "fp32")
