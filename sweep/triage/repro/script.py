"""Write a case and its plan as a script for a bug report: one that calls cuDNN, or one in PyTorch.

The first gives cuDNN the descriptors and the data that a sweep does, which the tests check.
"""

import platform
import textwrap
from collections.abc import Iterator, Sequence
from enum import IntEnum
from importlib import metadata
from typing import Any

import jinja2

from sweep.analysis.stack import stack_text
from sweep.backends.cudnn import constants
from sweep.cases.plan import APIS
from sweep.errors import UserError
from sweep.measure.checks.passes import Pass
from sweep.measure.devices import sources
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status
from sweep.triage.target import Sighting, Target, kernel_lines, library_name, names_data, outcome_text
from sweep.version import __version__
from sweep.wording import one_line

REPEATS = 20
"""Runs of a plan that fails only now and then, and replays of a CUDA graph."""
WIDTH = 110
_PACKAGES = ("numpy", "cupy-cuda12x", "cupy-cuda13x")


class _Constants:
    """Hands the template cuDNN's constants by name, and remembers which the script must define."""

    def __init__(self) -> None:
        self.used: dict[str, int] = {}

    def __call__(self, member: Any) -> str:
        if isinstance(member, str):
            kind, _, key = member.partition(".")
            member = getattr(constants, kind)[key]
        name: str = (constants.PREFIXES[type(member)] + member.name).removeprefix("CUDNN_")
        self.used[name] = int(member)
        return name

    def literal(self, value: object) -> str:
        """A value of a graph description, as the script writes it."""
        if isinstance(value, IntEnum):
            return self(value)
        return f'd["{value}"]' if isinstance(value, str) else repr(value)

    def definitions(self) -> str:
        words = [f"{name}={value};" for name, value in sorted(self.used.items())]
        lines = textwrap.wrap(" ".join(words), WIDTH - 12)
        return "\n".join(line.removesuffix(";").replace("=", " = ") for line in lines)


def require_scriptable(target: Target, as_torch: bool = False) -> None:
    operation = target.case.operation
    if not operation.script_package:
        raise UserError(f"--emit cannot write a script for {operation.name}")
    if as_torch:
        operation.torch_values(target.case)
    elif target.api not in APIS:
        raise UserError(f"--emit writes a script that calls cuDNN, but this case runs on {target.backend}")
    elif target.api == "legacy" and operation.uses_frontend:
        raise UserError(f"there is no script to write: the legacy API has no {operation.name}")


def script_for(target: Target, sightings: Sequence[Sighting], last_good: str | None = None) -> str:
    """It looks for the first finding among `sightings`, and its header tells of them all."""
    if target.plan is None:
        raise UserError("there is no script to write: no plan was reached. Name one with --plan")
    finding, named = _first_finding(sightings), _Constants()
    status, replays = (finding.status, bool(finding.replay_only)) if finding else (None, False)
    passes = _failing_passes(target, finding)
    values = {
        "C": named,
        "header": [*_header(target, sightings, last_good), _written_by()],
        "case": target.case,
        "plan": target.plan.name,
        "notes": target.plan.notes,
        "passes": passes,
        "sources": sources,
        "kinds": {source.kind.name for each in passes for source in each.sources.values()},
        "needs_statistics": False,
        "repeats": REPEATS if status in (Status.FLAKY, Status.NONDETERMINISTIC) and not replays else 1,
        "replays": REPEATS * replays,
        "must_repeat": status is Status.NONDETERMINISTIC,
        "limit_s": target.options.timeout_s if status is Status.TIMEOUT else None,
    }
    environment = _environment(target)
    environment.filters["literal"] = named.literal
    values |= target.case.operation.script_values(target.case)
    script = environment.get_template("main.py.jinja").render(values)
    return script.replace("\n# CONSTANTS\n", f"\n{named.definitions()}\n")


def torch_script_for(target: Target, sightings: Sequence[Sighting], last_good: str | None = None) -> str:
    finding, plan = _first_finding(sightings), target.plan
    message = (finding.message if finding else None) or ""
    if finding:
        require_torch_shows(target, finding)
    values = {
        "header": list(_header(target, sightings, last_good)),
        "case": target.case,
        "seed": target.options.seed % 2**63,
        "passes": _failing_passes(target, finding),
        "other_plan": plan.name if plan and not plan.is_default else None,
        "message": message,
    }
    values |= target.case.operation.torch_values(target.case)
    return _environment(target).get_template("torch.py.jinja").render(values)


def require_torch_shows(target: Target, finding: Outcome) -> None:
    """The script in PyTorch checks only the values of one plain launch."""
    target.case.operation.torch_values(target.case)
    is_only_stray = finding.status is Status.OUT_OF_BOUNDS and " are wrong on " not in (finding.message or "")
    for is_so, what in (
        (finding.replay_only, "a fault that needs a CUDA graph"),
        (is_only_stray, "a stray write"),
        (finding.status is Status.NONDETERMINISTIC, "results that vary from run to run"),
    ):
        if is_so:
            raise UserError(f"the script in PyTorch would not show {what}. Leave out --as torch")


def _first_finding(sightings: Sequence[Sighting]) -> Outcome | None:
    return next((each.outcome for each in sightings if each.outcome.is_finding), None)


def _failing_passes(target: Target, finding: Outcome | None) -> Sequence[Pass]:
    """The one that is known to fail, else all."""
    passes = target.case.operation.passes(target.case, target.options.seed)
    if finding is None:
        return passes
    # Only the last pass leaves a hash of its output, so a finding without one showed before it.
    if (
        finding.status in (Status.WRONG, Status.OUT_OF_BOUNDS)
        and not finding.output_hash
        and len(passes) == 2
    ):
        return passes[:1]
    return [each for each in passes if names_data(finding.message, each.name)] or passes


def _environment(target: Target) -> jinja2.Environment:
    """A template of the operation's replaces the shared one of its name."""
    assert target.case.operation.script_package
    packages = target.case.operation.script_package, __package__
    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([*map(jinja2.PackageLoader, packages)]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def _header(target: Target, sightings: Sequence[Sighting], last_good: str | None) -> Iterator[str]:
    """Lines of a comment, which no text of a row can break out of."""
    yield f"Case: {target.line} ({target.api} API, seed {target.options.seed})"
    good = [f"Last good version: {last_good}"] if last_good else []
    for text in (*dict.fromkeys(map(_seen, sightings)), *good):
        yield from textwrap.wrap(one_line(text), WIDTH - 2, subsequent_indent="  ")
    # Unbroken, so that a search finds a name; and of the failure, which is what the script looks for.
    shown = [each for each in sightings if each.outcome.is_finding] or sightings
    for place, line in enumerate(kernel_lines(shown)):
        yield f"{'' if place else 'Kernels:':<9}{one_line(line)}"


def _written_by() -> str:
    installed = [f"{name} {each.version}" for name in _PACKAGES for each in metadata.distributions(name=name)]
    packages = ", ".join([f"Python {platform.python_version()}", *dict.fromkeys(installed)])
    return f"Written by cudnn-sweep {__version__} on {platform.system()} {platform.machine()}, {packages}"


def _seen(sighting: Sighting) -> str:
    origin = sighting.origin
    where = ", ".join(filter(None, [origin.gpu_name, stack_text(vars(origin))]))
    return f"Seen with {library_name(origin)} on {where}: {outcome_text(sighting.outcome)}"
