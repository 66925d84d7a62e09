"""A crash or a hang costs seconds. So a hunt shuns an engine where its deaths are most concentrated."""

from collections import Counter

from sweep.measure.plans.sightings import DRAWN_KNOBS, DRAWN_SPLIT, Fact

FEWEST_DEATHS, MOST_DEATHS = 2, 4


class Hazards:
    def __init__(self) -> None:
        self._runs: Counter[Fact] = Counter()
        self._deaths: Counter[Fact] = Counter()
        self.shunned: set[Fact] = set()

    def count(self, hazards: list[Fact], was_deadly: bool) -> list[Fact]:
        """From the hazards of one plan that ran, those to shun from now on."""
        self._runs.update(hazards)
        if not was_deadly or not self.shunned.isdisjoint(hazards):
            return []
        # A split picks few kernels, so little is lost if it was not the cause.
        new = [each for each in hazards if each[1] == DRAWN_SPLIT] or self._to_blame(hazards)
        self.shunned.update(new)
        return new

    def _to_blame(self, hazards: list[Fact]) -> list[Fact]:
        deaths = self._deaths
        deaths.update(hazards)
        repeated = sorted(each for each in hazards if deaths[each] >= FEWEST_DEATHS)
        # Of those that explain as much, drawn knobs cost least to give up.
        repeated.sort(key=lambda each: (deaths[each] ** 2 / self._runs[each], each[1] == DRAWN_KNOBS))
        drawn = [each for each in hazards if each[1] == DRAWN_KNOBS and deaths[each] >= MOST_DEATHS]
        return repeated[-1:] + drawn
