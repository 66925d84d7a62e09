"""Rules that spare the plans that a run saw pass, and so may miss failing shapes that it lacked.

Each finding starts as the narrowest rule that every reader applies to it. Rules are merged while that blocks
no further plan that passed. A condition that then spares no such plan is dropped: nothing shows that the
engine is sound beyond it.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sweep.cases.plan import parse_plan
from sweep.cases.tensor import Dims
from sweep.ops.conv.errata import ANY, Rule
from sweep.rows.row import Row
from sweep.rows.status import FINDINGS, Status
from sweep.triage.errata.evidence import Evidence, by_engine, frontend_view, our_view


def narrow_rules(rows: Iterable[Row], with_shapes: bool = True) -> list[Rule]:
    """`rows` are those of one GPU model. The rules have no names yet."""
    rules = []
    for group in by_engine(rows).values():
        if findings := [row for row in group if row["status"] in FINDINGS]:
            healthy = Evidence([row for row in group if row["status"] == Status.PASSED])
            rules += _generalised({_narrowest(row, with_shapes) for row in findings}, healthy)
    return rules


def _narrowest(row: Row, with_shapes: bool) -> Rule:
    version = row["cudnn_version_number"]
    (our_input, our_filter), (their_input, their_filter) = our_view(row), frontend_view(row)
    # No reader compares the batch with what we mean by it, even where the numbers happen to agree.
    input = _shared((ANY, *our_input[1:]), their_input)
    return Rule(
        name="",
        function=row["function"],
        engine=row["engine"],
        knobs=parse_plan(row["plan"]).knobs,
        version_start=version or 0,
        version_end=version + 1 if version else None,
        input_shape=input if with_shapes else None,
        filter_shape=_shared(our_filter, their_filter) if with_shapes else None,
    )


def _shared(first: Dims | None, second: Dims | None) -> Dims | None:
    """The common end of two shapes. In cudnn-frontend a wildcard cancels every size before it."""
    if first is None or second is None:
        return None
    places = enumerate(zip(first, second, strict=True), 1)
    wild = max((place for place, (a, b) in places if a != b or a == ANY), default=0)
    return (ANY,) * wild + first[wild:] if wild < len(first) else None


def _covering(first: Rule, second: Rule) -> Rule:
    ends = first.version_end, second.version_end
    return replace(
        first,
        knobs=tuple(knob for knob in first.knobs if knob in second.knobs),
        version_start=min(first.version_start, second.version_start),
        version_end=max(ends[0], ends[1]) if ends[0] and ends[1] else None,
        input_shape=_shared(first.input_shape, second.input_shape),
        filter_shape=_shared(first.filter_shape, second.filter_shape),
    )


def _generalised(narrowest: set[Rule], healthy: Evidence) -> list[Rule]:
    lost_anyway = functools.reduce(lambda a, b: a | b, map(healthy.blocked_by, narrowest))

    @functools.cache
    def is_harmless(rule: Rule) -> bool:
        return not (healthy.blocked_by(rule) & ~lost_anyway).any()

    rules = _merged(sorted(narrowest, key=repr), is_harmless)
    return _merged([_without_idle_conditions(rule, is_harmless) for rule in rules], is_harmless)


def _merged(rules: Sequence[Rule], is_harmless: Callable[[Rule], bool]) -> list[Rule]:
    kept: list[Rule] = []
    for rule in rules:
        for place, other in enumerate(kept):
            if is_harmless(both := _covering(other, rule)):
                kept[place] = both
                break
        else:
            kept.append(rule)
    return kept


def _without_idle_conditions(rule: Rule, is_harmless: Callable[[Rule], bool]) -> Rule:
    if is_harmless(wider := replace(rule, input_shape=None)):
        rule = wider
    if is_harmless(wider := replace(rule, filter_shape=None)):
        rule = wider
    for knob in rule.knobs:
        if is_harmless(wider := replace(rule, knobs=tuple(other for other in rule.knobs if other != knob))):
            rule = wider
    return rule
