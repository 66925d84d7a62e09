"""Run one row or case again on this machine's first GPU, and show where it differs.

exit: 0 it passes; 1 it fails; 2 bad input; 4 it could not be run
"""

import argparse
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sweep.cli.flags.target import USAGE, add_target_flags, require_device, target_of, typed_flags
from sweep.cli.printing import note, say
from sweep.errors import CannotRun, Exit, UserError
from sweep.report.commands import verb_command
from sweep.report.content.known_words import known_text
from sweep.rows.status import DEADLY, NOT_RUN
from sweep.store.store import Store
from sweep.triage.repro.difference import difference_lines, find_difference
from sweep.triage.repro.last_good import last_good
from sweep.triage.repro.script import require_scriptable, script_for, torch_script_for
from sweep.triage.target import (
    Sighting,
    Target,
    described,
    kernel_lines,
    known_fault_of,
    library_name,
    outcome_text,
)
from sweep.workers.process import Died


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = f"%(prog)s {USAGE}"
    add_target_flags(parser)
    parser.add_argument(
        "--emit",
        nargs="?",
        const="",
        metavar="FILE",
        help="also write a script for a bug report (default name: repro_CASE_ID.py)",
    )
    parser.add_argument(
        "--as",
        dest="kind",
        choices=("cudnn", "torch"),
        help="the script calls cuDNN as a sweep does (the default), or is a few lines of PyTorch (attention)",
    )


def run(args: argparse.Namespace) -> Exit:
    if args.kind and args.emit is None:
        raise UserError("--as chooses the script that --emit writes, so it needs --emit")
    target, as_torch = target_of(args, "repro"), args.kind == "torch"
    file = None if args.emit is None else Path(args.emit or f"repro_{target.case.id}{'_torch' * as_torch}.py")
    if file:
        require_scriptable(target, as_torch)
    stored = [target.stored] if target.stored else []
    say(f"case    {target.line}")
    for each in stored:
        say(f"stored  {_told(each)}")
    try:
        now = _run(target, needs_notes=file is not None)
    except CannotRun:
        _say_kernels(stored)
        _say_known(target, stored)
        if file and (as_torch or (stored and target.plan)):
            _emit(file, as_torch, target, stored, args.results)
        elif file:
            note(f"{file} was not written: a script needs a plan that has run, here or in a stored row")
        raise
    _say_known(target, stored if now.outcome.status in NOT_RUN else [now])
    # A bad replay may crash, hang or be wrong, as the host's memory happens to lie.
    is_in_replay = all(each.outcome.replay_only for each in (now, *stored))
    if stored and stored[0].outcome.status != now.outcome.status and not is_in_replay:
        say(f"That is not what the row says: it was {stored[0].outcome.status}.")
    if now.outcome.status not in NOT_RUN:
        target = target.pinned(now.outcome)
    if file:
        _emit(file, as_torch, target, [now, *stored], args.results)
    if now.outcome.status in NOT_RUN:
        raise CannotRun(f"nothing was checked: the plan is {now.outcome.status}")
    if now.outcome.is_finding:
        say(f"To reduce it: {verb_command('shrink', target.line, *typed_flags(target))}")
    return Exit.FINDINGS if now.outcome.is_finding else Exit.OK


def _told(sighting: Sighting) -> str:
    outcome, origin = sighting.outcome, sighting.origin
    time = f", {outcome.timing.time_us:.1f} us a call" if outcome.timing else ""
    where = f"{library_name(origin)} on {origin.gpu_name}"
    return f"{where}, plan {outcome.plan_name}: {outcome_text(outcome)}{time}"


def _say_kernels(sightings: list[Sighting]) -> None:
    for place, line in enumerate(kernel_lines(sightings)):
        say(f"{'' if place else 'kernels':<8}{line}")


def _say_known(target: Target, sightings: list[Sighting]) -> None:
    for each in sightings:
        if fault := known_fault_of(target.case, each):
            say(known_text(fault.id))


def _run(target: Target, needs_notes: bool) -> Sighting:
    require_device(target)
    with target.workers() as group:
        now = Sighting(target.measure(group.supervisor(0)), group.origins[0])
        say(f"now     {_told(now)}")
        _say_kernels([now, target.stored] if target.stored else [now])
        if now.outcome.mismatches and now.outcome.plan:
            difference = None
            with suppress(Died):
                difference = group.supervisor(0).call(
                    find_difference, target.pinned(now.outcome), now.outcome.message
                )
            if difference is None:
                note(
                    "Where it differs cannot be shown: it is too large to hold, or did not differ once more."
                )
            for line in difference_lines(target.case, difference) if difference else ():
                say(line)
        if needs_notes and now.outcome.plan and now.outcome.status in DEADLY:
            with suppress(Died):
                plan = group.supervisor(0).call(described, target.pinned(now.outcome))
                now = replace(now, outcome=replace(now.outcome, plan=plan or now.outcome.plan))
    return now


def _emit(file: Path, as_torch: bool, target: Target, sightings: list[Sighting], results: str) -> None:
    good, failures = None, [each for each in sightings if each.outcome.is_finding]
    try:
        if failures and (store := Store(results)).exists():
            good = last_good(store, target, failures[-1])  # The stored one, if it failed too.
    except (UserError, CannotRun) as error:
        note(f"warning: the script names no last good version: {error}")
    script = (torch_script_for if as_torch else script_for)(target, sightings, good)
    try:
        file.write_text(script, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}") from error
    how = (
        "It runs on the cuDNN that PyTorch loads"
        if as_torch
        else "Run it with the folder of a cuDNN as its argument"
    )
    say(f"Wrote {file}. {how}.")
