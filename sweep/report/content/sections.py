"""A report's findings in words: a section an outcome, and in it a card an engine."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import reals
from sweep.analysis.findings.groups import Group, Index, group_findings
from sweep.analysis.harm import NOT_URGENT, gravity, harm
from sweep.analysis.speed import CONFIDENCE
from sweep.analysis.verdict import OTHER_FAILURES, Scope, Verdict
from sweep.cases.plan import NO_PLAN
from sweep.report.commands import Results
from sweep.report.content.entries import commands_of, tone, varying_columns
from sweep.report.content.kernel_words import changes_text
from sweep.report.content.known_words import known_text
from sweep.report.content.names import names_in, some_names
from sweep.wording import count, figure, one_line, times

EXAMPLES = 3
_LONGEST_DETAIL = 400

MEANINGS: dict[str, str] = {
    "broke": "fails in the new version, and in the base did not, or only under rarer conditions",
    "lost": "had a passing plan, and has none",
    "slower": "takes longer, beyond the smallest effect and the noise",
    "accepted": "a regression that the file of accepted findings lists",
    "still_failing": "fails in both versions",
    "found": "fails, and was not tried in the base, so it may be no regression",
    "fixed": "failed in the base, and passes",
    "gained": "had no passing plan, and has one",
    "faster": "takes less time, beyond the smallest effect and the noise",
    "unclear": "the rounds neither show a change of speed nor rule one out",
    "missing": "one side did not try it",
    "same": "passes in both, at the same speed",
    "passed": "checked, and right",
    "unsupported": "the library declined it",
    "blocked": "an errata rule forbids it",
    "out_of_memory": "it does not fit on the device",
    "skipped": "a cap or a budget cut it",
    "wrong": "differs from the reference",
    "out_of_bounds": "wrote outside its output",
    "nondeterministic": "varies, though it claims not to",
    "crashed": "killed its process or its CUDA context",
    "timeout": "ran past the time limit",
    "error": "failed in another way",
    "flaky": "failed once, and not again alone",
}
_ALSO_GROUPED = (Verdict.ACCEPTED, *OTHER_FAILURES, Verdict.FIXED, Verdict.GAINED, Verdict.FASTER)


@dataclass(frozen=True)
class Example:
    case_spec: str
    plan: str
    detail: str
    command: str
    names: str
    kernels: str


@dataclass(frozen=True)
class Card:
    title: str
    size: str
    names: str
    """The models and layers of its cases."""
    traits: tuple[str, ...]
    contrast: str
    kernels: str
    """How its rows' kernels differ from the base's."""
    known: str
    """The fault of the catalogue that they all are, or empty."""
    examples: tuple[Example, ...]
    members: Index
    """Places among the report's entries."""
    exposure: str
    harm: int
    """Its rank, from 0 for the worst."""

    @property
    def is_urgent(self) -> bool:
        return self.harm < NOT_URGENT


@dataclass(frozen=True)
class Section:
    outcome: str
    rows: int
    cards: tuple[Card, ...]

    @property
    def is_urgent(self) -> bool:
        """Whether it has a regression, a finding, or a default plan that fails on both sides."""
        return self.cards[0].is_urgent

    @property
    def meaning(self) -> str:
        return MEANINGS.get(self.outcome, "a status of a later release of cudnn-sweep")


def sections_of(entries: pa.Table, rows: pa.Table, results: Results, is_narrowed: bool) -> list[Section]:
    """`rows` are those of the new side, or of the only one. Sections and cards are ordered by harm."""
    present = pc.unique(entries["outcome"]).to_pylist()
    outcomes = [outcome for outcome in present if tone(outcome) == "bad" or outcome in _ALSO_GROUPED]
    places = np.flatnonzero(pc.is_in(entries["outcome"], pa.array(outcomes, pa.string())))
    findings = entries.take(places).combine_chunks()
    varying = varying_columns(entries, "cudnn_label")
    cards: dict[str, list[Card]] = {outcome: [] for outcome in outcomes}
    ranks = harm(findings["outcome"], findings["exposure"])
    is_compared = "kernel_change" in findings.column_names
    groups = group_findings(_blamed(findings), rows)
    for group in sorted(groups, key=lambda group: (ranks[group.members[0]], *_gravity(group, findings))):
        card = Card(
            title=_title(group, varying),
            size=_size(group),
            names=names_in(findings.select(["names"]).take(group.members)),
            traits=(*group.shared.traits, *group.shared.knobs),
            contrast=_contrast(group) + " Only the cases chosen count." * is_narrowed,
            kernels=changes_text(findings["kernel_change"].take(group.members)) if is_compared else "",
            known=known_text(group.known_fault),
            examples=_examples(findings.take(group.members[:EXAMPLES]), results),
            members=places[group.members],
            exposure=group.exposure,
            harm=int(ranks[group.members[0]]),
        )
        cards[group.outcome].append(card)
    return [Section(name, sum(len(c.members) for c in some), tuple(some)) for name, some in cards.items()]


def _gravity(group: Group, findings: pa.Table) -> tuple[int, float]:
    """Within a rank: silent faults before loud ones, then the largest change of speed."""
    ratios = reals(findings["ratio"].take(group.members)) if "ratio" in findings.column_names else np.ones(1)
    return gravity(group.status), -float(np.nan_to_num(np.abs(np.log(ratios))).max())


def _blamed(findings: pa.Table) -> pa.Table:
    """With the plan and the status that the outcome is about."""
    plan, status = findings["plan"], findings["status"]
    if "base_plan" in findings.column_names:
        fixed = pc.equal(findings["outcome"], str(Verdict.FIXED))
        gone = pc.or_(fixed, pc.equal(plan, NO_PLAN).fill_null(True))
        # Where the best plan is another and slower, the runner-up has done nothing wrong.
        best = pc.equal(findings["scope"], str(Scope.BEST))
        gone = pc.or_(gone, pc.and_(best, pc.greater(findings["ratio"], 1).fill_null(False)))
        plan = pc.coalesce(pc.if_else(gone, findings["base_plan"], plan), plan)
        status = pc.if_else(fixed, findings["base_status"], status)
    kept = findings.select(["outcome", "cudnn_label", "api", "gpu_name", "function", "case_id", "exposure"])
    kept = kept.append_column("message", findings["detail"]).append_column(
        "known_fault", findings["known_fault"]
    )
    return kept.append_column("plan", plan).append_column("status", status.fill_null("not run"))


def _title(group: Group, varying: list[str]) -> str:
    title = f"{group.function} {'with no plan' if group.engine == NO_PLAN else group.engine}"
    status = f"{'was ' * (group.outcome == Verdict.FIXED)}{group.status}"
    if how := ", ".join(
        filter(None, [status * (group.status not in (group.outcome, "passed")), group.symptom])
    ):
        title += f": {how}"
    return f"{title} ({', '.join(getattr(group, name) for name in ('exposure', *varying))})"


def _size(group: Group) -> str:
    rows = len(group.members)
    return count(group.cases, "case") + (f" in {rows:,} rows" if rows > group.cases else "")


def _contrast(group: Group) -> str:
    shared, where = group.shared, "any engine" if group.engine == NO_PLAN else "this engine"
    if not shared.others_ran:
        return f"No other case ran on {where}, so there is nothing to contrast it with."
    if not shared.others:
        return f"The {count(shared.others_ran, 'other case')} that ran on {where} failed too."
    others = f"{count(shared.others, 'other case')} that passed on {where}"
    if shared.traits:
        alike = f"{shared.others_alike:,}" if shared.others_alike else "none"
        return f"Of the {others}, {alike} {'have' if shared.others_alike > 1 else 'has'} all of these."
    if group.cases > 1:
        return f"No trait sets them apart from the {others}."
    return f"{count(shared.others, 'other case')} passed on {where}."


def _examples(entries: pa.Table, results: Results) -> tuple[Example, ...]:
    examples = []
    for row, command in zip(entries.to_pylist(), commands_of(entries, results), strict=True):
        plans = dict.fromkeys(plan for plan in (row.get("base_plan"), row["plan"]) if plan)
        detail = one_line(row["detail"] or "", _LONGEST_DETAIL)
        if row.get("ratio"):
            change = f"{figure(row['base_time_us'])} → {figure(row['time_us'], ' µs')}"
            interval = f"{times(row['ratio_low'])} to {times(row['ratio_high'])}"
            detail = f"{times(row['ratio'])} ({CONFIDENCE:.0%} interval {interval}), {change}: {detail}"
        names, kernels = some_names(row["names"] or []), row["kernel_detail"] or ""
        examples.append(Example(row["case_spec"], " → ".join(plans), detail, command, names, kernels))
    return tuple(examples)
