"""Follow a case or a group of cases over runs and cuDNN versions, and find the steps."""

import argparse
import sys

import pyarrow as pa

from sweep.analysis.history.points import history_stored
from sweep.analysis.history.schemas import POINT_SCHEMA
from sweep.analysis.history.timeline import only_steps
from sweep.analysis.hunts import hunts_left_out, is_hunt, without_hunts
from sweep.analysis.row_filter import selected
from sweep.analysis.stack import STACK
from sweep.cli.flags.comparison import add_effect_flag
from sweep.cli.flags.narrowing import add_where_flag
from sweep.cli.flags.store import add_format_flag, add_store_flags, open_store
from sweep.cli.printing import note
from sweep.errors import Exit, UserError
from sweep.report.tables import write_tables
from sweep.report.terminal import history_text
from sweep.store.manifest import RunInfo
from sweep.store.run_copies import without_copies
from sweep.store.store import Store

MOST_THREADS = 4
"""Each of Arrow's threads keeps the memory that it has freed: with 64, a history took twice as much."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cases", metavar="CASE", nargs="*", help="a case id, its start, or a one-line case (default: all)"
    )
    add_where_flag(parser, "rows")
    parser.add_argument("--plan", help="follow this plan or engine instead of the default plan")
    parser.add_argument("--tag", help="only runs with this tag")
    parser.add_argument("--matrix", help="only runs of this matrix")
    parser.add_argument("--hunts", action="store_true", help="read hunts too")
    parser.add_argument("--last", type=int, default=100, metavar="N", help="the newest N runs (default: 100)")
    add_effect_flag(parser)
    add_store_flags(parser)
    add_format_flag(parser, "point")
    parser.add_argument("--steps", action="store_true", help="print the steps alone, and all of them")


def run(args: argparse.Namespace) -> Exit:
    if args.last < 1:
        raise UserError("--last must be 1 or more")

    pa.set_cpu_count(min(pa.cpu_count(), MOST_THREADS))
    where = selected(args.cases, args.where)
    with open_store(args) as store:
        runs = _runs(store, args)
        run_ids = [run.run_id for run in runs]
        history = history_stored(store, run_ids, where=where, plan=args.plan, effect=args.effect)
        for each in runs:
            store.check_whole(each)
    if not history.case_count:
        followed = args.plan or "a default plan"
        raise UserError(
            f"no row of {followed} in these runs fits; `python -m sweep query` shows what is stored"
        )
    for column, name in STACK.items():
        if len(versions := history.stack[column]) > 1:
            note(
                f"warning: these runs differ in their {name} ({', '.join(versions)}), which may cause steps."
            )
    if args.format == "table":
        for line in history_text.lines(history, args.results, steps_only=args.steps):
            print(line)
    else:
        points = map(only_steps, history.slices()) if args.steps else history.slices()
        write_tables(POINT_SCHEMA, points, args.format, sys.stdout)
    return Exit.OK


def _runs(store: Store, args: argparse.Namespace) -> list[RunInfo]:
    runs = [run for run in store.runs() if args.tag in (None, run.tag) and args.matrix in (None, run.matrix)]
    if not runs:
        raise UserError(f"no run in {args.results} fits; `python -m sweep runs` lists them")
    sweeps, hunts = without_hunts(runs), list(filter(is_hunt, runs))
    are_named = not sweeps and (args.tag or args.matrix)
    if hunts and not (args.hunts or are_named):
        if not sweeps:
            raise UserError(f"{args.results} has only hunts, which try only some plans; --hunts reads them")
        note(f"{hunts_left_out(hunts)} --hunts reads hunts too.")
        runs = sweeps
    runs = without_copies(store, runs)
    if len(runs) > args.last:
        note(f"Reading the newest {args.last:,} of {len(runs):,} runs; --last reads more.")
    return runs[-args.last :]
