"""What must be said beside "no regression", so that it is not read as more than it is."""

from collections.abc import Iterator

import numpy as np

from sweep.analysis.arrays import among, reals
from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.compare.criteria import GOOD_COVERAGE, Criteria
from sweep.analysis.speed import RESOLUTION_US
from sweep.analysis.verdict import REGRESSIONS, Verdict
from sweep.report.content.coverage import without_result
from sweep.report.content.impact import time_change
from sweep.report.content.model_words import unproven, untested
from sweep.wording import count

LARGE_CHANGE = 0.10


def caveats_of(comparison: Comparison) -> Iterator[str]:
    """Clauses, each of which can follow "but"."""
    table, seen, criteria = comparison.table, comparison.counts(), comparison.criteria
    if comparison.gaps.unfinished or comparison.gaps.lost:
        yield "the results are incomplete"
    if failing := comparison.failing_left_out:
        verb = "was left out fails" if failing == 1 else "were left out fail"
        yield f"{count(failing, 'case')} that {verb} on {comparison.pairings[0].new.label}"
    if found := seen[Verdict.FOUND]:
        yield f"{count(found, 'plan')} that the base did not try {'fails' if found == 1 else 'fail'}"
    regressions = among(table["verdict"], REGRESSIONS)
    yield from tolerated(int((regressions & ~criteria.is_exposed(table)).sum()), "regression", criteria)
    if accepted := seen[Verdict.ACCEPTED]:
        yield f"{_are(accepted, 'regression')} accepted"
    if comparison.is_below_minimum or comparison.coverage < GOOD_COVERAGE * comparison.share_present:
        yield f"only {comparison.coverage_text}"
    elif 2 * seen[Verdict.MISSING] > seen.total():
        yield "most comparisons are missing a side"
    if comparison.selection and len(comparison.lacking):
        yield without_result(len(comparison.lacking), len(comparison.selection.cases))
    elif not (comparison.gaps.unfinished or comparison.gaps.lost):
        yield from unproven(comparison.models.answers)
    yield from untested(comparison.models.answers)
    unclear = table.select(["ratio", "base_time_us"]).filter(among(table["verdict"], [Verdict.UNCLEAR]))
    ratios = reals(unclear["ratio"])
    is_large = np.abs(np.log(ratios)) >= np.log1p(max(LARGE_CHANGE, comparison.effect))
    large = ratios[is_large & (np.abs(ratios - 1) * reals(unclear["base_time_us"]) > RESOLUTION_US)]
    if len(large):
        worst = large.max() if large.max() > 1 else large.min()
        yield f"{_are(len(large), 'large change')} unclear (up to {time_change(worst)})"


def tolerated(number: int, noun: str, criteria: Criteria) -> Iterator[str]:
    if number:
        yield f"{_are(number, noun)} below --fail-on {criteria.fail_on}"


def _are(number: int, noun: str) -> str:
    return f"{count(number, noun)} {'is' if number == 1 else 'are'}"
