"""A seeded sample of an engine's knob choices, whose ranges multiply to far too many to run."""

import hashlib
import itertools
import math
import random
from collections.abc import Iterator

from sweep.cases.case import Case
from sweep.cases.plan import PlanName
from sweep.rows.outcome import KnobRange, Plan

Knobs = tuple[tuple[int, int], ...]
SPLIT_KNOB, UNSPLIT = "split_k", 0.7
FEW_GROUPS = 8


def values_of(knob: KnobRange) -> range:
    return range(knob.minimum, max(knob.minimum, knob.maximum) + 1, max(knob.stride, 1))


def choices(base: PlanName, knobs: tuple[KnobRange, ...], salt: str) -> Iterator[PlanName]:
    """Distinct choices, ends of ranges first: all at one end, then one knob of `base` at a time, then any.

    Most random choices are declined, so half of them change just one knob of the base.
    """
    ranges = {knob.number: values_of(knob) for knob in knobs}
    start = {number: values[0] for number, values in ranges.items()} | dict(base.knobs)
    draw = random.Random(hashlib.sha256(f"{salt} {base.engine}".encode()).digest())
    ends = [start | {number: values[end]} for number, values in ranges.items() for end in (0, -1)]
    draw.shuffle(ends)
    corners = [{number: values[end] for number, values in ranges.items()} for end in (0, -1)]

    def any_choice() -> dict[int, int]:
        changed = list(ranges) if draw.random() < 0.5 else [draw.choice(list(ranges))]
        return start | {number: draw.choice(ranges[number]) for number in changed}

    seen: set[Knobs] = {base.knobs, ()}
    tries = min(1000, 20 * math.prod(map(len, ranges.values()))) if ranges else 0
    for choice in itertools.chain(corners, ends, (any_choice() for _ in range(tries))):
        if (pairs := tuple(sorted(choice.items()))) not in seen:
            seen.add(pairs)
            yield PlanName(engine=base.engine, knobs=pairs)


def _drawn(knob: KnobRange, draw: random.Random) -> int:
    """How many ways a sum is split picks few kernels, and a large number makes plans slow."""
    values = values_of(knob)
    if not knob.name.startswith(SPLIT_KNOB):
        return draw.choice(values)
    if 1 in values and draw.random() < UNSPLIT:
        return 1
    return values[int((len(values) + 1) ** draw.random()) - 1]


def has_drawn_split(plan: Plan) -> bool:
    """Whether it splits its sums in a way that the heuristic did not choose. The known hangs all do."""
    splits = (value for name, value in plan.named_knobs.items() if name.startswith(SPLIT_KNOB))
    return plan.heuristic_rank is None and any(value > 1 for value in splits)


def floods_the_host(plan: Plan, case: Case) -> bool:
    """With this knob, an FFT engine's call can take the host tens of milliseconds for each group."""
    return plan.named_knobs.get("multiply") == 1 and case.columns().get("groups", 1) > FEW_GROUPS


def neighbour(base: PlanName, knobs: tuple[KnobRange, ...], draw: random.Random) -> PlanName:
    """The plan with one, two or all knobs drawn anew. Any that it does not set are drawn too."""
    kept = dict(base.knobs)
    for knob in draw.sample(knobs, min(len(knobs), draw.choice((1, 1, 1, 2, 2, len(knobs))))):
        kept.pop(knob.number, None)
    values = {knob.number: _drawn(knob, draw) for knob in knobs} | kept
    return PlanName(engine=base.engine, knobs=tuple(sorted(values.items())))
