"""Report on NEW against BASE, named as for `compare`, or on a run (by default the newest that is no hunt):
its last version against its first, or its own findings where it has one version or is a hunt.

exit: 0 once the report is written, even of regressions, on which `compare` exits 1; 3 a run has lost rows, or
less than --min-coverage was judged
"""

import argparse
import io
import sys
from pathlib import Path

from sweep.analysis.compare.comparison import Side
from sweep.analysis.compare.sides import choose, notes_on_hunts
from sweep.analysis.compare.stored import RowsLost, selection_of
from sweep.analysis.hunts import hunts_left_out, is_hunt, without_hunts
from sweep.cli.flags.comparison import add_comparison_flags, comparison_for, criteria_of
from sweep.cli.flags.narrowing import add_narrowing_flags, narrowing_of
from sweep.cli.flags.store import add_store_flags, open_store
from sweep.cli.printing import note
from sweep.errors import Exit, UserError
from sweep.report.content.model_words import model_lines
from sweep.report.content.report import Report
from sweep.report.content.stored import report_on
from sweep.report.formats import WRITERS, save
from sweep.report.terminal.overview import choice
from sweep.store.store import Store

FORMATS = {
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".xml": "junit",
    ".csv": "csv",
}
DEFAULT_FILE = "report.html"
HISTORY_RUNS = 20
_MODELS_SAID = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [RUN | BASE NEW] [--output FILE] [--format FORMAT] [options]"
    parser.add_argument(
        "base", metavar="RUN | BASE", nargs="?", help="a run id or a tag, with or without :VERSION"
    )
    parser.add_argument("new", metavar="NEW", nargs="?")
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="FILE",
        help="ending in .html, .md, .xml or .csv, or - for standard output; may be repeated "
        f"(default: {DEFAULT_FILE}, or with --format standard output)",
    )
    parser.add_argument(
        "--format", choices=tuple(dict.fromkeys(FORMATS.values())), help="overrides the ending"
    )
    parser.add_argument(
        "--history",
        type=int,
        default=HISTORY_RUNS,
        metavar="N",
        help="earlier runs of the same matrix in the page's history; 0 leaves it out (default: %(default)s)",
    )
    add_store_flags(parser)
    add_comparison_flags(parser)
    add_narrowing_flags(parser)


def run(args: argparse.Namespace) -> Exit:
    if args.history < 0:
        raise UserError(f"--history is a number of runs, 0 or more; got {args.history}")
    outputs = _outputs(args.output, args.format)
    try:
        with open_store(args) as store:
            report = _report(store, args, args.history if "html" in outputs.values() else 0)
            _say_answer(report, store, "csv" in outputs.values())
            _write(report, outputs)
    except RowsLost as error:
        note(f"error: {error}")
        return Exit.UNFINISHED
    # A run that is merely unfinished may be reported on as it goes.
    is_short = report.gaps.lost or (report.comparison and report.comparison.shortfall)
    return Exit.UNFINISHED if is_short else Exit.OK


def _say_answer(report: Report, store: Store, is_csv: bool) -> None:
    said = choice(report.comparison) if report.comparison else [f"Reporting on {report.title}"]
    said += [f"warning: {text}" for text in report.warnings if text not in (*store.warnings, *said)]
    said += [report.answer.impact, report.answer.headline]
    said += [f"  {line}" for line in model_lines(report.models.answers, _MODELS_SAID, "the page")]
    if is_csv:  # It has no place for them.
        said += [f"Not covered: {line}" for line in report.not_covered]
    for line in said:
        note(line)


def _write(report: Report, outputs: dict[str, str]) -> None:
    for name, format in outputs.items():
        if name == "-":
            if isinstance(sys.stdout, io.TextIOWrapper):  # The formats say UTF-8, whatever the locale.
                sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
            WRITERS[format](report, sys.stdout)
        else:
            save(report, format, Path(name))
            note(f"Wrote {name}")


def _outputs(names: list[str], format: str | None) -> dict[str, str]:
    """The format of each file."""
    if not names:
        to_file = format is None or (format == "html" and sys.stdout.isatty())
        names = [DEFAULT_FILE if to_file else "-"]
    outputs = {}
    for name in names:
        if "://" in name:
            raise UserError(f"--output takes a file on this machine, and {name} is a URL")
        if name != "-" and (name.endswith("/") or Path(name).is_dir()):
            raise UserError(f"{name!r} is a folder; name a file, such as {Path(name, DEFAULT_FILE)}")
        if not (chosen := format or FORMATS.get(Path(name).suffix.lower())):
            raise UserError(
                f"cannot tell the format of {name!r}: end it in .html, .md, .xml or .csv, or give --format"
            )
        outputs[name] = chosen
    return outputs


def _report(store: Store, args: argparse.Namespace, history_runs: int) -> Report:
    narrowing = narrowing_of(args)
    if args.new is not None:
        comparison = comparison_for(store, args.base, args.new, args, narrowing)
        return report_on(store, comparison, history_runs=history_runs)
    runs = store.runs()
    if not runs:
        raise UserError(
            f"there is no run in {args.results}; run a sweep first, or name a store with --results"
        )
    newest = (without_hunts(runs) or runs)[-1]
    chosen = choose(runs, newest.run_id if args.base is None else args.base)
    notes = notes_on_hunts(runs, args.base)
    if args.base is None and (later := runs[runs.index(newest) + 1 :]):
        notes.append(f"{hunts_left_out(later)} `report {later[-1].run_id}` shows its findings.")
    first, last = (Side(chosen.run.run_id, chosen.labels[end]) for end in (0, -1))
    if first == last or is_hunt(chosen.run):
        if args.accept or args.across_devices or args.min_coverage:
            flags = "--accept, --across-devices and --min-coverage"
            what = f"{first} is one version" if first == last else f"{first.run_id} is a hunt"
            raise UserError(f"{flags} shape a comparison, and {what}")
        selection = selection_of(store, [chosen.run], chosen.labels, narrowing) if narrowing else None
        sides = [Side(first.run_id, label, selection=selection) for label in chosen.labels]
        return report_on(store, sides, history_runs=history_runs, notes=notes, criteria=criteria_of(args))
    between = ", ".join(chosen.labels[1:-1])
    notes += [f"The run also has {between}: name BASE and NEW to report on those."] if between else []
    comparison = comparison_for(store, str(first), str(last), args, narrowing)
    return report_on(store, comparison, history_runs=history_runs, notes=notes)
