"""How a case is to be measured."""

from dataclasses import dataclass
from typing import Protocol

from sweep.cases.case import Case
from sweep.cases.plan import PlanName

HUNT = "hunt"
SELECTIONS = ("default", "heuristic", "engines", "knobs", HUNT)


class PlanBlocker(Protocol):
    """An errata rule."""

    @property
    def name(self) -> str: ...

    def blocks(self, case: Case, plan: PlanName, version_number: int) -> bool: ...


@dataclass(frozen=True)
class Options:
    seed: int = 0
    plans: str | tuple[PlanName, ...] = "default"
    """One of `SELECTIONS`, or plans by name."""
    knob_samples: int = 8
    """Knob choices to run of each engine under `plans=knobs`."""
    deterministic: bool = False
    """Whether the default plan is that of a framework in deterministic mode."""
    errata: tuple[PlanBlocker, ...] = ()
    max_workspace: int | None = 8 << 30
    """In bytes."""
    timeout_s: float = 60.0
    plan_budget_s: float = 2.0
    """A plan that nobody asked for by name or default is `skipped` when one call takes longer."""
    warm_up: int | None = None
    num_test: int | None = None
    num_in_step: int | None = None

    @property
    def shunned_notes(self) -> frozenset[str]:
        """Frameworks pass over a plan that has one of these."""
        return frozenset({"down_convert_inputs", *["nondeterministic"] * self.deterministic})

    @property
    def plans_text(self) -> str:
        return self.plans if isinstance(self.plans, str) else ",".join(map(str, self.plans))
