"""Backends that kill or slow their worker. `cudnn=` is a folder, for a note of what has happened."""

import itertools
import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from sweep.backends.cpu.backend import CpuBackend
from sweep.backends.protocol import DeviceLost
from sweep.cases.plan import PlanName
from sweep.measure.devices.device import Recording
from sweep.measure.devices.host import HostDevice
from sweep.ops.attention.cpu import CpuAttention
from sweep.ops.conv.operation import ConvOperation
from tests.measure.planted import Engine, PlantedProblem, right

CRASH, HANG, CRASH_ONCE, KILLED_ONCE, BAD_CONTEXT, BUILD_CRASH, BUILD_CRASH_ONCE = range(2, 9)
"""The batch of a case says what its middle engine does."""


def die(number=signal.SIGSEGV):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(os.getpid(), number)


class Deadly(CpuBackend):
    def __init__(self, library):
        self.path = library

    def once(self, number=signal.SIGSEGV):
        with suppress(FileExistsError):
            Path(self.path, "happened").touch(exist_ok=False)
            die(number)

    def run(self, call):
        batch = call.case.input[0]
        if batch == BAD_CONTEXT:
            raise DeviceLost("an illegal address")
        deeds = {
            CRASH: die,
            HANG: signal.pause,
            CRASH_ONCE: self.once,
            KILLED_ONCE: lambda: self.once(signal.SIGKILL),
        }
        deeds.get(batch, int)()
        right(call)

    def build(self, case, name):
        {BUILD_CRASH: die, BUILD_CRASH_ONCE: self.once}.get(case.input[0], int)()

    def problem(self, case, api):
        return PlantedProblem(
            case, [Engine(), Engine(self.run, on_build=self.build), Engine()], [PlanName(engine=0)]
        )


class Paced(CpuBackend):
    """`cudnn=` is the seconds that a call sleeps."""

    def __init__(self, library):
        self.path = library

    def problem(self, case, api):
        engine = Engine(lambda call: (time.sleep(float(self.path)), right(call)))
        return PlantedProblem(case, [engine], [PlanName(engine=0)])


def process_id(runner):
    return os.getpid()


class Spoiling(CpuBackend):
    """Engine 1 leaves its process unable to convolve."""

    is_spoiled = False

    def problem(self, case, api):
        def spoil(call):
            right(call)
            self.is_spoiled = True

        plain = Engine(lambda call: self.is_spoiled or right(call))
        return PlantedProblem(case, [plain, Engine(spoil), plain], [PlanName(engine=0)])


class Sluggish(CpuBackend):
    """Engine 1 is slow, and engine 2 hangs."""

    def problem(self, case, api):
        engines = [
            Engine(),
            Engine(lambda call: (time.sleep(0.3), right(call))),
            Engine(lambda call: signal.pause()),
        ]
        return PlantedProblem(case, engines, [PlanName(engine=0)])


class Gated(CpuBackend):
    """`cudnn=` is a folder. Engine 1 notes in `waiting` who runs it, and waits until `open` is there."""

    def __init__(self, library):
        self.path = library

    def run(self, call):
        if not (note := Path(self.path, "waiting")).exists():
            with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
                note.with_suffix(".new").write_text(f"{os.getpid()} {child.pid}")
                note.with_suffix(".new").rename(note)
                while not Path(self.path, "open").exists():
                    time.sleep(0.01)
        right(call)

    def problem(self, case, api):
        return PlantedProblem(case, [Engine(), Engine(self.run)], [PlanName(engine=0)])


class Mistaken(CpuBackend):
    """Sound itself. It breaks our bounds for a batch of 2, and kills our reference for one of 3."""

    def __init__(self, library):
        self.path, passes = library, ConvOperation.passes

        def broken(operation, case, seed):
            made = passes(operation, case, seed)
            if case.input[0] == 2:
                made[0].tolerance = lambda role, notes: {}["fp8"]
            if case.input[0] == 3:
                made[0].pieces = lambda role, most: die()
            return made

        ConvOperation.passes = broken


class Moody(CpuBackend):
    """`cudnn=` is a folder. A call takes 20 ms in as many processes as its file `slow` says, then 5 ms."""

    def __init__(self, library):
        self.path = library

    def start(self):
        self.is_slow = len(list(Path(self.path).glob("started*"))) < int(Path(self.path, "slow").read_text())
        Path(self.path, f"started{os.getpid()}").touch()

        def clock(device, recording, warm_up, samples):
            recording.replay()
            return lambda: [20_000.0 if self.is_slow else 5000.0] * samples

        HostDevice.time = clock


class BadInGraphs(CpuBackend):
    """`cudnn=` lists its faults: `crash`, `unwritten` and `stale` in replays, `late` in plain launches."""

    def __init__(self, library):
        self.path, faults, plain, launches = library, library.split(","), CpuAttention.run, itertools.count()
        replay = die if "crash" in faults else int if "unwritten" in faults else None
        HostDevice.record = lambda device, launch, calls: Recording(replay or launch, None)
        HostDevice.stale_host_copy = lambda device, launch: "it copies from the host" * ("stale" in faults)
        if "late" in faults:  # The first four are the checked ones.
            CpuAttention.run = lambda plan, addresses: next(launches) > 3 or plain(plan, addresses)


class OnSickDevice(CpuBackend):
    def start(self):
        HostDevice.reference = lambda *_: die()
