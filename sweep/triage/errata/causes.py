"""Why each engine of a run failed, as far as the catalogue or the run itself can tell."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from sweep.analysis.arrays import among
from sweep.analysis.findings.groups import FINDING_COLUMNS, Shared, group_findings
from sweep.analysis.known_faults import KNOWN_FAULT_COLUMNS, KnownFault, known_faults_of
from sweep.analysis.versions import names_version
from sweep.cases.plan import PlanName, parse_plan
from sweep.catalogue.fault import split_ranges
from sweep.rows.row import Row
from sweep.rows.status import FINDINGS, Status
from sweep.triage.errata.evidence import COLUMNS, why_no_rule

CAUSE_COLUMNS = tuple(dict.fromkeys([*COLUMNS, *FINDING_COLUMNS, *KNOWN_FAULT_COLUMNS]))

Knobs = tuple[tuple[int, int], ...]
Finding = tuple[Row, KnownFault | None]


@dataclass(frozen=True)
class Cause:
    """One known fault in one engine, or all of that engine's findings that the catalogue lacks."""

    function: str
    engine: int
    knobs: Knobs
    """Those that the catalogue names as part of the fault. A run alone never shows that others are safe."""
    fault: KnownFault | None
    shared: Shared
    bad: frozenset[int]
    """The versions that have it; 0 if the backend gave none."""
    right: frozenset[int]
    """The run's versions on which all that failed elsewhere passed, or that the catalogue clears."""


def findings_of(table: pa.Table) -> list[Finding]:
    """`table` has `CAUSE_COLUMNS`."""
    failed = table.filter(among(table["status"], FINDINGS))
    return list(zip(failed.to_pylist(), known_faults_of(failed), strict=True))


def causes_of(findings: Sequence[Finding], table: pa.Table, rows: Sequence[Row]) -> list[Cause]:
    """`table` and `rows` both hold the plans that ran on one GPU model."""
    findings = [(row, fault) for row, fault in findings if not why_no_rule(row)]
    versions = {row["cudnn_label"]: row["cudnn_version_number"] or 0 for row in rows}
    members: dict[tuple[str, int, Knobs, KnownFault | None], list[Row]] = defaultdict(list)
    bad = defaultdict(set)
    for row, fault in findings:
        own = parse_plan(row["plan"])
        listed = _listed_plans(fault, row["cudnn_label"], row["gpu_name"])
        fitting = (p.knobs for p in listed if p.engine == row["engine"] and set(p.knobs) <= set(own.knobs))
        key = row["function"], row["engine"], next(fitting, ()), fault
        members[key].append(row)
        bad[key].add(versions[row["cudnn_label"]])
    # With only the failing engine blocked, a framework could move on to another that has the same fault.
    for known, gpu_name in dict.fromkeys((fault, row["gpu_name"]) for row, fault in findings if fault):
        for label, version in versions.items():
            for plan in _listed_plans(known, label, gpu_name):
                if plan.engine is not None:
                    bad[known.function, plan.engine, plan.knobs, known].add(version)

    passes = defaultdict(set)
    for row in rows:
        if row["status"] == Status.PASSED:
            passes[row["case_id"], row["plan"]].add(versions[row["cudnn_label"]])
    shared = _shared([row for row, fault in findings if not fault], table)
    causes = []
    for key, faulty in bad.items():
        function, engine, _, fault = key
        passed = [passes[row["case_id"], row["plan"]] for row in members[key]]
        right = set.intersection(*passed) if passed else set()
        for absent in fault.absent_on if fault else ():
            right |= {version for label, version in versions.items() if names_version(absent, label)}
        traits = Shared() if fault else shared[function, f"eng{engine}"]
        causes.append(Cause(*key, traits, frozenset(faulty), frozenset(right - faulty)))
    return causes


def _listed_plans(fault: KnownFault | None, label: str, gpu_name: str) -> list[PlanName]:
    """The catalogue's numbers of engines and knobs hold only on its own versions and GPUs."""
    if not fault or not fault.was_seen_on_gpu(gpu_name):
        return []
    listed = (plans for version, plans in fault.seen_on.items() if names_version(version, label))
    # A rule cannot name a range of a knob, so it blocks all its values.
    return [parse_plan(split_ranges(plan)[0]) for plan in next(listed, ()) if plan.startswith("eng")]


def _shared(findings: Sequence[Row], table: pa.Table) -> dict[tuple[str, str], Shared]:
    # A rule is for a whole engine, so nothing else may split its findings into groups.
    alike = {"cudnn_label": "", "status": str(Status.WRONG), "message": "", "exposure": ""}
    table = table.select([*FINDING_COLUMNS, "message"])
    merged = pa.Table.from_pylist([row | alike for row in findings], table.schema)
    merged = merged.append_column("outcome", merged["status"])
    blank = pa.repeat("", len(table))
    table = table.set_column(table.schema.get_field_index("cudnn_label"), "cudnn_label", blank)
    return {(group.function, group.engine): group.shared for group in group_findings(merged, table)}
