"""A tensor of a case: its dims, its strides in elements, and its type."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sweep.cases.dtypes import DTYPES
from sweep.errors import UserError

Dims = tuple[int, ...]

FULL_ALIGNMENT = 256
"""What `cudaMalloc` guarantees."""
MAX_EXTENT = 2**31 - 1
MAX_SPAN = 2**48
RECENT = 1024
"""Results to keep of a function of dims: neighbours in a matrix share theirs."""


@dataclass(frozen=True)
class Tensor:
    dims: Dims
    strides: Dims
    dtype: str = "byte"
    """`byte` is for a workspace, whose content is not checked."""
    alignment: int = FULL_ALIGNMENT
    """Below the full alignment, the address is a multiple of this and of nothing greater."""

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @cached_property
    def span(self) -> int:
        return span(self.dims, self.strides)

    @property
    def element_size(self) -> int:
        return 1 if self.dtype == "byte" else DTYPES[self.dtype].size

    def byte_offset(self, index: Dims) -> int:
        return self.element_size * sum(i * stride for i, stride in zip(index, self.strides, strict=True))


@lru_cache(RECENT)
def dense_strides(dims: Dims, order: Dims | None = None) -> Dims:
    """Strides with no gaps. `order` lists the axes from slowest to fastest; by default, as they come."""
    strides, step = [0] * len(dims), 1
    for axis in reversed(order or range(len(dims))):
        strides[axis] = step
        step *= dims[axis]
    return tuple(strides)


@lru_cache(RECENT)
def dims_text(values: Dims) -> str:
    return "x".join(map(str, values))


@lru_cache(RECENT)
def span(dims: Dims, strides: Dims) -> int:
    """Elements from a tensor's first to its last, gaps included."""
    return 1 + sum((extent - 1) * stride for extent, stride in zip(dims, strides, strict=True))


@lru_cache(RECENT)
def require_distinct(key: str, dims: Dims, strides: Dims) -> None:
    """Refuse strides under which axes interleave or two elements share an address."""
    reach = 1
    for stride, extent in sorted(zip(strides, dims, strict=True)):
        if extent > 1 and stride < reach:
            raise UserError(
                f"{key} {list(strides)} makes the axes of {list(dims)} overlap in memory: "
                f"the stride {stride} must be at least {reach}"
            )
        reach += (extent - 1) * stride
