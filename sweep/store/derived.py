"""Columns that the rows of the first release lack, worked out from the others."""

from collections.abc import Callable
from typing import Any

import pyarrow.compute as pc

from sweep.rows.exposure import Exposure

EXPOSURE_COLUMNS = ("exposure", "is_default", "heuristic_rank")
_OF_A_PLAIN_CONVOLUTION = {"out_dtype": pc.field("dtype"), "alpha": 1.0, "beta": 0.0}
DERIVED_SQL = (
    f"coalesce(exposure, CASE WHEN is_default THEN '{Exposure.DEFAULT}' "
    f"WHEN heuristic_rank IS NOT NULL THEN '{Exposure.AUTOTUNE}' ELSE '{Exposure.FORCED}' END) AS exposure, "
    "coalesce(op, 'conv') AS op, "
    "coalesce(out_dtype, CASE WHEN coalesce(op, 'conv') = 'conv' THEN dtype END) AS out_dtype, "
    "coalesce(alpha, CASE WHEN coalesce(op, 'conv') = 'conv' THEN 1 END) AS alpha, "
    "coalesce(beta, CASE WHEN coalesce(op, 'conv') = 'conv' THEN 0 END) AS beta"
)


def exposure_of(column: Callable[[str], Any]) -> Any:
    """Given `table.column` it is a column, and given `pc.field` an expression."""
    listed = pc.if_else(pc.is_valid(column("heuristic_rank")), str(Exposure.AUTOTUNE), str(Exposure.FORCED))
    derived = pc.if_else(pc.coalesce(column("is_default"), False), str(Exposure.DEFAULT), listed)
    return pc.coalesce(column("exposure"), derived)


def field(name: str) -> pc.Expression:
    """A stored column as readers see it."""
    if name == "op":
        return pc.coalesce(pc.field(name), "conv")
    if name in _OF_A_PLAIN_CONVOLUTION:
        return pc.if_else(
            field("op") == "conv", pc.coalesce(pc.field(name), _OF_A_PLAIN_CONVOLUTION[name]), pc.field(name)
        )
    return exposure_of(pc.field) if name == "exposure" else pc.field(name)
