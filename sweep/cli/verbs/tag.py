"""Tag a finished run, or every run of a night. The nightly job compares with the run that was tagged
`baseline` last, and `prune` spares every tagged run.

A run has one tag, so a new one replaces it.
"""

import argparse
import shlex
from collections.abc import Sequence

from sweep.analysis.compare.sides import run_named
from sweep.cli.flags.store import add_store_flags, open_store
from sweep.cli.printing import log
from sweep.errors import Exit, UserError
from sweep.jobs.nightly.suites import BASELINE, night_of
from sweep.store.manifest import RunInfo
from sweep.store.tags import set_tag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run id, a tag, or the name of a night")
    parser.add_argument("tag", metavar="TAG", nargs="?", help=f"(default: {BASELINE})")
    parser.add_argument("--remove", action="store_true", help="take the tag away")
    add_store_flags(parser)


def run(args: argparse.Namespace) -> Exit:
    if (args.tag or "").startswith("results="):
        raise UserError(f"{args.tag} is a sweep's setting; this verb takes --{args.tag.replace('=', ' ', 1)}")
    tag = None if args.remove else BASELINE if args.tag is None else args.tag
    with open_store(args) as store:
        every = store.runs()
        if tag and args.tag:
            _check_order(every, args.run, tag)
        runs = _runs_named(every, args.run) or [store.run(args.run)]
        for each in runs if args.remove else ():
            if args.tag not in (None, each.tag):
                raise UserError(f"the run {each.run_id} is not tagged {args.tag}")
        set_tag(store, [each.run_id for each in runs], tag)
    for each in runs:
        before = f" (it was tagged {each.tag})" if each.tag not in (None, tag) else ""
        log(f"{each.run_id} {f'is tagged {tag}' if tag else 'has no tag'}{before}")
    return Exit.OK


def _check_order(runs: Sequence[RunInfo], name: str, tag: str) -> None:
    """In the order of `git tag`, the words would replace the baseline's tag with a night's name."""
    for each in runs:
        if tag in (each.run_id, night_of(each)):
            what = "a run's id" if tag == each.run_id else "a night's name"
            fix = f"The run comes first, as in `tag {shlex.join([tag, name])}`"
            raise UserError(f"{tag!r} cannot be a tag: it is {what}. {fix}")


def _runs_named(runs: Sequence[RunInfo], name: str) -> list[RunInfo]:
    """A tag means all the runs that got it together, as a night's runs do."""
    if not (one := run_named(runs, name)):
        return [each for each in runs if night_of(each) == name]
    if one.run_id == name or one.tagged_at is None:
        return [one]
    return [each for each in runs if (each.tag, each.tagged_at) == (name, one.tagged_at)]
