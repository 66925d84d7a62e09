"""Refuse sides that cannot be compared, and warn of what differs besides the cuDNN version."""

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import count_values, distinct, flags, replaced
from sweep.analysis.hunts import has_hunted
from sweep.analysis.stack import STACK
from sweep.errors import CannotRun

_SETTINGS = {
    "seed": "The seeds differ ({}): a failure may come from the data, and output bits are not compared.",
    **{
        column: f"The {name} versions differ ({{}}): a change may come from that, and not from cuDNN."
        for column, name in STACK.items()
    },
    "plans": "The selections of plans differ ({}): best plans are not compared, and some are `missing`.",
}
_HUNTED = (
    "A hunt tries only some plans and times few, so it cannot clear an upgrade. A failing plan that the base "
    "did not try is `found`, which is no regression."
)


def align_devices(base: pa.Table, new: pa.Table, across_devices: bool) -> tuple[pa.Table, list[str]]:
    """The base, with its device under the new one's name where the user asked for that; and warnings."""
    base_gpus, new_gpus = set(distinct(base["gpu_name"])), set(distinct(new["gpu_name"]))
    only_base, only_new = sorted(base_gpus - new_gpus), sorted(new_gpus - base_gpus)
    sides = _sides(sorted(base_gpus), sorted(new_gpus))
    if across_devices and only_base and only_new:
        if len(only_base) > 1 or len(only_new) > 1:
            raise CannotRun(
                f"cannot tell which devices to pair ({sides}). Run with `gpu=` to pick one model."
            )
        base = _renamed(base, "gpu_name", only_base[0], only_new[0])
        base_apis, new_apis = distinct(base["api"]), distinct(new["api"])
        # The cpu backend has an API of its own. `graph` sorts before `legacy`.
        if "cpu" in base_apis + new_apis:
            base = _renamed(base, "api", base_apis[0], new_apis[0])
        return base, [f"{only_new[0]} is judged against {only_base[0]}: a change may be the device's."]
    if base_gpus.isdisjoint(new_gpus):
        raise CannotRun(
            f"the two sides ran on different GPU models or backends ({sides}), so their times say nothing "
            "about cuDNN. Run both on one model, or pass --across-devices to compare them all the same."
        )
    alone = [f"Only the base ran on {gpu}." for gpu in only_base]
    failure = "found" if has_hunted(base, new) else "broke"
    alone += [f"Only the new side ran on {gpu}, so any failure there is `{failure}`." for gpu in only_new]
    return base, alone


def differences(base: pa.Table, new: pa.Table) -> list[str]:
    warnings = [_HUNTED] if has_hunted(base, new) else []
    for column, warning in _SETTINGS.items():
        before, after = distinct(base[column]), distinct(new[column])
        if before and after and before != after:
            warnings.append(warning.format(_sides(before, after)))
    if flags(base["deterministic_mode"]).any() != flags(new["deterministic_mode"]).any():
        warnings.append("Only one side has deterministic=true: its default plans may be other, slower ones.")
    if "cpu" in distinct(base["backend"]) + distinct(new["backend"]):
        warnings.append("Rows of the cpu backend say nothing about cuDNN.")
    for name, rows in (("base", base), ("new", new)):
        for disturbance, number in count_values(pc.list_flatten(rows["disturbances"])).items():
            warnings.append(f"`{disturbance}` was noted while timing {number:,} of the {name} rows.")
    return warnings


def _sides(base: list[str], new: list[str]) -> str:
    return f"base: {', '.join(base)}; new: {', '.join(new)}"


def _renamed(rows: pa.Table, column: str, old: str, new: str) -> pa.Table:
    return replaced(rows, column, pc.if_else(pc.equal(rows[column], old), new, rows[column]))
