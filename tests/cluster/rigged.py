"""Backends that a test steers while they run.

Each is given a folder as its `cudnn=`, and reads its orders from the files there:

    version     what it reports as its version
    gate        cases whose batch is larger wait until it is raised or removed
    faults      a fault for the FFT engine by batch, as JSON

Every case that it begins is noted in `begun`, as its batch and the worker's process id.
"""

import ctypes
import json
import os
import resource
import signal
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from sweep.backends.cpu.backend import CpuBackend
from sweep.backends.cudnn.library import Library
from sweep.backends.cudnn.locate import locate
from sweep.errors import CannotRun
from sweep.measure.devices.host import HostDevice
from sweep.ops.conv.cpu.problem import FFT, CpuProblem

CALLS, REAL_TIME = count(), HostDevice.time


class RiggedPlan:
    workspace_bytes = 0

    def __init__(self, plain, fault, backend):
        self.plain, self.fault, self.backend = plain, fault, backend

    def bind(self, addresses, stream):
        """The gate is here, since plans may be built ahead of their case."""
        case, plain = self.plain.case, self.plain.bind(addresses, stream)
        self.backend.pass_the_gate(case.input[0])

        def launch():
            plain()
            if self.fault:
                getattr(self, self.fault)(addresses[case.result_role])

        return launch

    def wrong(self, result):
        ctypes.c_float.from_address(result).value += 100

    def crash(self, result):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)

    def crash_once(self, result):
        with suppress(FileExistsError):
            (self.backend.folder / "crashed").touch(exist_ok=False)
            self.crash(result)

    def hang(self, result):
        time.sleep(600)

    def stray(self, result):
        ctypes.c_float.from_address(result - 4).value = 1

    def vary(self, result):
        value = ctypes.c_float.from_address(result)
        if abs(value.value - round(value.value)) > 1e-3:  # Integer data must stay exact.
            ctypes.c_uint32.from_address(result).value ^= next(CALLS) % 4


class RiggedProblem(CpuProblem):
    def __init__(self, case, backend):
        super().__init__(case)
        self.backend = backend

    def build(self, name):
        faults = json.loads(self.backend.order("faults") or "{}") if name == FFT else {}
        fault = "wrong" if self.backend.is_sick else faults.get(str(self.case.input[0]))
        return RiggedPlan(super().build(name), fault, self.backend)


class Rigged(CpuBackend):
    is_sick, batch = False, None

    def __init__(self, library):
        self.folder, self.path = Path(library), library
        self.version = self.order("version")

    def order(self, name):
        with suppress(FileNotFoundError):
            return (self.folder / name).read_text()
        return None

    def pass_the_gate(self, batch):
        if batch != self.batch:
            self.batch = batch
            with (self.folder / "begun").open("a") as log:
                log.write(f"{batch} {os.getpid()}\n")
        while batch > float(self.order("gate") or "inf") and not self.is_sick:
            time.sleep(0.02)

    def problem(self, case, api):
        return RiggedProblem(case, self)


class Steady(Rigged):
    """Every sample takes the same time, so that the machine's load cannot make a plan `slower`."""

    def __init__(self, library):
        super().__init__(library)

        def steady(device, recording, warm_up, samples):
            REAL_TIME(device, recording, warm_up, samples)
            return lambda: [300.0] * samples

        HostDevice.time = steady


class OnGpus(Rigged):
    """Reserves one of Ray's GPUs and computes on the host. Its node's MODELS names the model of each.

    The order `sick` names a GPU by its number, and `unloadable` a model. `uuid` is given to every GPU.
    """

    device = "cuda"

    def __init__(self, library):
        super().__init__(library)
        number = os.environ["CUDA_VISIBLE_DEVICES"]
        self.device, self.device_name = "cpu", os.environ["MODELS"].split(",")[int(number)]
        self.is_sick, HostDevice.uuid = self.order("sick") == number, self.order("uuid")
        if self.order("unloadable") == self.device_name:
            raise CannotRun("libcudnn.so.9 is not there")


class RealVersions(CpuBackend):
    """Loads a real cuDNN, which takes no GPU, and reports its version."""

    def __init__(self, library):
        loaded = Library(locate(library, 12).library)
        self.version, self.version_number = loaded.version, loaded.version_number
