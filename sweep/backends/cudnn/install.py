"""cuDNN wheels from the package index, unpacked once a node into a cache.

pip does the fetching, so its settings hold: index, wheel folder, proxy, certificates and credentials.
"""

import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

from filelock import FileLock

from sweep.errors import CannotRun

_RELEASE = re.compile(r"[1-9]\d*(\.\d+){2,3}")  # the index also lists placeholders and previews


def distribution(cuda_major: int) -> str:
    return f"nvidia-cudnn-cu{cuda_major}"


def numbers(release: str) -> tuple[int, ...]:
    """What to sort releases by: as text, 9.10 would come before 9.9."""
    return tuple(int(part) for part in release.split("."))


def releases(cuda_major: int) -> list[str]:
    """The releases that the package index offers for this platform, oldest first."""
    name = distribution(cuda_major)
    listing = _pip(f"list the releases of {name}", "index", "versions", "--retries=1", name)
    offered = listing.partition("Available versions:")[2].partition("\n")[0].replace(",", " ").split()
    found = sorted(filter(_RELEASE.fullmatch, offered), key=numbers)
    if not found:
        raise CannotRun(f"the package index lists no release of {name}")
    return found


def cached(cuda_major: int) -> dict[str, Path]:
    """The releases in this node's cache, each with its unpacked wheel."""
    trees = _cache_folder(cuda_major).glob("*")
    return {tree.name: tree for tree in trees if _RELEASE.fullmatch(tree.name)}


def install(release: str, cuda_major: int) -> Path:
    """The unpacked wheel of one release, named in full, fetched unless the cache has it."""
    tree = _cache_folder(cuda_major) / release
    if tree.is_dir():
        return tree
    try:
        tree.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(tree.with_name(f".{release}.lock")):
            if not tree.is_dir():
                _fetch(f"{distribution(cuda_major)}=={release}", tree)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise CannotRun(f"the wheel of cuDNN {release} is damaged: {error}") from error
    except OSError as error:
        raise CannotRun(
            f"cannot install cuDNN {release} in {tree.parent}: {error}. "
            "Set SWEEP_CACHE_DIR to a folder with 2 GB free for each release."
        ) from error
    return tree


def cache_root() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SWEEP_CACHE_DIR") or user_cache / "cudnn-sweep").expanduser().absolute()


def _cache_folder(cuda_major: int) -> Path:
    # Nodes of two architectures may share a home folder.
    return cache_root() / "cudnn" / f"cu{cuda_major}-{platform.machine()}"


def _fetch(requirement: str, tree: Path) -> None:
    """Make `tree` appear whole or not at all. The caller holds the lock."""
    work = tree.with_name(f".{tree.name}.partial")
    shutil.rmtree(work, ignore_errors=True)  # left by an install that was killed
    work.mkdir()
    try:
        options = ["--no-deps", "--only-binary=:all:", "--no-cache-dir", "--quiet", f"--dest={work}"]
        _pip(f"download {requirement}", "download", *options, requirement)
        with zipfile.ZipFile(next(work.glob("*.whl"))) as wheel:
            for member in wheel.infolist():
                if not member.is_dir():
                    with Path(wheel.extract(member, work / "tree")).open("rb") as file:
                        os.fsync(file.fileno())  # else a power cut could leave a cut library for good
        (work / "tree").rename(tree)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _pip(purpose: str, *arguments: str) -> str:
    # Environments made by uv have no pip. The wheels suit every Python, so any other pip will do.
    if importlib.util.find_spec("pip"):
        pip = [sys.executable, "-P", "-m", "pip"]
    elif program := shutil.which("pip3") or shutil.which("pip"):
        pip = [program]
    else:
        raise CannotRun(f"cannot {purpose}: pip is not installed. Add it with `python -m ensurepip`.")
    done = subprocess.run(
        [*pip, "--disable-pip-version-check", "--no-input", "--no-color", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"PIP_QUIET": "0"},  # a quiet pip would not print the list of releases
    )
    if done.returncode:
        said = [line for line in done.stderr.splitlines() if line.strip() and "experimental" not in line]
        raise CannotRun("\n  ".join([f"cannot {purpose}. pip said:", *(line[:300] for line in said[-3:])]))
    return done.stdout
