"""What a file's rules cover, leave open and cost, in words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from sweep.backends.cudnn.library import version_text
from sweep.catalogue.fault import LEGACY, KnownFault
from sweep.ops.conv.errata import Rule
from sweep.ops.registry import operations
from sweep.rows.status import Status
from sweep.triage.errata.causes import Cause, Knobs
from sweep.triage.errata.cost import Blocked, Change, Cost
from sweep.triage.errata.evidence import why_no_rule
from sweep.triage.errata.export import Export
from sweep.triage.errata.rules import right_versions
from sweep.wording import count, counts, figure, times

MOST_LISTED = 20
_ADVISED = re.compile(r"\buse engines? ((?:\d+|, | or | and )+)", re.IGNORECASE)
_BLOCKING = re.compile(r"^Block [\w ]+ with `errata`\.$|, or block [\w ]+ with `errata`")


def summary_lines(export: Export) -> Iterator[str]:
    def topic(blocked: Blocked) -> tuple[object, ...]:
        rule = blocked.rule
        faults = {cause.fault for cause in export.causes_of(rule)}
        return rule.function, rule.engine, faults, list(_scope_lines(rule, export))

    # Rules that differ only in a knob's value share their remarks.
    for _, group in groupby(export.own[:MOST_LISTED], topic):
        alike = list(group)
        yield from map(_rule_line, alike)
        yield from (f"    {remark}" for remark in remarks([each.rule for each in alike], export))
    if unlisted := export.own[MOST_LISTED:]:
        yield f"  and {len(unlisted):,} more, whose comments in the file say what they leave open"
    for kept, blocked in export.kept:
        name = kept.fields.get("rule_id", "a rule")
        yield f"{_rule_line(blocked) if blocked else f'  {name}: its cost is not known'}; {kept.origin}"
    if export.merged:
        yield (
            f"  warning: the rules come from {_and(map(version_text, export.merged))} together and hold on "
            "any version, though a release may number its engines differently. Name the version that you "
            "load, as in RUN:VERSION."
        )
    yield from _cost_lines(export.cost)
    yield from _stranded_lines(export.cost)
    yield from _open_lines(export)


def statuses(blocked: Blocked) -> str:
    return counts(Counter(row["status"] for row in blocked.findings))


def remarks(rules: Sequence[Rule], export: Export) -> Iterator[str]:
    """Of rules with the same engine, faults and versions."""
    by_fault = defaultdict(list)
    for cause in dict.fromkeys(cause for rule in rules for cause in export.causes_of(rule)):
        by_fault[cause.fault].append(cause)
    yield from (_cause_line(causes, export) for causes in by_fault.values())
    yield from _scope_lines(rules[0], export)


def _scope_lines(rule: Rule, export: Export) -> Iterator[str]:
    causes = export.causes_of(rule)
    if any(rule.input_shape or rule.filter_shape or set(rule.knobs) - set(each.knobs) for each in causes):
        yield (
            f"OPEN: nothing shows that the fault needs {_conditions(rule)}. Engine {rule.engine} still runs "
            "other layers, which may fail too. Without --narrow they are covered."
        )
    elif any(cause.fault and not cause.knobs for cause in causes):
        yield "No rule can name the cause, so the whole engine is blocked."
    elif any(not cause.fault for cause in causes):
        yield "No shape or knob is known to be safe, so the whole engine is blocked."
    if rule.version_end and causes:
        yield _end_line(rule.version_end, causes)


def _cause_line(causes: Sequence[Cause], export: Export) -> str:
    """They have one fault."""
    cause = causes[0]
    if fault := cause.fault:
        choices = [", ".join(_knob_words(each.knobs)) for each in causes]
        knobs = f", with {' or '.join(choices)}" if all(choices) else ""
        needs = "needs" if fault.established else "was seen with"
        line = f"Known fault {fault.id}{knobs}, which {needs}: {fault.condition}."
        return f"{line} {_workaround(fault, export)}".rstrip()
    if shared := (*cause.shared.traits, *cause.shared.knobs):
        return f"Cause not known. The findings share: {'; '.join(shared)}."
    return "Cause not known; `shrink` shows what it needs."


def _workaround(fault: KnownFault, export: Export) -> str:
    """The catalogue's, apart from `errata` itself. It may advise an engine that this file blocks."""
    advice = _BLOCKING.sub("", fault.workaround)
    advised = (int(word) for words in _ADVISED.findall(advice) for word in re.findall(r"\d+", words))
    if barred := [f"engine {engine}" for engine in advised if (fault.function, engine) in export.engines]:
        return f"{advice} But this file also blocks {_and(barred)}, so do not count on that."
    return advice


def _and(words: Iterable[str]) -> str:
    return " and ".join(words)


def _end_line(end: int, causes: Sequence[Cause]) -> str:
    if later := [version for version in right_versions(causes) if version >= end]:
        right = version_text(min(later))
        return f"Ends before {version_text(end)}. The next version known to be right is {right}."
    return (
        f"Ends with {version_text(end - 1)}: a later cuDNN is NOT protected, and may have the fault too. "
        "Sweep it, or use --any-version."
    )


def _knob_words(knobs: Knobs) -> list[str]:
    return [f"k{knob}={value}" for knob, value in knobs]


def _conditions(rule: Rule) -> str:
    words = _knob_words(rule.knobs)
    for name, shape in (("input", rule.input_shape), ("filter", rule.filter_shape)):
        words += [f"{name} {'x'.join(map(str, shape)).replace('-1', '*')}"] if shape else []
    return ", ".join(words) or "the whole engine"


def _versions(rule: Rule) -> str:
    first, end = rule.version_start, rule.version_end
    if not end:
        return f"{version_text(first)} and later" if first else "any version"
    return version_text(first) + (f" to before {version_text(end)}" if end != first + 1 else "")


def _rule_line(blocked: Blocked) -> str:
    rule, found = blocked.rule, statuses(blocked) or "no finding of this run"
    scope = f"{_versions(rule)}, {_conditions(rule)}"
    return f"  {rule.name} ({scope}): blocks {found}, and {len(blocked.healthy):,} that passed"


def _cost_lines(cost: Cost) -> Iterator[str]:
    yield f"  Healthy plans also blocked: {cost.healthy:,}. Default plans that change: {len(cost.changes):,}."
    if pairs := cost.times_us:
        before, after = map(sum, zip(*pairs, strict=True))
        worst = times(max(after / before for before, after in pairs))
        yield (
            f"  Time {'saved' if after < before else 'lost'}: one call of each of "
            f"{count(len(pairs), 'case')} takes {figure(after)} us in all, not {figure(before)} us; "
            f"at worst {worst}."
        )
    for reason, number in Counter(filter(None, map(_why_no_time, cost.changes))).items():
        yield f"  For {number:,} of them {reason}."


def _stranded_lines(cost: Cost) -> Iterator[str]:
    if not (stranded := {row["case_id"] for row in cost.stranded}):
        return
    example = cost.stranded[0]
    yield (
        f"  warning: in {count(len(stranded), 'case')} every plan that passed is blocked, so a "
        f"framework may find no engine, as in: {example['case_spec']}"
    )
    names = [
        b.rule.name for b in cost.rules if any(row["case_id"] == example["case_id"] for row in b.healthy)
    ]
    yield f"    The plans of that case are blocked by {', '.join(names)}."


def _why_no_time(change: Change) -> str | None:
    if not (change.successor and change.successor["time_us"]):
        return "the run timed no successor; plans=heuristic does"
    if change.default["status"] != Status.PASSED:
        return "the default plan failed, so it has no time to compare"
    return None if change.default["time_us"] else "the run did not time the default plan"


def _open_lines(export: Export) -> Iterator[str]:
    ruled = {(each.rule.function, each.rule.engine) for each in export.own}
    for cause in export.causes:
        if cause.fault and (cause.function, cause.engine) not in ruled:
            yield f"  OPEN: {cause.function} engine {cause.engine} has {cause.fault.id} too, and no rule."
    for fault in dict.fromkeys(cause.fault for cause in export.causes):
        if fault and any(LEGACY in plans for plans in fault.seen_on.values()):
            yield f"  OPEN: the legacy API has {fault.id} too, and reads no errata file."
    by_reason = defaultdict[str | None, Counter[KnownFault | None]](Counter)
    for row, fault in export.beyond:
        by_reason[why_no_rule(row)][fault] += 1
    for reason, faults in by_reason.items():
        yield f"  Not blocked: {count(faults.total(), 'finding')}, since {reason}."
        for fault, number in faults.items():
            if fault:
                advice = _workaround(fault, export)
                yield f"    Known fault {fault.id}, in {number:,} of them. {advice}".rstrip()
    failed = {row["op"] for row, _ in export.beyond}
    for operation in (each for each in operations() if each.name in failed and each.workarounds):
        yield f"  To avoid a faulty plan of {operation.name}:"
        yield from (f"    {workaround}" for workaround in operation.workarounds)
