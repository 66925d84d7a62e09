"""The result of comparing two sides, as every view of it receives it."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import Flags, among, count_values, flags
from sweep.analysis.compare.accepted import Acceptance
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.compare.model_coverage import coverage_by_model
from sweep.analysis.models import named_cases
from sweep.analysis.models.models import Models, models_of_comparison
from sweep.analysis.narrowing import Narrowing, Selection
from sweep.analysis.verdict import REGRESSIONS, Scope, Verdict
from sweep.errors import Exit
from sweep.rows.status import NOT_RUN
from sweep.wording import one_line

_TEXT, _INT, _REAL, _BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_MODELS_NAMED = 10

# Scripts read these columns as JSON: add to them, and never rename, retype or drop one.
# A `base_` or `new_` column that comes from a row is null where that side has no row.
SCHEMA = pa.schema(
    {
        "case_id": _TEXT,
        "case_spec": _TEXT,
        "api": _TEXT,
        "gpu_name": _TEXT,
        "scope": _TEXT,
        "base_plan": _TEXT,
        "new_plan": _TEXT,
        "base_status": _TEXT,
        "new_status": _TEXT,
        "verdict": _TEXT,
        "ratio": _REAL,
        "ratio_low": _REAL,
        "ratio_high": _REAL,
        "reason": _TEXT,
        "cause": _TEXT,  # Of a default plan's change of speed: `kernel` or `heuristic`.
        "base_run_id": _TEXT,
        "new_run_id": _TEXT,
        "base_label": _TEXT,
        "new_label": _TEXT,
        "function": _TEXT,
        "dtype": _TEXT,
        "layout": _TEXT,
        "engine": _INT,  # Of the new plan, or of the base's where there is no new row.
        "calls": _INT,
        "base_time_us": _REAL,
        "new_time_us": _REAL,
        "base_workspace_bytes": _INT,
        "new_workspace_bytes": _INT,
        "base_build_ms": _REAL,
        "new_build_ms": _REAL,
        "workspace_grew": _BOOL,
        "build_grew": _BOOL,
        "bits_changed": _BOOL,
        "disturbed": _BOOL,
        "is_pinned": _BOOL,
        "exposure": _TEXT,
        "unjudged": _BOOL,
        "names": pa.list_(_TEXT),
        "kernel_change": _TEXT,
        "kernel_detail": _TEXT,
        "known_fault": _TEXT,
    }
)


@dataclass(frozen=True)
class Side:
    """One version in one run."""

    run_id: str
    label: str
    where: pc.Expression | None = field(default=None, compare=False)
    """Its cases, where each case is taken from the newest run that has it."""
    selection: Selection | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"{self.run_id}:{self.label}"


@dataclass(frozen=True)
class Pairing:
    base: Side
    new: Side


@dataclass(frozen=True)
class WorkloadTime:
    """The time of the cases that have `calls` and no names: each one's default plan, times its calls."""

    pairing: Pairing
    api: str
    gpu_name: str
    base_us: float
    new_us: float
    cases: int
    cases_left_out: int
    """Those that were not timed on both sides."""

    @property
    def ratio(self) -> float:
        return self.new_us / self.base_us


@dataclass(frozen=True)
class Gaps:
    """Why rows are absent, in sentences."""

    unfinished: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    """Rows that were stored, and are damaged or gone."""


@dataclass(frozen=True)
class Comparison:
    table: pa.Table
    """Has `SCHEMA`. The most harmful rows come first. A failing plan is in one row only."""
    pairings: tuple[Pairing, ...]
    effect: float
    warnings: tuple[str, ...] = ()
    workloads: tuple[WorkloadTime, ...] = ()
    not_run: tuple[tuple[str, int], ...] = ()
    """How many of the new rows are `unsupported`, `blocked`, `out_of_memory` or `skipped`, where any."""
    stacks: tuple[tuple[Side, str], ...] = ()
    """What each side ran on besides cuDNN, in words."""
    acceptances: tuple[tuple[Acceptance, int], ...] = ()
    """The lines that cover any row, and how many."""
    notes: tuple[str, ...] = ()
    """Which results the choice of sides left out."""
    unpaired: int = 0
    """Cases of the base version that have no row here, since the new version never ran them."""
    failing_left_out: int = 0
    """Cases that have a finding on the new version, in results that the choice of sides left out."""
    gaps: Gaps = field(default_factory=Gaps)
    criteria: Criteria = field(default_factory=Criteria)
    named: pa.Table = field(default_factory=named_cases.SCHEMA.empty_table)
    """One row for each case that has names, even if `table` has none for it."""
    selection: Selection | None = None
    uncovered: Mapping[str, int] = field(default_factory=dict)
    unread: int = 0
    """These two are as in `RunInfo`."""

    @property
    def narrowing(self) -> Narrowing:
        return self.selection.narrowing if self.selection else Narrowing()

    @cached_property
    def models(self) -> Models:
        is_complete = not (self.gaps.unfinished or self.gaps.lost)
        return models_of_comparison(
            self.table, self.named, self.criteria, is_complete, self.uncovered, self._short_models
        )

    @cached_property
    def lacking(self) -> pa.Table:
        """The wanted cases that have no verdict, and did not run in the base."""
        if not self.selection or self.narrowing.wanted is None:
            return named_cases.SCHEMA.empty_table()
        counted = self._ran_in_base | ~among(self.table["verdict"], [Verdict.MISSING])
        return self.selection.lacking(self.table["case_id"].filter(counted))

    def counts(self, scope: Scope | None = None) -> Counter[Verdict]:
        groups = self.table.group_by(["scope", "verdict"]).aggregate([([], "count_all")])
        counts: Counter[Verdict] = Counter()
        for group in groups.to_pylist():
            if scope in (None, group["scope"]):
                counts[Verdict(group["verdict"])] += group["count_all"]
        return counts

    def having(self, *verdicts: Verdict) -> pa.Table:
        return self.table.filter(pc.is_in(self.table["verdict"], pa.array(map(str, verdicts), _TEXT)))

    @property
    def regressed(self) -> bool:
        """Whether anything is `broke`, `lost` or `slower` in a plan that fails the job."""
        return bool((among(self.table["verdict"], REGRESSIONS) & self.criteria.is_exposed(self.table)).any())

    @cached_property
    def coverage(self) -> float:
        """Of the comparisons whose plan ran in the base, the share that was judged."""
        ran = self._plans_of_base
        total = int(ran.sum()) + self.unpaired
        share = int((ran & ~flags(self.table["unjudged"])).sum()) / total if total else 1.0
        return share * self.share_present

    @property
    def share_present(self) -> float:
        """Of the wanted cases. It counts cases, since nothing says how many plans a lacking one has."""
        wanted = len(self.selection.cases) if self.selection else 0
        return 1 - len(self.lacking) / wanted if wanted else 1.0

    @property
    def _ran_in_base(self) -> Flags:
        return flags(pc.is_valid(self.table["base_status"])) & ~among(self.table["base_status"], NOT_RUN)

    @property
    def _plans_of_base(self) -> Flags:
        return self._ran_in_base & ~among(self.table["scope"], [Scope.BEST])

    @cached_property
    def _short_models(self) -> dict[str, float]:
        """The coverage of each wanted model that misses the minimum, the least first."""
        if not self.selection or self.narrowing.wanted is None or not self.criteria.min_coverage:
            return {}
        ids, ran = self.table["case_id"], self._plans_of_base
        plans = count_values(ids.filter(ran)), count_values(ids.filter(ran & ~flags(self.table["unjudged"])))
        shares = coverage_by_model(self.selection.cases, self.lacking, *plans)
        short = (model for model, share in shares.items() if not self.criteria.is_enough(share))
        return {model: shares[model] for model in sorted(short, key=shares.__getitem__)}

    @property
    def is_below_minimum(self) -> bool:
        """Of all the cases together."""
        return not self.criteria.is_enough(self.coverage)

    @property
    def coverage_text(self) -> str:
        whole = "the base" if self.narrowing.wanted is None else "what was asked for"
        return f"{_percent(self.coverage)} of {whole} was judged"

    @property
    def shortfall(self) -> tuple[str, ...]:
        """A sentence, if less was judged than the criteria ask, of the whole or of a wanted model."""
        short = [f"{one_line(model, 100)} ({_percent(share)})" for model, share in self._short_models.items()]
        more = f" and {len(short) - _MODELS_NAMED:,} more" if len(short) > _MODELS_NAMED else ""
        models = ", ".join(short[:_MODELS_NAMED]) + more
        least = f"`--min-coverage` is {self.criteria.min_coverage * 100:g}%"
        if self.is_below_minimum:
            return (f"Only {self.coverage_text}, and {least}." + (models and f" Below it: {models}."),)
        return (f"Too little was judged of {models}, and {least} for each model.",) if short else ()

    @property
    def incomplete(self) -> tuple[str, ...]:
        """Each reason why the evidence is not enough for an answer."""
        return (*self.gaps.unfinished, *self.gaps.lost, *self.shortfall)

    @property
    def exit_code(self) -> Exit:
        if self.incomplete:
            return Exit.UNFINISHED
        return Exit.FINDINGS if self.regressed else Exit.OK


def _percent(share: float) -> str:
    """Rounded down, so that a little under the minimum does not read as the minimum."""
    return f"{math.floor(share * 1000 + 1e-9) / 10:g}%"
