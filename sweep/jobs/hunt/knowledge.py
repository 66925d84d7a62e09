"""What is known of one cuDNN version on one GPU model: which subjects have run in which ways."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from sweep.cases.plan import PlanName
from sweep.measure.plans.sightings import CaseFacts, Fact, flag_of

FEWEST_DEATHS = 2
_KERNEL = re.compile(r"\S+")
"""The name of an engine or a plan comes with its kind of case, and so has spaces."""


@dataclass
class Subject:
    lines: dict[str, str] = field(default_factory=dict)
    """By way: the case, with its plan, that first ran it so."""
    tries: int = 0
    """How often this hunt has varied one of them."""


class Knowledge:
    def __init__(self, version: str, flags: "array[int]") -> None:
        """It adds to `flags` whatever the workers should hear of."""
        self.version, self._flags = version, flags
        self.subjects: dict[str, Subject] = {}
        self.in_order: list[Subject] = []
        self._cases: Counter[tuple[str, str]] = Counter()
        """By function and property."""
        self._deaths: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By engine and property."""
        self._hazards: set[Fact] = set()

    @property
    def kernels(self) -> set[str]:
        return set(filter(_KERNEL.fullmatch, self.subjects))

    def learn(self, facts: Iterable[Fact], line: str) -> None:
        for name, way in facts:
            if (subject := self.subjects.get(name)) is None:
                subject = self.subjects[name] = Subject()
                self.in_order.append(subject)
            if way not in subject.lines:
                subject.lines[way] = line
                self._flags.append(flag_of(self.version, (name, way)))

    def count_case(self, facts: CaseFacts) -> None:
        self._cases.update((facts.case.function, each) for each in facts.properties)

    def count_death(self, facts: CaseFacts, plan: PlanName) -> None:
        """Each costs seconds. So the workers shun the engine where its deaths are most concentrated."""
        hazards, function = facts.hazards(plan), facts.case.function
        if not self._hazards.isdisjoint(hazards):
            return
        deaths = self._deaths[hazards[0][0]]
        deaths.update(facts.properties)
        if repeated := sorted(hazard for hazard in hazards if deaths[hazard[1]] >= FEWEST_DEATHS):
            worst = max(repeated, key=lambda each: deaths[each[1]] ** 2 / self._cases[function, each[1]])
            self._hazards.add(worst)
            self._flags.append(flag_of(self.version, worst))
