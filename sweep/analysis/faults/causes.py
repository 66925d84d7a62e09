"""Explain which cases fail by the traits that they share, with as few causes as the evidence demands.

A set of cases is an integer with a bit for each. An explanation costs what it takes to write down: its
traits, and then which of the cases that have them fail. So a trait counts only if chance would not give it.
"""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

TRAIT_COST = 3.5
"""In nats: about what it takes to pick one among the traits that a case has."""
NEARLY_ALWAYS, MOSTLY, SELDOM = 0.9, 0.75, 0.25


@dataclass(frozen=True)
class Cause:
    failing: int
    condition: tuple[str, ...]
    """Traits that all the failing cases have, the most telling first."""
    alike: int
    """The cases that have them too, and passed."""
    cost: float

    @property
    def failing_share(self) -> float:
        return self.failing.bit_count() / (self.failing | self.alike).bit_count()


class Contrast:
    """The cases that an engine ran. `traits` gives those that have each trait."""

    def __init__(self, traits: Mapping[str, int], failing: int, passed: int) -> None:
        self._traits, self.failing, self.passed = traits, failing, passed

    def usual_traits(self) -> tuple[str, ...]:
        """Of the failing cases."""
        least = NEARLY_ALWAYS * self.failing.bit_count()
        return tuple(
            name for name, cases in self._traits.items() if (cases & self.failing).bit_count() >= least
        )

    def cause(self, failing: int) -> Cause:
        shared = {name: cases for name, cases in self._traits.items() if cases & failing == failing}
        size, alike, condition = failing.bit_count(), self.passed, list[str]()
        while shared:
            name = min(shared, key=lambda name: (alike & shared[name]).bit_count())
            fewer = alike & shared.pop(name)
            if _picking(size, alike) - _picking(size, fewer) <= TRAIT_COST:
                break
            alike, condition = fewer, [*condition, name]
        return Cause(failing, tuple(condition), alike, _picking(size, alike) + TRAIT_COST * len(condition))

    def causes(self) -> list[Cause]:
        """Splitting also parts the cases in which one fault is merely likelier, so those are joined again."""
        causes = self._split(self.cause(self.failing))
        while True:
            pairs = itertools.combinations(causes, 2)
            joined = ((one, other, self.cause(one.failing | other.failing)) for one, other in pairs)
            if not (fitting := [each for each in joined if not _are_apart(*each)]):
                return causes
            one, other, both = min(fitting, key=lambda each: each[2].cost - each[0].cost - each[1].cost)
            causes = [both, *(cause for cause in causes if cause not in (one, other))]

    def _split(self, whole: Cause) -> list[Cause]:
        halves = dict.fromkeys(cases & whole.failing for cases in self._traits.values() if whole.alike)
        pairs = [
            (self.cause(half), self.cause(whole.failing ^ half))
            for half in halves
            if 0 < half < whole.failing
        ]
        best = min(pairs, key=lambda pair: pair[0].cost + pair[1].cost, default=None)
        if best is None or not _is_cheaper(*best, whole):
            return [whole]
        return [part for half in best for part in self._split(half)]


def _picking(failing: int, alike: int) -> float:
    """The cost of saying which cases fail, among those that have the traits."""
    passed = alike.bit_count()
    return math.lgamma(failing + passed + 1) - math.lgamma(failing + 1) - math.lgamma(passed + 1)


def _is_cheaper(one: Cause, other: Cause, both: Cause) -> bool:
    return one.cost + other.cost + TRAIT_COST < both.cost


def _are_apart(one: Cause, other: Cause, both: Cause) -> bool:
    """Whether only two conditions clear most of the cases that passed, or only one of them is exact."""
    if not _is_cheaper(one, other, both) or _kinds(one, other) == _kinds(other, one):
        return False
    shares = sorted([one.failing_share, other.failing_share])
    is_one_exact = shares[0] < SELDOM and shares[1] > MOSTLY
    return is_one_exact or 2 * (one.alike | other.alike).bit_count() < both.alike.bit_count()


def _kinds(cause: Cause, other: Cause) -> set[str]:
    """Of the traits that only this cause has. Two types, ranks or knobs are one kind, and no two faults."""
    return {re.sub(r"=.*|\d+", "", trait) for trait in cause.condition if trait not in other.condition}
