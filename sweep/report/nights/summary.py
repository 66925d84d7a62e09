"""What became of a night and of each of its suites. `summary.json` is this, and the other formats word it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import quote

from sweep.errors import Exit
from sweep.report.content.entries import worst_first
from sweep.wording import count, counts

SUMMARY_MD, SUMMARY_JSON, INDEX = "summary.md", "summary.json", "index.html"
REPORTS = {"html": "html", "markdown": "md", "junit": "xml"}
"""The formats of a suite's report, with their endings."""

_OUTCOMES = {
    Exit.OK: "nothing got worse",
    Exit.FINDINGS: "SOMETHING GOT WORSE",
    Exit.UNFINISHED: "unfinished; run the job again to finish it",
    Exit.CANNOT_RUN: "could not be done; see the log",
    Exit.BAD_INPUT: "refused; see the log",
}
"""Each outranks those before it."""
_TOO_LITTLE, _RESERVED = "NOT ENOUGH EVIDENCE", "passed with reservations"


@dataclass(frozen=True)
class FindingGroup:
    """A card of the report, with its worst case. The fields are keys of `summary.json`."""

    outcome: str
    title: str
    exposure: str
    rows: int
    cases: int
    names: str
    traits: Sequence[str]
    case_spec: str
    detail: str
    command: str
    since: str
    """The night that first saw any of them; or a run's id, if the reference had them and is no night's."""
    rank: int
    """By harm, from 0 for the worst."""


@dataclass(frozen=True)
class Findings:
    counts: Mapping[str, int] = field(default_factory=dict)
    """Every verdict; or every status, where nothing was compared."""
    regressions: Mapping[str, int] = field(default_factory=dict)
    """Those that fail the job."""
    failing_rows: int = 0
    typical_us: float | None = None
    """The geometric mean of the default plans' times, on the run's last version."""
    worst: Sequence[FindingGroup] = ()
    still_there: Sequence[FindingGroup] = ()
    new_faults: int | None = None
    """Of a hunt: those that fail the job."""

    @property
    def rows_still_there(self) -> int:
        return sum(group.rows for group in self.still_there)


@dataclass(frozen=True)
class SuiteOutcome:
    code: Exit
    remarks: Sequence[str]
    """First, what it was judged against."""
    is_swept: bool = False
    """Whether its run is finished."""
    answer: Mapping[str, str] = field(default_factory=dict)
    """The properties of its JUnit report, if one was written."""
    losses: Sequence[str] = ()
    """Rows that either side has lost."""
    run_id: str | None = None
    reference: str | None = None
    findings: Findings | None = None
    errors: Sequence[str] = ()
    """Why each step that failed did so."""

    @property
    def words(self) -> str:
        if self.code == Exit.UNFINISHED and self.is_swept:
            return _TOO_LITTLE
        return _RESERVED if self.code == Exit.OK and self.answer.get("caveats") else _OUTCOMES[self.code]

    @property
    def models(self) -> dict[str, str]:
        return {key.removeprefix("model "): text for key, text in self.answer.items() if key[:6] == "model "}

    @property
    def gaps(self) -> list[str]:
        return [cause for cause in self.losses or [self.answer.get("incomplete", "")] if cause]


@dataclass(frozen=True)
class NightSummary:
    name: str
    started_at: datetime
    suites: Mapping[str, SuiteOutcome]
    reports_url: str | None = None
    """Where the folder of all reports is served. Without it, links are relative to the night's folder."""

    @property
    def code(self) -> Exit:
        return worst(suite.code for suite in self.suites.values())

    @property
    def findings(self) -> dict[str, Findings]:
        return {name: suite.findings for name, suite in self.suites.items() if suite.findings}

    @property
    def regressions(self) -> dict[str, int]:
        total = sum((Counter(each.regressions) for each in self.findings.values()), Counter[str]())
        return {outcome: total[outcome] for outcome in worst_first(total)}

    @property
    def rows_still_there(self) -> int:
        return sum(each.rows_still_there for each in self.findings.values())

    @property
    def headline(self) -> str:
        """Regressions come first, even where the exit code tells of something else."""
        clauses, told = [], [name for name, each in self.findings.items() if each.regressions]
        if regressions := self.regressions:
            number = count(sum(regressions.values()), "regression")
            clauses.append(f"{number} ({counts(regressions)}) in {', '.join(told)}")
        for name, each in self.findings.items():
            if each.new_faults:
                clauses.append(f"{count(each.new_faults, 'new fault')} in {name}")
                told.append(name)
        troubles: dict[str, list[str]] = {}
        for name, suite in self.suites.items():
            if suite.code != Exit.OK and not (suite.code == Exit.FINDINGS and name in told):
                troubles.setdefault(suite.words.partition(";")[0].lower(), []).append(name)
        clauses += [f"{words} ({', '.join(names)})" for words, names in troubles.items()]
        if not clauses:
            is_reserved = any(suite.words == _RESERVED for suite in self.suites.values())
            clauses.append(_RESERVED if is_reserved else _OUTCOMES[Exit.OK])
        alone = (each for name, each in self.findings.items() if not self.suites[name].reference)
        if rows := sum(each.failing_rows for each in alone if each.new_faults is None):
            clauses.append(f"{count(rows, 'finding')} with nothing to compare with")
        if rows := self.rows_still_there:
            clauses.append(f"{count(rows, 'earlier finding')} {'is' if rows == 1 else 'are'} still there")
        return "; ".join(clauses)

    def link(self, file: str) -> str:
        """To a file of the night's folder."""
        return (f"{self.reports_url}/{quote(self.name)}/" if self.reports_url else "") + quote(file)

    def links(self, suite: str) -> dict[str, str]:
        """To its reports, by format; none if they were not written."""
        formats = REPORTS if self.suites[suite].answer else {}
        return {format: self.link(f"{suite}.{ending}") for format, ending in formats.items()}

    @property
    def index_link(self) -> str:
        return f"{self.reports_url or '..'}/{INDEX}"


def worst(codes: Iterable[Exit]) -> Exit:
    return max(codes, key=list(_OUTCOMES).index)


def as_json(night: NightSummary, most_groups: int) -> dict[str, Any]:
    """Scripts read these keys: add to them, and never rename, retype or drop one."""
    return {
        "night": night.name,
        "started_at": night.started_at.isoformat(),
        "exit_code": int(night.code),
        "headline": night.headline,
        "regressions": night.regressions,
        "rows_still_there": night.rows_still_there,
        "links": {"summary": night.link(SUMMARY_MD), "nights": night.index_link},
        "suites": [_suite_json(night, name, most_groups) for name in night.suites],
    }


def _suite_json(night: NightSummary, name: str, most_groups: int) -> dict[str, Any]:
    suite = night.suites[name]
    found = suite.findings or Findings()
    return {
        "suite": name,
        "run_id": suite.run_id,
        "reference": suite.reference,
        "exit_code": int(suite.code),
        "outcome": suite.words,
        **{key: suite.answer.get(key) or None for key in ("headline", "impact", "caveats")},
        "remarks": [*suite.remarks, *suite.errors, *suite.gaps],
        "models": suite.models,
        "counts": dict(found.counts),
        "regressions": dict(found.regressions),
        "failing_rows": found.failing_rows if suite.findings else None,
        "rows_still_there": found.rows_still_there,
        "new_faults": found.new_faults,
        "typical_us": found.typical_us,
        "worst": [asdict(group) for group in found.worst[:most_groups]],
        "still_there": [asdict(group) for group in found.still_there[:most_groups]],
        "links": night.links(name),
    }
