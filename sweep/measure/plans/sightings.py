"""What a hunt has seen, as flags in memory that all the workers of a GPU share."""

import mmap
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.rows.outcome import Plan

Fact = tuple[str, str]
"""A subject, and a way in which it ran. The subject is a kernel, or an engine or a plan in a kind of case."""
ANY_WAY, DRAWN_KNOBS = "any", "drawn knobs"
COMPILED = "runtime_compilation"
FLAGS = 1 << 24
"""Two facts may share a flag, which at worst costs one check."""


@dataclass(frozen=True)
class CaseFacts:
    """The facts that plans can establish on one case."""

    case: Case

    @cached_property
    def kind(self) -> str:
        return " ".join(self.case.operation.kind_of(self.case))

    @cached_property
    def ways(self) -> frozenset[str]:
        return frozenset({ANY_WAY, *self.case.operation.ways(self.case)})

    @cached_property
    def properties(self) -> frozenset[str]:
        return self.ways.union(self.case.operation.kind_of(self.case))

    def is_compiled(self, plan: Plan) -> bool:
        return self.case.operation.uses_frontend or COMPILED in plan.notes

    def of_engine(self, name: PlanName) -> list[Fact]:
        subject = f"{self.kind} {replace(name, knobs=())}"
        return [(subject, way) for way in self.ways]

    def of_knobs(self, name: PlanName) -> list[Fact]:
        return [(f"{self.kind} {name}", ANY_WAY)]

    def of_run(self, plan: Plan) -> list[Fact]:
        """Knobs count where they are all that is known of the kernels before a slow build, or at all."""
        of_kernels = [(kernel, way) for kernel in set(plan.kernels or ()) for way in self.ways]
        knobs_count = self.is_compiled(plan) or not plan.kernels
        return self.of_engine(plan.name) + of_kernels + self.of_knobs(plan.name) * knobs_count

    def hazards(self, plan: Plan) -> list[Fact]:
        """Any one of these says that the plan is likely to crash or hang on this case."""
        knobs = plan.name.knobs
        subject = f"deadly {self.case.function} {replace(plan.name, knobs=())}"
        hazards = [(subject, each) for each in (*self.properties, *(f"k{n}={value}" for n, value in knobs))]
        if knobs and plan.heuristic_rank is None:
            # Engines that are compiled have much of their code in common.
            family = "deadly compiled" if self.is_compiled(plan) else subject
            hazards += [(subject, DRAWN_KNOBS), *((family, f"k{n}>1") for n, value in knobs if value > 1)]
        return hazards


def flag_of(version: str, fact: Fact) -> int:
    return zlib.crc32(f"{version} {fact[0]} {fact[1]}".encode()) % FLAGS


def open_sightings_file() -> int:
    os.ftruncate(descriptor := os.memfd_create("sightings"), FLAGS)
    return descriptor


class Sightings:
    def __init__(self, descriptor: int) -> None:
        self._flags = mmap.mmap(descriptor, FLAGS)

    def count(self, flags: Iterable[int]) -> int:
        return sum(self._flags[flag] for flag in flags)

    def add(self, flags: Iterable[int]) -> bool:
        """Whether any was new."""
        new = [flag for flag in flags if not self._flags[flag]]
        for flag in new:
            self._flags[flag] = 1
        return bool(new)
