"""What has been established about a fault, as plain values that a store can keep."""

from dataclasses import dataclass, field

from sweep.analysis.faults.signature import Signature
from sweep.cases.plan import NO_PLAN
from sweep.rows.status import Status

FAILS, FAILS_ON_OTHERS, PASSES = "fails", "fails on other cases", "passes"


@dataclass(frozen=True)
class Evidence:
    """It starts as what the stored rows say. Each step of an investigation replaces a part of it."""

    case: str
    """The smallest failing case so far, in its one-line form."""
    plan: str
    api: str
    status: str
    message: str
    library: str
    """Such as `cuDNN 9.19.0`. This and the next two say where `case` failed."""
    gpu_name: str
    stack: str
    kernels: tuple[str, ...]
    """All that the plan launches for `case`."""
    exposure: str
    """What a gate must assume. Show `known_exposure`."""
    exposed_case: str
    """With its plan: the failing case that has this exposure, and the best rank."""
    exposed_rank: int | None
    versions: dict[str, str]
    """By version: `FAILS`, `FAILS_ON_OTHERS`, `PASSES`, or what else became of `case` there."""
    condition: tuple[str, ...]
    """Traits that every failing case has, and that cases without the fault lack."""
    script: str | None = None
    is_repeated: bool = False
    """Whether it failed again in a fresh process."""
    did_not_repeat: bool = False
    """Whether a fresh process ran it, and did not fail that way."""
    script_failure: str | None = None
    """How the stand-alone script failed, which confirms the fault apart from our checker."""
    is_minimal: bool = False
    needs: tuple[str, ...] = ()
    axes: tuple[str, ...] = ()
    resembles: str | None = None
    """The entry of the catalogue that `case` shows, though the findings did not."""
    nearby_asked: int = 0
    """Cases for which the heuristic was asked whether it lists the engine."""
    nearby_run: int = 0
    left: dict[str, str] = field(default_factory=dict)
    """By step, why it is not done."""

    @property
    def line(self) -> str:
        return pinned_line(self.case, self.plan)

    @property
    def known_exposure(self) -> str | None:
        is_doubtful = self.did_not_repeat or (self.status == Status.FLAKY and not self.is_repeated)
        return None if is_doubtful or " plan=" not in self.exposed_case else self.exposure

    @property
    def is_confirmed(self) -> bool:
        return self.script_failure is not None

    @property
    def is_complete(self) -> bool:
        return self.is_confirmed and not self.left


@dataclass(frozen=True)
class Investigated:
    """A fault as the store remembers it."""

    name: str
    run_ids: tuple[str, ...]
    """The runs that were given to `--investigate` while it was new, in order. For these it stays new."""
    signature: Signature
    evidence: Evidence
    evidence_run: str | None = None
    """The run whose findings `evidence` started from. The last of `run_ids`, if None."""
    has_had_turn: bool = True
    """If not, the record only holds the fault's name."""

    @property
    def source(self) -> str:
        return self.evidence_run or self.run_ids[-1]


def pinned_line(case: str, plan: str) -> str:
    return case if plan == NO_PLAN else f"{case} plan={plan}"
