"""What the triage verbs work on: one case and plan on one library, and the stored row that named them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sweep.analysis.known_faults import KnownFault, known_faults_of
from sweep.backends.protocol import Declined, Failed
from sweep.cases.case import Case
from sweep.cases.entry import Entry
from sweep.measure.case_runner import CaseRunner
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import format_entry
from sweep.rows.kernel_names import launch_lines
from sweep.rows.outcome import Origin, Outcome, Plan
from sweep.rows.status import Status
from sweep.workers.group import WorkerGroup
from sweep.workers.supervisor import Supervisor

SEVERITY = (Status.PASSED, Status.OUT_OF_MEMORY, Status.SKIPPED, Status.UNSUPPORTED, Status.BLOCKED)


@dataclass(frozen=True)
class Sighting:
    """An outcome, and where it was seen."""

    outcome: Outcome
    origin: Origin


@dataclass(frozen=True)
class Target:
    case: Case
    api: str
    plan: Plan | None
    """None for whatever `options.plans` selects."""
    backend: str
    library: str | None
    options: Options
    stored: Sighting | None = None

    @property
    def line(self) -> str:
        """The one-line case, with its plan."""
        return format_entry(Entry(self.case, frozenset([str(self.plan.name)] if self.plan else [])))

    def task(self, timed: bool) -> Task:
        plan = self.plan and replace(self.plan, kernels=None)  # They may be of another case or version.
        return Task(Entry(self.case), self.api, only=plan, timed=timed, options=self.options)

    def workers(self, libraries: Sequence[str | None] = ()) -> WorkerGroup:
        return WorkerGroup(self.backend, libraries or [self.library], self.options)

    def measure(self, supervisor: Supervisor, timed: bool = True) -> Outcome:
        """Only a timed run repeats a plan often enough to show that it varies."""
        return worst_outcome(supervisor.measure(self.task(timed)))

    def pinned(self, outcome: Outcome) -> "Target":
        """With the plan that ran."""
        return replace(self, plan=outcome.plan or self.plan)


def described(runner: CaseRunner, target: Target) -> Plan | None:
    """Runs in the worker. A plan that killed its process has not told its notes."""
    assert target.plan
    try:
        notes = runner.context.backend.problem(target.case, target.api).describe(target.plan.name).notes
    except (Declined, Failed):
        return None
    return replace(target.plan, notes=notes)


def worst_outcome(outcomes: Sequence[Outcome]) -> Outcome:
    """The first finding, else the first plan that got furthest."""
    return min(outcomes, key=lambda each: -1 if each.is_finding else SEVERITY.index(each.status))


def kernel_lines(sightings: Sequence[Sighting]) -> list[str]:
    """Of the first that names its kernels. Those of a later one may be another library's, so it is named."""
    for place, each in enumerate(sightings):
        if (plan := each.outcome.plan) and plan.kernels:
            source = [f"as stored, with {library_name(each.origin)}:"] * bool(place)
            return [*source, *launch_lines(plan.kernels)]
    return []


def known_fault_of(case: Case, sighting: Sighting) -> KnownFault | None:
    outcome, origin, plan = sighting.outcome, sighting.origin, sighting.outcome.plan
    if not (outcome.is_finding and origin.cudnn_version):
        return None
    row = {"case_spec": case.spec, "cudnn_label": origin.cudnn_version, "gpu_name": origin.gpu_name}
    seen = {"plan": outcome.plan_name, "status": str(outcome.status), "message": outcome.message}
    of_plan = {"exposure": plan and str(plan.exposure), "kernels": plan and plan.kernels}
    return known_faults_of(pa.Table.from_pylist([row | seen | of_plan]))[0]


def names_data(message: str | None, data: str) -> bool:
    """Whether a finding's message says that it showed on the data of this name."""
    return f" on {data}:" in (message or "")


def library_name(origin: Origin) -> str:
    return f"cuDNN {origin.cudnn_version}" if origin.cudnn_version else f"the {origin.backend} backend"


def outcome_text(outcome: Outcome) -> str:
    return f"{outcome.status}: {outcome.message}" if outcome.message else str(outcome.status)
