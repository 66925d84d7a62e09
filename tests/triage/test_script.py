import ast
import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sweep.backends.cudnn.handles import Handles
from sweep.backends.cudnn.library import Library
from sweep.measure.checks.check_data import workspace_for
from sweep.measure.context import DeviceContext
from sweep.measure.devices.host import HostDevice
from sweep.measure.devices.memory import Memory
from sweep.measure.options import Options
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import Origin, Outcome, Plan
from sweep.rows.status import Status
from sweep.triage.repro.script import script_for
from sweep.triage.target import Sighting, Target
from sweep.workers.gpus import local_gpus
from tests.real_cudnn import real_cudnns  # noqa: F401
from tests.triage import fake_gpu

ORIGIN = Origin("cudnn", "9.19.0", 91900, None, "NVIDIA H100", "GPU-0", "node", "580.65.06")
OPTIONS = Options(seed=7, timeout_s=0.5)
PLAIN = "fwd input=2x4x5x6 filter=4x4x3x1 pad=1x0 dtype=fp32 tensor_op=false packing=padded_rows engine=3"
LINES = [
    "fwd input=1x8x5x7x13 filter=8x8x3x1x1 pad=1x0x0 dtype=fp16 engine=72",
    "dgrad input=1x16x4x1x1 filter=24x16x3x3x1 pad=1x1x0 dilation=1x1x3 dtype=bf16 engine=78",
    "wgrad input=2x16x7x7 filter=24x16x1x3 pad=1x1 dilation=3x2 dtype=bf16 engine=70",
    "fwd input=1x2x7x19 filter=32x1x3x1 stride=3x2 dilation=3x1 dtype=fp32 engine=71",
    "wgrad input=1x1x4x32 filter=16x1x5x1 pad=5x1 stride=3x3 dtype=fp32 layout=channels_last engine=69",
    "dgrad input=2x6x11 filter=4x3x3 pad=2 pad_post=0 stride=2 dtype=fp64 plan=eng4_k2=3_k13=1",
    "wgrad input=2x4x6x5 filter=6x2x2x3 packing=channel_slice alignment=4 data=uniform:0:2 engine=1",
    "fwd input=2x4x5x5 filter=6x2x3x3 layout=nhwc dtype=fp16 fusion=bias_add_relu data=bernoulli engine=0",
    "fwd input=2x4x9 filter=6x4x3 mode=convolution dtype=bf16 fusion=relu packing=padded_rows engine=0",
    "fwd input=2x4x5x5 filter=6x2x3x3 pad=1 stride=2 dtype=fp16 layout=nhwc packing=channel_slice algo=1",
    "dgrad input=2x4x9 filter=6x4x3 dilation=2 mode=convolution dtype=fp64 tensor_op=false algo=0",
    "wgrad input=2x2x3x4x5 filter=3x2x2x2x2 dtype=bf16 tensor_op=default alignment=2 mode=convolution algo=3",
    "fwd input=2x8x5x5 filter=4x8x3x3 dtype=int8 layout=nhwc fusion=scale_bias_silu_scale engine=4",
    "fwd input=2x8x5x5 filter=4x8x3x3 dtype=int8 layout=nchw4 fusion=bias_relu alpha=0.25 engine=4",
    "fwd input=2x8x5x5 filter=4x8x3x3 dtype=int8 out_dtype=int32 engine=28",
    "fwd input=2x8x5x5 filter=4x8x3x3 dtype=fp8_e4m3 fusion=leakyrelu_add_tanh_scale_relu6 engine=4",
    "fwd input=2x8x9 filter=4x8x3 dtype=bf16 fusion=gelu_sigmoid alpha=-0.3 beta=0.5 engine=4",
    "dgrad input=2x8x5x5 filter=4x8x3x3 dtype=fp8_e5m2 out_dtype=fp16 alpha=2 beta=0.1 engine=4",
    "fwd input=1x32x7 filter=32x32x3 dtype=int8 layout=nchw32 fusion=bias_relu alpha=0.1 beta=2 algo=1",
    "fwd input=2x8x5x5 filter=3x8x3x3 dtype=int8 layout=nchw4 out_dtype=fp32 beta=1 algo=1",
    "fwd input=2x4x5x5 filter=6x4x3x3 fusion=bias algo=1",
    "fwd input=2x4x5x5 filter=6x4x3x3 dtype=fp16 fusion=bias_add_relu algo=1",
]


def script(line, status="passed", message=None, **seen):
    entry = parse_entry(line)
    plan = Plan(entry.pinned_plans[0])
    target = Target(entry.case, plan.name.api, plan, "cudnn", None, OPTIONS)
    return script_for(target, [Sighting(Outcome(plan, Status(status), message, **seen), ORIGIN)])


def library(folder, faults=""):
    folder.mkdir(exist_ok=True)
    (folder / "libcudnn.so.9").write_text(f"91900 {faults}")
    return folder


def run(tmp_path, text, *arguments, **variables):
    (file := tmp_path / "repro.py").write_text(text)
    variables = {"PYTHONPATH": str(Path(__file__).parents[2]), "CUDNN_PATH": ""} | variables
    command = [sys.executable, "-P", fake_gpu.__file__, file, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, check=False)


def launches_of_a_sweep(line, folder, monkeypatch):
    fake, entry = fake_gpu.FakeCudnn(folder / "libcudnn.so.9"), parse_entry(line)
    with monkeypatch.context() as patch:
        patch.setattr(ctypes, "CDLL", lambda _: fake)
        patch.setattr(ctypes, "PyDLL", lambda _: fake)
        patch.setattr(Library, "require_alone", lambda _: None)
        handles = Handles(Library(folder / "libcudnn.so.9"))
    [name], device = entry.pinned_plans, HostDevice()
    problem = entry.case.operation.cudnn_problem(entry.case, handles, name.api)
    context, executable = DeviceContext(None, device, Memory(device), OPTIONS), problem.build(name)
    for data in context.check_data(entry.case):
        assert not data.check(executable, workspace_for(executable, context.memory), ()).mismatches
    return json.loads(json.dumps(fake.launches))


@pytest.mark.parametrize("line", LINES)
def test_a_script_gives_cudnn_the_descriptors_and_data_that_a_sweep_does(line, tmp_path, monkeypatch):
    folder, log = library(tmp_path / "good [1]"), tmp_path / "log"
    done = run(tmp_path, script(line), folder, FAKE_CUDNN_LOG=str(log))
    assert (done.returncode, done.stdout.split()[-1], done.stderr) == (0, "PASSED", "")
    assert json.loads(log.read_text()) == launches_of_a_sweep(line, folder, monkeypatch)


@pytest.mark.parametrize(
    ("status", "fault", "said"),
    [
        ("wrong", "wrong", "integer data: 1 of 240 elements are wrong"),
        ("wrong", "slightly", "integer data: 1 of 240 elements are wrong"),
        ("wrong", "unwritten", "240 of 240"),
        ("wrong", "reads_outside", "y[0, 0, 0, 0] is nan"),
        ("wrong", "reads_workspace", "y[0, 0, 0, 0] is nan"),
        ("out_of_bounds", "writes:y:-3", "from byte -3 of y"),
        ("out_of_bounds", "writes:y:24", "from byte 24 of y"),
        ("out_of_bounds", "writes:w:0", "from byte 0 of w"),
        ("out_of_bounds", "writes:workspace:96", "from byte 96 of workspace"),
        ("crashed", "breaks", "misaligned address"),
        ("error", "status", "cudnnBackendExecute: CUDNN_STATUS_EXECUTION_FAILED (5003)"),
        ("timeout", "hangs", "Timeout"),
        ("nondeterministic", "varies", "20 runs on the same data gave 2 different results"),
        ("flaky", "flaky", "1 of 240 elements are wrong"),
    ],
)
def test_a_script_fails_on_each_kind_of_finding(status, fault, said, tmp_path):
    done = run(tmp_path, script(PLAIN, status), library(tmp_path / "bad", fault))
    assert done.returncode == 1
    assert said in done.stdout + done.stderr


@pytest.mark.parametrize("status", ["wrong", "nondeterministic", "flaky"])
def test_the_same_script_passes_on_a_good_library_which_may_use_its_workspace(status, tmp_path):
    folder = library(tmp_path / "good", "writes:workspace:95")
    assert run(tmp_path, script(PLAIN, status), CUDNN_PATH=str(folder)).returncode == 0


@pytest.mark.parametrize("line", [PLAIN, LINES[-2]])
@pytest.mark.parametrize(("fault", "code"), [("", 0), ("replayed:wrong", 1), ("replayed:breaks", 1)])
def test_a_finding_under_replay_gets_a_script_that_replays(line, fault, code, tmp_path):
    text = script(line, "wrong", output_hash="00", replay_only=True)
    done = run(tmp_path, text, library(tmp_path / "lib", fault))
    assert (done.returncode, "Plain launches are right" in done.stdout) == (code, True)
    assert ("FAILED on real-valued data, replayed" in done.stdout) == bool(code)


def test_lost_precision_takes_real_valued_data(tmp_path):
    folder = library(tmp_path / "bad", "imprecise")
    done = run(tmp_path, script(PLAIN, "wrong", output_hash="00"), folder / "libcudnn.so.9")
    assert (done.returncode, "FAILED on real-valued data" in done.stdout) == (1, True)


def test_a_library_that_is_missing_or_declines_the_plan_is_not_called_wrong(tmp_path):
    declined = run(tmp_path, script(PLAIN), library(tmp_path / "old", "declines"))
    assert (declined.returncode, "NOT RUN" in declined.stdout) == (2, True)
    missing = run(tmp_path, script(PLAIN), tmp_path / "nowhere")
    assert (missing.returncode, "there is no libcudnn" in missing.stdout) == (2, True)


@pytest.mark.skipif(bool(local_gpus()), reason="the fake CuPy's addresses must not reach a GPU")
def test_a_script_loads_the_real_library_that_it_is_given(tmp_path, real_cudnns):  # noqa: F811
    for found, number in zip(real_cudnns.values(), (8907, 92900), strict=True):
        done = run(tmp_path, script(PLAIN), found.library.parent, FAKE_CUPY_ONLY="1")
        assert f"cuDNN {number} from {found.library}" in done.stdout
        assert (done.returncode, "NOT RUN: cudnnCreate" in done.stdout) == (2, True)


def test_a_script_is_short_and_stands_alone_and_a_message_stays_a_comment():
    text = script(LINES[0], "wrong", 'is nan\nimport evil\r"""\n# CONSTANTS\n')
    nodes = list(ast.walk(ast.parse(text)))
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert imported - sys.stdlib_module_names == {"numpy", "cupy", "cuda.pathfinder"}  # CuPy brings the last
    assert "# Seen with cuDNN 9.19.0 on NVIDIA H100, driver 580.65.06: wrong: is nan import evil" in text
    assert len(text.splitlines()) < 260
