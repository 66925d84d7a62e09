"""`shrink`: reduce a failing case to a smallest one that fails the same way."""

import argparse
import time
from typing import TYPE_CHECKING

from sweep.cli.exits import Exit
from sweep.cli.target_flags import USAGE, add_target_flags, note, require_device, say, target_of, typed_flags
from sweep.errors import CannotRun

if TYPE_CHECKING:
    from sweep.triage.shrink import Shrunk
    from sweep.triage.target import Target


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m sweep shrink",
        usage=f"%(prog)s {USAGE}",
        description="Reduce a failing case to a smallest one that fails the same way on the same plan, "
        "and say which of its axes matter.",
        epilog="exit: 0 the case passes; 1 it fails, and was reduced; 2 bad input; "
        "3 the time ran out (the smallest so far is printed); 4 it could not be run",
    )
    add_target_flags(parser)
    parser.add_argument("--time-limit", default="60s", metavar="TIME", help="for the whole (default: 60s)")
    parser.add_argument(
        "--workers", metavar="N", help="processes that share the GPU (default: one a core, up to 6)"
    )
    return parser


def main(argv: list[str]) -> Exit:
    start, args = time.monotonic(), _parser().parse_intermixed_args(argv)

    from sweep.cli.setting_values import settings_of
    from sweep.rows.status import NOT_RUN
    from sweep.triage.pool import Pool, usual_workers
    from sweep.triage.shrink import Shrinker
    from sweep.triage.sketch import elements
    from sweep.triage.target import library_name, outcome_text

    target, limits = (
        target_of(args, "shrink"),
        settings_of({"time_limit": args.time_limit, "workers": args.workers}),
    )
    assert limits.time_limit_s
    require_device(target)
    with Pool(target, limits.workers or usual_workers(target)) as pool:
        shrinker = Shrinker(target, pool, limits.time_limit_s, start)
        first, origin = shrinker.first.outcome, shrinker.first.origin
        say(f"case      {target.pinned(first).line}")
        say(f"          {library_name(origin)} on {origin.gpu_name}: {outcome_text(first)}")
        if first.status in NOT_RUN:
            raise CannotRun(f"there is nothing to shrink: the plan is {first.status}")
        if not first.is_finding:
            say("It passes here, so there is nothing to shrink.")
            return Exit.OK
        shrunk = shrinker.run(
            lambda case: note(f"{time.monotonic() - start:6.1f} s  {elements(case):,} elements: {case.spec}")
        )
    _print(target, shrunk, time.monotonic() - start)
    return Exit.UNFINISHED if shrunk.is_late else Exit.FINDINGS


def _print(original: "Target", shrunk: "Shrunk", seconds: float) -> None:
    from sweep.report.commands import verb_command
    from sweep.report.wording import count, duration
    from sweep.triage.sketch import elements
    from sweep.triage.target import outcome_text
    from sweep.triage.variations import axes_in_words, needs_of

    target, flags = shrunk.target, typed_flags(shrunk.target)
    before, after = elements(original.case), elements(target.case)
    say(f"smallest  {target.line}")
    say(f"          {outcome_text(shrunk.outcome)}")
    effort = f"{count(shrunk.probes, 'probe')} in {duration(seconds)}"
    say(f"size      {after:,} of {before:,} elements, after {effort}")
    if shrunk.is_minimal:
        say("minimal   yes: no single step to a smaller case fails this way")
        say(f"needs     {', '.join(needs_of(target)) or 'nothing: the plainest convolution fails'}")
    elif shrunk.is_late:
        again = verb_command("shrink", target.line, *flags)
        say(f"minimal   not shown, for the time ran out. To go on: {again}")
    else:
        say("minimal   not shown: a smaller case failed once, but not again in a fresh process")
    say(f"axes      {'; '.join(axes_in_words(shrunk.answers))}")
    if target.plan and target.api != "cpu":
        say(f"For a script: {verb_command('repro', target.line, *flags, '--emit')}")
