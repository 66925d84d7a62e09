"""What `doctor` checks on any machine. This module imports with nothing but Python installed."""

import json
import os
import platform
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from importlib import metadata

from sweep.errors import CannotRun
from sweep.version import __version__

MODULES = {
    "duckdb": "duckdb",
    "filelock": "filelock",
    "hydra-core": "hydra",
    "jinja2": "jinja2",
    "numpy": "numpy",
    "nvidia-ml-py": "pynvml",
    "omegaconf": "omegaconf",
    "psutil": "psutil",
    "pyarrow": "pyarrow",
    "pyyaml": "yaml",
    "ray": "ray",
    "rich": "rich",
    "scipy": "scipy",
}
"""The module of each dependency."""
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
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            timeout=_CHILD_LIMIT_S,
            check=False,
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


def check_python() -> Checkup:
    return Checkup(
        Grade.OK, f"cudnn-sweep {__version__}, Python {platform.python_version()} at {sys.executable}"
    )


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


def check_store(location: str) -> Checkup:
    """Leaves nothing behind, not even the store's folder."""
    from sweep.store.listing import RUNS
    from sweep.store.volume import TEMPORARY, Disk, open_volume

    try:
        volume, room = open_volume(location), ""
        with volume.trying_to("write"):
            if isinstance(volume, Disk):
                runs = volume.path(RUNS)
                folder = next(level for level in (runs, *runs.parents) if level.exists())
                with tempfile.TemporaryFile(prefix=TEMPORARY, dir=folder, buffering=0) as probe:
                    probe.write(bytes(4096))
                room = f", with {shutil.disk_usage(folder).free / 2**30:,.1f} GiB free"
            else:
                volume.write(name := f"{TEMPORARY}{secrets.token_hex(6)}", b"")
                volume.delete(name)
    except CannotRun as error:
        fix = "get the right to write there, or name another store with results=DIR"
        return Checkup(Grade.PROBLEM, str(error), fix)
    return Checkup(Grade.OK, f"the store {volume.show()} can be written{room}")
