"""What a set of errata rules would have cost the run that they came from."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sweep.ops.conv.errata import Rule
from sweep.rows.row import Row
from sweep.rows.status import FINDINGS, Status
from sweep.triage.errata.evidence import Evidence, by_engine


@dataclass(frozen=True)
class Blocked:
    rule: Rule
    findings: list[Row]
    healthy: list[Row]


@dataclass(frozen=True)
class Change:
    """A default plan that is blocked."""

    default: Row
    successor: Row | None
    """The best-ranked plan left that the run saw pass."""


@dataclass(frozen=True)
class Cost:
    rules: list[Blocked] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    stranded: list[Row] = field(default_factory=list)
    """Default plans that passed, in cases of which several plans passed and all are blocked."""

    @property
    def healthy(self) -> int:
        return len({id(row) for each in self.rules for row in each.healthy})

    @property
    def times_us(self) -> list[tuple[float, float]]:
        """Before and after, of the changes for which both are known."""
        pairs = ((each.default["time_us"], (each.successor or {}).get("time_us")) for each in self.changes)
        return [(before, after) for before, after in pairs if before and after]


def cost_of(rules: Sequence[Rule], rows: Sequence[Row]) -> Cost:
    groups, cost = by_engine(rows), Cost()
    engines = {(rule.function, rule.engine) for rule in rules}
    evidence = {key: Evidence(groups.get(key, [])) for key in engines}
    for rule in rules:
        key = rule.function, rule.engine
        hit = [groups[key][place] for place in np.flatnonzero(evidence[key].blocked_by(rule))]
        findings = [row for row in hit if row["status"] in FINDINGS]
        cost.rules.append(Blocked(rule, findings, [row for row in hit if row["status"] == Status.PASSED]))
    blocked = {id(row): row for each in cost.rules for row in each.findings + each.healthy}
    left = defaultdict(list)
    for row in rows:
        if row["status"] == Status.PASSED and row["heuristic_rank"] is not None and id(row) not in blocked:
            left[_choice_key(row)].append(row)
    passed = [row for row in rows if row["status"] == Status.PASSED]
    tried = Counter(map(_choice_key, passed))
    spared = {_choice_key(row) for row in passed if id(row) not in blocked}
    for row in blocked.values():
        if row["is_default"]:
            if row["status"] == Status.PASSED and tried[case := _choice_key(row)] > 1 and case not in spared:
                cost.stranded.append(row)
            successor = min(left[_choice_key(row)], key=lambda each: each["heuristic_rank"], default=None)
            cost.changes.append(Change(row, successor))
    return cost


def _choice_key(row: Row) -> tuple[str, str, str]:
    return row["case_id"], row["api"], row["cudnn_label"]
