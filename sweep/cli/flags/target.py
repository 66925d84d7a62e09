"""The arguments that name a row or a case, for `repro`, `shrink` and `bisect`."""

import argparse
from dataclasses import replace
from typing import Any

from sweep.analysis.compare.sides import choose
from sweep.backends.registry import backend_class
from sweep.cases.case import Case
from sweep.cases.plan import APIS, NO_PLAN, PlanName, parse_plan
from sweep.cli.flags.store import add_store_flags, open_store
from sweep.errors import CannotRun, UserError
from sweep.jobs.config_values import errata_of_environment, settings_of, stored_rules
from sweep.jobs.row_target import config_of_row
from sweep.measure.options import Options
from sweep.ops.one_line import parse_case, parse_entry
from sweep.ops.registry import by_function
from sweep.rows.outcome import Plan
from sweep.triage.stored_row import find_row, sighting_of
from sweep.triage.target import Target
from sweep.workers.gpus import lacks_gpu

USAGE = "{RUN_ID[:VERSION] [CASE_ID] | 'ONE-LINE CASE'} [options]"


def add_target_flags(parser: argparse.ArgumentParser, *, cudnn: bool = True) -> None:
    parser.add_argument(
        "what",
        nargs="+",
        metavar="ROW",
        help="a run id or tag, with :VERSION if need be, and a case id or its beginning; or a one-line case",
    )
    parser.add_argument(
        "--plan", help="such as eng62_k2=5 or algo1 (default: the finding's, else the default plan)"
    )
    parser.add_argument("--api", choices=APIS, help="default: the row's or the plan's, else graph")
    parser.add_argument(
        "--gpu", metavar="NAME", help="take the row of the GPU model whose name contains this"
    )
    add_store_flags(parser)
    if cudnn:
        parser.add_argument(
            "--cudnn", help="wheel, system, latest, a release or a folder (default: the row's)"
        )
    parser.add_argument("--backend", help="cudnn, cpu or module:Class (default: the row's, else cudnn)")
    parser.add_argument("--seed", help="of the data (default: the row's, else 0)")
    parser.add_argument(
        "--max-workspace",
        metavar="SIZE",
        help="default: the run's; for a one-line case that names no plan, 8GiB as in a sweep",
    )
    parser.add_argument("--timeout", metavar="TIME", help="limit for one plan (default: the run's, else 60s)")


def target_of(args: argparse.Namespace, verb: str) -> Target:
    if any("=" in word for word in args.what) or args.what[0] in by_function():
        target = _typed(args)
    else:
        target = _stored(args, verb)
    apis = backend_class(target.backend).apis
    if target.plan and args.api not in (None, target.plan.name.api):
        raise UserError(f"{target.plan.name} is a plan of the {target.plan.name.api} API, not of {args.api}")
    return target if target.api in apis else replace(target, api=apis[0])


def require_device(target: Target) -> None:
    if lacks_gpu(target.backend):
        wanted = f"; the row is of {target.stored.origin.gpu_name!r}" if target.stored else ""
        raise CannotRun(
            f"this verb runs on the machine it is typed on, which has no visible NVIDIA GPU{wanted}"
        )


def typed_flags(target: Target) -> list[str]:
    """What must follow a one-line case for it to run as `target` does."""
    flags = ["--backend", target.backend] * (target.backend != "cudnn")
    flags += ["--cudnn", target.library] if target.library else []
    flags += ["--api", "legacy"] * (target.api == "legacy" and not target.plan)
    flags += ["--seed", str(target.options.seed)] * (target.options.seed != Options.seed)
    if not target.plan and (cap := target.options.max_workspace) != Options.max_workspace:
        flags += ["--max-workspace", str(cap).lower()]
    timeout_s = target.options.timeout_s
    return flags + ["--timeout", f"{timeout_s:g}"] * (timeout_s != Options.timeout_s)


def _target(
    args: argparse.Namespace, config: dict[str, Any], case: Case, api: str, plan: Plan | None
) -> Target:
    """The flags override `config`."""
    flags = {"backend": args.backend, "cudnn": vars(args).get("cudnn"), "seed": args.seed}
    flags |= {"timeout_s": args.timeout, "max_workspace": args.max_workspace}
    given = {key: value for key, value in flags.items() if value is not None}
    settings = settings_of(config | given)
    library = next(iter(settings.cudnn), None)
    return Target(case, api, plan, settings.backend or "cudnn", library, settings.options)


def _typed(args: argparse.Namespace) -> Target:
    entry = parse_entry(" ".join(args.what))
    names: list[PlanName] = [parse_plan(args.plan)] if args.plan else entry.pinned_plans
    if len(names) > 1:
        raise UserError(f"the case names {len(names)} plans; choose one with --plan")
    if names:
        return _target(args, {}, entry.case, names[0].api, Plan(names[0]))
    # The default plan is the first that a sweep's cap and errata rules let through.
    config = {"max_workspace": Options.max_workspace, "errata_rules": stored_rules(errata_of_environment())}
    return _target(args, config, entry.case, args.api or "graph", None)


def _stored(args: argparse.Namespace, verb: str) -> Target:
    if len(args.what) > 2:
        raise UserError(f"{verb} takes a run and one case id, not also {' '.join(args.what[2:])!r}")
    plan = args.plan if args.plan in (None, NO_PLAN) else str(parse_plan(args.plan))
    case, wanted = next(iter(args.what[1:]), None), {"api": args.api, "gpu_name": args.gpu, "plan": plan}
    with open_store(args) as store:
        choice = choose(store.runs(), args.what[0])
        row = find_row(store, choice, case, wanted, verb)
    kept, stored = config_of_row(choice.run, row), sighting_of(row)
    if args.backend not in (None, kept["backend"]):
        kept["cudnn"] = None
    target = _target(args, kept, parse_case(row["case_spec"]), row["api"], stored.outcome.plan)
    return replace(target, stored=stored)
