"""What is known of one cuDNN version on one GPU model: which subjects have run in which ways."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from sweep.measure.plans.sightings import DRAWN_KNOBS, Fact, flag_of

FEWEST_DEATHS, MOST_DEATHS = 2, 4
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
        self._runs: Counter[Fact] = Counter()
        self._deaths: Counter[Fact] = Counter()
        """Both by hazard."""
        self._shunned: set[Fact] = set()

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

    def count_run(self, hazards: list[Fact], was_deadly: bool) -> None:
        """A death costs seconds. So the workers shun an engine where its deaths are most concentrated."""
        self._runs.update(hazards)
        if not was_deadly or not self._shunned.isdisjoint(hazards):
            return
        deaths = self._deaths
        deaths.update(hazards)
        repeated = sorted(each for each in hazards if deaths[each] >= FEWEST_DEATHS)
        # Of those that explain as much, drawn knobs cost least to give up.
        repeated.sort(key=lambda each: (deaths[each] ** 2 / self._runs[each], each[1] == DRAWN_KNOBS))
        for hazard in repeated[-1:] + [
            each for each in hazards if each[1] == DRAWN_KNOBS and deaths[each] >= MOST_DEATHS
        ]:
            self._shunned.add(hazard)
            self._flags.append(flag_of(self.version, hazard))
