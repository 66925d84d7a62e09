"""CPU backends with numbered algorithms, as cuDNN's legacy API has them."""

import os
import time

from sweep.backends.cpu.backend import CpuBackend
from sweep.backends.protocol import Declined
from sweep.cases.plan import PlanName
from sweep.errors import CannotRun
from sweep.ops.conv.cpu.problem import IM2COL, CpuProblem, write
from sweep.rows.outcome import Plan

SLOW_S = 0.02


class Algorithm:
    workspace_bytes = 0

    def __init__(self, convolution, habit):
        self.convolution, self.habit = convolution, habit

    def bind(self, addresses, stream):
        def launch():
            values = self.convolution.compute(addresses)
            if self.habit == "slow":
                time.sleep(SLOW_S)
            elif self.habit == "wrong":
                values[(0,) * values.ndim] += 1
            elif self.habit == "crashes":
                os._exit(9)
            write(self.convolution.case, addresses, values)

        return launch


class Algorithms(CpuProblem):
    def __init__(self, case, habits):
        super().__init__(case)
        self.habits = habits

    def engines(self):
        return [PlanName(algo=algo) for algo in range(len(self.habits))]

    def suggested(self):
        return map(Plan, self.engines())

    def describe(self, name):
        return Plan(name)

    def build(self, name):
        if self.habits[name.algo] == "declines":
            raise Declined("NOT_SUPPORTED")
        return Algorithm(super().build(IM2COL), self.habits[name.algo])


class Sound(CpuBackend):
    apis = ("legacy",)
    habits = ("slow", "right", "declines")

    def problem(self, case, api):
        return Algorithms(case, self.habits)


class Wrong(Sound):
    habits = ("wrong", "right")


class Crashing(Sound):
    habits = ("crashes",)


class Declining(Sound):
    habits = ("declines",)


class WithoutLegacy(CpuBackend):
    apis = ("graph", "legacy")

    def problem(self, case, api):
        if api == "legacy":
            raise Declined("cuDNN 10.0.0 has no cudnnCreateFilterDescriptor")
        return super().problem(case, api)


class Unloadable(Sound):
    def __init__(self, library):
        raise CannotRun("the library is\nnot there")
