"""Backends on a device that queues its work and takes turns as a GPU does. `cudnn=` is a folder."""

import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

from sweep.backends.cpu.backend import CpuBackend
from sweep.cases.plan import PlanName
from tests.measure.cuda.emulation import EmulatedDevice
from tests.measure.planted import Engine, PlantedProblem, right
from tests.workers.deadly import die

CRASH, HANG, WRONG_THEN_CRASH, COMPILED = 3, 5, 7, 9
COMPILER_CRASH, COMPILER_HANG, BYSTANDER = 30, 31, 32
"""The batch of a case says what its plan does."""


class Queued(CpuBackend):
    """Each call leaves its process's id in `calls`, as it begins and as it ends."""

    def __init__(self, library):
        self.path, self.device = library, "cuda"
        devices = SimpleNamespace(CudaDevice=lambda turns: EmulatedDevice(Path(library).parent, turns))
        sys.modules["sweep.measure.devices.cuda.device"] = devices

    def note(self):
        with Path(self.path, "calls").open("a") as log:
            log.write(f"{os.getpid()}\n")

    def run(self, call):
        batch = call.case.input[0]
        if batch == WRONG_THEN_CRASH and call.is_on_integers:
            return call.write(call.convolve() + 1)
        {CRASH: die, WRONG_THEN_CRASH: die, HANG: signal.pause}.get(batch, int)()
        if batch == BYSTANDER and not Path(self.path, "running").exists():
            Path(self.path, "running").touch()
            signal.pause()
        self.note()
        time.sleep(0.002)
        self.note()
        return right(call)

    def build(self, case, name):
        while case.input[0] == COMPILED and not Path(self.path, "compiled").exists():
            time.sleep(0.01)
        while case.input[0] == COMPILER_CRASH and not Path(self.path, "running").exists():
            time.sleep(0.01)
        {COMPILER_CRASH: die, COMPILER_HANG: signal.pause}.get(case.input[0], int)()

    def problem(self, case, api):
        notes = ("runtime_compilation",) * (case.input[0] in (COMPILED, COMPILER_CRASH, COMPILER_HANG))
        return PlantedProblem(case, [Engine(self.run, notes, on_build=self.build)], [PlanName(engine=0)])


class Plain(CpuBackend):
    def __init__(self, library):
        self.path = library


class RoomForOne(Plain):
    """Only the first worker gets on the device."""

    def start(self):
        with suppress(FileExistsError):
            return Path(self.path, "taken").touch(exist_ok=False)
        raise MemoryError("the GPU is full")


class Compiling(CpuBackend):
    """`cudnn=` is a folder, whose name says how compiling goes wrong."""

    def __init__(self, library):
        self.path, self.lock = library, threading.Lock()

    def is_first(self, name):
        with suppress(FileExistsError):
            Path(self.path, name).touch(exist_ok=False)
            return True
        return False

    def build(self, case, name):
        if case.input[0] == COMPILED and Path(self.path).name == "hangs with a lock":
            with self.lock:
                Path(self.path, "locked").touch()
                signal.pause()
        if case.input[0] == COMPILED and self.is_first("built"):
            while not Path(self.path, "running").exists():
                time.sleep(0.01)
            die()

    def run(self, call):
        if Path(self.path).name == "crashes once":
            if self.is_first("running"):
                signal.pause()
        else:
            while not Path(self.path, "locked").exists():
                time.sleep(0.01)
        with self.lock:
            right(call)

    def problem(self, case, api):
        notes = ("runtime_compilation",) * (case.input[0] == COMPILED)
        return PlantedProblem(case, [Engine(self.run, notes, on_build=self.build)], [PlanName(engine=0)])


class SlowBuilds(Plain):
    """Each of its builds is well within a limit of a second, and all together are not."""

    def problem(self, case, api):
        return PlantedProblem(case, [Engine(on_build=lambda *_: time.sleep(0.3))] * 8, [PlanName(engine=0)])
