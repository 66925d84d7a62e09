"""Which runs make up a night of the nightly job, and what each is judged against."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PurePath
from typing import Any

from sweep.errors import UserError
from sweep.jobs.request import Request
from sweep.measure.options import HUNT
from sweep.report.nights.summary import INDEX
from sweep.store.manifest import FINISHED, RunInfo
from sweep.store.run_id import check_run_id
from sweep.store.store import Store

BASELINE, CASES = "baseline", "cases="
LONGEST_NAME = 60
_NO_FOLDERS = ("", ".", "..", INDEX)
CARRY_ON_FOR = timedelta(hours=20)
"""Long enough for a pre-empted job to come back, and over before the next night's job starts."""


@dataclass(frozen=True)
class Suite:
    """One of a night's sweeps."""

    matrix: str
    """A matrix, `cases=` and its value, or `hunt` for one that is given no cases."""
    plans: str = "default"
    seconds: float | None = None
    """How long it hunts."""

    @property
    def is_bare_hunt(self) -> bool:
        return self.matrix == self.plans == HUNT

    @property
    def is_of_files(self) -> bool:
        return self.matrix.startswith(CASES)

    @property
    def name(self) -> str:
        label = self.matrix
        if self.is_of_files:
            files = (PurePath(each.strip("[]'\" ")).name for each in label.removeprefix(CASES).split(","))
            label = re.sub(r"[^\0-~]", "_", f"cases_{'+'.join(files)}")[:LONGEST_NAME]
        return re.sub(r"[^\w.+]", "_", label) + (
            "" if self.plans == "default" or self.is_bare_hunt else f"-{self.plans}"
        )

    @property
    def settings(self) -> list[str]:
        cases = [] if self.is_bare_hunt else [self.matrix if self.is_of_files else f"+matrix={self.matrix}"]
        return [*cases, f"plans={self.plans}", *([f"time_limit={self.seconds}"] if self.seconds else [])]

    def run_id(self, night: str) -> str:
        return f"nightly-{night}-{self.name}"


SUITES = (Suite("full"), Suite("edge", "engines"))
ATTENTION, BARE_HUNT = Suite("attention"), Suite(HUNT, HUNT)
FUZZ, ATTENTION_FUZZ = Suite("fuzz", "engines"), Suite("attention_fuzz")
"""In place of a hunt, where the settings rule that out."""


def objection_to_hunt(request: Request) -> str | None:
    """The request is of the night's settings alone."""
    if ":" in (backend := request.settings.backend or ""):
        return f"{backend} may not know every type and fusion"
    return (
        "it chooses its own cases, and cannot keep to `matrix.` settings"
        if "matrix" in request.given
        else None
    )


def objection_to_attention(request: Request) -> str | None:
    """Why a job that names no suites must do without this one, as one written for convolution may."""
    if objection := request.settings.objection_to_frontend:
        return objection
    try:
        request.expand()
    except UserError as error:
        return str(error)
    return None


def runs_in(store: Store) -> list[RunInfo]:
    return store.runs() if store.exists() else []


def check_night(night: str, suites: Sequence[Suite]) -> None:
    for suite in suites:
        check_run_id(suite.run_id(night))
    if night in _NO_FOLDERS:
        raise UserError(f"{night!r} cannot name a night, since it cannot name the folder of its reports")


def night_of(run: RunInfo) -> str | None:
    """None for a run that the nightly job did not name."""
    night, _ = _night_and_suite(run)
    return night if run.run_id.startswith("nightly-") and night not in _NO_FOLDERS else None


def suite_of(run: RunInfo) -> str:
    """Of a run that has a night."""
    return _night_and_suite(run)[1]


def _night_and_suite(run: RunInfo) -> tuple[str, str]:
    """A night's name may have dashes, and a suite's has one only before its plans."""
    rest, plans = run.run_id.removeprefix("nightly-"), f"-{run.config.get('plans')}"
    plans = plans if plans != "-default" and run.matrix != HUNT and rest.endswith(plans) else ""
    night, _, suite = rest.removesuffix(plans).rpartition("-")
    return night, suite + plans


def tonight(runs: Sequence[RunInfo], suites: Sequence[Suite], now: datetime) -> str:
    """Today's date, or yesterday's where that night began lately and was cut short."""
    today, yesterday = (f"{moment:%Y-%m-%d}" for moment in (now, now - timedelta(days=1)))
    begun = [run for run in runs if run.run_id in {suite.run_id(yesterday) for suite in suites}]
    is_recent = bool(begun) and now - min(run.started_at for run in begun) < CARRY_ON_FOR
    is_whole = sum(run.state == FINISHED for run in begun) == len(suites)
    return yesterday if is_recent and not is_whole else today


def reference_before(runs: Sequence[RunInfo], request: Request, now: datetime) -> RunInfo | None:
    """For a sweep that is about to start."""
    return _newest_of(runs, _kind(request.matrix_name, request.config), now)


def reference(runs: Sequence[RunInfo], run: RunInfo) -> RunInfo | None:
    """The run that it was measured against, though a newer baseline may have come since."""
    kind, others = kind_of(run), [other for other in runs if other.run_id != run.run_id]
    for other in others:
        if other.run_id == run.config.get("against_run") and kind_of(other) == kind:
            return other
    return _newest_of(others, kind, run.started_at)


def earlier_nights(runs: Sequence[RunInfo], run: RunInfo) -> list[RunInfo]:
    """The nightly job's finished runs of its kind, oldest first."""
    earlier = (other for other in runs if other.started_at < run.started_at and other.state == FINISHED)
    return [other for other in earlier if night_of(other) and kind_of(other) == kind_of(run)]


def kind_of(run: RunInfo) -> tuple[object, ...]:
    return _kind(run.matrix, run.config)


def _newest_of(runs: Sequence[RunInfo], kind: tuple[object, ...], before: datetime) -> RunInfo | None:
    """Of the finished runs of this kind, the last to be tagged `baseline`, else the newest earlier night."""
    alike = [run for run in runs if run.state == FINISHED and kind_of(run) == kind]
    if baselines := [run for run in alike if run.tag == BASELINE]:
        return max(baselines, key=lambda run: run.tagged_since)
    nights = [run for run in alike if run.run_id.startswith("nightly-") and run.started_at < before]
    return max(nights, key=lambda run: run.started_at, default=None)


def _kind(matrix: str | None, config: Mapping[str, Any]) -> tuple[object, ...]:
    """A trial on the CPU, or a sweep of default plans, is no reference for a hunt through every engine.

    Files count by their names alone, since a job's working folder may differ from night to night.
    """
    files = sorted(PurePath(path).name for path in config.get("cases") or ())
    return matrix, tuple(files), str(config.get("plans")), config.get("backend") or "cudnn"
