"""Rank verdicts and statuses by what they do to users."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among
from sweep.analysis.speed import Ints
from sweep.analysis.verdict import OTHER_FAILURES, Verdict
from sweep.rows.exposure import Exposure
from sweep.rows.status import FINDINGS, Status

EXPOSURE_CODE: dict[str, int] = {exposure: code for code, exposure in enumerate(Exposure)}

_FAILURES = [status for status in Status if status in FINDINGS]
_WORST = [Verdict.BROKE, *_FAILURES, *OTHER_FAILURES, Verdict.LOST, Verdict.SLOWER]
_OUTCOMES = list(dict.fromkeys([*_WORST, *Verdict, *sorted(Status, key=lambda one: one == Status.PASSED)]))

NOT_URGENT = len(Exposure) * len(_OUTCOMES)
"""The ranks below this are regressions, findings, and other failures of default plans."""


def exposure_codes(exposures: pa.ChunkedArray) -> Ints:
    """An exposure of a later release counts as `default`, so that it is seen."""
    return _places(exposures, Exposure)


def harm(outcomes: pa.ChunkedArray, exposures: pa.ChunkedArray) -> Ints:
    """Each row's rank, from 0 for the worst. What is urgent goes by exposure first, the rest by outcome."""
    outcome, exposure = _places(outcomes, _OUTCOMES), exposure_codes(exposures)
    is_known = among(outcomes, OTHER_FAILURES) & (exposure > 0)
    urgent = (outcome < len(_WORST)) & ~is_known
    return np.where(
        urgent, exposure * len(_OUTCOMES) + outcome, NOT_URGENT + outcome * len(Exposure) + exposure
    )


def gravity(status: str) -> int:
    """From 0 for the worst: a wrong result goes unnoticed, and a crash does not."""
    return _OUTCOMES.index(status) if status in _OUTCOMES else 0


def by_harm(table: pa.Table, outcome: str) -> pa.Table:
    """By the columns `outcome` and `exposure`, and otherwise as they were."""
    ranks = harm(table[outcome], table["exposure"])
    return table if (np.diff(ranks) >= 0).all() else table.take(np.argsort(ranks, kind="stable"))


def _places(column: pa.ChunkedArray, order: Iterable[str]) -> Ints:
    places = pc.index_in(column, pa.array(map(str, order), pa.string()))
    return np.asarray(pc.fill_null(places, 0), dtype=np.int64)
