"""Tell hunts from sweeps. A hunt runs only the plans that are new to it, so a row it lacks was not tried."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from sweep.measure.options import HUNT
from sweep.store.manifest import RunInfo
from sweep.wording import count


def is_hunt(run: RunInfo) -> bool:
    return run.config.get("plans") == HUNT


def without_hunts(runs: Iterable[RunInfo]) -> list[RunInfo]:
    return [run for run in runs if not is_hunt(run)]


def has_hunted(*sides: pa.Table) -> bool:
    """Each is of one run, so its first row speaks for all."""
    return any(rows["plans"][:1].to_pylist() == [HUNT] for rows in sides)


def hunts_left_out(hunts: Sequence[RunInfo]) -> str:
    """The start of a note. They are oldest first."""
    newest = hunts[-1].run_id
    which = f"the hunt {newest}" if len(hunts) == 1 else f"{count(len(hunts), 'hunt')}, up to {newest}"
    return f"Left out: {which}, since a hunt tries only some plans."
