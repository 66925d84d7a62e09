"""What a file's rules cover, leave open and cost, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sweep.backends.cudnn.library import version_text
from sweep.catalogue.fault import LEGACY
from sweep.ops.conv.errata import Rule
from sweep.ops.registry import operations
from sweep.triage.errata.causes import Cause, Knobs
from sweep.triage.errata.cost import Blocked, Cost
from sweep.triage.errata.evidence import why_no_rule
from sweep.triage.errata.export import Export
from sweep.triage.errata.rules import right_versions
from sweep.wording import count, counts, figure, times

MOST_LISTED = 20


def summary_lines(export: Export) -> Iterator[str]:
    for each in export.own[:MOST_LISTED]:
        yield _rule_line(each)
        yield from (f"    {remark}" for remark in remarks(each.rule, export))
    if unlisted := export.own[MOST_LISTED:]:
        yield f"  and {len(unlisted):,} more, whose comments in the file say what they leave open"
    for kept, blocked in export.kept:
        name = kept.fields.get("rule_id", "a rule")
        yield f"{_rule_line(blocked) if blocked else f'  {name}: its cost is not known'}; {kept.origin}"
    yield from _cost_lines(export.cost)
    yield from _open_lines(export)


def statuses(blocked: Blocked) -> str:
    return counts(Counter(row["status"] for row in blocked.findings))


def remarks(rule: Rule, export: Export) -> Iterator[str]:
    causes = export.causes_of(rule)
    for cause in causes:
        yield _cause_line(cause)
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


def _cause_line(cause: Cause) -> str:
    if fault := cause.fault:
        knobs = f", with {', '.join(_knob_words(cause.knobs))}" if cause.knobs else ""
        needs = "needs" if fault.established else "was seen with"
        return f"Known fault {fault.id}{knobs}, which {needs}: {fault.condition}. {fault.workaround}"
    if shared := (*cause.shared.traits, *cause.shared.knobs):
        return f"Cause not known. The findings share: {'; '.join(shared)}."
    return "Cause not known; `shrink` shows what it needs."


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
            f"  Time lost: one call of each of {count(len(pairs), 'case')} takes {figure(after)} us in all, "
            f"not {figure(before)} us; at worst {worst}."
        )
    if unknown := sum(change.successor is None for change in cost.changes):
        yield f"  For {unknown:,} of them the run timed no successor; plans=heuristic does."
    if stranded := {row["case_id"] for row in cost.stranded}:
        yield (
            f"  warning: in {count(len(stranded), 'case')} every plan that passed is blocked, so a "
            f"framework may find no engine, as in: {cost.stranded[0]['case_spec']}"
        )


def _open_lines(export: Export) -> Iterator[str]:
    ruled = {(each.rule.function, each.rule.engine) for each in export.own}
    for cause in export.causes:
        if cause.fault and (cause.function, cause.engine) not in ruled:
            yield f"  OPEN: {cause.function} engine {cause.engine} has {cause.fault.id} too, and no rule."
    for fault in dict.fromkeys(cause.fault for cause in export.causes):
        if fault and any(LEGACY in plans for plans in fault.seen_on.values()):
            yield f"  OPEN: the legacy API has {fault.id} too, and reads no errata file."
    for reason, number in Counter(why_no_rule(row) for row, _ in export.beyond).items():
        yield f"  Not blocked: {count(number, 'finding')}, since {reason}."
    for fault, number in Counter(fault for _, fault in export.beyond).items():
        if fault:
            yield f"    Known fault {fault.id}, in {number:,} of them. {fault.workaround}"
    failed = {row["op"] for row, _ in export.beyond}
    for operation in (each for each in operations() if each.name in failed and each.workarounds):
        yield f"  To avoid a faulty plan of {operation.name}:"
        yield from (f"    {workaround}" for workaround in operation.workarounds)
