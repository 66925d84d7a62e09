"""The nightly job, which `scripts/nightly` runs: sweep, compare, report, and exit by what got worse."""

import argparse
import signal
import subprocess
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

from sweep.analysis.accepted import read_accepted
from sweep.cli.comparison_flags import add_comparison_flags
from sweep.cli.config import read_request
from sweep.cli.exits import Exit
from sweep.cli.nights import Suite, reference, tonight
from sweep.cluster.environment import devices_set_aside
from sweep.errors import CannotRun, UserError
from sweep.measure.options import SELECTIONS
from sweep.store.manifest import ENVIRONMENT, FINISHED, NoManifest, RunInfo, load_json
from sweep.store.run_id import check_run_id
from sweep.store.store import Store

SUITES = (Suite("full"), Suite("edge", "engines"), Suite("fuzz", "engines"))
OUTCOMES = {
    Exit.OK: "nothing got worse",
    Exit.FINDINGS: "SOMETHING GOT WORSE",
    Exit.UNFINISHED: "unfinished; run the job again to finish it",
    Exit.CANNOT_RUN: "could not be done; see the log",
    Exit.BAD_INPUT: "refused; see the log",
}
"""Each outranks those before it."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/nightly",
        usage="%(prog)s [options] [KEY=VALUE ...]",
        description="Run each suite, compare it with its newest finished run tagged `baseline`, else with "
        "the night before, and write reports. Started again, it resumes. KEY=VALUE goes to every sweep.",
        epilog="exit: 0 nothing got worse, 1 something did, 2 bad input, 3 unfinished, 4 could not be done",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--suite",
        action="append",
        type=_suite,
        metavar="MATRIX[:PLANS]",
        help="may be repeated (default: full, edge:engines and fuzz:engines)",
    )
    parser.add_argument("--night", metavar="NAME", help="names the runs (default: the date in UTC)")
    parser.add_argument("--reports", type=Path, default="reports", metavar="DIR", help="(default: reports)")
    add_comparison_flags(parser)
    return parser


def _suite(text: str) -> Suite:
    matrix, _, plans = text.partition(":")
    if plans and plans not in SELECTIONS:
        raise argparse.ArgumentTypeError(f"PLANS is one of {', '.join(SELECTIONS)}, not {plans!r}")
    return Suite(matrix, plans or "default")


class Night:
    def __init__(self, args: argparse.Namespace, overrides: list[str]) -> None:
        self.suites: list[Suite] = list(dict.fromkeys(args.suite or SUITES))
        self.stopped = False
        self._child: subprocess.Popen[bytes] | None = None
        self._overrides = overrides
        for word in overrides:
            if word.lstrip("+").partition("=")[0] in ("matrix", "plans", "run_id", "resume"):
                raise UserError(f"{word} is the nightly job's to set: use --suite MATRIX:PLANS and --night")
        # Bad input for the last suite, or for the comparisons, should not come out hours from now.
        requests = [read_request(self._settings(suite)) for suite in self.suites]
        for path in args.accept:
            read_accepted(path)
        self._results = requests[0].settings.results
        self._judging = [f"--accept={path}" for path in args.accept]
        self._judging += [f"--effect={args.effect}"] if args.effect else []
        self._judging += ["--across-devices"] if args.across_devices else []
        self.name: str = args.night or tonight(self._runs(), self.suites, datetime.now(UTC))
        for suite in self.suites:
            check_run_id(suite.run_id(self.name))
        self.folder: Path = args.reports.absolute() / self.name
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CannotRun(f"cannot make {self.folder} for the reports: {error.strerror}") from error

    def stop(self, *_: object) -> None:
        self.stopped = True
        if self._child:
            self._child.terminate()

    def run(self, suite: Suite) -> tuple[Exit, str]:
        """The suite's outcome, and remarks: first, what it was judged against."""
        run_id = suite.run_id(self.name)
        start = "resume" if any(run.run_id == run_id for run in self._runs()) else "run_id"
        swept = self._call(*self._settings(suite), f"{start}={run_id}")
        runs = self._runs()
        run = next((run for run in runs if run.run_id == run_id and run.cases_done), None)
        if self.stopped or not run or swept == Exit.BAD_INPUT:
            cut_short = self.stopped or swept == Exit.UNFINISHED
            return _worst([swept, Exit.UNFINISHED if cut_short else Exit.CANNOT_RUN]), "not compared"
        # A finding is bad news only if it is new, which the comparison says.
        codes: list[Exit] = [Exit.OK if swept == Exit.FINDINGS else swept]
        if run.state != FINISHED:  # whatever the exit said: a process that crashes exits 1 too
            codes.append(Exit.UNFINISHED)
        if base := reference(runs, run):
            sides, against = [base.run_id, run_id, *self._judging], f"against {base.run_id}"
        elif len(run.labels) > 1:
            sides, against = [run_id, *self._judging], f"no earlier run, so against {run.labels[0]}"
        else:
            sides, against = [run_id], "no earlier run to compare with"
        store = f"--results={self._results}"
        if base or len(run.labels) > 1:
            codes.append(self._call("compare", *sides, store))
            if codes[-1] in (Exit.BAD_INPUT, Exit.CANNOT_RUN):  # The night's own rows still get a report.
                sides = [run_id]
        files = [f"--output={self.folder / suite.name}.{ending}" for ending in ("html", "md", "xml")]
        codes.append(self._call("report", *sides, store, *files))
        remarks = [against, *(["it has findings"] if swept == Exit.FINDINGS else [])]
        return _worst(codes), "; ".join([*remarks, *self._set_aside(run_id)])

    def _set_aside(self, run_id: str) -> list[str]:
        try:
            environment = load_json(Store(self._results).volume, run_id, ENVIRONMENT)
        except NoManifest:
            return []
        return ["set aside `" + line.replace("`", "'") + "`" for line in devices_set_aside(environment)]

    def _settings(self, suite: Suite) -> list[str]:
        return [*self._overrides, f"+matrix={suite.matrix}", f"plans={suite.plans}"]

    def _runs(self) -> list[RunInfo]:
        store = Store(self._results)
        return store.runs() if store.exists() else []

    def _call(self, *arguments: str) -> Exit:
        """In a process of its own, so that a crash costs one step and each sweep gets a fresh Ray."""
        if self.stopped:
            return Exit.UNFINISHED
        self._child = subprocess.Popen([sys.executable, "-P", "-m", "sweep", *arguments])
        if self.stopped:  # the signal came while it was starting
            self.stop()
        code = self._child.wait()
        if code in list(Exit):
            return Exit(code)
        return Exit.UNFINISHED if self.stopped else Exit.CANNOT_RUN


def _worst(codes: list[Exit]) -> Exit:
    return max(codes, key=list(OUTCOMES).index)


def main(argv: list[str]) -> Exit:
    night = Night(*_parser().parse_known_args(argv))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, night.stop)
    codes, lines = [], [f"# Night {night.name}", ""]
    for suite in night.suites:
        print(f"== {suite.run_id(night.name)}", flush=True)
        code, remarks = night.run(suite)
        codes.append(code)
        lines.append(f"- `{suite.name}`: {OUTCOMES[code]} ({remarks})")
    summary = "\n".join(lines)
    print(summary, f"\nThe reports are in {night.folder}", sep="\n")
    (night.folder / "summary.md").write_text(summary + "\n", encoding="utf-8")
    return _worst(codes)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (UserError, CannotRun, OSError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT if isinstance(failure, UserError) else Exit.CANNOT_RUN)
    except Exception:  # left to Python this would be exit 1: something got worse
        traceback.print_exc()
        sys.exit(Exit.CANNOT_RUN)
