"""These tests state what holds on a Hopper GPU with cuDNN 9.14.0 and 9.19.0."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import sweep

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.fixture(scope="module")
def swept(results):
    def run(run_id, *settings):
        command = [sys.executable, "-m", "sweep", *settings, f"results={results}", f"run_id={run_id}"]
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, text=True, capture_output=True)
        print(done.stderr, done.stdout)
        assert done.returncode in (0, 1)
        return sweep.load(run_id, results=results).to_pylist()

    return run
