"""The rules of one errata file, with all that is known about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sweep.ops.conv.errata import Rule
from sweep.triage.errata.causes import Cause, Finding, causes_of, findings_of
from sweep.triage.errata.cost import Blocked, Cost, cost_of
from sweep.triage.errata.evidence import COLUMNS, why_no_rule
from sweep.triage.errata.frameworks import Framework
from sweep.triage.errata.kept import Kept
from sweep.triage.errata.narrow import narrow_rules
from sweep.triage.errata.rules import protecting_rules, tidied


@dataclass(frozen=True)
class Export:
    own: list[Blocked]
    """The rules that come from the run."""
    kept: list[tuple[Kept, Blocked | None]]
    cost: Cost
    """Of both together."""
    causes: list[Cause]
    beyond: list[Finding]
    """What no rule can block."""
    merged: list[int]
    """The run's versions, if it has several and the rules name none."""

    @property
    def engines(self) -> set[tuple[str, int]]:
        """The functions and engines that any rule of the file names."""
        return {(each.rule.function, each.rule.engine) for each in self.cost.rules}

    def causes_of(self, rule: Rule) -> list[Cause]:
        return [
            cause
            for cause in self.causes
            if (cause.function, cause.engine) == (rule.function, rule.engine)
            and (set(cause.knobs) <= set(rule.knobs) or set(rule.knobs) <= set(cause.knobs))
            and any(rule.holds_on(version) for version in cause.bad)
        ]


def export(
    table: pa.Table,
    framework: Framework,
    kept: Sequence[Kept] = (),
    *,
    narrow: bool = False,
    any_version: bool = False,
) -> Export:
    """`table` has `CAUSE_COLUMNS`, and the plans that ran on one GPU model."""
    rows, findings = table.select(COLUMNS).to_pylist(), findings_of(table)
    causes = causes_of(findings, table, rows)
    rules = narrow_rules(rows, framework.matches_shapes) if narrow else protecting_rules(causes)
    versions = set[int]()
    if rules and (any_version or not framework.matches_versions):
        versions = {row["cudnn_version_number"] for row in rows} - {None}
        rules = [replace(rule, version_start=0, version_end=None) for rule in rules]
    rules = tidied(rules)
    theirs = [each.rule for each in kept]
    if not framework.matches_shapes:
        theirs = [rule and replace(rule, input_shape=None, filter_shape=None) for rule in theirs]
    cost = cost_of([*rules, *filter(None, theirs)], rows)
    costed = iter(cost.rules[len(rules) :])
    return Export(
        own=cost.rules[: len(rules)],
        kept=[(each, next(costed) if rule else None) for each, rule in zip(kept, theirs, strict=True)],
        cost=cost,
        causes=causes,
        beyond=[(row, fault) for row, fault in findings if why_no_rule(row)],
        merged=sorted(versions) if len(versions) > 1 else [],
    )
