"""Which engine JAX and PyTorch really run, with and without a file from `errata`. Use -s to see the evidence.

Each framework first runs with no file. The engine that it chose is then stored as a finding.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from sweep.backends.cudnn.library import version_text
from sweep.cli.main import exit_code
from sweep.triage.errata.pytorch import built_in_rules
from tests.made_rows import made_row, write_run

pytestmark = pytest.mark.gpu

CHILD = Path(__file__).with_name("convolve_in_framework.py")
ITS_CASE = "fwd input=8x32x28x28 filter=48x32x3x3 dtype=fp32"
ANOTHER_CASE = "fwd input=2x16x9x9 filter=16x16x5x5 dtype=fp32"
# A command buffer would launch the plan without cuDNN's log.
XLA_FLAGS = "--xla_gpu_enable_command_buffer="


@dataclass(frozen=True)
class Seen:
    facts: dict
    launched: list[int]
    """The engines in cuDNN's log, in order. An autotuner's candidates come first."""
    evidence: str

    @property
    def engine(self):
        """As XLA compiled it in, or else the last that cuDNN launched."""
        compiled = re.findall(r'"algo_id":"(\d+)"', " ".join(self.facts.get("hlo", ())))
        return next((int(each) for each in (*compiled, *self.launched[-1:])), None)


def launched_in(log):
    launches = [each for each in log.split("I! CuDNN") if re.match(r".*BackendExecute[A-Z]", each)]
    found = (re.search(r'engine_id: type=int; val=(\d+)|"engineId":(\d+)', each) for each in launches)
    return [int(match[1] or match[2]) for match in found if match]


def python_with(package):
    probe = f"import importlib.util as u, sys; sys.exit(not u.find_spec('{package}'))"
    pythons = filter(None, (sys.executable, shutil.which("python3"), shutil.which("python")))
    return next((each for each in pythons if not subprocess.call([each, "-c", probe])), None)


def convolve(python, package, log, errata=None, xla_flags=""):
    env = {key: value for key, value in os.environ.items() if key != "CUDNN_ERRATA_JSON_FILE"} | {
        "CUDNN_LOGLEVEL_DBG": "3",
        "CUDNN_LOGDEST_DBG": str(log),
        "XLA_FLAGS": f"{XLA_FLAGS} {xla_flags}",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "TF_CPP_MIN_LOG_LEVEL": "0",
        "TF_CPP_VMODULE": "cuda_dnn=4",
        "OMP_NUM_THREADS": "1",
    }
    env |= {"CUDNN_ERRATA_JSON_FILE": str(errata)} if errata else {}
    start = time.monotonic()
    try:
        done = subprocess.run([python, CHILD, package], env=env, capture_output=True, text=True, timeout=40)
    except subprocess.TimeoutExpired as late:
        done = subprocess.CompletedProcess([], "late", "", (late.stderr or b"").decode(errors="replace"))
    said = re.search(r"^FACTS (.*)", done.stdout, re.M)
    facts, text = json.loads(said[1]) if said else {}, log.read_text(errors="replace") if log.exists() else ""
    launched = launched_in(text)
    lines = [
        f"exit {done.returncode} after {time.monotonic() - start:.1f} s: {facts}",
        f"cuDNN launched {sorted(set(launched))}, and last {launched[-1:]}",
        f"XLA excluded {sorted(set(re.findall(r'Exclude engine (.*)', done.stderr)))}",
        *(
            re.sub(r', "comment": .*', "", rule)
            for rule in (errata.read_text() if errata else "").split("\n")[1:3]
        ),
    ]
    if not (said and launched):
        lines += [done.stderr[-1500:], text[-700:]]
    return Seen(facts, launched, "\n    ".join(filter(None, lines)))


def errata_file(folder, name, engine, version, *flags, failing=ITS_CASE, passing=ANOTHER_CASE):
    label, plan = version_text(version), f"eng{engine}"
    write_run(
        folder,
        name,
        [made_row(failing, label, plan=plan, status="wrong"), made_row(passing, label, plan=plan)],
    )
    assert exit_code(["errata", name, "--results", str(folder), "--folder", str(folder / name), *flags]) == 0
    return next((folder / name).iterdir())


def trials_of(package, plain, folder):
    """For each name, an errata file and flags of XLA."""
    engine, loaded = plain.engine, plain.facts["loaded"]

    def trial(name, *flags, engine=engine, version=loaded, xla_flags="", **cases):
        name = f"{package}-{name}"
        return name, (errata_file(folder, name, engine, version, *flags, **cases), xla_flags)

    swapped = {"failing": ANOTHER_CASE, "passing": ITS_CASE}
    yield trial("other-shape", "--narrow", "--any-version", **swapped)
    if package == "torch":
        yield trial("its-file", "--for", "pytorch")
        yield trial("other-version", "--for", "pytorch", version=loaded + 100)
    else:
        yield trial("its-file", "--for", "jax")
        yield trial("loaded-version")
        yield trial("built-version", version=plain.facts["built_with"] or loaded)
        yield trial("no-autotuning", "--for", "jax", engine=0, xla_flags="--xla_gpu_autotune_level=0")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """All trials run side by side, since each spends seconds on its start."""
    folder = tmp_path_factory.mktemp("frameworks")
    pythons = {package: python for package in ("jax", "torch") if (python := python_with(package))}
    with ThreadPoolExecutor(10) as pool:

        def start(package, name, *how):
            return pool.submit(convolve, pythons[package], package, folder / f"{name}.log", *how)

        started = {package: start(package, package) for package in pythons}
        for package in reversed(pythons):
            plain = started[package].result()
            if plain.engine is not None and plain.facts.get("loaded"):
                started |= {
                    name: start(package, name, *how) for name, how in trials_of(package, plain, folder)
                }
    results = {name: each.result() for name, each in sorted(started.items())}
    for name, each in results.items():
        print(f"{name}: ENGINE {each.engine}\n    {each.evidence}")
    return results


def plain_and(seen, package, name):
    if package not in seen:
        pytest.skip(f"needs {package}")
    plain = seen[package]
    assert plain.engine is not None and plain.facts["is_right"]
    trial = seen[f"{package}-{name}"]
    assert trial.engine is not None and trial.facts["is_right"]
    return plain, trial


def is_obeyed(seen, package, name):
    """An autotuner's choice varies by itself, so the engine must not even be among its candidates."""
    plain, trial = plain_and(seen, package, name)
    assert plain.engine in plain.launched
    return plain.engine not in (trial.engine, *trial.launched)


@pytest.mark.parametrize("package", ["jax", "torch"])
def test_it_obeys_the_file_written_for_it(seen, package):
    assert is_obeyed(seen, package, "its-file")


@pytest.mark.parametrize("package", ["jax", "torch"])
def test_it_ignores_a_rules_shapes(seen, package):
    assert is_obeyed(seen, package, "other-shape")


def test_jax_compares_versions_with_the_cudnn_that_it_was_built_with(seen):
    assert is_obeyed(seen, "jax", "built-version")
    facts = seen["jax"].facts
    assert is_obeyed(seen, "jax", "loaded-version") == (facts["built_with"] == facts["loaded"])


def test_jax_ignores_the_file_when_it_does_not_autotune(seen):
    assert plain_and(seen, "jax", "no-autotuning")[1].engine == 0


def test_pytorch_ignores_a_rule_for_another_version(seen):
    assert not is_obeyed(seen, "torch", "other-version")


def test_the_installed_pytorchs_rules_are_all_known(seen):
    _, note = built_in_rules(plain_and(seen, "torch", "its-file")[0].facts["library"])
    assert re.search(r"has [1-9]\d* rules?, which adds 0", note), note
