"""What reaches users, in the sentence that every format leads with."""

from collections import Counter
from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, count_values
from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.harm import exposure_codes
from sweep.analysis.verdict import REGRESSIONS, Scope, Verdict
from sweep.cases.plan import NO_PLAN
from sweep.rows.exposure import Exposure
from sweep.rows.status import NOT_RUN, Status
from sweep.wording import count, one_line

_WHO_RUNS: dict[str, str] = {
    Exposure.DEFAULT: "default plans",
    Exposure.AUTOTUNE: "plans that an autotuner may pick",
    Exposure.FORCED: "plans that run only when forced",
}
_ENGINES_NAMED = 3
_COLUMNS = (
    "case_id",
    "scope",
    "verdict",
    "ratio",
    "function",
    "base_plan",
    "new_plan",
    "base_status",
    "new_status",
)


def impact_of_comparison(comparison: Comparison) -> str:
    table = comparison.table
    is_default = exposure_codes(table["exposure"]) == 0
    # A best plan is in another scope too.
    told = is_default & ~among(table["scope"], [Scope.BEST]) & ~among(table["verdict"], [Verdict.MISSING])
    defaults = table.select(_COLUMNS).filter(told)
    sentence = "; ".join([*_failures(defaults), *_speed(defaults)]) or "no default plan was compared"
    sentence = f"the results are incomplete. So far, {sentence}" if comparison.incomplete else sentence
    others = count_values(table["exposure"].filter(~is_default & among(table["verdict"], REGRESSIONS)))
    return f"{sentence[0].upper()}{sentence[1:]}.{_elsewhere(others, 'regression')}"


def impact_of_findings(findings: Mapping[tuple[str, str, str, str], int], checked_a_default: bool) -> str:
    """`findings` counts rows by exposure, function, plan and status."""
    engines, others = Counter[str](), Counter[str]()
    for (exposure, function, plan, status), rows in findings.items():
        if exposure in (Exposure.AUTOTUNE, Exposure.FORCED):
            others[exposure] += rows
        else:
            engines[_engine(function, plan, status)] += rows
    if engines:
        sentence = f"Default plans have {count(engines.total(), 'finding')} ({_named(engines)})."
    else:
        sentence = "No default plan failed." if checked_a_default else "No default plan was checked."
    return sentence + _elsewhere(others, "finding")


def who_runs(exposure: str) -> str:
    return _WHO_RUNS.get(exposure, "plans of an unknown exposure")


def _failures(defaults: pa.Table) -> Iterator[str]:
    """A regression that is accepted still reaches users, so it counts here."""
    known = among(defaults["verdict"], [Verdict.STILL_FAILING])
    base_passed = among(defaults["base_status"], [Status.PASSED])
    worse = among(defaults["verdict"], [*REGRESSIONS, Verdict.ACCEPTED])
    lost = worse & among(defaults["new_status"], NOT_RUN)
    broke = worse & ~lost & ~among(defaults["new_status"], [Status.PASSED])
    found = among(defaults["verdict"], [Verdict.FOUND])
    if not found.all() and not broke.any():
        yield f"no default plan broke in {_cases(defaults.filter(~found))}"
    for marks, words, plan in (
        (broke, "default plans broke in {}", "new_plan"),
        (known & ~base_passed, "default plans fail on both sides in {}", "new_plan"),
        (known & base_passed, "default plans vary in {} that the base may have passed by chance", "new_plan"),
        (found, "default plans fail in {} that the base did not try", "new_plan"),
        (lost, "the default plan is lost in {}", "base_plan"),
    ):
        if len(rows := defaults.filter(marks)):
            engines = Counter[str]()
            groups = rows.group_by(["function", plan, "new_status"]).aggregate([([], "count_all")])
            for group in groups.to_pylist():
                engines[_engine(group["function"], group[plan], group["new_status"])] += group["count_all"]
            yield f"{words.format(_cases(rows))} ({_named(engines)})"


def _speed(defaults: pa.Table) -> Iterator[str]:
    timed = defaults.filter(pc.field("ratio") > 0)
    if not len(timed):
        return
    overall = f"overall, default plans take {time_change(pc.exp(pc.mean(pc.ln(timed['ratio']))).as_py())}"
    slower = timed.filter(among(timed["verdict"], [Verdict.SLOWER, Verdict.ACCEPTED]))
    if not len(slower):
        yield f"{overall}, and no case counts as slower"
        return
    (worst,) = slower.take(pc.select_k_unstable(slower, 1, [("ratio", "descending")])).to_pylist()
    where = f"{_engine(worst['function'], worst['new_plan'])}, case {one_line(worst['case_id'][:8])}"
    yield f"{overall}, and the worst slowdown is {worst['ratio'] - 1:,.1%} ({where})"


def time_change(ratio: float) -> str:
    size = f"{abs(ratio - 1):,.1%}"
    return "the same time" if size == "0.0%" else f"{size} {'more' if ratio > 1 else 'less'} time"


def _elsewhere(others: Counter[str], noun: str) -> str:
    parts = [f"{count(others[name], noun)} in {who}" for name, who in _WHO_RUNS.items() if others[name]]
    return f" Beyond default plans: {', and '.join(parts)}." if parts else ""


def _cases(rows: pa.Table) -> str:
    return count(pc.count_distinct(rows["case_id"]).as_py(), "case")


def _engine(function: str, plan: str, status: str | None = None) -> str:
    engine = function if plan == NO_PLAN else f"{function} {plan.partition('_')[0]}"
    return one_line(f"{engine}: {status}" if status else engine, 60)


def _named(engines: Counter[str]) -> str:
    names = sorted(engines, key=lambda name: (-engines[name], name))
    rest = len(names) - _ENGINES_NAMED
    return ", ".join(names[:_ENGINES_NAMED]) + (f", and {count(rest, 'more engine')}" if rest > 0 else "")
