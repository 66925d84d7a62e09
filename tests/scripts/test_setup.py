"""The set-up scripts, in a copy of the checkout and over a stand-in Python. CI runs them on a real one."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHON = """#!/usr/bin/env bash
case "$*" in
  "-m venv "*) mkdir -p "$3/bin"; cp "$0" "$3/bin/python" ;;
  "-m pip install "*) echo "${*: -1}" >> "$INSTALLS"; echo noise; sleep 0.2; exit "${PIP_EXIT:-0}" ;;
  *"-m sweep"* | "-m pytest"*) printf '%s\\n' "$0" "$PWD" "$@"; exit 3 ;;
esac
"""


class Checkout:
    def __init__(self, folder):
        self.root, self.elsewhere = folder / "my checkout", folder / "elsewhere"
        shutil.copytree(ROOT / "scripts", self.root / "scripts")
        for name in ("pyproject.toml", "constraints.txt"):
            shutil.copy(ROOT / name, self.root)
        self.elsewhere.mkdir()
        (python := folder / "python").write_text(PYTHON)
        python.chmod(0o755)
        self._log = folder / "installs"
        self._env = {"PATH": os.environ["PATH"], "SWEEP_PYTHON": str(python), "INSTALLS": str(self._log)}

    def start(self, script, *arguments, log=subprocess.PIPE, **env):
        return subprocess.Popen(
            [self.root / "scripts" / script, *arguments],
            cwd=self.elsewhere,
            env=self._env | {"SWEEP_CUDA": "none"} | env,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        )

    def run(self, script, *arguments, **env):
        process = self.start(script, *arguments, **env)
        out, err = process.communicate()
        return process.returncode, out.splitlines(), err

    @property
    def installs(self):
        return self._log.read_text().splitlines()


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


@pytest.mark.parametrize(("cuda", "code"), [("none", 3), ("11", 2)])
def test_a_log_on_a_full_disk_changes_no_exit_code(checkout, cuda, code):
    with Path("/dev/full").open("w") as full, checkout.start("sweep", log=full, SWEEP_CUDA=cuda) as process:
        assert process.wait() == code


def test_a_sweep_gets_the_callers_folder_and_words_and_only_its_own_output(checkout):
    code, out, _ = checkout.run("sweep", "case=fwd input=1x1x1 $HOME *")
    python = str(checkout.root / ".venv/bin/python")
    assert (code, out) == (
        3,
        [python, str(checkout.elsewhere), "-P", "-m", "sweep", "case=fwd input=1x1x1 $HOME *"],
    )


def test_tests_run_from_the_checkout_unless_a_path_is_named(checkout):
    assert checkout.run("test", "-q")[1][1] == str(checkout.root)
    (checkout.elsewhere / "test_mine.py").touch()
    assert checkout.run("test", "test_mine.py::test_one")[1][1] == str(checkout.elsewhere)


def test_it_installs_again_only_for_new_pins_or_more_extras(checkout):
    for script in ("sweep", "sweep", "test", "sweep", "test"):
        checkout.run(script)
    assert checkout.installs == [".[onnx]", ".[dev]"]
    (checkout.root / "constraints.txt").write_text("rich==14.0.0\n")
    checkout.run("sweep")
    checkout.run("test")
    assert checkout.installs[2:] == [".[onnx]", ".[dev]"]


def test_starts_at_once_install_once(checkout):
    started = [checkout.start("sweep") for _ in range(4)]
    assert len({process.communicate()[0] for process in started}) == 1
    assert checkout.installs == [".[onnx]"]


def test_each_cuda_has_its_own_environment(checkout):
    assert checkout.run("setup", SWEEP_CUDA="13")[1] == [str(checkout.root / ".venv-cu13")]
    (smi := checkout.elsewhere / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: NVIDIA H100'\n")
    smi.chmod(0o755)
    with_gpu = {"SWEEP_CUDA": "", "PATH": f"{checkout.elsewhere}:{os.environ['PATH']}"}
    assert checkout.run("setup", "--dev", **with_gpu)[1] == [str(checkout.root / ".venv-cu12")]
    assert checkout.installs == [".[onnx,cu13]", ".[dev,cu12]"]


@pytest.mark.parametrize(
    ("env", "code", "cause"),
    [
        ({"PIP_EXIT": "1"}, 4, "pip could not install"),
        ({"SWEEP_PYTHON": "false"}, 4, "not Python 3.11 or later"),
        ({"SWEEP_VENV": "/dev/null/venv"}, 4, "name another folder in SWEEP_VENV"),
        ({"SWEEP_CUDA": "11"}, 2, "must be 12, 13 or none"),
    ],
)
def test_a_failed_setup_is_never_taken_for_a_finding_and_is_tried_again(checkout, env, code, cause):
    failed = checkout.run("sweep", **env)
    assert failed[:2] == (code, [])
    assert cause in failed[2]
    assert "Setting up" in checkout.run("sweep")[2]
