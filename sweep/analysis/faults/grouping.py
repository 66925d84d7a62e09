"""Group a run's findings into faults.

Findings of one engine, version and symptom are split by cause. The parts are then joined across versions,
across engines that share a kernel or a knob that sets it off, and across symptoms that share a rare cause.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from sweep.analysis.faults.run_cases import RunCases, site_of
from sweep.analysis.faults.signature import Signature
from sweep.analysis.faults.symptom import fault_symptom
from sweep.analysis.harm import EXPOSURE_CODE, gravity
from sweep.rows.kernel_names import main_kernels
from sweep.rows.row import Row
from sweep.rows.status import Status

BY_CHANCE = 0.05
"""Findings with another symptom join a fault if chance would so seldom have them all meet its condition."""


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
        RunCases(rows),
        defaultdict[Hashable, list[Row]](list),
        defaultdict[Hashable, list[Row]](list),
    )
    for row, name in zip(findings, known or [None] * len(findings), strict=True):
        (buckets[site_of(row), symptom_in(row)] if name is None else named[name]).append(row)
    parts = [_fault(cases, part) for bucket in buckets.values() for part in _split(cases, bucket)]
    joined: list[list[Fault]] = []
    for part in sorted(parts, key=lambda part: (-len(part.signature.case_ids), part.signature.name)):
        alike = (group for group in joined if group[0].signature.is_same(part.signature))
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


def _is_side_effect(part: Fault, fault: Fault) -> bool:
    """Whether `part` is another symptom of `fault`: a stray read may give wrong numbers, or crash."""
    ours, theirs = part.signature, fault.signature
    if site_of(part.findings[0]) != site_of(fault.findings[0]) or ours.symptoms == theirs.symptoms:
        return False
    if not ours.shares_cause(theirs) or (ours.kernels and theirs.kernels and not ours.shares_kernel(theirs)):
        return False
    failing = len(theirs.case_ids)
    return ((failing + fault.passed_alike) / (failing + fault.passed)) ** len(ours.case_ids) < BY_CHANCE


def _harm(row: Row) -> tuple[int, ...]:
    return row["status"] == Status.FLAKY, EXPOSURE_CODE.get(row["exposure"], 0), gravity(row["status"])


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
        traits=contrast.usual_traits(),
        case_ids=tuple(ids),
    )
    ordered = sorted(
        findings, key=lambda row: (_harm(row), row["heuristic_rank"] or 0, row["case_id"], row["plan"])
    )
    return Fault(signature, tuple(ordered), contrast.passed.bit_count(), cause.alike.bit_count())
