"""What an investigation starts from: one stored row of a fault, and what the rows alone say of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sweep.analysis.faults.evidence import FAILS, FAILS_ON_OTHERS, Evidence, pinned_line
from sweep.analysis.faults.grouping import Fault, symptom_in
from sweep.analysis.faults.signature import Signature
from sweep.analysis.faults.symptom import fault_symptom
from sweep.analysis.stack import stack_text
from sweep.analysis.versions import version_order
from sweep.cases.plan import APIS
from sweep.catalogue.fault import OR
from sweep.catalogue.traits import traits_of_each
from sweep.errors import UserError
from sweep.ops.one_line import parse_case
from sweep.rows.outcome import Outcome
from sweep.rows.row import Row
from sweep.rows.status import Status
from sweep.triage.repro.script import require_scriptable, script_for
from sweep.triage.target import Sighting, Target, library_name

REPEAT, SHRINK, EXPOSURE, SCRIPT, VERSIONS = STEPS = ("repeat", "shrink", "exposure", "script", "versions")


@dataclass(frozen=True)
class Assignment:
    signature: Signature
    target: Target
    label: str
    others: Mapping[str, str | None]
    """The libraries of the run's other versions, by label."""
    evidence: Evidence

    @property
    def hang_wait_s(self) -> float:
        """How long its script must be watched. A shorter wait cannot tell a hang from a slow plan."""
        return self.target.options.timeout_s if self.evidence.status == Status.TIMEOUT else 0.0


def symptom_seen(outcome: Outcome) -> str | None:
    return fault_symptom(outcome.status, outcome.message, outcome.replay_only) if outcome.is_finding else None


def starting_row(fault: Fault, gpu_name: str | None) -> Row:
    """The smallest case that is likely to fail again on this GPU, on the newest version."""

    def unfitness(row: Row) -> tuple[bool, ...]:
        is_unusual = symptom_in(row) != fault.signature.symptoms[0]
        return row["gpu_name"] != gpu_name, row["status"] == Status.FLAKY, is_unusual

    least = min(map(unfitness, fault.findings))
    rows = [row for row in fault.findings if unfitness(row) == least]
    newest = max((row["cudnn_label"] for row in rows), key=version_order)
    rows = [row for row in rows if row["cudnn_label"] == newest]
    return min(rows, key=lambda row: parse_case(row["case_spec"]).elements)


def stored_evidence(fault: Fault, target: Target, row: Row) -> Evidence:
    assert target.stored
    exposed = fault.most_exposed
    versions = {each["cudnn_label"]: FAILS_ON_OTHERS for each in fault.findings}
    versions |= {each["cudnn_label"]: FAILS for each in fault.findings if each["case_id"] == row["case_id"]}
    return Evidence(
        **_failing_case(target, target.stored, row["kernels"] or ()),
        exposure=exposed["exposure"],
        exposed_case=pinned_line(exposed["case_spec"], exposed["plan"]),
        exposed_rank=exposed["heuristic_rank"],
        versions=versions,
        condition=tuple(each for each in fault.signature.condition if each not in fault.signature.knobs),
    )


def seen_on(evidence: Evidence, target: Target, sighting: Sighting) -> Evidence:
    """With this as its failing case, for which no script has run yet."""
    [traits], is_same = traits_of_each([target.case]), target.case.spec == evidence.case
    condition = tuple(trait for trait in evidence.condition if not traits.isdisjoint(trait.split(OR)))
    case = _failing_case(target, sighting, evidence.kernels if is_same else ())
    return replace(evidence, **case, condition=condition, script_failure=None)


def _failing_case(target: Target, sighting: Sighting, kernels: Sequence[str]) -> dict[str, Any]:
    """`kernels` stand in where the plan died before it had named its own."""
    outcome, origin = sighting.outcome, sighting.origin
    if outcome.replay_only and "plain launches" not in (outcome.message or ""):  # A probe leaves that unsaid.
        outcome = outcome.only_in_replay(outcome)
    return {
        "case": target.case.spec,
        "plan": outcome.plan_name,
        "api": target.api,
        "status": str(outcome.status),
        "message": outcome.message or str(outcome.status),
        "library": library_name(origin),
        "gpu_name": origin.gpu_name,
        "stack": stack_text(vars(origin)),
        "kernels": tuple((outcome.plan and outcome.plan.kernels) or kernels),
        "script": None if why_no_script(target) else script_for(target, [sighting]),
    }


def why_no_script(target: Target) -> str | None:
    if target.api not in APIS:
        return f"the backend {target.backend} has no script, so the fault cannot be confirmed and stays new"
    try:
        require_scriptable(target)
    except UserError as error:
        return str(error)
    return None if target.plan else "the finding names no plan, so there is no script"
