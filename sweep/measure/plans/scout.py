"""Which plans of a case a hunt builds, runs and times: mostly those that would show something new."""

import random
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sweep.backends.protocol import Declined, Problem
from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.measure.plans.knobs import floods_the_host, neighbour
from sweep.measure.plans.sightings import ANY_WAY, CaseFacts, Fact, Sightings, flag_of
from sweep.rows.outcome import KnobRange, Plan

SECOND_LOOK = 0.08
"""This share of the plans runs though it shows nothing new, since a fault may need two ways at once."""
NEIGHBOURS = 3
"""Knob choices to try of each engine that builds at once."""
WORKING_KEPT, MOST_REMEMBERED = 64, 100_000


class Scout:
    """What one worker knows."""

    def __init__(self, sightings: Sightings, version: int, compiler_load: Callable[[], float]) -> None:
        """`version` is its place in the run. `compiler_load` gives the builds under way for each core."""
        self._sightings, self._version, self.compiler_load = sightings, version, compiler_load
        self.ranges: dict[tuple[str, PlanName], tuple[KnobRange, ...]] = {}
        self.working: defaultdict[tuple[str, PlanName], deque[PlanName]]
        """Both by kind of case and engine. Most knob choices are declined, but less often near these."""
        self.working = defaultdict(lambda: deque(maxlen=WORKING_KEPT))
        self.ways_built: dict[tuple[str, PlanName], frozenset[str]] = {}
        """By kind of case and plan."""

    def count_seen(self, facts: Iterable[Fact]) -> int:
        return self._sightings.count(flag_of(self._version, fact) for fact in facts)

    def claim(self, facts: Iterable[Fact]) -> bool:
        """Whether any was new. From now on none is, to any worker of this GPU."""
        return self._sightings.add(flag_of(self._version, fact) for fact in facts)


class Search:
    """The scout's decisions on one case. Each is made once, so that a finding can be confirmed."""

    def __init__(self, scout: Scout, problem: Problem, case: Case, seed: int) -> None:
        self._scout, self._problem, self._facts = scout, problem, CaseFacts(case)
        self._draw = random.Random(f"{seed} {case.id}")
        self._chosen: list[PlanName] | None = None
        self._runs: dict[PlanName, bool] = {}
        self._times: dict[PlanName, bool] = {}

    def is_compiled(self, name: PlanName) -> bool:
        return self._facts.is_compiled(self._problem.describe(name))

    def plans(self, listed: Sequence[PlanName], pins: Sequence[PlanName]) -> list[PlanName]:
        """Those to build. A pin always runs: it was asked for, or showed something on a case like this."""
        if self._chosen is None:
            known: defaultdict[PlanName, list[PlanName]] = defaultdict(list)
            for name in (*pins, *listed):
                known[replace(name, knobs=())].append(name)
            chosen: list[PlanName] = []
            self._runs |= dict.fromkeys(pins, True)
            for engine in self._problem.engines():
                with suppress(Declined):
                    chosen += self._of_engine(engine, known[engine], pins)
            ranks = {name: rank for rank, name in enumerate(listed)}
            chosen = [name for name in chosen if not self._is_shunned(name, ranks.get(name), pins)]
            if self._facts.case.operation.uses_frontend:  # Its builders tell nothing of their load.
                chosen = [*listed[:1], *(pins or self._draw.sample(chosen, min(1, len(chosen))))]
            self._chosen = list(dict.fromkeys(chosen))
        return self._chosen

    def _is_shunned(self, name: PlanName, rank: int | None, pins: Sequence[PlanName]) -> bool:
        try:
            plan = replace(self._problem.describe(name), heuristic_rank=rank)
        except Declined:
            return True
        if rank is None and name not in pins and floods_the_host(plan, self._facts.case):
            return True
        return self._scout.count_seen(self._facts.hazards(plan)) > 0

    def _of_engine(self, engine: PlanName, known: list[PlanName], pins: Sequence[PlanName]) -> list[PlanName]:
        if self.is_compiled(engine):
            return self._to_compile(engine, known, pins)
        names = dict.fromkeys([*known, engine, *self._neighbours(engine, known)])
        for name in names:
            if self._draw.random() < SECOND_LOOK:
                self._runs[name] = True
        built, kind, ways = self._scout.ways_built, self._facts.kind, self._facts.ways
        return [name for name in names if name in self._runs or not ways <= built.get((kind, name), set())]

    def _neighbours(self, engine: PlanName, known: list[PlanName]) -> Iterator[PlanName]:
        scout, key = self._scout, (self._facts.kind, engine)
        if key not in scout.ranges:
            scout.ranges[key] = self._problem.knobs(engine)
        for _ in range(NEIGHBOURS if scout.ranges[key] else 0):
            base = self._draw.choice([engine, *known, *scout.working[key]])
            yield neighbour(base, scout.ranges[key], self._draw)

    def _to_compile(
        self, engine: PlanName, known: list[PlanName], pins: Sequence[PlanName]
    ) -> list[PlanName]:
        """At most one, and only while there are cores for it. A new way comes before new knobs."""
        scout, facts = self._scout, self._facts
        if pinned := [name for name in known if name in pins]:
            return pinned
        is_new_way = scout.count_seen(facts.of_engine(engine)) < len(facts.ways)
        if scout.compiler_load() >= (2 if is_new_way else 1):
            return []
        likely, neighbours = [*known, engine], list(self._neighbours(engine, known))
        names = likely + neighbours if is_new_way else neighbours + likely
        unseen = [name for name in names if not scout.count_seen(facts.of_knobs(name))]
        if not (unseen or is_new_way or self._draw.random() < SECOND_LOOK):
            return []
        self._runs[name := (unseen or likely)[0]] = True
        return [name]

    def runs(self, plan: Plan) -> bool:
        """Of a plan that is built, with its kernels if they can be known before it runs."""
        scout, kind, name = self._scout, self._facts.kind, plan.name
        if len(scout.ways_built) > MOST_REMEMBERED:
            scout.ways_built.clear()
        if name.knobs and (kind, name) not in scout.ways_built:
            scout.working[kind, replace(name, knobs=())].append(name)
        scout.ways_built[kind, name] = self._facts.ways.union(scout.ways_built.get((kind, name), ()))
        self._runs[name] = scout.claim(self._facts.of_run(plan)) or self._runs.get(name, False)
        return self._runs[name]

    def times(self, plan: Plan) -> bool:
        """Each kernel is timed once in a hunt, for the faults that show only in repeats and replays."""
        if plan.name not in self._times:
            subjects = plan.kernels or [f"{self._facts.kind} {plan.name}"]
            self._times[plan.name] = self._scout.claim((f"timed {each}", ANY_WAY) for each in subjects)
        return self._times[plan.name]
