"""What starting a kernel in a graph costs, in each state of a process. Argument: CUDNN."""

import sys
from functools import partial
from itertools import product

import cupy

from sweep.backends.cudnn.backend import CudnnBackend
from sweep.measure.case_runner import CaseRunner
from sweep.measure.context import open_context
from sweep.measure.devices.device import Device
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry

CALLS = 100


def launch_us(device: Device) -> float:
    launch = partial(cupy.RawKernel('extern "C" __global__ void idle() {}', "idle"), (1,), (1,), ())
    launch()
    return min(device.time(device.record(launch, CALLS), 1, 4)()) / CALLS


def build_on_threads(runner: CaseRunner) -> None:
    kinds = product((16, 32, 64, 128), ("fwd", "dgrad", "wgrad"), ("fp16", "fp32"))
    lines = [f"{f} input=4x{c}x14x14 filter=64x{c}x3x3 pad=1 dtype={dtype}" for c, f, dtype in kinds]
    runner.prebuild([Task(parse_entry(line), "graph") for line in lines])


def main(cudnn: str) -> None:
    context = open_context(CudnnBackend(cudnn), Options())
    print(f"Starting a kernel: {launch_us(context.device):.2f} us in a new process,", end=" ")
    build_on_threads(CaseRunner(context, lambda news: None))
    print(f"{launch_us(context.device):.2f} after building plans,", end=" ")
    context.device.reset_launch_cost()
    print(f"{launch_us(context.device):.2f} after the spare context has run")


if __name__ == "__main__":
    main(*sys.argv[1:])
