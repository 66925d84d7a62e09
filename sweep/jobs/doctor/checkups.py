"""The check-ups of `doctor`, in order. This module imports with nothing but Python installed."""

import json
import platform
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from importlib import metadata

from sweep.errors import CannotRun
from sweep.version import __version__
from sweep.workers.child_environment import child_environment

_DEPENDENCIES = """
    duckdb filelock hydra-core ijson jinja2 numpy nvidia-ml-py omegaconf psutil pyarrow pyyaml ray rich
""".split()  # noqa: SIM905
_IMPORTED_AS = {"hydra-core": "hydra", "nvidia-ml-py": "pynvml", "pyyaml": "yaml"}
MODULES = {name: _IMPORTED_AS.get(name, name) for name in _DEPENDENCIES}
_IMPORT_EACH = """
import importlib, json, sys
failures = {}
for module in sys.argv[1:]:
    try:
        importlib.import_module(module)
    except Exception as error:
        failures[module] = str(error)
print(json.dumps(failures))
"""
_CHILD_LIMIT_S = 120


class Grade(StrEnum):
    OK = "ok"
    NOTE = "note"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Checkup:
    grade: Grade
    text: str
    fix: str | None = None


def ask_child(code: str, *arguments: str) -> str:
    """The last line that `code` prints in a process of its own, which may crash. Raises CannotRun."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", code, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=child_environment(),
            timeout=_CHILD_LIMIT_S,
        )
    except subprocess.TimeoutExpired:
        raise CannotRun(f"no answer in {_CHILD_LIMIT_S} s") from None
    if done.returncode:
        raised = done.stderr.rpartition(f"{CannotRun.__name__}: ")[2].strip()
        cause = raised if CannotRun.__name__ in done.stderr else raised.rpartition("\n")[2]
        raise CannotRun(" ".join(cause.split()) or f"the process ended with code {done.returncode}")
    return done.stdout.strip().rpartition("\n")[2]


def installed(*distributions: str) -> dict[str, str]:
    """The version of each that is there."""
    return {name: metadata.version(name) for name in distributions if any(metadata.distributions(name=name))}


def check_packages() -> Iterator[Checkup]:
    reinstall = "run scripts/setup, or install cudnn-sweep again with pip"
    try:
        failures = json.loads(ask_child(_IMPORT_EACH, *MODULES.values()))
    except CannotRun as error:
        yield Checkup(Grade.PROBLEM, f"importing the packages fails: {error}", reinstall)
        return
    versions = installed(*(name for name, module in MODULES.items() if module not in failures))
    if versions:
        yield Checkup(Grade.OK, ", ".join(f"{name} {version}" for name, version in versions.items()))
    for name, module in MODULES.items():
        if module in failures:
            yield Checkup(Grade.PROBLEM, f"{name} does not import: {failures[module]}", reinstall)


def all_checkups(backend: str, cudnn: list[str], results: str) -> Iterator[Checkup]:
    python = f"Python {platform.python_version()} at {sys.executable}"
    yield Checkup(Grade.OK, f"cudnn-sweep {__version__}, {python}")
    yield from (packages := list(check_packages()))
    if any(checkup.grade is Grade.PROBLEM for checkup in packages):
        yield Checkup(Grade.NOTE, "the store, the GPUs and cuDNN are checked once the packages are sound")
        return
    # These need the packages, whose absence must be reported and not raised.
    from sweep.jobs.config_values import backend_name, cudnn_names
    from sweep.jobs.doctor.resources import check_backend, check_store

    backend = backend_name("--backend", backend)
    libraries = [name for item in cudnn for name in cudnn_names(item, local=True)]
    yield check_store(results)
    yield from check_backend(backend, libraries)
