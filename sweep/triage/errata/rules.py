"""Rules that cover the causes of a run's findings.

A rule can name an engine, knobs and sizes, but no padding, stride, type or layout, and those are what
faults depend on. So these rules name no size, and a knob only where the catalogue does.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace

from sweep.ops.conv.errata import Rule
from sweep.triage.errata.causes import Cause


def protecting_rules(causes: Iterable[Cause]) -> list[Rule]:
    """They have no names yet."""
    alike = defaultdict(list)
    for cause in causes:
        alike[cause.function, cause.engine, cause.knobs].append(cause)
    return [
        Rule("", *key, start, end)
        for key, some in sorted(alike.items())
        for start, end in _ranges({v for each in some for v in each.bad}, right_versions(some))
    ]


def right_versions(causes: Sequence[Cause]) -> frozenset[int]:
    return frozenset.intersection(*(cause.right for cause in causes))


def _ranges(bad: Set[int], right: Set[int]) -> Iterator[tuple[int, int | None]]:
    """From the first bad version to the last. One that nobody tried between them counts as bad."""
    if 0 in bad:
        yield 0, None
        return
    start, last = min(bad), max(bad)
    for gap in sorted(version for version in right if start < version < last):
        if any(start <= version < gap for version in bad):
            yield start, gap
        start = gap + 1
    yield start, last + 1


def tidied(rules: Iterable[Rule]) -> list[Rule]:
    """With names, and without a rule that another makes idle."""
    distinct = list(dict.fromkeys(rules))
    kept = [rule for rule in distinct if not any(o is not rule and covers(o, rule) for o in distinct)]
    stems = [f"{rule.function}-eng{rule.engine}" for rule in kept]
    totals, seen, named = Counter(stems), Counter[str](), []
    for rule, stem in zip(kept, stems, strict=True):
        seen[stem] += 1
        named.append(replace(rule, name=f"{stem}-{seen[stem]}" if totals[stem] > 1 else stem))
    return named


def covers(wide: Rule, rule: Rule) -> bool:
    """Whether `wide` surely blocks all that `rule` does."""
    return (
        (wide.function, wide.engine) == (rule.function, rule.engine)
        and set(wide.knobs) <= set(rule.knobs)
        and wide.input_shape in (None, rule.input_shape)
        and wide.filter_shape in (None, rule.filter_shape)
        and wide.version_start <= rule.version_start
        and (wide.version_end is None or wide.version_end >= (rule.version_end or float("inf")))
    )
