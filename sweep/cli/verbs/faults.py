"""Group a run's findings into faults, and tell the new ones from the known. With --investigate, confirm and
shrink each new one on this machine's first GPU, and write its script and a draft of its report.

exit: 0 no new fault; 1 a new fault; 2 bad input; 3 no new fault, but the run is unfinished; 4 could not do
the job
"""

import argparse
import sys
from pathlib import Path

from sweep.cli.flags.store import add_store_flags, open_store
from sweep.cli.printing import note
from sweep.errors import Exit, UserError
from sweep.jobs.config_values import settings_of
from sweep.jobs.faults import FOLDER, TIME_LIMIT_S, find_faults
from sweep.report.faults.summary import faults_json, faults_markdown, faults_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_ID[:VERSION]", help="a run id or a tag")
    parser.add_argument("--investigate", action="store_true", help="work on each new fault, the worst first")
    parser.add_argument(
        "--folder", metavar="DIR", help=f"gets a folder for each new fault (default: {FOLDER})"
    )
    parser.add_argument("--time-limit", metavar="TIME", help="for all the faults together (default: 10m)")
    add_store_flags(parser)
    parser.add_argument(
        "--format", choices=("table", "markdown", "json"), default="table", help="json is one object a line"
    )


def run(args: argparse.Namespace) -> Exit:
    if not args.investigate and (args.folder, args.time_limit) != (None, None):
        raise UserError("--folder and --time-limit are for --investigate: add it, or leave them out")
    folder = Path(args.folder or FOLDER)
    if args.investigate and folder.is_file():
        raise UserError(f"{folder} is a file; name a folder with --folder")
    limit_s = settings_of({"time_limit": args.time_limit}).time_limit_s or TIME_LIMIT_S
    with open_store(args) as store:
        found = find_faults(
            store, args.run, investigate=args.investigate, folder=folder, time_limit_s=limit_s, tell=note
        )
    if args.format == "table":
        print(faults_text(found))
    else:
        sys.stdout.write((faults_json if args.format == "json" else faults_markdown)(found))
    return found.exit_code
