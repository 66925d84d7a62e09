"""What a hunt has seen, as flags in memory that all the workers of a GPU share."""

import mmap
import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.measure.plans.knobs import has_drawn_split
from sweep.rows.outcome import Plan

Fact = tuple[str, str]
"""A subject, and a way in which it ran. The subject is a kernel, or an engine or a plan in a kind of case."""
ANY_WAY, DRAWN_KNOBS, DRAWN_SPLIT = "any", "drawn knobs", "a drawn split"
_KNOBS, _DEADLY = "knobs of", "deadly with"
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
        return self.case.operation.uses_frontend or plan.is_compiled

    def of_engine(self, name: PlanName) -> list[Fact]:
        subject = f"{self.kind} {replace(name, knobs=())}"
        return [(subject, way) for way in self.ways]

    def of_knobs(self, name: PlanName) -> list[Fact]:
        return [(f"{_KNOBS} {self.kind} {name}", ANY_WAY)]

    def of_run(self, plan: Plan) -> list[Fact]:
        """Knobs count where they are all that is known of the kernels before a slow build, or at all."""
        of_kernels = [(kernel, way) for kernel in set(plan.kernels or ()) for way in self.ways]
        knobs_count = self.is_compiled(plan) or not plan.kernels
        return self.of_engine(plan.name) + of_kernels + self.of_knobs(plan.name) * knobs_count

    def hazards(self, plan: Plan) -> list[Fact]:
        """Any one of these says that the plan is likely to crash or hang on this case."""
        knobs = plan.name.knobs
        subject = f"{_DEADLY} {self.case.function} {replace(plan.name, knobs=())}"
        hazards = [(subject, each) for each in (*self.properties, *(f"k{n}={value}" for n, value in knobs))]
        if knobs and plan.heuristic_rank is None:
            hazards.append((subject, DRAWN_KNOBS))
        if has_drawn_split(plan):
            # Engines that are compiled have much of their code in common.
            hazards.append((f"{_DEADLY} compiled" if self.is_compiled(plan) else subject, DRAWN_SPLIT))
        return hazards


def is_kernel(subject: str) -> bool:
    return " " not in subject


def is_of_knobs(subject: str) -> bool:
    return subject.startswith(_KNOBS)


def flag_of(version: int, fact: Fact) -> int:
    """`version` is its place in the run. Hazards lie apart, since one that is set by chance bars a plan."""
    flag = zlib.crc32(f"{version} {fact[0]} {fact[1]}".encode()) % FLAGS
    return flag + FLAGS * fact[0].startswith(_DEADLY)


def open_sightings_file() -> int:
    os.ftruncate(descriptor := os.memfd_create("sightings"), 2 * FLAGS)
    return descriptor


class Sightings:
    def __init__(self, descriptor: int) -> None:
        self._flags = mmap.mmap(descriptor, 2 * FLAGS)

    def count(self, flags: Iterable[int]) -> int:
        return sum(self._flags[flag] for flag in flags)

    def add(self, flags: Iterable[int]) -> bool:
        """Whether any was new."""
        new = [flag for flag in flags if not self._flags[flag]]
        for flag in new:
            self._flags[flag] = 1
        return bool(new)
