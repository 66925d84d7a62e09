"""The nightly job."""

import argparse
import os
import signal
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from sweep.analysis.compare.accepted import read_accepted
from sweep.analysis.compare.criteria import GOOD_COVERAGE
from sweep.cli.config.reading import read_request
from sweep.cli.flags.comparison import add_comparison_flags, criteria_of
from sweep.cli.job_log import JobLog
from sweep.errors import Exit, UserError
from sweep.jobs.config_values import seconds_of
from sweep.jobs.nightly.judging import Judging
from sweep.jobs.nightly.night import Night, Outlets
from sweep.jobs.nightly.reports_folder import ReportsFolder
from sweep.jobs.nightly.suites import (
    ATTENTION,
    ATTENTION_FUZZ,
    BARE_HUNT,
    CASES,
    FUZZ,
    SUITES,
    Suite,
    objection_to_attention,
    objection_to_hunt,
)
from sweep.jobs.nightly.webhook import VARIABLE, Webhook, is_web_url
from sweep.jobs.request import Request
from sweep.measure.options import HUNT, SELECTIONS
from sweep.readers.text_file import STDIN


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m sweep nightly",
        usage="%(prog)s [options] [KEY=VALUE ...]",
        description="Run each suite, compare it with the run that was tagged `baseline` last, else with "
        "the night before, and write reports. Started again, it resumes. KEY=VALUE goes to every sweep. "
        f"If the environment has {VARIABLE}, the summary is posted there.",
        epilog="exit: 0 nothing got worse, 1 something did, 2 bad input, "
        "3 unfinished or too little evidence, 4 could not be done",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--suite",
        action="append",
        type=_suite,
        metavar="MATRIX[:PLANS]",
        help="a matrix, cases=FILE or hunt; may be repeated (default: full, edge:engines, attention, hunt)",
    )
    parser.add_argument("--hunt-for", default="10m", metavar="TIME", help="for each hunt (default: 10m)")
    parser.add_argument("--night", metavar="NAME", help="names the runs (default: the date in UTC)")
    parser.add_argument("--reports", type=Path, default="reports", metavar="DIR", help="(default: reports)")
    parser.add_argument(
        "--reports-url",
        type=_reports_url,
        metavar="URL",
        help="where that folder is served, for the summary's links (default: relative links)",
    )
    add_comparison_flags(parser, min_coverage=GOOD_COVERAGE)
    return parser


def _suite(text: str) -> Suite:
    if text.startswith(CASES):  # A path may have a colon of its own.
        files, _, plans = text.rpartition(":")
        return Suite(files, plans) if plans in SELECTIONS else Suite(text)
    if text == HUNT:
        return BARE_HUNT
    matrix, _, plans = text.partition(":")
    if plans and plans not in SELECTIONS:
        raise argparse.ArgumentTypeError(f"PLANS is one of {', '.join(SELECTIONS)}, not {plans!r}")
    return Suite(matrix, plans or "default")


def _reports_url(text: str) -> str:
    url = quote(text.rstrip("/"), safe="/:@%+,=[]", errors="replace")  # A parenthesis would end a link.
    if not is_web_url(url) or "?" in text or "#" in text:
        raise argparse.ArgumentTypeError("give an http:// or https:// URL with no user name, `?` or `#`")
    return url


def _webhook(log: JobLog) -> Webhook | None:
    """A bad URL costs the message, and not the night."""
    try:
        return Webhook(url) if (url := os.environ.get(VARIABLE, "").strip()) else None
    except UserError as error:
        log.warn(f"the summary will not be posted: {error}")
        return None


def _check_files(requests: Mapping[Suite, Request]) -> None:
    names = [suite.name for suite in requests]
    for suite, request in requests.items():
        if names.count(suite.name) > 1:
            raise UserError(f"two suites would be named {suite.name}: rename a file, or list both in one")
        if suite.name == "summary":
            raise UserError("the report of a suite named summary would be replaced by the night's: rename it")
        if suite.is_of_files:
            if STDIN in request.config["cases"]:
                raise UserError("the nightly job cannot read standard input: give cases= a file")
            request.expand()


def usual_suites(settings: list[str], log: JobLog) -> Iterator[Suite]:
    yield from SUITES
    if no_hunt := objection_to_hunt(read_request(settings)):
        log.note(f"note: the fuzzers run in place of the hunt: {no_hunt}")
        yield FUZZ
    for suite in (ATTENTION, ATTENTION_FUZZ) if no_hunt else (ATTENTION,):
        if objection := objection_to_attention(read_request([*settings, *suite.settings])):
            log.note(f"note: {suite.name} is left out: {objection}")
        else:
            yield suite
    if not no_hunt:
        yield BARE_HUNT


def _with_hunt_time(suite: Suite, request: Request, settings: list[str], time: str) -> tuple[Suite, Request]:
    """`time_limit` is a cap on every suite, and a hunt would use all of it."""
    if not (seconds := seconds_of("--hunt-for", time)):
        raise UserError("--hunt-for must be above 0. To do without a hunt, name the other suites")
    if suite.plans != HUNT:
        return suite, request
    suite = replace(suite, seconds=min(seconds, request.settings.time_limit_s or seconds))
    return suite, read_request([*settings, *suite.settings])


def main(argv: list[str]) -> Exit:
    args, settings = _parser().parse_known_args(argv)
    log = JobLog()
    named = (args.suite or []) + [_suite(word) for word in settings if word.startswith(CASES)]
    settings = [word for word in settings if not word.startswith(CASES)]
    for word in settings:
        key = word.lstrip("+").partition("=")[0]
        if key == "against":
            raise UserError(f"{word} is the nightly job's to set: to choose the base, tag its run `baseline`")
        if key in ("matrix", "plans", "run_id", "resume"):
            raise UserError(f"{word} is the nightly job's to set: use --suite MATRIX:PLANS and --night")
    # Bad input for the last suite, or for the comparisons, should not come out hours from now.
    requests = {
        suite: read_request([*settings, *suite.settings]) for suite in named or usual_suites(settings, log)
    }
    _check_files(requests)
    requests = dict(
        _with_hunt_time(suite, request, settings, args.hunt_for) for suite, request in requests.items()
    )
    for path in args.accept:
        read_accepted(path)
    judging = Judging(args.effect, args.accept, args.across_devices, criteria_of(args))
    outlets = Outlets(log, ReportsFolder(args.reports), args.reports_url, _webhook(log))
    night = Night(requests, settings, judging, outlets, args.night)
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if is_under_nohup else [signal.SIGHUP])):
        signal.signal(number, night.steps.stop)
    return night.run()
