"""Group a run's findings into faults.

Findings of one engine, version and symptom are split by cause. The parts are then joined across versions,
across engines that share code or give the same wrong values, and across symptoms that share a rare cause.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from sweep.analysis.faults.run_cases import RunCases, shared_knobs, site_of
from sweep.analysis.faults.signature import SAME_CASES, Signature
from sweep.analysis.faults.symptom import fault_symptom
from sweep.analysis.harm import EXPOSURE_CODE, gravity
from sweep.cases.plan import NO_PLAN
from sweep.rows.kernel_names import main_kernels
from sweep.rows.row import Row
from sweep.rows.status import Status

BY_CHANCE = 0.05
"""Findings with another symptom join a fault if chance would so seldom have them all meet its condition."""
_WRONG_NUMBER = re.compile(r"\] is (?!-?0,)-?\d")


@dataclass(frozen=True)
class Fault:
    signature: Signature
    findings: tuple[Row, ...]
    """The most harmful first."""
    passed: int
    """Cases that its engines got right, on the versions where they failed."""
    passed_alike: int
    """Those of them that meet the condition."""

    @property
    def harm(self) -> tuple[int, ...]:
        """Lowest for the worst."""
        return *_harm(self.findings[0]), -len(self.signature.case_ids)

    @property
    def most_exposed(self) -> Row:
        return min(
            self.findings,
            key=lambda row: (
                not _shows_exposure(row),
                EXPOSURE_CODE.get(row["exposure"], 0),
                row["heuristic_rank"] or 0,
            ),
        )

    @property
    def exposure(self) -> str:
        """What a gate must assume. Show `known_exposure`."""
        return str(self.most_exposed["exposure"])

    @property
    def known_exposure(self) -> str | None:
        return self.exposure if _shows_exposure(self.most_exposed) else None


def group_faults(
    findings: Sequence[Row], rows: pa.Table, known: Sequence[Hashable | None] = ()
) -> list[Fault]:
    """The most harmful first. `rows` has `CONTRAST_COLUMNS`, for the findings and the rows that passed.

    `known` may have a value for each finding. Those with the same one, other than None, are one fault.
    """
    if not findings:
        return []
    cases, named, buckets = (
        RunCases(rows),
        defaultdict[Hashable, list[Row]](list),
        defaultdict[Hashable, list[Row]](list),
    )
    for row, name in zip(findings, known or [None] * len(findings), strict=True):
        (buckets[site_of(row), symptom_in(row)] if name is None else named[name]).append(row)
    parts = [_fault(cases, part) for bucket in buckets.values() for part in _split(cases, bucket)]
    joined: list[list[Fault]] = []
    for part in sorted(parts, key=lambda part: (-len(part.signature.case_ids), part.signature.name)):
        alike = (group for group in joined if _belongs(part, group))
        home = next(
            (
                group
                for group in alike
                if not cases.are_mostly_right(group[0].signature.case_ids, part.findings)
            ),
            None,
        )
        home = home or next(
            (group for group in joined if any(_is_side_effect(part, of) for of in group)), None
        )
        if home:
            home.append(part)
        else:
            joined.append([part])
    groups = [*named.values(), *([row for part in group for row in part.findings] for group in joined)]
    return sorted(
        (_fault(cases, group) for group in groups), key=lambda fault: (fault.harm, fault.signature.name)
    )


def symptom_in(row: Row) -> str:
    return fault_symptom(row["status"], row["message"], row["replay_only"])


def _belongs(part: Fault, group: Sequence[Fault]) -> bool:
    """The first of `group` has the most cases, and so the surest condition."""
    ours, first = part.signature, group[0].signature
    if first.is_same(ours):
        return True
    if ours.function != first.function or not ours.shares_kind(first):
        return False
    has_cause = bool(first.condition) and first.shares_cause(ours)
    if has_cause and ours.shares_refusal(first):
        return True
    return any(
        (has_cause and ours.shares_source(each.signature)) or _gives_same_values(part, each) for each in group
    )


def _gives_same_values(one: Fault, other: Fault) -> bool:
    """Two unrelated faults would not spoil as many elements of a case, and the first with the same number."""
    ours, theirs = ({row["case_id"]: row["message"] for row in fault.findings} for fault in (one, other))
    same = [
        case_id
        for case_id, message in ours.items()
        if message == theirs.get(case_id) and _WRONG_NUMBER.search(message or "")
    ]
    return not one.signature.shares_engine(other.signature) and len(same) > SAME_CASES * len(ours | theirs)


def _is_side_effect(part: Fault, fault: Fault) -> bool:
    """Whether `part` is another symptom of `fault`: a stray read may give wrong numbers, or crash."""
    ours, theirs = part.signature, fault.signature
    if site_of(part.findings[0]) != site_of(fault.findings[0]) or ours.symptoms == theirs.symptoms:
        return False
    if not ours.shares_cause(theirs) or (ours.kernels and theirs.kernels and not ours.shares_kernel(theirs)):
        return False
    failing = len(theirs.case_ids)
    return ((failing + fault.passed_alike) / (failing + fault.passed)) ** len(ours.case_ids) < BY_CHANCE


def _shows_exposure(row: Row) -> bool:
    """A row without a plan is stored as `default`, though it names nothing that a framework would run."""
    return bool(row["plan"] != NO_PLAN and row["status"] != Status.FLAKY)


def _harm(row: Row) -> tuple[int, ...]:
    return not _shows_exposure(row), EXPOSURE_CODE.get(row["exposure"], 0), gravity(row["status"])


def _commonest(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(value for value, _ in Counter(sorted(values)).most_common())


def _split(cases: RunCases, findings: Sequence[Row]) -> list[list[Row]]:
    ids = sorted({row["case_id"] for row in findings})
    bits, causes = {case_id: bit for bit, case_id in enumerate(ids)}, cases.contrast(findings, ids).causes()
    return [[row for row in findings if cause.failing >> bits[row["case_id"]] & 1] for cause in causes]


def _fault(cases: RunCases, findings: Sequence[Row]) -> Fault:
    ids = sorted({row["case_id"] for row in findings})
    contrast = cases.contrast(findings, ids)
    cause = contrast.cause(contrast.failing)
    signature = Signature(
        function=findings[0]["function"],
        engines=_commonest(site_of(row)[-1] for row in findings),
        kernels=_commonest(kernel for row in findings for kernel in main_kernels(row["kernels"] or ())),
        symptoms=_commonest(map(symptom_in, findings)),
        condition=cause.condition,
        traits=tuple(dict.fromkeys([*contrast.usual_traits(), *sorted(shared_knobs(findings))])),
        case_ids=tuple(ids),
    )
    ordered = sorted(
        findings, key=lambda row: (_harm(row), row["heuristic_rank"] or 0, row["case_id"], row["plan"])
    )
    return Fault(signature, tuple(ordered), contrast.passed.bit_count(), cause.alike.bit_count())
