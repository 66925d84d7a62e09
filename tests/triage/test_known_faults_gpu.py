"""The triage verbs on the known faults. They need a Hopper GPU, and cuDNN 9.14.0 and 9.19.0."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from sweep.backends.cudnn.backend import cuda_major
from sweep.backends.cudnn.locate import locate
from sweep.catalogue.reading import catalogue
from sweep.ops.one_line import parse_entry
from sweep.rows.status import FINDINGS
from sweep.store.store import Store
from sweep.workers.gpus import local_gpus
from tests.made_rows import made_row, write_run

pytestmark = pytest.mark.gpu

OLD, NEW = "9.14.0", "9.19.0"
FAULTS = {
    f"{fault.function}{fault.plan.removeprefix('eng')}": (
        f"{fault.shrunk_from} plan={fault.plan}",
        *fault.seen_on,
    )
    for fault in catalogue()
    if re.fullmatch(r"\w+-7\d-(unwritten-workspace|strided-crash)", fault.id)
}
"""Each is in one of the two versions, and has a case that can be shrunk."""
CONVOLVE = """
import torch
x, w = torch.ones(2, 16, 7, 7, device="cuda"), torch.ones(24, 16, 1, 3, device="cuda")
for name, convolve, more in (("2-D", torch.conv2d, ()), ("3-D", torch.conv3d, (1,))):
    y = convolve(x.reshape(*x.shape, *more), w.reshape(*w.shape, *more))
    print(name, "is right:", bool((y == 48).all()), "on cuDNN", torch.backends.cudnn.version(), flush=True)
"""


@pytest.fixture(autouse=True)
def hopper():
    if not re.search(r"H[128]00|H20\b", local_gpus()[0].name):
        pytest.skip("the known faults are those of Hopper GPUs")


def shown(*command, **variables):
    start, command = time.monotonic(), [str(word) for word in command]
    root, env = Path(__file__).parents[2], os.environ | variables
    done = subprocess.run(command, capture_output=True, text=True, cwd=root, env=env, check=False)
    print(f"$ {command[1:]}\n{done.stderr[-3000:]}{done.stdout}", end="")
    print(f"exit {done.returncode} after {time.monotonic() - start:.1f} s\n")
    return done


def sweep(*words):
    return shown(sys.executable, "-m", "sweep", *words)


@pytest.mark.parametrize("fault", FAULTS)
def test_the_script_tells_the_versions_apart(fault, tmp_path):
    (line, bad), script = FAULTS[fault], tmp_path / "repro.py"
    assert sweep("repro", line, "--cudnn", bad, "--emit", script).returncode == 1
    runs = {
        each: shown(sys.executable, script, locate(each, cuda_major()).library.parent) for each in (OLD, NEW)
    }
    for version, done in runs.items():
        assert f"cuDNN {version.replace('.', '')}0 " in done.stdout
        expected = (1, "FAILED") if version == bad else (0, "PASSED")
        assert (done.returncode, done.stdout.splitlines()[-1][:6]) == expected


@pytest.mark.parametrize("fault", FAULTS)
def test_shrink_reaches_a_tenth_of_the_elements_or_a_minimum(fault):
    line, bad = FAULTS[fault]
    done = sweep("shrink", line, "--cudnn", bad)
    assert done.returncode in (1, 3)
    before, after = parse_entry(line), parse_entry(re.search(r"^smallest +(.*)", done.stdout, re.M)[1])
    assert after.pins == before.pins
    assert 10 * after.case.elements <= before.case.elements or "minimal   yes" in done.stdout


def test_bisect_says_which_of_the_two_is_bad():
    done = sweep("bisect", OLD, NEW, FAULTS["wgrad70"][0], "--over", OLD, NEW)
    assert (done.returncode, f"on which it fails is {NEW}" in done.stdout) == (1, True)


def test_a_sweep_under_the_exported_errata_has_no_finding(tmp_path):
    job = *(f"case={line}" for line, _ in FAULTS.values()), f"cudnn=[{OLD},{NEW}]", f"results={tmp_path}"
    assert sweep(*job, "run_id=before").returncode == 1
    exported = sweep("errata", "before", "--results", tmp_path)
    (file := tmp_path / "errata.json").write_text(exported.stdout)
    assert exported.returncode == 0
    assert {rule["engine"] for rule in json.loads(exported.stdout)["rules"]} == {70, 71, 72, 78}
    assert sweep(*job, "run_id=after", f"errata={file}").returncode == 0
    columns = ["case_id", "cudnn_label", "plan", "status"]
    before, after = (Store(str(tmp_path)).read([run], columns).to_pylist() for run in ("before", "after"))
    expected = [row | {"status": "blocked"} if row["status"] in FINDINGS else row for row in before]
    assert sorted(after, key=str) == sorted(expected, key=str)


def test_pytorch_reads_the_file_and_obeys_it(tmp_path):
    probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('torch'))"
    pythons = filter(
        None, (sys.executable, shutil.which("python3"), shutil.which("python3", path=os.defpath))
    )
    if not (python := next((each for each in pythons if not subprocess.call([each, "-c", probe])), None)):
        pytest.skip("needs PyTorch")

    def convolve(run_id, rows):
        write_run(tmp_path, run_id, rows)
        exported = sweep("errata", run_id, "--results", tmp_path, "--for", "pytorch")
        (file := tmp_path / f"{run_id}.json").write_text(exported.stdout)
        return shown(python, "-c", CONVOLVE, CUDNN_ERRATA_JSON_FILE=str(file))

    def findings(plans):
        # The two versions make a range that holds whichever cuDNN PyTorch was built with.
        return [
            made_row(line, v, plan=plan, status="wrong") for line, plan in plans for v in ("9.0.0", "9.99.0")
        ]

    known = convolve("known", findings((line, *parse_entry(line).pins) for line, _ in FAULTS.values()))
    assert (known.returncode, known.stdout.count("is right: True")) == (0, 2)
    every = convolve("every", findings((0, f"eng{engine}") for engine in range(150)))
    assert (every.returncode, "unable to find an engine" in every.stderr.lower()) == (1, True)
