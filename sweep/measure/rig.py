"""A backend with its device, ready to measure."""

from dataclasses import dataclass

from sweep.backends.protocol import Backend
from sweep.cases.case import Case
from sweep.measure.builder import Builder
from sweep.measure.device import Device
from sweep.measure.memory import Memory
from sweep.measure.options import Options
from sweep.measure.trial import Trial


@dataclass(frozen=True)
class Rig:
    backend: Backend
    device: Device
    memory: Memory
    options: Options

    def builder(self, case: Case, api: str) -> Builder:
        return Builder(self.backend.problem(case, api), case, self.backend.version_number, self.options)

    def trials(self, case: Case, *exact: bool) -> list[Trial]:
        """One for each of `exact`. They share a result buffer."""
        result = self.memory.buffer(case.tensors[case.result_role], case.dtype, case.alignment)
        return [Trial(self.device, self.memory, case, self.options.seed, each, result) for each in exact]


def open_rig(backend: Backend, options: Options, sharers: int = 1) -> Rig:
    """`sharers` is how many processes will use the device."""
    device: Device
    if backend.device == "cuda":
        from sweep.measure.cuda.device import CudaDevice

        device = CudaDevice()
    else:
        from sweep.measure.host_device import HostDevice

        device = HostDevice()
    memory = Memory(device, sharers)
    backend.start()
    return Rig(backend, device, memory, options)
