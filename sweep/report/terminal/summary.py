"""What a sweep says when it ends: what was found, what was not covered, and what to type next."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, flags, replaced
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.findings.known import known_fault_ids
from sweep.analysis.findings.symptoms import symptom_of
from sweep.analysis.harm import EXPOSURE_CODE, gravity
from sweep.analysis.kernel_lists import CHECKED_COLUMNS, checked_kernels
from sweep.analysis.known_faults import KNOWN_FAULT_COLUMNS
from sweep.analysis.models.case_results import ROW_COLUMNS
from sweep.analysis.models.models import Models, models_of_rows
from sweep.analysis.models.named_cases import are_named
from sweep.cases.plan import NO_PLAN
from sweep.report.commands import Results, repro_command, resume_command, verb_command
from sweep.report.content.coverage import not_covered
from sweep.report.content.impact import impact_of_findings
from sweep.report.content.kernel_words import checked_text
from sweep.report.content.known_words import known_text
from sweep.report.content.model_words import TIME_MEANS, model_lines, saving_lines, untested
from sweep.report.content.names import some_names
from sweep.report.terminal.known_faults_text import States, fault_states, known_fault_lines, untried_faults
from sweep.rows.exposure import Exposure
from sweep.rows.outcome import PIN_NOT_RUN
from sweep.rows.status import FINDINGS, NOT_RUN, Status
from sweep.store.derived import EXPOSURE_COLUMNS, exposure_of
from sweep.store.manifest import FINISHED, RunInfo
from sweep.store.schema import SCHEMA
from sweep.wording import count, counts, duration, one_line

GROUPS_SHOWN = 10
_MODELS_SHOWN = 20
_BATCH_ROWS = 65_536
_MOST_CHUNKS = 256


class Tally:
    """Counts of a run's rows. Its size depends on the versions, engines, kernels and named cases."""

    COLUMNS: ClassVar[tuple[str, ...]] = tuple(
        dict.fromkeys([*ROW_COLUMNS, "backend", *KNOWN_FAULT_COLUMNS, *EXPOSURE_COLUMNS])
    )

    def __init__(self) -> None:
        self.rows = self.checked = self.findings = self.unpinned = 0
        self.checked_a_default = False
        self.statuses: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By version."""
        self.backends: set[str] = set()
        self._kernels: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._uncounted: list[pa.Table] = []
        self.groups: Counter[tuple[str, ...]] = Counter()
        """By version, exposure, function, its engine, status, symptom and known fault."""
        self.examples: dict[tuple[str, ...], dict[str, Any]] = {}
        self.names: defaultdict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
        self.named = SCHEMA.empty_table().select(ROW_COLUMNS)
        """The rows of named cases that a model's verdict or time may rest on."""

    def add(self, rows: pa.Table) -> None:
        rows = replaced(rows.select(self.COLUMNS), "exposure", exposure_of(rows.column))
        if rows["names"].null_count < len(rows):
            self._keep_named(rows)
        if not self.checked_a_default:
            checked = among(rows["exposure"], [Exposure.DEFAULT]) & ~among(rows["status"], NOT_RUN)
            self.checked_a_default = bool(checked.any())
        self._uncounted.append(rows.select(CHECKED_COLUMNS))
        if len(self._uncounted) >= _MOST_CHUNKS or len(rows) > _MOST_CHUNKS:
            self.kernels()
        for batch in rows.to_batches(_BATCH_ROWS):
            statuses = batch["status"].to_pylist()
            pairs = Counter(zip(batch["cudnn_label"].to_pylist(), statuses, strict=True))
            for (label, status), number in pairs.items():
                self.statuses[label][status] += number
                self.findings += number * (status in FINDINGS)
                self.checked += number * (status in FINDINGS or status == Status.PASSED)
            self.rows += len(statuses)
            self.unpinned += pc.starts_with(batch["message"], PIN_NOT_RUN).true_count
            self.backends.update(batch["backend"].unique().to_pylist())
            if any(status in FINDINGS for _, status in pairs):
                self._group(batch.filter(pa.array([status in FINDINGS for status in statuses])))

    def kernels(self) -> dict[tuple[str, str], set[str]]:
        """By version and GPU model. Counting each small batch as it came would hold up the driver."""
        if self._uncounted:
            for place, kernels in checked_kernels(pa.concat_tables(self._uncounted).combine_chunks()).items():
                self._kernels[place] |= kernels
            self._uncounted.clear()
        return self._kernels

    def _keep_named(self, rows: pa.Table) -> None:
        telling = flags(rows["is_default"]) | flags(rows["is_pinned"]) | among(rows["status"], FINDINGS)
        named = pa.concat_tables(
            [self.named, rows.select(ROW_COLUMNS).filter(telling & flags(are_named(rows)))]
        )
        self.named = named.combine_chunks() if named["names"].num_chunks > _MOST_CHUNKS else named

    def _group(self, findings: pa.RecordBatch) -> None:
        faults = known_fault_ids(pa.table(findings)).fill_null("").to_pylist()
        for row, fault in zip(findings.drop_columns("kernels").to_pylist(), faults, strict=True):
            engine = row["plan"].partition("_")[0]
            symptom = symptom_of(row["status"], row["message"])
            key = row["cudnn_label"], row["exposure"], row["function"], engine, row["status"], symptom, fault
            self.groups[key] += 1
            self.examples.setdefault(key, row)
            self.names[key].update(dict.fromkeys(row["names"] or ()))


def closing_summary(tally: Tally, run: RunInfo, results: Results, plans: str, seconds: float) -> str:
    run_id, labels, finished = run.run_id, run.labels, run.state == FINISHED
    done, expected = run.cases_done, run.cases_expected or 0
    cases = count(done, "case") if finished else f"{done:,} of {count(expected, 'case')}"
    state = "finished" if finished else "is unfinished"
    head = f"Run {run_id} {state}: {cases}, {count(tally.rows, 'row')}, {duration(seconds)}."
    models = models_of_rows(tally.named, Criteria(), finished, uncovered=run.uncovered)
    verdicts = [*model_lines(models.answers, _MODELS_SHOWN, "the report"), TIME_MEANS]
    savings = list(saving_lines(models.savings, GROUPS_SHOWN, "the report"))
    present = {(label, fault) for label, *_, fault in tally.groups}
    faults = fault_states(tally.named, present, list(dict.fromkeys([*labels, *tally.statuses])))
    sections: dict[str, Iterable[str]] = {
        head: _by_version(tally, labels),
        **({"Known faults:": known_fault_lines(faults)} if faults else {}),
        **({"Models:": verdicts} if models.answers else {}),
        _answer(tally, models, faults): _findings(tally, run_id, results),
        **({"What a faster layout or type would save:": savings} if savings else {}),
        "Not covered:": _not_covered(tally, plans, 0 if finished else expected - done, run),
        "Next:": _next(tally, run_id, results, labels, finished),
    }
    return "\n\n".join(
        "\n".join([title, *(f"  {line}" for line in lines)]) for title, lines in sections.items()
    )


def _by_version(tally: Tally, labels: Sequence[str]) -> Iterator[str]:
    every = list(dict.fromkeys([*labels, *tally.statuses]))
    for label in every:
        seen = tally.statuses.get(label, Counter())
        ordered = {status: seen[status] for status in [*map(str, Status), *seen]}
        kernels = "".join(
            f"; {checked_text(checked)} checked on {gpu_name}"
            for (version, gpu_name), checked in sorted(tally.kernels().items())
            if version == label
        )
        yield f"{label:<{max(map(len, every))}}  {counts(ordered) or 'no rows'}{kernels}"


def _answer(tally: Tally, models: Models, faults: States) -> str:
    if tally.findings:
        groups = Counter[tuple[str, str, str, str]]()
        for (_, exposure, function, engine, status, *_), rows in tally.groups.items():
            groups[exposure, function, engine, status] += rows
        known = sum(rows for (*_, fault), rows in tally.groups.items() if fault)
        findings = count(tally.findings, "finding") + f", {known:,} of them known" * bool(known)
        return f"{impact_of_findings(groups, tally.checked_a_default)}\n{findings}:"
    if not tally.checked:
        return "Nothing was checked: no plan ran."
    but = "".join(f" But {clause}." for clause in (*untested(models.answers), *untried_faults(faults)))
    return f"No findings in {count(tally.checked, 'checked row')}.{but}"


def _findings(tally: Tally, run_id: str, results: Results) -> Iterator[str]:
    groups = sorted(tally.groups.items(), key=_by_harm)
    for key, rows in groups[:GROUPS_SHOWN]:
        row, (label, exposure, function, engine, status, _, fault) = tally.examples[key], key
        where = "before any plan" if engine == NO_PLAN else engine
        yield f"{label} {function} {where} ({exposure}): {rows:,} {status}{', such as' if rows > 1 else ''}"
        yield f"  {row['case_spec']}"
        if names := some_names(list(tally.names[key])):
            yield f"  {'these are ' * (rows > 1)}in {names}"
        if row["message"]:
            yield f"  {one_line(row['message'], 200)}"
        if fault:
            yield f"  {known_text(fault, with_workaround=False)}"
        command = repro_command(run_id, label, row["case_id"], row["plan"], api=row["api"], results=results)
        yield f"  {command}"
    if rest := groups[GROUPS_SHOWN:]:
        rows = sum(number for _, number in rest)
        yield f"and {rows:,} more in {count(len(rest), 'group')}, which the report lists"


def _by_harm(group: tuple[tuple[str, ...], int]) -> tuple[object, ...]:
    (_, exposure, _, _, status, *_), rows = group
    return EXPOSURE_CODE.get(exposure, 0), gravity(status), -rows, group[0]


def _not_covered(tally: Tally, plans: str, cases_left: int, run: RunInfo) -> Iterator[str]:
    if cases_left > 0:
        yield f"{count(cases_left, 'case')} not yet run"
    if tally.unpinned:
        yield f"pinned plans that the backend lacks: {count(tally.unpinned, 'row')} ran another plan instead"
    statuses = sum(tally.statuses.values(), Counter[str]())
    yield from not_covered(tally.backends, [plans], statuses, run.unread, run.uncovered)


def _next(
    tally: Tally, run_id: str, results: Results, labels: Sequence[str], finished: bool
) -> Iterator[str]:
    if not finished:
        yield resume_command(run_id, results)
    if not tally.rows:
        if finished:
            yield verb_command("doctor")
        return
    if finished and len(labels) > 1:
        yield verb_command("compare", f"{run_id}:{labels[0]}", f"{run_id}:{labels[-1]}", results=results)
    yield verb_command("report", run_id, results=results)
    # `$$` quotes a string in DuckDB, and unlike a single quote it needs no escaping for the shell.
    wanted = "time_us" if tally.checked and not tally.findings else "message"
    where = f"run_id = $${run_id}$$" + (" and status <> $$passed$$" if tally.findings else "")
    sql = f"select cudnn_label, status, case_spec, plan, {wanted} from results where {where}"
    yield verb_command("query", sql, results=results)
