"""Group a run's findings into faults.

Findings of one engine, version and symptom are split by cause. The parts are then joined across versions,
across engines that share a kernel, and across symptoms that share a rare cause.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import Flags, among
from sweep.analysis.faults.causes import NEARLY_ALWAYS, Contrast
from sweep.analysis.faults.signature import Signature
from sweep.analysis.faults.symptom import fault_symptom
from sweep.analysis.findings.groups import TRAIT_COLUMNS, traits_of
from sweep.analysis.harm import EXPOSURE_CODE, gravity
from sweep.analysis.speed import Ints
from sweep.cases.plan import NO_PLAN
from sweep.ops.registry import operations
from sweep.rows.kernel_names import main_kernels
from sweep.rows.row import Row
from sweep.rows.status import Status

_PLACE = ["cudnn_label", "gpu_name", "api", "function"]
CONTRAST_COLUMNS = (*_PLACE, "case_id", "plan", "status", *TRAIT_COLUMNS)
ANY_ENGINE = "any engine"
BY_CHANCE = 0.05
"""Findings with another symptom join a fault if chance would so seldom have them all meet its condition."""

Site = tuple[str, ...]
"""The values of `_PLACE`, and an engine."""


@dataclass(frozen=True)
class Fault:
    signature: Signature
    findings: tuple[Row, ...]
    """The most harmful first."""
    passed: int
    """Other cases that its engines got right, on the versions where they failed."""
    passed_alike: int
    """Those of them that meet the condition."""

    @property
    def harm(self) -> tuple[int, ...]:
        """Lowest for the worst."""
        return *_harm(self.findings[0]), -len(self.signature.case_ids)

    @property
    def exposure(self) -> str:
        return min(
            (str(row["exposure"]) for row in self.findings), key=lambda each: EXPOSURE_CODE.get(each, 0)
        )


def group_faults(
    findings: Sequence[Row], rows: pa.Table, known: Sequence[Hashable | None] = ()
) -> list[Fault]:
    """The most harmful first. `rows` has `CONTRAST_COLUMNS`, for the findings and the rows that passed.

    `known` may have a value for each finding. Those with the same one, other than None, are one fault.
    """
    if not findings:
        return []
    cases, named, buckets = (
        _Cases(rows),
        defaultdict[Hashable, list[Row]](list),
        defaultdict[Hashable, list[Row]](list),
    )
    for row, name in zip(findings, known or [None] * len(findings), strict=True):
        (buckets[_site(row), symptom_in(row)] if name is None else named[name]).append(row)
    parts = [cases.fault(part) for bucket in buckets.values() for part in cases.split(bucket)]
    joined: list[list[Fault]] = []
    for part in sorted(parts, key=lambda part: (-len(part.signature.case_ids), part.signature.name)):
        alike = (group for group in joined if group[0].signature.is_same(part.signature))
        home = next((group for group in alike if not cases.is_right_for(part, group[0])), None)
        home = home or next(
            (group for group in joined if any(_is_side_effect(part, of) for of in group)), None
        )
        if home:
            home.append(part)
        else:
            joined.append([part])
    groups = [*named.values(), *([row for part in group for row in part.findings] for group in joined)]
    return sorted(map(cases.fault, groups), key=lambda fault: (fault.harm, fault.signature.name))


def symptom_in(row: Row) -> str:
    return fault_symptom(row["status"], row["message"], row["replay_only"])


def _is_side_effect(part: Fault, fault: Fault) -> bool:
    """Whether `part` is another symptom of `fault`: a stray read may give wrong numbers, or crash."""
    ours, theirs = part.signature, fault.signature
    if _site(part.findings[0]) != _site(fault.findings[0]) or ours.symptoms == theirs.symptoms:
        return False
    if not ours.shares_cause(theirs) or (ours.kernels and theirs.kernels and not ours.shares_kernel(theirs)):
        return False
    failing = len(theirs.case_ids)
    return ((failing + fault.passed_alike) / (failing + fault.passed)) ** len(ours.case_ids) < BY_CHANCE


def _harm(row: Row) -> tuple[int, ...]:
    return row["status"] == Status.FLAKY, EXPOSURE_CODE.get(row["exposure"], 0), gravity(row["status"])


def _site(row: Row) -> Site:
    """A fused graph numbers its engines on its own, and attention's numbers change with each release."""
    engine = row["plan"].partition("_")[0]
    if engine != NO_PLAN and any(
        row["function"] in each.functions for each in operations() if each.uses_frontend
    ):
        engine = ANY_ENGINE
    elif engine.startswith("eng") and row["fusion"] not in (None, "none"):
        engine = f"fused {engine}"
    return *(row[column] for column in _PLACE), engine


def _commonest(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(value for value, _ in Counter(sorted(values)).most_common())


def _bits(marks: Flags) -> int:
    return int.from_bytes(np.packbits(marks, bitorder="little").tobytes(), "little")


class _Cases:
    """A run's cases with their traits, and those that passed at each site."""

    def __init__(self, rows: pa.Table) -> None:
        ids = rows["case_id"].combine_chunks()
        unique = ids.unique()
        self._places = {case_id: place for place, case_id in enumerate(unique.to_pylist())}
        self._traits = traits_of(rows.take(pc.index_in(unique, ids)))
        passed = rows.filter(among(rows["status"], [Status.PASSED]))
        keys = {name: passed[name] for name in (*_PLACE, "fusion")}
        keys["plan"] = pc.replace_substring_regex(passed["plan"], "_.*", "")
        lists = pa.table(keys | {"case": pc.index_in(passed["case_id"], unique)})
        lists = lists.group_by(list(keys)).aggregate([("case", "distinct")])
        self._passed: defaultdict[Site, list[Ints]] = defaultdict(list)
        for key, places in zip(lists.select(list(keys)).to_pylist(), lists["case_distinct"], strict=True):
            for site in {_site(key), _site(key | {"plan": NO_PLAN})}:
                self._passed[site].append(places.values.to_numpy())

    def _contrast(self, findings: Sequence[Row]) -> tuple[Contrast, list[str], int]:
        """With the ids of the failing cases, whose bits are the lowest, and how many others passed."""
        ids = sorted({row["case_id"] for row in findings})
        failing = np.array([self._places[case_id] for case_id in ids])
        ran = [places for site in set(map(_site, findings)) for places in self._passed[site]]
        passed = np.setdiff1d(np.concatenate([failing, *ran]), failing)
        places = np.concatenate([failing, passed])
        traits = {name: _bits(marks[places]) for name, marks in self._traits.items()}
        return Contrast(traits, (1 << len(passed)) - 1 << len(ids)), ids, len(passed)

    def is_right_for(self, part: Fault, fault: Fault) -> bool:
        """Whether the engine and version of `part` got most cases of `fault` right."""
        failing = [self._places[case_id] for case_id in fault.signature.case_ids]
        passed = np.concatenate([[], *self._passed[_site(part.findings[0])]])
        passed = np.setdiff1d(passed, [self._places[case_id] for case_id in part.signature.case_ids])
        return bool(np.isin(failing, passed).mean() > 0.5)

    def split(self, findings: Sequence[Row]) -> list[list[Row]]:
        contrast, ids, _ = self._contrast(findings)
        bits = {case_id: bit for bit, case_id in enumerate(ids)}
        causes = contrast.causes((1 << len(ids)) - 1)
        return [[row for row in findings if cause.failing >> bits[row["case_id"]] & 1] for cause in causes]

    def fault(self, findings: Sequence[Row]) -> Fault:
        contrast, ids, passed = self._contrast(findings)
        cause, places = contrast.cause((1 << len(ids)) - 1), [self._places[case_id] for case_id in ids]
        signature = Signature(
            function=findings[0]["function"],
            engines=_commonest(_site(row)[-1] for row in findings),
            kernels=_commonest(kernel for row in findings for kernel in main_kernels(row["kernels"] or ())),
            symptoms=_commonest(map(symptom_in, findings)),
            condition=cause.condition,
            traits=tuple(
                name for name, marks in self._traits.items() if marks[places].mean() >= NEARLY_ALWAYS
            ),
            case_ids=tuple(ids),
        )
        ordered = sorted(
            findings, key=lambda row: (_harm(row), row["heuristic_rank"] or 0, row["case_id"], row["plan"])
        )
        return Fault(signature, tuple(ordered), passed, cause.alike.bit_count())
