"""What a report says, whatever its format. Each part is worked out when a format first asks for it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from sweep.analysis.arrays import Flags, among, count_values, distinct
from sweep.analysis.compare.comparison import Comparison, Gaps
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.findings.groups import FINDING_COLUMNS
from sweep.analysis.findings.heuristic import HEURISTIC_COLUMNS
from sweep.analysis.history.timeline import History
from sweep.analysis.models import case_results, named_cases
from sweep.analysis.models.models import Models, models_of_rows
from sweep.analysis.models.savings import leads_of
from sweep.analysis.narrowing import Narrowing, Selection
from sweep.analysis.stack import stack_of, stack_text
from sweep.ops.registry import all_keys
from sweep.report.commands import Results
from sweep.report.content import listings, model_listings
from sweep.report.content.answer import Answer, answer_of
from sweep.report.content.coverage import not_covered, without_result
from sweep.report.content.entries import ENTRY_COLUMNS, of_comparison, of_rows, tone, worst_first
from sweep.report.content.kernel_counts import Worker, kernel_counts
from sweep.report.content.sections import Section, sections_of
from sweep.rows.status import NOT_RUN

_OWN_COLUMNS = (*ENTRY_COLUMNS, *FINDING_COLUMNS, *HEURISTIC_COLUMNS, *listings.SIDE_COLUMNS, "backend")
COLUMNS = tuple(dict.fromkeys([*_OWN_COLUMNS, *case_results.ROW_COLUMNS, *all_keys("columns")]))


@dataclass(frozen=True)
class Report:
    rows: pa.Table
    """Of the new side, or of the only one. Has `COLUMNS`."""
    comparison: Comparison | None = None
    base_rows: pa.Table | None = None
    """Has `listings.SIDE_COLUMNS`."""
    history: History | None = None
    results: Results = None
    """The store, as commands must name it."""
    gaps: Gaps = field(default_factory=Gaps)
    notes: tuple[str, ...] = ()
    unread: int = 0
    criteria: Criteria = field(default_factory=Criteria)
    uncovered: Mapping[str, int] = field(default_factory=dict)
    selection: Selection | None = None
    workers: tuple[Worker, ...] = ()

    @property
    def narrowing(self) -> Narrowing:
        return self.selection.narrowing if self.selection else Narrowing()

    @cached_property
    def models(self) -> Models:
        if self.comparison:
            return self.comparison.models
        wanted = self.selection.cases if self.selection else None
        return models_of_rows(self.rows, self.criteria, not self.incomplete, wanted, self.uncovered)

    @cached_property
    def lacking(self) -> pa.Table:
        """The wanted cases that have no result."""
        if self.comparison:
            return self.comparison.lacking
        checked = self.rows["case_id"].filter(~among(self.rows["status"], NOT_RUN))
        return self.selection.lacking(checked) if self.selection else named_cases.SCHEMA.empty_table()

    @cached_property
    def entries(self) -> pa.Table:
        return of_comparison(self.comparison) if self.comparison else of_rows(self.rows)

    @cached_property
    def outcomes(self) -> dict[str, int]:
        """How many entries have each verdict or status, the worst first."""
        numbers = count_values(self.entries["outcome"])
        return {outcome: numbers[outcome] for outcome in worst_first(numbers)}

    @cached_property
    def sections(self) -> list[Section]:
        return sections_of(self.entries, self.rows, self.results, bool(self.narrowing))

    @property
    def title(self) -> str:
        library = "" if distinct(self.rows["backend"]) == ["cpu"] else "cuDNN "
        if not self.comparison:
            labels, runs = (", ".join(distinct(self.rows[name])) for name in ("cudnn_label", "run_id"))
            return f"{library}{labels} in run {runs}"
        pairs = [(pairing.base, pairing.new) for pairing in self.comparison.pairings]
        names = (f"{a} → {b}" if a.label == b.label else f"{a.label} → {b.label}" for a, b in pairs)
        return library + ", ".join(dict.fromkeys(names))

    @property
    def incomplete(self) -> list[str]:
        """Each reason why the evidence is not enough."""
        return [
            *self.gaps.unfinished,
            *self.gaps.lost,
            *(self.comparison.shortfall if self.comparison else ()),
        ]

    @cached_property
    def failing(self) -> Flags:
        """Which entries fail the job."""
        return self.bad & self.criteria.is_exposed(self.entries)

    @property
    def warnings(self) -> list[str]:
        compared = (*self.comparison.warnings, *self.comparison.notes) if self.comparison else ()
        return list(dict.fromkeys([*self.incomplete, *self.notes, *compared]))

    @property
    def checked(self) -> int:
        """Rows that passed or are findings."""
        return len(self.rows) - sum(self._statuses[status] for status in NOT_RUN)

    @cached_property
    def answer(self) -> Answer:
        return answer_of(self)

    @property
    def not_covered(self) -> list[str]:
        backends, plans = distinct(self.rows["backend"]), distinct(self.rows["plans"])
        return [
            *self.without_result,
            *not_covered(backends, plans, self._statuses, self.unread, self.uncovered),
        ]

    @property
    def without_result(self) -> list[str]:
        if not self.selection or not len(self.lacking):
            return []
        return [without_result(len(self.lacking), len(self.selection.cases))]

    @cached_property
    def savings(self) -> list[listings.Listing]:
        return [
            *model_listings.savings(self.models.savings),
            *model_listings.leads(list(leads_of(self.rows))),
        ]

    @property
    def stacks(self) -> Sequence[tuple[object, str]]:
        """Each side, with what it ran on besides cuDNN."""
        return self.comparison.stacks if self.comparison else [(self.title, stack_text(stack_of(self.rows)))]

    @cached_property
    def sides(self) -> listings.Listing:
        if self.base_rows is None:
            return listings.sides({"": self.rows})
        return listings.sides({"base": self.base_rows, "new": self.rows})

    @cached_property
    def kernels(self) -> list[str]:
        """The first time for a release, this may take seconds."""
        sides = [self.rows] if self.base_rows is None else [self.base_rows, self.rows]
        return list(dict.fromkeys(kernel_counts(sides, self.workers)))

    @cached_property
    def breakdowns(self) -> list[listings.Listing]:
        return list(listings.breakdowns(self.entries))

    @cached_property
    def heuristic(self) -> listings.Listing:
        return listings.heuristic(self.rows)

    @cached_property
    def changes(self) -> list[listings.Listing]:
        """What else differs between the sides."""
        if not self.comparison:
            return []
        parts = (listings.acceptances, listings.workloads, listings.side_effects)
        return [listing for part in parts for listing in part(self.comparison)]

    @cached_property
    def bad(self) -> Flags:
        """Which entries are regressions or findings, whether or not they fail the job."""
        return among(self.entries["outcome"], [name for name in self.outcomes if tone(name) == "bad"])

    @cached_property
    def _statuses(self) -> Counter[str]:
        return count_values(self.rows["status"])
