import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from sweep.backends.cudnn import locate
from tests.real_cudnn import RELEASES, real_cudnns  # noqa: F401


@pytest.fixture(scope="session", params=RELEASES)
def real_cudnn(request):
    return request.getfixturevalue("real_cudnns")[request.param]


class WheelFolder:
    """Stands in for the package index."""

    def __init__(self, path):
        self.path = path

    def add(self, release, cuda_major=12):
        """A made-up wheel whose library holds its release as text."""
        name = f"nvidia_cudnn_cu{cuda_major}-{release}"
        path = self.path / f"{name}-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr(f"nvidia/cudnn/lib/libcudnn.so.{release.partition('.')[0]}", release)
            wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
            wheel.writestr(
                f"{name}.dist-info/METADATA",
                f"Metadata-Version: 2.1\nName: nvidia-cudnn-cu{cuda_major}\nVersion: {release}\n"
                "Requires-Dist: not-on-this-index\n",
            )
        return path


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """An empty index, an empty cache, and a node with no cuDNN, whatever this machine has."""
    (folder := tmp_path / "wheels").mkdir()
    (programs := tmp_path / "bin").mkdir()
    (programs / "ldconfig").write_text(f"#!/bin/sh\ncat '{tmp_path}/ld.so.cache'\n")
    (programs / "ldconfig").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    monkeypatch.setenv("SWEEP_CACHE_DIR", str(tmp_path / "cache"))
    for name in ("LD_LIBRARY_PATH", *locate._PREFIX_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(locate, "_PREFIXES", (str(tmp_path / "usr"),))
    monkeypatch.setattr("sys.path", [entry for entry in sys.path if not Path(entry, "nvidia").is_dir()])
    return WheelFolder(folder)


@pytest.fixture(scope="session")
def compiler():
    if not (found := shutil.which("cc")) and not os.environ.get("CI"):
        pytest.skip("needs a C compiler")
    return found
