"""The script of `repro --emit` for attention, on a fake CuPy and a fake cudnn-frontend."""

import ast
import json
import sys

import pytest

from sweep.backends.cpu.backend import CpuBackend
from sweep.backends.host_memory import bits_at
from sweep.measure.context import DeviceContext
from sweep.measure.devices.host import HostDevice
from sweep.measure.devices.memory import Memory
from sweep.measure.devices.sources import hash_of
from sweep.ops.attention.cudnn.graph import describe_graph
from sweep.workers.gpus import local_gpus
from tests.backends.cudnn.conftest import compiler  # noqa: F401
from tests.backends.cudnn.test_frontend import cudnn, stubs  # noqa: F401
from tests.ops.attention.drawn import EVERY_OPTION
from tests.real_cudnn import real_cudnns  # noqa: F401
from tests.triage.test_script import OPTIONS, library, run, script

PLAIN = "sdpa_bwd q=1x2x9x8"


def tried(tmp_path, case=PLAIN, faults="", plan="eng1", status="wrong", message=None, **seen):
    """The exit code, the output, and what the frontend was given."""
    text, log = script(f"{case} plan={plan}", status, message, **seen), tmp_path / "log"
    done = run(tmp_path, text, library(tmp_path / "lib", faults), FAKE_CASE=case, FAKE_CUDNN_LOG=str(log))
    assert not done.stderr
    return done.returncode, done.stdout, json.loads(log.read_text()) if log.exists() else None


def data_of_a_sweep(case):
    context = DeviceContext(CpuBackend(None), device := HostDevice(), Memory(device), OPTIONS)
    return [
        {role: hash_of(bits_at(buffer.address, buffer.tensor)) for role, buffer in data.inputs.items()}
        for data in context.check_data(case)
    ]


@pytest.mark.parametrize("case", EVERY_OPTION[1::2] + EVERY_OPTION[2:5:2], ids=lambda case: case.spec)
def test_a_script_has_the_graph_and_the_data_of_a_sweep_and_passes_a_sound_plan(case, tmp_path):
    code, out, given = tried(tmp_path, case.spec)
    assert (code, out.split()[-1]) == (0, "PASSED")
    assert out.startswith(f"cuDNN 91900 from {tmp_path}/lib/libcudnn.so.9 with cudnn-frontend 1.28.0")
    assert given["data"] == data_of_a_sweep(case)
    statements = ast.parse((tmp_path / "repro.py").read_text()).body
    [graph] = [each.value for each in statements if ast.unparse(each).startswith("GRAPH =")]
    assert eval(ast.unparse(graph), {"OUTPUTS": case.outputs}) == describe_graph(case)


def test_it_runs_only_the_data_that_the_message_names(tmp_path):
    case, message = EVERY_OPTION[0], "3 of 9 elements of o are wrong on one dominant key: [0] is nan, not 1"
    assert tried(tmp_path, case.spec, message=message)[2]["data"] == data_of_a_sweep(case)[2:3]


@pytest.mark.parametrize(
    ("plan", "built"),
    [("eng2_k17=1_k24=7", "eng2_k24=7_k17=1"), ("eng2_k24=3", "engine 2 with {'kernel_cfg': 3}")],
)
def test_it_builds_the_named_plan_whether_or_not_the_heuristic_lists_it(plan, built, tmp_path):
    assert tried(tmp_path, plan=plan)[2]["plan"] == built


def test_an_engine_that_this_release_lacks_is_no_failure(tmp_path):
    found, out, _ = tried(tmp_path, plan="eng3")
    assert (found, "NOT RUN: this cuDNN has no engine 3" in out) == (2, True), out


@pytest.mark.parametrize(
    ("fault", "code", "said"),
    [
        ("wrong", 1, "FAILED on scores far below zero: 8 of 144 elements of dv are wrong"),
        ("stray", 1, "from byte 96 of workspace"),
        ("breaks", 1, "misaligned address"),
        ("status", 1, "FAILED: execute"),
        ("CUDNN_STATUS_INTERNAL_ERROR_COMPILATION_FAILED", 1, "FAILED: build"),
        ("CUDNN_STATUS_NOT_SUPPORTED_SHAPE", 2, "NOT RUN: build"),
        ("guarded", 2, "no window without a mask"),
        ("other", 2, "cudnn-frontend has opened cuDNN 90100 instead"),
    ],
)
def test_it_tells_a_failure_from_a_plan_that_did_not_run(fault, code, said, tmp_path):
    found, out, _ = tried(tmp_path, faults=fault)
    assert (found, said in out) == (code, True), out


@pytest.mark.parametrize(
    ("status", "fault", "said"),
    [
        ("crashed", "", "PASSED"),
        ("crashed", "replayed:breaks", "FAILED on ordinary data, replayed: cudaError"),
        ("nondeterministic", "replayed:varies", "FAILED: 21 runs on the same data gave 2 different results"),
    ],
)
def test_a_finding_under_replay_is_launched_plainly_and_then_replayed(status, fault, said, tmp_path):
    code, out, _ = tried(tmp_path, faults=fault, status=status, replay_only=True)
    assert (code, f"Now from a CUDA graph.\n{said}" in out) == (int(bool(fault)), True), out


@pytest.mark.skipif(bool(local_gpus()), reason="the fake CuPy's addresses must not reach a GPU")
def test_the_real_frontend_opens_the_cudnn_that_the_script_is_given(tmp_path, cudnn, stubs):  # noqa: F811
    text, libraries = script(f"{PLAIN} engine=1"), stubs["LD_LIBRARY_PATH"]
    done = run(tmp_path, text, cudnn.library.parent, FAKE_CUPY_ONLY="1", LD_LIBRARY_PATH=libraries)
    assert f"cuDNN 92900 from {cudnn.library} with cudnn-frontend 1." in done.stdout
    assert (done.returncode, "NOT RUN: create_handle" in done.stdout) == (2, True)


def test_a_script_stands_alone():
    nodes = list(ast.walk(ast.parse(script(f"{PLAIN} engine=1"))))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert imported - sys.stdlib_module_names == {"numpy", "cupy", "cuda.pathfinder", "cudnn"}
