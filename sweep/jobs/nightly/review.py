"""Sum up a suite's run: its counts, its worst cases, and which earlier findings are still there."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, count_values
from sweep.analysis.compare.comparison import Side
from sweep.analysis.verdict import Verdict
from sweep.errors import CannotRun, UserError
from sweep.jobs.nightly.judging import Judging
from sweep.jobs.nightly.open_findings import (
    FAILS,
    FindingKey,
    Sighting,
    key_of,
    newest_open,
    relabelled,
    save_open,
)
from sweep.jobs.nightly.suites import BASELINE, earlier_nights, night_of
from sweep.report.content.entries import of_comparison, tone, worst_first
from sweep.report.content.report import Report
from sweep.report.content.sections import Card
from sweep.report.content.stored import report_on
from sweep.report.nights.summary import FindingGroup, Findings
from sweep.rows.status import NOT_RUN, Status
from sweep.store.manifest import RunInfo
from sweep.store.store import Store

_Dated = tuple[Sighting, FindingGroup]


class Review:
    def __init__(self, store: Store, run: RunInfo, judging: Judging, warn: Callable[[str], None]) -> None:
        self._store, self._run, self._judging, self._warn = store, run, judging, warn
        self._open: dict[FindingKey, Sighting] = {}
        earlier = newest_open(store.volume, earlier_nights(store.runs(), run))
        self._known = dict(relabelled(earlier[1], earlier[0], run)) if earlier else {}

    def findings(self, base: RunInfo | None, sides: Sequence[str]) -> Findings:
        """`sides` are as `compare` was given them, or none if it was not."""
        store, run = self._store, self._run
        subject = self._judging.compare(store, *sides) if sides else Side(run.run_id, run.labels[-1])
        report = report_on(store, subject, criteria=self._judging.criteria)
        if base:
            self._forget_milder(report, base)
        bad = [outcome for outcome in report.outcomes if tone(outcome) == "bad"]
        worst = [group for _, group in self._groups(report, bad, run)]
        still_there = list(self._groups(report, [Verdict.STILL_FAILING], base or run))
        # A baseline shows a regression every night, and a new baseline settles those that it has too.
        if base and base.tag != BASELINE:
            still_there += self._carried()
        still_there.sort(key=lambda pair: (pair[1].rank, -pair[0].at.timestamp()))
        failing = count_values(report.entries["outcome"].filter(report.failing))
        statuses = store.read([run.run_id], ["status"])["status"]
        return Findings(
            counts=report.outcomes,
            regressions={outcome: failing[outcome] for outcome in worst_first(failing)} if sides else {},
            failing_rows=int((~among(statuses, [Status.PASSED, *NOT_RUN])).sum()),
            typical_us=self._typical_us(),
            worst=sorted(worst, key=lambda group: group.rank),
            still_there=[group for _, group in still_there],
        )

    def save(self) -> None:
        """What `findings` found open, for the next night."""
        save_open(self._store.volume, self._run.run_id, self._open)

    def _forget_milder(self, report: Report, base: RunInfo) -> None:
        """A plan that broke, though the base had a finding for it, now fails more widely. That is new."""
        for entry in report.entries.filter(among(report.entries["outcome"], [Verdict.BROKE])).to_pylist():
            key = key_of(entry, Verdict.BROKE)
            if key in self._known and self._known[key].at <= base.started_at:
                del self._known[key]

    def _groups(self, report: Report, outcomes: Sequence[str], first: RunInfo) -> Iterator[_Dated]:
        """The report's cards, whose findings are open from now. `first` had those that no night noted."""
        unnoted = Sighting(night_of(first) or first.run_id, first.started_at)
        for section in (section for section in report.sections if section.outcome in outcomes):
            for card in section.cards:
                entries = report.entries.take(card.members).to_pylist()
                since = min((self._note(entry, unnoted) for entry in entries), key=lambda seen: seen.at)
                cases = len({entry["case_id"] for entry in entries})
                yield since, _group(card, section.outcome, cases, since.night)

    def _note(self, entry: dict[str, Any], unnoted: Sighting) -> Sighting:
        key = key_of(entry, entry["outcome"])
        if key.kind != FAILS:
            unnoted = replace(unnoted, base=f"{entry['base_run_id']}:{entry['base_label']}")
        return self._open.setdefault(key, self._known.get(key, unnoted))

    def _carried(self) -> Iterator[_Dated]:
        """Earlier nights' `slower` and `lost`, judged again against what each was found against."""
        waiting: dict[tuple[str, str], set[FindingKey]] = {}
        for key, seen in self._known.items():
            if seen.base and key not in self._open:
                waiting.setdefault((seen.base, key.label), set()).add(key)
        for (base, label), keys in waiting.items():
            try:
                comparison = self._judging.compare(self._store, base, f"{self._run.run_id}:{label}")
                if places := list(self._unmended(of_comparison(comparison), keys, comparison.effect)):
                    narrowed = replace(comparison, table=comparison.table.take(places))
                    report = report_on(self._store, narrowed)
                    yield from self._groups(report, [Verdict.SLOWER, Verdict.LOST], self._run)
            except (UserError, CannotRun) as error:
                self._warn(f"regressions that were found against {base} are no longer followed: {error}")

    def _unmended(self, entries: pa.Table, keys: set[FindingKey], effect: float) -> Iterator[int]:
        """Their places in the comparison. One that is accepted or unclear tonight stays open, unlisted."""
        cases = sorted({key.case_id for key in keys})
        for entry in entries.filter(among(entries["case_id"], cases)).to_pylist():
            outcome = entry["outcome"]
            key = key_of(entry, Verdict.LOST if entry["ratio"] is None else Verdict.SLOWER)
            if key not in keys:
                continue
            if outcome == key.kind:
                yield entry["place"]
            elif outcome == Verdict.ACCEPTED or (
                outcome == Verdict.UNCLEAR and (entry["ratio"] or 1) > 1 + effect
            ):
                self._open[key] = self._known[key]

    def _typical_us(self) -> float | None:
        timed = pc.field("is_default") & (pc.field("time_us") > 0)
        last = pc.field("cudnn_label") == self._run.labels[-1]
        times = self._store.read([self._run.run_id], ["time_us"], timed & last)["time_us"].to_numpy()
        return float(np.exp(np.log(times).mean())) if len(times) else None


def _group(card: Card, outcome: str, cases: int, since: str) -> FindingGroup:
    example = card.examples[0]
    return FindingGroup(
        outcome=outcome,
        title=card.title,
        exposure=card.exposure,
        rows=len(card.members),
        cases=cases,
        names=card.names,
        traits=card.traits,
        case_spec=example.case_spec,
        detail=example.detail,
        command=example.command,
        since=since,
        rank=card.harm,
    )
