"""Write a case and its plan as a script that needs only NumPy, CuPy and cuDNN.

It makes the calls of `sweep.backends.cudnn` on the data of `sweep.measure.data`; tests hold it to both.
"""

import platform
import textwrap
from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import Any

import jinja2

from sweep.backends.cudnn import constants
from sweep.backends.cudnn.legacy import FUNCTIONS
from sweep.backends.cudnn.legacy_descriptors import MATH
from sweep.backends.cudnn.operations import CONVOLUTIONS, DECLARED_ALIGNMENT, UIDS
from sweep.backends.cudnn.shapes import at_least_2d
from sweep.cases.case import FULL_ALIGNMENT
from sweep.cases.dtypes import DTYPES
from sweep.cases.plan import APIS
from sweep.cases.strides import strides_of
from sweep.errors import UserError
from sweep.measure import data
from sweep.measure.bounds import is_transform, noise_tolerances, tolerance
from sweep.report.wording import one_line
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status
from sweep.triage.target import Sighting, Target, library_name, outcome_text
from sweep.version import __version__

REPEATS = 20
"""Runs of a plan that fails only now and then."""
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

    def definitions(self) -> str:
        words = [f"{name}={value};" for name, value in sorted(self.used.items())]
        lines = textwrap.wrap(" ".join(words), WIDTH - 12)
        return "\n".join(line.removesuffix(";").replace("=", " = ") for line in lines)


def require_scriptable(target: Target) -> None:
    if target.api not in APIS:
        raise UserError(f"--emit writes a script that calls cuDNN, but this case runs on {target.backend}")


def script_for(target: Target, sightings: Sequence[Sighting]) -> str:
    """It looks for the first finding among `sightings`, and its header tells of them all."""
    if target.plan is None:
        raise UserError("there is no script to write: no plan was reached. Name one with --plan")
    outcomes = [each.outcome for each in sightings]
    finding = next((each for each in outcomes if each.is_finding), None)
    case, plan, named = at_least_2d(target.case), target.plan, _Constants()
    status, inputs = finding.status if finding else None, [r for r in case.tensors if r != case.result_role]
    passes = [
        {
            "exact": exact,
            "allowed": tolerance(target.case, plan.notes, exact),
            "sources": {
                role: data.source_of(target.case, target.options.seed, role, exact) for role in inputs
            },
        }
        for exact in ((True,) if finding and _shows_on_integers(finding) else (True, False))
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sweep.triage", "script"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    script = environment.get_template("main.py.jinja").render(
        C=named,
        header=list(_header(target, sightings)),
        case=case,
        plan=plan.name,
        api=plan.name.api,
        passes=passes,
        data=data,
        size=DTYPES[case.dtype].size,
        shift=case.alignment % FULL_ALIGNMENT,
        repeats=REPEATS if status in (Status.FLAKY, Status.NONDETERMINISTIC) else 1,
        noises=[] if is_transform(plan.notes) else noise_tolerances(target.case),
        must_repeat=status is Status.NONDETERMINISTIC,
        limit_s=target.options.timeout_s if status is Status.TIMEOUT else None,
        dtype=constants.DATA_TYPES[case.dtype],
        compute_type=constants.DATA_TYPES[case.compute_type],
        mode=constants.MODES[case.mode],
        math=MATH[case.tensor_op],
        uids={role: UIDS[role] for role in case.tensors},
        declared_alignment=min(case.alignment, DECLARED_ALIGNMENT),
        between=strides_of(case.output, case.layout),
        ports=CONVOLUTIONS[case.function],
        legacy=FUNCTIONS[case.function],
    )
    return script.replace("\n# CONSTANTS\n", f"\n{named.definitions()}\n")


def _shows_on_integers(finding: Outcome) -> bool:
    """Only the real-valued pass leaves a hash of its output."""
    return finding.status in (Status.WRONG, Status.OUT_OF_BOUNDS) and finding.output_hash is None


def _header(target: Target, sightings: Sequence[Sighting]) -> Iterator[str]:
    """Lines of a comment, which no text of a row can break out of."""
    yield f"Case: {target.line} ({target.api} API, seed {target.options.seed})"
    for text in dict.fromkeys(map(_seen, sightings)):
        yield from textwrap.wrap(one_line(text), WIDTH - 2, subsequent_indent="  ")
    installed = [f"{name} {each.version}" for name in _PACKAGES for each in metadata.distributions(name=name)]
    packages = ", ".join([f"Python {platform.python_version()}", *dict.fromkeys(installed)])
    yield f"Written by cudnn-sweep {__version__} on {platform.system()} {platform.machine()}, {packages}"


def _seen(sighting: Sighting) -> str:
    origin = sighting.origin
    driver = f", driver {origin.driver_version}" if origin.driver_version else ""
    return f"Seen with {library_name(origin)} on {origin.gpu_name}{driver}: {outcome_text(sighting.outcome)}"
