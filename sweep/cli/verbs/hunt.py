"""Search cases, engines and knobs for faults, guided by the kernels that they reach. It takes a sweep's
settings, stores an ordinary run, and goes on from what earlier hunts in that store have learned. Then it
groups its findings into faults, and investigates the new ones."""

import argparse
from pathlib import Path

from sweep.cli.printing import log, note
from sweep.cli.verbs.run import swept
from sweep.errors import Exit, UserError
from sweep.jobs.config_values import seconds_of
from sweep.measure.options import HUNT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m sweep hunt",
        usage="%(prog)s [options] [time_limit=10m] [KEY=VALUE ...]",
        description=__doc__,
        epilog="exit: 0 no new fault, 1 a new fault, 2 bad input, 3 stopped early, 4 could not do the job",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--folder", type=Path, default="faults", help="gets a folder for each new fault (default: faults)"
    )
    parser.add_argument(
        "--investigate-for",
        metavar="TIME",
        help="the most for all new faults, after the search; 0 only lists them (default: half of time_limit)",
    )
    return parser


def main(argv: list[str]) -> Exit:
    args, settings = _parser().parse_known_args(argv)
    for word in settings:
        if word.lstrip("+~").partition("=")[0] == "plans":
            raise UserError(f"a hunt chooses its own plans: leave out {word}")
    if args.folder.is_file():
        raise UserError(f"{args.folder} is a file; name a folder with --folder")
    limit_s = None if args.investigate_for is None else seconds_of("--investigate-for", args.investigate_for)
    hunt = swept([f"plans={HUNT}", *settings])
    if isinstance(hunt, Exit):
        return hunt
    from sweep.jobs.faults import find_faults  # Only now, so that Ray boots while they load.
    from sweep.jobs.hunt.job import Hunt, investigation_s
    from sweep.report.faults.summary import faults_text

    assert isinstance(hunt, Hunt)
    if not hunt.tally.rows:
        return hunt.exit_code()
    limit_s = investigation_s(hunt.limit_s) if limit_s is None else limit_s
    told = len(hunt.store.warnings)
    found = find_faults(
        hunt.store,
        hunt.writer.info.run_id,
        investigate=hunt.is_finished and limit_s > 0,
        folder=args.folder,
        time_limit_s=limit_s,
        tell=note,
    )
    for warning in hunt.store.warnings[told:]:
        note(f"warning: {warning}")
    log(f"\n{faults_text(found)}")
    return Exit.UNFINISHED if hunt.exit_code() is Exit.UNFINISHED else found.exit_code
