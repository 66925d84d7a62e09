"""Find a smallest case that still fails. The search sees only a yes or a no for each case it asks about."""

import functools
import itertools
from collections.abc import Callable, Sequence

from sweep.cases.case import Case
from sweep.triage.sketch import Counts, Step, case_of, counts_of, elements, ladders, merged

ROUND = 12
"""Steps tried side by side. It is fixed, so that the answer does not depend on the number of workers."""
MOST_MERGES = 6

Fails = Callable[[Sequence[Case]], Sequence[bool | None]]
"""None stands for a case that there was no time for."""


class Search:
    def __init__(self, case: Case, fails: Fails, reached: Callable[[Case], None] = lambda _: None) -> None:
        self.trail = [case]
        """The failing cases that it went through, the smallest last."""
        self.known: dict[Case, bool] = {case: True}
        self._fails, self._reached, self._counts = fails, reached, counts_of(case)
        self._is_late = False

    def run(self) -> bool:
        """True if no single step from the last case fails too; False if time ran out."""
        # A step that did not help is put off until no other is left: it seldom helps the next time.
        put_off: set[object] = set()
        while not self._is_late:
            steps = self._next_steps(put_off)
            if not steps:
                put_off.clear()
                if not (steps := self._next_steps(put_off)):
                    return True
            good = self._failing([step.counts for step in steps])
            put_off |= {step.name for step in steps if step.counts not in good}
            if good:
                self._adopt(min(good + self._failing(self._merges(good)), key=self._size))
        return False

    def _merges(self, good: list[Counts]) -> list[Counts]:
        """Steps that fail alone mostly fail together. In case two clash: all of them, and all but one."""

        def together(steps: list[Counts]) -> Counts:
            return functools.reduce(lambda a, b: merged(a, b) if self._case(merged(a, b)) else a, steps)

        but_one = (good[:place] + good[place + 1 :] for place in range(len(good)) if len(good) > 2)
        return [together(steps) for steps in (good, *itertools.islice(but_one, MOST_MERGES - 1))]

    def _case(self, counts: Counts) -> Case | None:
        return case_of(self.trail[0], counts)

    def _size(self, counts: Counts) -> tuple[int, int, int]:
        case = self._case(counts)
        assert case
        return elements(case), len(case.pad), sum(counts.values())

    def _is_open(self, counts: Counts) -> bool:
        case = self._case(counts)
        if case is None or case == self.trail[-1]:
            return False
        return elements(case) <= elements(self.trail[-1]) and self.known.get(case, True)

    def _next_steps(self, put_off: set[object]) -> list[Step]:
        """The largest open step of every count, then the second largest, and so on."""
        open_steps = [
            [step for step in ladder if step.name not in put_off and self._is_open(step.counts)]
            for ladder in ladders(self._counts)
        ]
        rungs = ([step for step in rung if step] for rung in itertools.zip_longest(*open_steps))
        ordered = (step for rung in rungs for step in sorted(rung, key=lambda step: self._size(step.counts)))
        return list(itertools.islice(ordered, ROUND))

    def _failing(self, candidates: list[Counts]) -> list[Counts]:
        """Those that fail, the smallest first."""
        cases = [(counts, case) for counts in candidates if (case := self._case(counts))]
        new = list(dict.fromkeys(case for _, case in cases if case not in self.known))
        for case, answer in zip(new, self._fails(new), strict=True):
            if answer is None:
                self._is_late = True
            else:
                self.known[case] = answer
        return sorted((counts for counts, case in cases if self.known.get(case)), key=self._size)

    def _adopt(self, counts: Counts) -> None:
        case = self._case(counts)
        assert case
        self._counts = counts
        self.trail.append(case)
        self._reached(case)
