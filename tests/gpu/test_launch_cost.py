"""This needs the GPU to itself. Without the spare context, the second cost is 0.18 us higher on an H200."""

import subprocess
import sys

import pytest

from tests.gpu.conftest import ROOT

pytestmark = pytest.mark.gpu

COSTS = """
import cupy
import pynvml
from sweep.backends.cudnn.backend import CudnnBackend
from sweep.measure.case_runner import CaseRunner
from sweep.measure.context import open_context
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.workers.gpus import DisturbanceWatch, local_gpus

pynvml.nvmlInit()
gpu = pynvml.nvmlDeviceGetHandleByUUID(local_gpus()[0].uuid)
earlier = len(pynvml.nvmlDeviceGetComputeRunningProcesses(gpu))  # pytest may hold a context

context = open_context(CudnnBackend("9.19.0"), Options())
device, kernel = context.device, cupy.RawKernel('extern "C" __global__ void idle() {}', "idle")

def print_cost():
    kernel((1,), (1,), ())
    print(min(device.time(device.record(lambda: kernel((1,), (1,), ()), 100), 1, 4)()) / 100)

device.reset_launch_cost()
print_cost()
shapes = [f"input=4x{c}x14x14 filter=64x{c}x3x3 pad=1" for c in (16, 32, 64, 128)]
functions, types = ("fwd", "dgrad", "wgrad"), ("fp16", "fp32")
lines = [f"{f} {shape} dtype={t}" for shape in shapes for f in functions for t in types]
CaseRunner(context, lambda news: None).prebuild([Task(parse_entry(line), "graph") for line in lines])
print_cost()
device.reset_launch_cost()
print_cost()
print(len(DisturbanceWatch(device.uuid).disturbances(earlier + 1, at_once=True)))
"""


def test_a_kernel_starts_as_quickly_after_building_plans_as_in_a_new_process():
    output = subprocess.check_output([sys.executable, "-c", COSTS], cwd=ROOT, text=True)
    print(output)
    fresh_us, built_us, reset_us, disturbances = map(float, output.split())
    assert [built_us, reset_us] == pytest.approx([fresh_us] * 2, abs=0.05)
    assert not disturbances
