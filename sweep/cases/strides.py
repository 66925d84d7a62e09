"""Memory strides, in elements, of tensors whose dims are in N, C, spatial order."""

from functools import lru_cache

from sweep.errors import UserError

Dims = tuple[int, ...]

LAYOUTS = ("channels_first", "channels_last")
PACKINGS = ("packed", "padded_rows", "channel_slice")
GAP = 8
"""Elements added by a packing with gaps. Eight keep a 16-byte row alignment where there was one."""
RECENT = 1024
"""Results to keep of a function of dims: neighbours in a matrix share theirs."""


def memory_order(rank: int, layout: str) -> Dims:
    """The axes of a tensor, slowest first."""
    return tuple(range(rank)) if layout == "channels_first" else (0, *range(2, rank), 1)


@lru_cache(RECENT)
def strides_of(dims: Dims, layout: str, packing: str = "packed") -> Dims:
    """Strides of `dims` as a view of a tensor with longer rows (`padded_rows`) or more channels."""
    widened = {"packed": None, "padded_rows": len(dims) - 1, "channel_slice": 1}[packing]
    strides, step = [0] * len(dims), 1
    for axis in reversed(memory_order(len(dims), layout)):
        strides[axis] = step
        step *= dims[axis] + (GAP if axis == widened else 0)
    return tuple(strides)


def layout_of(dims: Dims, strides: Dims) -> str | None:
    """The layout that given strides follow, or None where both layouts have these very strides."""
    exact = [layout for layout in LAYOUTS if strides == strides_of(dims, layout)]
    if exact:
        return exact[0] if len(exact) == 1 else None
    return "channels_last" if strides[1] < max(strides[2:]) else "channels_first"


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
