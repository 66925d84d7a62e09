"""Write rules that block the failing plans of a run, as a cudnn-frontend errata file. The file goes to
standard output, and what its rules cover, leave open and cost to standard error.

exit: 0 every finding is blocked; 1 no rule can block some; 2 bad input
"""

import argparse
import re
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.compare.sides import ChosenRun, choose
from sweep.cli.flags.store import add_store_flags, open_store
from sweep.cli.printing import note
from sweep.errors import Exit, UserError
from sweep.rows.status import NOT_RUN
from sweep.store.store import Store
from sweep.triage.errata.causes import CAUSE_COLUMNS
from sweep.triage.errata.export import export
from sweep.triage.errata.file import file_text
from sweep.triage.errata.frameworks import FRAMEWORKS
from sweep.triage.errata.kept import Kept, distinct, kept_from_file
from sweep.triage.errata.pytorch import built_in_rules
from sweep.triage.errata.summary import summary_lines
from sweep.wording import count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN_ID[:VERSION]", help="a run id or a tag")
    add_store_flags(parser)
    parser.add_argument("--gpu", metavar="NAME", help="the GPU model whose name contains this")
    parser.add_argument("--folder", metavar="DIR", help="write one file for each GPU model there")
    parser.add_argument(
        "--for",
        dest="reader",
        choices=tuple(FRAMEWORKS),
        default="frontend",
        help="who will read the file",
    )
    parser.add_argument(
        "--narrow",
        action="store_true",
        help="spare the plans that passed, by shape and knob; layers that the run lacked stay unprotected",
    )
    parser.add_argument(
        "--any-version", action="store_true", help="let the rules hold on every cuDNN, not only those seen"
    )
    parser.add_argument(
        "--keep", metavar="FILE", action="append", default=[], help="include this errata file's rules"
    )
    parser.add_argument(
        "--pytorch",
        metavar="PATH",
        help="with --for pytorch: keep the built-in rules of the PyTorch in this folder or environment",
    )


def run(args: argparse.Namespace) -> Exit:
    framework, (kept, notes) = FRAMEWORKS[args.reader], _kept(args)
    is_covered = True
    with open_store(args) as store:
        choice = choose(store.runs(), args.run)
        if "cpu" in store.read([choice.run.run_id], ["backend"])["backend"].unique().to_pylist():
            raise UserError(
                f"the run {choice.run.run_id} is the cpu backend's, whose engines are not cuDNN's"
            )
        if choice.run.config.get("errata_rules") and not args.keep:
            note(
                "warning: the run had errata of its own, whose plans were not tried: keep those rules too, "
                "with --keep FILE"
            )
        if choice.run.is_unfinished:
            note(f"warning: the run {choice.run.run_id} is {choice.run.state}, so findings may be missing")
        models = _models(store, choice, args.gpu)
        if len(models) > 1 and not args.folder:
            raise UserError(
                f"a file cannot tell GPU models apart, and the run has {', '.join(models)}. "
                "Choose one with --gpu NAME, or write a file for each with --folder DIR"
            )
        for model, name in zip(models, _file_names(models), strict=True):
            table, run_id = _plans_that_ran(store, choice, model), choice.run.run_id
            made = export(table, framework, kept, narrow=args.narrow, any_version=args.any_version)
            rules = count(len(made.own) + len(made.kept), "rule")
            note(f"{model}: {rules}, from {count(len(table), 'plan')} that ran in {run_id}")
            for line in summary_lines(made):
                note(line)
            is_covered &= not made.beyond
            text = file_text(made, f"For {model} and {framework.name}, from the cudnn-sweep run {run_id}")
            _write(text, Path(args.folder, name) if args.folder else None)
        store.check_whole(choice.run)
    for line in (*framework.notes, *notes):
        note(line)
    return Exit.OK if is_covered else Exit.FINDINGS


def _kept(args: argparse.Namespace) -> tuple[list[Kept], list[str]]:
    """The rules to carry along, and notes on them."""
    from_files = [each for path in args.keep for each in kept_from_file(path)]
    if args.reader == "pytorch":
        built_in, about = built_in_rules(args.pytorch)
        return distinct([*built_in, *from_files]), [about]
    if args.pytorch is not None:
        raise UserError("--pytorch goes with --for pytorch")
    return distinct(from_files), []


def _models(store: Store, choice: ChosenRun, wanted: str | None) -> list[str]:
    present = sorted(store.read([choice.run.run_id], ["gpu_name"])["gpu_name"].unique().to_pylist())
    fitting = [wanted] if wanted in present else [m for m in present if (wanted or "").lower() in m.lower()]
    if not fitting:
        cause = f"no GPU named {wanted!r}; it has {', '.join(present)}" if present else "no rows"
        raise UserError(f"the run {choice.run.run_id} has {cause}")
    return [str(model) for model in fitting]


def _file_names(models: list[str]) -> list[str]:
    stems = [re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")[:100] for model in models]
    clash = len(set(stems)) < len(stems)
    return [f"errata-{stem}{f'-{number}' * clash}.json" for number, stem in enumerate(stems, 1)]


def _plans_that_ran(store: Store, choice: ChosenRun, model: str) -> pa.Table:
    fits = (pc.field("gpu_name") == model) & pc.field("cudnn_label").isin(choice.labels)
    ran = ~pc.field("status").isin([str(status) for status in NOT_RUN])
    return store.read([choice.run.run_id], CAUSE_COLUMNS, fits & ran)


def _write(text: str, file: Path | None) -> None:
    if file is None:
        sys.stdout.write(text)
        return
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}") from error
    note(f"  Wrote {file}.")
