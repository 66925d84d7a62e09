"""Remove all but the newest N runs of each kind, and the reports of the nights that have no run left.

Runs are of one kind if they have the same matrix or files, plans and backend. Those of the nightly job are
counted apart from the others. A run stays if it is tagged or running, or if a comparison still needs it.
"""

import argparse
import shlex
from pathlib import Path

from sweep.cli.flags.store import add_store_flags, open_store
from sweep.cli.job_log import JobLog
from sweep.errors import Exit, UserError
from sweep.jobs.nightly.reports_folder import ReportsFolder
from sweep.jobs.prune import Elsewhere, Spared, prune
from sweep.wording import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", type=int, required=True, metavar="N", help="runs to keep of each kind")
    parser.add_argument("--dry-run", action="store_true", help="say what would go, and change nothing")
    parser.add_argument(
        "--reports", type=Path, metavar="DIR", help="the nightly job's folder of reports (default: reports)"
    )
    add_store_flags(parser)


def run(args: argparse.Namespace) -> Exit:
    if args.keep < 0:
        raise UserError(f"--keep is a number of runs, 0 or more; got {args.keep}")
    if args.reports and not args.reports.is_dir():
        raise UserError(f"--reports: there is no folder {args.reports}")
    say = JobLog().say  # The log may be on the very disk that needs the room.
    verb, runs, nights = "Would remove" if args.dry_run else "Removed", 0, 0
    with open_store(args) as store:
        for step in prune(store, ReportsFolder(args.reports or Path("reports")), args.keep, args.dry_run):
            if isinstance(step, Spared):
                say(f"Keeping the run {step.run_id}: {step.reason}")
            elif isinstance(step, Elsewhere):
                flag = f"--reports {shlex.quote(str(step.reports))}"
                say(f"Keeping the reports of the night {step.night}: to remove them, give {flag}")
            elif step.run_id:
                say(f"{verb} the run {step.run_id}")
                runs += 1
            else:
                say(f"{verb} the reports in {step.reports}")
                nights += 1
    say(f"{verb} {count(runs, 'run')} and the reports of {count(nights, 'night')}.")
    return Exit.OK
