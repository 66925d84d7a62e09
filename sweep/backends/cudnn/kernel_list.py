"""The kernels that a cuDNN release holds for a GPU, as cuobjdump lists them. No GPU is needed."""

import functools
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sweep.backends.cudnn.install import cache_root
from sweep.backends.cudnn.locate import locate, on_node
from sweep.errors import CannotRun

LIMIT_S = 20.0
_ENTRY = re.compile(r"[ _]ENTRY +(\S+) *$", re.MULTILINE)  # cuobjdump 13.2 says STO_ENTRY, and 13.5 ENTRY.
_NUMBERS = re.compile(r"[0-9]{1,4}(\.[0-9]{1,4}){1,2}")


@functools.cache  # Failures too: a night writes many reports.
def held_kernels(version: str, cuda_version: str, capability: str, folder: str) -> frozenset[str] | None:
    """None if they cannot be had. `folder` is where the release once was, perhaps on another machine."""
    if not all(map(_NUMBERS.fullmatch, (version, cuda_version, capability))):
        return None
    cuda_major = int(cuda_version.partition(".")[0])
    with suppress(OSError, ValueError, RuntimeError, CannotRun, subprocess.SubprocessError):
        file = cache_root() / "kernels" / f"cudnn-{version}-cu{cuda_major}-sm{capability}.txt"
        with suppress(OSError, ValueError):
            if kept := file.read_text(encoding="utf-8").split():
                return frozenset(kept)
        if (program := _cuobjdump()) and (library := _library(version, cuda_major, folder)):
            if kernels := _read(program, library, capability):
                _keep(file, kernels)
            return kernels or None
    return None


def _cuobjdump() -> str | None:
    toolkits = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    wheels = (folder for site in sys.path if site for folder in Path(site).glob("nvidia/*/bin"))
    folders = [*os.get_exec_path(), *(Path(each, "bin") for each in toolkits if each), *wheels]
    return shutil.which("cuobjdump", path=os.pathsep.join(map(str, folders)))


def _library(version: str, cuda_major: int, folder: str) -> Path | None:
    """The folder may hold another release by now."""
    with suppress(CannotRun):
        if Path(folder).is_absolute() and (found := locate(folder, cuda_major)).version == version:
            return found.library
    return next((found.library for _, found in on_node(cuda_major) if found.version == version), None)


def _read(program: str, library: Path, capability: str) -> frozenset[str]:
    deadline = time.monotonic() + LIMIT_S

    def dump(*arguments: object) -> str:
        command, left = [program, *map(str, arguments)], deadline - time.monotonic()
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=left)
        if b"does not contain device code" not in done.stderr:
            done.check_returncode()  # A part of the list would overstate the share checked.
        return done.stdout.decode(errors="replace")

    kernels = set[str]()
    for part in sorted(library.parent.glob(f"libcudnn_*.so.{library.name.split('.')[2]}")):
        for number in sorted(set(re.findall(r"\.sm_([0-9]+)[a-z]?\.cubin", dump("-lelf", part)))):
            if _runs_on(number, capability):
                kernels.update(_entries(dump("-symbols", "-arch", f"sm_{number}", part), capability))
    return frozenset(kernels)


def _entries(listing: str, capability: str) -> Iterator[str]:
    _, *parts = re.split(r"^arch = sm_([0-9]+[a-z]?)$", listing, flags=re.MULTILINE)
    for architecture, symbols in zip(parts[::2], parts[1::2], strict=True):
        if _runs_on(architecture, capability):
            yield from _ENTRY.findall(symbols)


def _runs_on(architecture: str, capability: str) -> bool:
    """Code for `86` runs on 8.6 to 8.9, and code for `90a` on 9.0 alone."""
    built, own = divmod(int(re.sub("[a-z]", "", architecture)), 10), tuple(map(int, capability.split(".")))
    return built == own if architecture.endswith("a") else built[0] == own[0] and built <= own


def _keep(file: Path, kernels: frozenset[str]) -> None:
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.{os.getpid()}")
        draft.write_text("\n".join(sorted(kernels)), encoding="utf-8")
        draft.replace(file)
