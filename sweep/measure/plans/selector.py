"""Which plans of a case run, and which of them get a row."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from sweep.backends.protocol import Declined
from sweep.cases.entry import UNPINNED, Entry
from sweep.cases.plan import APIS, PlanName
from sweep.measure.options import HUNT, Options
from sweep.measure.plans.builder import Builder
from sweep.measure.plans.knobs import choices
from sweep.measure.plans.scout import Search
from sweep.rows.outcome import KnobRange, Outcome, Plan
from sweep.rows.status import Status

TRIES_A_SAMPLE = 6
PASSED_OVER = (Status.BLOCKED, Status.SKIPPED, Status.UNSUPPORTED)


def apis_for(entry: Entry, options: Options, asked: tuple[str, ...], offered: tuple[str, ...]) -> list[str]:
    """A plan's name tells its API, whichever single API was asked for."""
    if len(offered) == 1:
        return list(offered)
    if options.plans == HUNT:  # Its pins may come from a hunt through the other API.
        return list(asked)
    names = entry.pinned_plans if isinstance(options.plans, str) else options.plans
    free = isinstance(options.plans, str) and (not names or UNPINNED in entry.pins)
    wanted = {name.api for name in names} | set(asked if free or len(asked) > 1 else ())
    return [api for api in APIS if api in wanted]


def unhonoured_pins(entry: Entry, options: Options, offered: tuple[str, ...]) -> list[PlanName]:
    """Those of an API that a backend lacks. An API of its own names its plans as the graph API does."""
    served = {api if api in APIS else "graph" for api in offered}
    return [name for name in entry.pinned_plans if name.api not in served and isinstance(options.plans, str)]


class PlanTester(Protocol):
    def announce(self, what: str) -> None: ...

    def build_ahead(self, names: Iterable[PlanName]) -> None: ...

    def builds(self, plan: Plan) -> bool: ...

    def attempt(self, plan: Plan, asked: bool) -> Outcome: ...


class PlanSelector:
    def __init__(
        self, builder: Builder, tester: PlanTester, entry: Entry, api: str, options: Options
    ) -> None:
        self._builder, self._problem = builder, builder.problem
        self._tester, self._entry, self._options = tester, entry, options
        self._api = api
        self._pins = [name for name in entry.pinned_plans if name.api == (api if api in APIS else "graph")]
        self._ranks: dict[PlanName, int] = {}
        self._knobs: dict[int | None, tuple[KnobRange, ...]] = {}
        self._rows: dict[PlanName | None, Outcome] = {}

    def run(self) -> list[Outcome]:
        plans = self._options.plans
        if not isinstance(plans, str):
            self._by_name([name for name in plans if name.api == self._api or self._api not in APIS])
        elif self._builder.search:
            self._hunt(self._builder.search)
        elif plans == "default" and self._pins and UNPINNED not in self._entry.pins:
            self._by_name(self._pins)
        else:
            self._default()
            if self._pins:  # A pin's row tells its place in the list, wherever that is.
                list(self._listed())
            for name in self._pins:
                self._rows[name] = self._tester.attempt(self._plan(name), asked=True)
            if plans == "heuristic":
                self._explore(list(self._listed()))
            elif plans != "default":
                self._engines(with_knobs=plans == "knobs")
        if not self._rows:
            return [Outcome(None, Status.SKIPPED, f"no plan of the {self._api} API was named")]
        return [self._with_ranges(outcome) for outcome in self._rows.values()]

    def _listed(self) -> Iterator[PlanName]:
        self._tester.announce("asking the heuristic")
        for rank, name in enumerate(self._builder.suggested()):
            self._ranks[name] = rank
            yield name
            self._tester.announce("asking the heuristic")

    def _plan(self, name: PlanName, is_default: bool = False) -> Plan:
        rank = self._ranks.get(name)
        return Plan(name, heuristic_rank=rank, is_default=is_default, is_pinned=name in self._pins)

    def _shunned_note(self, name: PlanName) -> str | None:
        with suppress(Declined):
            return min(
                self._options.shunned_notes.intersection(self._problem.describe(name).notes), default=None
            )
        return None

    def _default(self) -> None:
        refusals = []
        for name in self._listed():
            if note := self._shunned_note(name):
                why = f"a framework leaves it out for its note {note}"
                refusals.append(Outcome(Plan(name), Status.UNSUPPORTED, why))
                continue
            outcome = self._tester.attempt(self._plan(name, is_default=True), asked=True)
            if outcome.status not in PASSED_OVER:
                self._rows[name] = outcome
                return
            refusals.append(outcome)
            if outcome.is_notable and outcome.status is not Status.SKIPPED:
                self._rows[name] = outcome
        if refusals:
            closest = min(refusals, key=lambda outcome: PASSED_OVER.index(outcome.status))
            why = f"{closest.plan_name}: {closest.message}"
            message = f"none of the {len(refusals)} suggested plans can run; {why}"
            self._rows[None] = Outcome(None, closest.status, message)
        else:
            self._rows[None] = Outcome(None, Status.UNSUPPORTED, "the heuristic suggests no plan")

    def _hunt(self, search: Search) -> None:
        listed = list(self._listed())
        usable = [name for name in listed if not self._shunned_note(name)]
        self._tester.announce("choosing plans")
        chosen = search.plans(listed, self._pins)
        self._tester.build_ahead(chosen)
        if usable and usable[0] not in chosen and search.is_compiled(usable[0]):
            self._rows[None] = Outcome(None, Status.SKIPPED, f"the hunt did not compile {usable[0]}")
        else:
            self._default()
        self._explore(name for name in chosen if name not in self._rows)

    def _by_name(self, names: list[PlanName]) -> None:
        listed = list(self._listed()) if names else []
        usable = (name for name in listed if not self._shunned_note(name))
        building = (name for name in usable if self._tester.builds(self._plan(name, is_default=True)))
        default = next(building, None) if set(names) & set(listed) else None
        for name in names:
            self._rows[name] = self._tester.attempt(self._plan(name, name == default), asked=True)

    def _explore(self, names: Iterable[PlanName]) -> list[PlanName]:
        """Run plans that need no row if they decline, and give those that did not."""
        names = list(names)
        self._tester.build_ahead(names)
        for name in names:
            outcome = self._tester.attempt(self._plan(name), asked=False)
            if outcome.is_notable:
                self._rows[name] = outcome
        return [name for name in names if self._counts(name)]

    def _counts(self, name: PlanName) -> bool:
        """Whether a plan speaks for its engine: not if it declined, or if a rule blocks only its knobs."""
        status = self._rows[name].status if name in self._rows else Status.UNSUPPORTED
        if status is Status.BLOCKED:
            return self._builder.rule_against(replace(name, knobs=())) is not None
        return status is not Status.UNSUPPORTED

    def _engines(self, with_knobs: bool) -> None:
        """One config an engine: the heuristic's first that works, else no knobs, else the lowest ones."""
        listed = list(self._listed())
        self._tester.announce("listing the engines")
        engines = list(self._problem.engines())
        bases = {replace(name, knobs=()): name for name in self._rows if name and self._counts(name)}
        candidates = {engine: self._configs(engine, listed) for engine in engines if engine not in bases}
        while wave := [name for configs in candidates.values() for name in itertools.islice(configs, 1)]:
            for name in self._explore(wave):
                bases[replace(name, knobs=())] = name
                del candidates[replace(name, knobs=())]
        if with_knobs:
            for engine in engines:
                self._sample_knobs(bases.get(engine, engine), self._ranges(engine))

    def _configs(self, engine: PlanName, listed: list[PlanName]) -> Iterator[PlanName]:
        yield from (name for name in listed if name.knobs and name.engine == engine.engine)
        yield engine
        yield from itertools.islice(choices(engine, self._ranges(engine), ""), 1)

    def _ranges(self, engine: PlanName) -> tuple[KnobRange, ...]:
        if engine.engine not in self._knobs:
            self._knobs[engine.engine] = ()
            self._tester.announce(f"listing the knobs of {engine}")
            with suppress(Declined):
                self._knobs[engine.engine] = self._problem.knobs(engine)
        return self._knobs[engine.engine]

    def _sample_knobs(self, base: PlanName, ranges: tuple[KnobRange, ...]) -> None:
        wanted = self._options.knob_samples
        drawn = choices(base, ranges, f"{self._options.seed} {self._entry.case.id}")
        budget = itertools.islice(drawn, wanted * TRIES_A_SAMPLE)
        while wave := list(itertools.islice(budget, wanted)):
            wanted -= len(self._explore(wave))

    def _with_ranges(self, outcome: Outcome) -> Outcome:
        if (plan := outcome.plan) is None:
            return outcome
        ranges = self._knobs.get(plan.name.engine, ()) if self._options.plans == "knobs" else ()
        is_default = plan.is_default and outcome.status not in PASSED_OVER
        return replace(outcome, plan=replace(plan, knob_ranges=ranges, is_default=is_default))
