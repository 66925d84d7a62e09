"""What the store keeps of a night's summary, for the page of nights and for `prune`."""

import json
import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from sweep.errors import Exit
from sweep.report.nights.summary import NightSummary, as_json, worst

T = TypeVar("T")
_LARGEST = 10**15


@dataclass(frozen=True)
class SuiteRecord:
    name: str
    code: Exit | None = None
    outcome: str = ""
    regressions: int | None = None
    failing_rows: int | None = None
    typical_us: float | None = None
    """These three are None where the night did not tell."""


@dataclass(frozen=True)
class NightRecord:
    name: str
    started_at: datetime
    suites: tuple[SuiteRecord, ...]
    code: Exit | None = None
    """None for a night that is known only from its runs."""
    headline: str = ""
    rows_still_there: int = 0
    reports: str | None = None
    """The job's folder of reports."""

    @property
    def has_findings(self) -> bool:
        return bool(self.rows_still_there or any(suite.failing_rows for suite in self.suites))


def record_of(night: NightSummary, reports: str, earlier: bytes | None) -> dict[str, Any]:
    """`earlier` is the record of an earlier job of this night. Its suites that this job lacks are kept."""
    record: dict[str, Any] = as_json(night, most_groups=0) | {"reports": reports}
    suites = json.loads(earlier)["suites"] if earlier and read_record(night.name, earlier) else []
    others = [suite for suite in suites if suite.get("run_id") and suite["suite"] not in night.suites]
    troubles = [
        f"; from an earlier job: {suite['outcome'].partition(';')[0].lower()} ({suite['suite']})"
        for suite in others
        if suite["exit_code"] != Exit.OK
    ]
    return record | {
        "exit_code": int(worst([night.code, *(Exit(suite["exit_code"]) for suite in others)])),
        "headline": night.headline + "".join(troubles),
        "suites": record["suites"] + others,
    }


def read_record(name: str, content: bytes) -> NightRecord | None:
    """None if it is damaged."""
    try:
        summary = json.loads(content)
        started_at = datetime.fromisoformat(summary["started_at"])
        if started_at.tzinfo is None:
            return None
        suites = tuple(map(_suite, summary["suites"]))
        code, headline = Exit(summary["exit_code"]), _a(str, summary["headline"])
        still_there, reports = _count(summary["rows_still_there"]), _a(str, summary.get("reports", ""))
        return NightRecord(name, started_at, suites, code, headline, still_there, reports or None)
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def _suite(suite: Any) -> SuiteRecord:
    rows, time_us = suite["failing_rows"], suite["typical_us"]
    if time_us is not None and not (math.isfinite(_a(float, time_us)) and time_us > 0):
        raise ValueError(time_us)
    regressions = sum(map(_count, _a(dict, suite["regressions"]).values()))
    return SuiteRecord(
        _a(str, suite["suite"]),
        Exit(suite["exit_code"]),
        _a(str, suite["outcome"]),
        None if rows is None or suite["reference"] is None else regressions,
        None if rows is None else _count(rows),
        time_us,
    )


def _count(value: object) -> int:
    if not 0 <= (number := _a(int, value)) < _LARGEST:
        raise ValueError(value)
    return number


def _a(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value
