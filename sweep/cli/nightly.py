"""The nightly job, which `scripts/nightly` runs."""

import argparse
import signal
from collections.abc import Mapping
from pathlib import Path

from sweep.analysis.compare.accepted import read_accepted
from sweep.analysis.compare.criteria import GOOD_COVERAGE
from sweep.cli import main as command_line
from sweep.cli.config.reading import read_request
from sweep.cli.flags.comparison import add_comparison_flags
from sweep.cli.printing import log, note
from sweep.errors import Exit, UserError
from sweep.jobs.nightly.night import Night
from sweep.jobs.nightly.suites import ATTENTION_SUITES, CASES, SUITES, Suite, objection_to_attention
from sweep.jobs.request import Request
from sweep.measure.options import SELECTIONS
from sweep.readers.text_file import STDIN


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/nightly",
        usage="%(prog)s [options] [KEY=VALUE ...]",
        description="Run each suite, compare it with its newest finished run tagged `baseline`, else with "
        "the night before, and write reports. Started again, it resumes. KEY=VALUE goes to every sweep.",
        epilog="exit: 0 nothing got worse, 1 something did, 2 bad input, "
        "3 unfinished or too little evidence, 4 could not be done",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--suite",
        action="append",
        type=_suite,
        metavar="MATRIX[:PLANS]",
        help="a matrix or cases=FILE; may be repeated "
        "(default: full, edge:engines, fuzz:engines, attention and attention_fuzz)",
    )
    parser.add_argument("--night", metavar="NAME", help="names the runs (default: the date in UTC)")
    parser.add_argument("--reports", type=Path, default="reports", metavar="DIR", help="(default: reports)")
    add_comparison_flags(parser, min_coverage=GOOD_COVERAGE)
    return parser


def _suite(text: str) -> Suite:
    if text.startswith(CASES):  # A path may have a colon of its own.
        files, _, plans = text.rpartition(":")
        return Suite(files, plans) if plans in SELECTIONS else Suite(text)
    matrix, _, plans = text.partition(":")
    if plans and plans not in SELECTIONS:
        raise argparse.ArgumentTypeError(f"PLANS is one of {', '.join(SELECTIONS)}, not {plans!r}")
    return Suite(matrix, plans or "default")


def _check_files(requests: Mapping[Suite, Request]) -> None:
    names = [suite.name for suite in requests]
    for suite, request in requests.items():
        if names.count(suite.name) > 1:
            raise UserError(f"two suites would be named {suite.name}: rename a file, or list both in one")
        if suite.is_of_files:
            if STDIN in request.config["cases"]:
                raise UserError("the nightly job cannot read standard input: give cases= a file")
            request.expand()


def main(argv: list[str]) -> Exit:
    args, settings = _parser().parse_known_args(argv)
    named = (args.suite or []) + [_suite(word) for word in settings if word.startswith(CASES)]
    settings = [word for word in settings if not word.startswith(CASES)]
    for word in settings:
        key = word.lstrip("+").partition("=")[0]
        if key == "against":
            raise UserError(f"{word} is the nightly job's to set: to choose the base, tag its run `baseline`")
        if key in ("matrix", "plans", "run_id", "resume"):
            raise UserError(f"{word} is the nightly job's to set: use --suite MATRIX:PLANS and --night")
    # Bad input for the last suite, or for the comparisons, should not come out hours from now.
    requests = {suite: read_request([*settings, *suite.settings]) for suite in named or SUITES}
    _check_files(requests)
    for suite in () if named else ATTENTION_SUITES:
        request = read_request([*settings, *suite.settings])
        if objection := objection_to_attention(request):
            note(f"note: {suite.name} is left out: {objection}")
        else:
            requests[suite] = request
    for path in args.accept:
        read_accepted(path)
    judging = [f"--effect={args.effect}", *(f"--accept={path}" for path in args.accept)]
    judging += [f"--fail-on={args.fail_on}", f"--min-coverage={args.min_coverage}"]
    judging += ["--across-devices"] if args.across_devices else []
    night = Night(requests, settings, judging, args.reports, args.night)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, night.stop)
    return night.run(log)


if __name__ == "__main__":
    command_line.main(main)
