"""A run's cases with their traits, and where each of them passed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import Flags, among
from sweep.analysis.faults.causes import Contrast
from sweep.analysis.findings.groups import TRAIT_COLUMNS, traits_of
from sweep.analysis.speed import Ints
from sweep.cases.plan import NO_PLAN
from sweep.ops.registry import by_function
from sweep.rows.row import Row
from sweep.rows.status import Status

_PLACE = ["cudnn_label", "gpu_name", "api", "function"]
SITE_COLUMNS = (*_PLACE, "fusion", "dtype", "plan")
"""What `site_of` reads."""
CONTRAST_COLUMNS = (*_PLACE, "case_id", "plan", "status", *TRAIT_COLUMNS)
ANY_ENGINE, _ANY_KNOBS = "any engine", ""

Site = tuple[str, ...]
"""The values of `_PLACE`, and an engine."""


def site_of(row: Row) -> Site:
    """Fused and fp8 graphs number their engines on their own, and attention's change with each release."""
    engine, operation = row["plan"].partition("_")[0], by_function().get(row["function"])
    if engine != NO_PLAN and operation and operation.uses_frontend:
        engine = ANY_ENGINE
    elif engine.startswith("eng") and row["fusion"] not in (None, "none"):
        engine = f"fused {engine}"
    elif engine.startswith("eng") and row["dtype"].startswith("fp8"):
        engine = f"fp8 {engine}"
    return *(row[column] for column in _PLACE), engine


class RunCases:
    def __init__(self, rows: pa.Table) -> None:
        ids = rows["case_id"].combine_chunks()
        unique = ids.unique()
        self._places = {case_id: place for place, case_id in enumerate(unique.to_pylist())}
        self._traits = traits_of(rows.take(pc.index_in(unique, ids)))
        passed, keys = rows.filter(among(rows["status"], [Status.PASSED])), list(SITE_COLUMNS)
        lists = passed.select(keys).append_column("case", pc.index_in(passed["case_id"], unique))
        lists = lists.group_by(keys).aggregate([("case", "distinct")])
        self._passed: defaultdict[tuple[Site, str], list[int]] = defaultdict(list)
        for key in lists.to_pylist():
            site = site_of(key)
            for entry in (
                ((*site[:-1], NO_PLAN), _ANY_KNOBS),
                *((site, k) for k in (_ANY_KNOBS, *_knobs(key))),
            ):
                self._passed[entry] += key["case_distinct"]

    def contrast(self, findings: Sequence[Row], ids: Sequence[str]) -> Contrast:
        """`ids` are the findings' cases, which get the lowest bits.

        A failing case has a knob's setting if all its failing plans do, and a passing case if any plan that
        passed does. A case is on both sides if it passed only without such a setting.
        """
        sites, failing = set(map(site_of, findings)), self._places_of(ids)
        always: dict[str, set[str]] = {}
        for row in findings:
            always[row["case_id"]] = always.get(row["case_id"], _knobs(row)) & _knobs(row)
        numbers = Counter(knob for knobs in always.values() for knob in knobs)
        knobs = {
            knob: (np.array([knob in always[case_id] for case_id in ids]), self._passed_at(sites, knob))
            for knob in sorted(knob for knob, number in numbers.items() if number > 1)
        }
        needs_knob = np.zeros(len(ids), np.bool_)
        for has, passed_with in knobs.values():
            needs_knob |= has & ~np.isin(failing, passed_with)
        passed = np.setdiff1d(self._passed_at(sites), failing[~needs_knob])
        places = np.concatenate([failing, passed])
        traits = {name: _bits(marks[places]) for name, marks in self._traits.items()}
        traits |= {knob: _bits(np.append(has, np.isin(passed, them))) for knob, (has, them) in knobs.items()}
        return Contrast(traits, (1 << len(ids)) - 1, ((1 << len(passed)) - 1) << len(ids))

    def are_mostly_right(self, ids: Sequence[str], findings: Sequence[Row]) -> bool:
        """Whether most of these cases passed on the engine and version of the findings, with their knobs."""
        knobs = shared_knobs(findings) or {_ANY_KNOBS}
        places, own = self._places_of(ids), self._places_of(row["case_id"] for row in findings)
        passed = [np.isin(places, self._passed_at({site_of(findings[0])}, knob)) for knob in knobs]
        return bool((np.all(passed, axis=0) & ~np.isin(places, own)).mean() > 0.5)

    def _places_of(self, ids: Iterable[str]) -> Ints:
        return np.array([self._places[case_id] for case_id in ids], np.int64)

    def _passed_at(self, sites: Iterable[Site], knob: str = _ANY_KNOBS) -> Ints:
        return np.array([place for site in sites for place in self._passed[site, knob]], np.int64)


def shared_knobs(findings: Sequence[Row]) -> set[str]:
    return set.intersection(*map(_knobs, findings))


def _knobs(row: Row) -> set[str]:
    return set(row["plan"].split("_")[1:])


def _bits(marks: Flags) -> int:
    return int.from_bytes(np.packbits(marks, bitorder="little").tobytes(), "little")
