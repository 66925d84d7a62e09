"""A backend to hunt in. Engine 1 has a kernel for each tile, and engine 2 is compiled."""

from dataclasses import replace

from sweep.backends.cpu.backend import CpuBackend
from sweep.backends.protocol import Declined
from sweep.cases.plan import PlanName
from sweep.rows.outcome import KnobRange
from tests.measure.planted import Engine, PlantedProblem

TILE = KnobRange(2, "tile_size", 0, 7, 1)
FAULTY_TILE = 5


def wrong(call):
    call.write(call.convolve() + 1)


class NamedProblem(PlantedProblem):
    def describe(self, name):
        kernel = f"{self.case.function}_{name.engine}_tile{dict(name.knobs).get(TILE.number, 0)}"
        return replace(super().describe(name), kernels=(kernel,))

    def build(self, name):
        built = super().build(name)
        if name == PlanName(engine=1, knobs=((TILE.number, FAULTY_TILE),)) and max(self.case.dilation) > 1:
            built.engine = Engine(wrong)
        return built


class Hunted(CpuBackend):
    """`cudnn=` gives its version, and 0.0 takes no case."""

    engines = Engine(), Engine(knobs=(TILE,)), Engine(notes=("runtime_compilation",), knobs=(TILE,))

    def __init__(self, library=None):
        self.version = library

    def problem(self, case, api):
        if self.version == "0.0" or case.flops > 300_000 or not case.is_plain or case.fusion != "none":
            raise Declined("it takes only small, plain cases")
        return NamedProblem(case, self.engines, [PlanName(engine=0)])
