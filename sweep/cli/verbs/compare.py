"""Judge NEW against BASE: correctness first, then speed. Each is a run id, a tag (the run given it last),
either of those with :VERSION, or a cuDNN version.

exit: 0 no regression; 1 any broke, lost or slower; 2 bad input; 3 a run is unfinished or has lost rows, or
less than --min-coverage was judged; 4 nothing could be compared
"""

import argparse
import io
import sys
from collections.abc import Iterator

from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.compare.stored import RowsLost
from sweep.cli.flags.comparison import add_comparison_flags, comparison_for, comparison_words
from sweep.cli.flags.narrowing import add_narrowing_flags, narrowing_of, narrowing_words
from sweep.cli.flags.store import add_format_flag, add_store_flags, open_store, shorten_warnings
from sweep.cli.printing import log, note
from sweep.errors import Exit, UserError
from sweep.report.commands import sweep_command, verb_command
from sweep.report.tables import write_table
from sweep.report.terminal import comparison_text, overview


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE")
    parser.add_argument(
        "new", metavar="NEW", nargs="?", help="left out: compare the versions of the run BASE"
    )
    add_store_flags(parser)
    add_comparison_flags(parser)
    add_narrowing_flags(parser)
    add_format_flag(parser, "comparison")
    parser.add_argument(
        "--all", action="store_true", help="in the summary, list every row that is not `same`"
    )


def run(args: argparse.Namespace) -> Exit:
    for word in (args.base, args.new or ""):
        if word.startswith(("results=", "cases=")):
            raise UserError(f"{word} is a sweep's setting; this verb takes --{word.replace('=', ' ', 1)}")

    try:
        with open_store(args) as store:
            comparison = comparison_for(store, args.base, args.new, args, narrowing_of(args))
            shorten_warnings(store, comparison.gaps.lost)
    except RowsLost as error:
        note(f"error: {error}")
        return Exit.UNFINISHED
    for warning in comparison.warnings:
        note(f"warning: {warning}")
    if args.format == "table":
        if isinstance(sys.stdout, io.TextIOWrapper):  # A user's comment may be in any script.
            sys.stdout.reconfigure(errors="backslashreplace")
        for line in comparison_text.lines(comparison, args.results, everything=args.all):
            log(line)
        if comparison.narrowing:
            for line in ("", "Next:", *(f"  {command}" for command in _next(comparison, args))):
                log(line)
    else:
        print(
            *overview.choice(comparison),
            *overview.answer(comparison),
            *overview.models(comparison, args.all),
            *overview.not_covered(comparison, args.all),
            sep="\n",
            file=sys.stderr,
        )
        if args.format == "json":
            from sweep.report.ci.comparison_json import write_json

            write_json(comparison, sys.stdout)
        else:
            write_table(comparison.table, args.format, sys.stdout)
    return comparison.exit_code


def _next(comparison: Comparison, args: argparse.Namespace) -> Iterator[str]:
    sides = filter(None, (args.base, args.new))
    yield verb_command(
        "report", *sides, *narrowing_words(args), *comparison_words(args), results=args.results
    )
    if len(comparison.lacking) and (wanted := comparison.narrowing.wanted):
        labels = [side.label for pairing in comparison.pairings for side in (pairing.base, pairing.new)]
        yield sweep_command(wanted.sources, wanted.free_dims, labels, args.results)
