"""A backend with its device, ready to measure."""

from dataclasses import dataclass, replace

from sweep.backends.guarded import problem_of
from sweep.backends.protocol import Backend
from sweep.cases.case import Case
from sweep.measure.checks.check_data import CheckData
from sweep.measure.devices.device import Device
from sweep.measure.devices.host import HostDevice
from sweep.measure.devices.memory import Memory
from sweep.measure.devices.turns import Turns
from sweep.measure.options import HUNT, Options
from sweep.measure.plans.builder import Builder, builds_under_way
from sweep.measure.plans.scout import Scout, Search
from sweep.measure.plans.sightings import Sightings

MOST_COPIED_ELEMENTS = 1 << 25


@dataclass(frozen=True)
class DeviceContext:
    backend: Backend
    device: Device
    memory: Memory
    options: Options
    sharers: int = 1
    """How many processes use the device."""
    cores: float = 1.0
    """What the host has for all of them together."""
    scout: Scout | None = None

    @property
    def side_by_side_limit_s(self) -> float:
        """For one of many builds. Every process may have as many going as there are cores."""
        return self.sharers * self.options.timeout_s

    def builder(self, case: Case, api: str) -> Builder:
        problem, options = problem_of(self.backend, case, api), self.options
        builder = Builder(problem, case, self.backend.version_number, options)
        if self.scout and options.plans == HUNT:
            builder.search = Search(self.scout, problem, case, options.seed)
        return builder

    def hunting(self, sightings: Sightings, version: int) -> "DeviceContext":
        cores = self.cores / self.sharers
        return replace(self, scout=Scout(sightings, version, lambda: builds_under_way() / cores))

    def check_data(self, case: Case, passes: slice = slice(None)) -> list[CheckData]:
        """Each pass has outputs of its own, so that all can be queued at once, unless those are large."""
        is_small = sum(case.tensors[role].span for role in case.outputs) <= MOST_COPIED_ELEMENTS
        made: list[CheckData] = []
        for rules in case.operation.passes(case, self.options.seed)[passes]:
            if is_small or not made:
                outputs = {role: self.memory.buffer(case.tensors[role]) for role in case.outputs}
            made.append(CheckData(self.device, self.memory, case, rules, outputs))
        return made


def open_context(
    backend: Backend, options: Options, sharers: int = 1, turns: Turns | None = None
) -> DeviceContext:
    device: Device = HostDevice()
    if backend.device == "cuda":
        from sweep.measure.devices.cuda.device import CudaDevice  # Only a GPU's node has CuPy.

        device = CudaDevice(turns)
    memory = Memory(device, sharers)
    backend.start()
    return DeviceContext(backend, device, memory, options, sharers)
