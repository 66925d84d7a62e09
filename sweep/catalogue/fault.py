"""One entry of the catalogue."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from enum import StrEnum

from sweep.cases.entry import UNPINNED
from sweep.cases.plan import NO_PLAN
from sweep.rows.exposure import Exposure
from sweep.rows.status import DEADLY, Status

LEGACY = "legacy"
"""Stands among the plans of `seen_on` for every algorithm of that API."""
FUSED = "fused "
"""Begins a plan of `seen_on` that belongs to a fused graph, which numbers its engines on its own."""
OR = " or "
"""Joins traits of which a case needs only one."""
_RANGE = re.compile(r"_k([0-9]+)>([0-9]+)(?=_|$)")
_MODELS = {"Hopper": r"G?H[128]00|H20"}


def split_ranges(plan: str) -> tuple[str, dict[str, int]]:
    """A plan of `seen_on` without its ranges such as `k17>1`, and the value that each knob must exceed."""
    return _RANGE.sub("", plan), {f"k{knob}": int(value) for knob, value in _RANGE.findall(plan)}


class Shows(StrEnum):
    """Whether a sweep of the entry's case meets the fault."""

    ALWAYS = "always"
    SOMETIMES = "sometimes"
    NEVER = "never"
    """A sweep avoids what would set it off."""


@dataclass(frozen=True)
class KnownFault:
    """docs/faults.md describes the keys."""

    id: str
    title: str
    case: str
    """The smallest known, in its one-line form, with no pin."""
    plan: str
    """The plan that shows it on that case, or `default`, or `none` if it fails without a plan."""
    needs: tuple[str, ...]
    statuses: tuple[Status, ...]
    message: str
    symptom: str
    seen_on: Mapping[str, tuple[str, ...]] = field(hash=False)
    """For each version, the plans that had it, with only the knobs that matter."""
    gpu: str
    workaround: str
    confirmed: str
    shrunk_from: str | None = None
    sweeps_both: bool = False
    unless: tuple[str, ...] = ()
    established: bool = False
    """Whether cases on both sides of the condition were tried. If not, it describes those that failed."""
    kernel: str | None = None
    absent_on: tuple[str, ...] = ()
    other_case_on: tuple[str, ...] = ()
    """The versions of `seen_on` on which only other cases are known to show it."""
    exposure: Exposure | None = None
    shows: Shows = Shows.ALWAYS
    notes: str | None = None

    @property
    def function(self) -> str:
        return self.case.partition(" ")[0]

    @property
    def cases(self) -> tuple[str, ...]:
        return (self.case, self.shrunk_from) if self.shrunk_from else (self.case,)

    @property
    def kills(self) -> bool:
        """Whether it usually ends the worker."""
        return self.statuses[0] in DEADLY

    @property
    def hangs(self) -> bool:
        return self.statuses == (Status.TIMEOUT,)

    @property
    def swept_cases(self) -> tuple[str, ...]:
        """Those of the `known_faults` matrix. A crash or a hang stops the GPU for seconds, so it has one."""
        return self.cases[:1] if self.kills and not self.sweeps_both else self.cases

    @property
    def lines(self) -> list[str]:
        """Its swept cases, pinned and named, as a matrix takes them."""
        pin = "" if self.plan in (UNPINNED, NO_PLAN) else f" plan={self.plan}"
        return [f"{case}{pin} name={self.id}" for case in self.swept_cases]

    @property
    def condition(self) -> str:
        """`needs` and `unless` in words."""
        return "; ".join(self.needs) + f" (and not: {'; '.join(self.unless)})" * bool(self.unless)

    def holds_for(self, traits: Set[str]) -> bool:
        has_needs = all(not traits.isdisjoint(need.split(OR)) for need in self.needs)
        return has_needs and traits.isdisjoint(self.unless)

    def was_seen_on_gpu(self, gpu_name: str) -> bool:
        return re.search(rf"\b({_MODELS.get(self.gpu, re.escape(self.gpu))})\b", gpu_name) is not None
