"""A backend with faults to investigate. Its library is a folder that a stand-alone script can load too."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sweep.backends.cpu.backend import CpuBackend
from sweep.cases.plan import APIS, PlanName
from sweep.ops.conv.cpu.problem import IM2COL, CpuProblem, write
from sweep.rows.outcome import Plan

BACKEND = "tests.triage.faulty_engines:FaultyEngines"
SOUND, DILATED, STUCK = (PlanName(engine=engine) for engine in (0, 2, 3))
KERNEL = "planted_convolution_tilesize64x64"


def library(folder, version, script_finds="wrong"):
    """`script_finds` is the fault that `tests/triage/fake_gpu.py` plants for the script."""
    (folder := folder / version).mkdir()
    (folder / "libcudnn.so.9").write_text(f"{version.replace('.', '')}0 {script_finds}")
    return str(folder)


def give_scripts_a_gpu(folder, monkeypatch):
    (folder := folder / "modules").mkdir()
    (folder / "cupy.py").write_text("from tests.triage.fake_gpu import install\ninstall()\n")
    monkeypatch.syspath_prepend(folder)


@dataclass
class Executable:
    inner: object
    name: PlanName
    is_faulty: bool
    workspace_bytes: int = 0

    def bind(self, addresses, stream):
        case = self.inner.case

        def launch():
            values = np.array(self.inner.compute(addresses))
            if self.name == STUCK:
                Path(os.environ["STUCK_PID"]).write_text(str(os.getpid()))
                time.sleep(600)
            if self.name == DILATED and self.is_faulty and case.layout == "channels_first":
                # With one filter it has another fault, which shrinking must not slip to.
                values[..., -1] += np.nan if case.filter[0] == 1 else max(case.dilation) > 1
            write(case, addresses, values)

        return launch


class Problem(CpuProblem):
    def __init__(self, case, is_faulty):
        super().__init__(case)
        self.is_faulty = is_faulty

    def suggested(self):
        """Only a larger case in bf16 leads to the faulty engine."""
        is_led = self.case.input[0] == 8 and self.case.dtype == "bf16" and self.case.input[1] < 8
        return [Plan(DILATED)] * is_led + [Plan(SOUND)]

    def describe(self, name):
        return Plan(name, kernels=(KERNEL,))

    def build(self, name):
        return Executable(super().build(IM2COL), name, self.is_faulty)


class FaultyEngines(CpuBackend):
    name = "faulty"
    apis = APIS

    def __init__(self, library):
        self.path, self.version = library, Path(library).name
        self.version_number = int(self.version.replace(".", "") + "0")

    def problem(self, case, api):
        return Problem(case, self.version == "9.19.0")
