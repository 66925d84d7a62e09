"""Apply the user's acceptances to a comparison, and tell which of them did nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import among, replaced
from sweep.analysis.compare.accepted import MATCHED_COLUMNS, SHORTEST_ID, Acceptance
from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.harm import by_harm
from sweep.analysis.verdict import OTHER_FAILURES, REGRESSIONS, Verdict
from sweep.cases.names import model_of
from sweep.wording import count, one_line, times

_LINES_NAMED = 10


def with_accepted(
    comparison: Comparison, accepted: Sequence[Acceptance], is_narrowed: bool = False
) -> Comparison:
    """With each regression that a line covers turned to `accepted`.

    A line that fits a `still_failing` or `found` row is of use too: the fault is there.
    """
    if not accepted:
        return comparison
    table, today = comparison.table, datetime.now(UTC).date()
    expired = [line for line in accepted if line.has_expired(today)]
    in_force = {line.origin: line for line in accepted if not line.has_expired(today)}
    by_case = defaultdict(list)
    for line in in_force.values():
        by_case[line.wanted.get("case_id", "")[:SHORTEST_ID]].append(line)
    marks = among(table["verdict"], [*REGRESSIONS, *OTHER_FAILURES])
    findings = table.select([*MATCHED_COLUMNS, "ratio", "reason"]).take(np.flatnonzero(marks))

    verdicts, reasons, fitted, covered = [], [], set[str](), Counter[str]()
    for finding in (finding for batch in findings.to_batches(10_000) for finding in batch.to_pylist()):
        verdict, reason = finding["verdict"], finding["reason"]
        lines = by_case.get(finding["case_id"][:SHORTEST_ID], []) + by_case[""]
        as_new = finding | {"verdict": Verdict.BROKE} if verdict in OTHER_FAILURES else finding
        fitting = [line for line in lines if line.fits(as_new)]
        fitted.update(line.origin for line in fitting)
        allowing = [line for line in fitting if line.allows(finding["ratio"])]
        covers, others = _covering(allowing, finding["names"])
        if others and covers:
            reason = (
                f"accepted in {covers[0].cited}, but not for {one_line(', '.join(others), 100)}; {reason}"
            )
        elif covers:
            cover = covers[0]
            covered.update(line.origin for line in covers)
            if verdict in OTHER_FAILURES:
                reason = f"known from {cover.cited}; {reason}"
            else:
                verdict, reason = Verdict.ACCEPTED, f"{verdict}, accepted in {cover.cited}; {reason}"
        elif fitting:
            reason = f"beyond the {times(fitting[0].max_ratio)} accepted in {fitting[0].cited}; {reason}"
        verdicts.append(str(verdict))
        reasons.append(reason)
    for name, values in (("verdict", verdicts), ("reason", reasons)):
        column = pc.replace_with_mask(table[name].combine_chunks(), marks, pa.array(values, pa.string()))
        table = replaced(table, name, column)
    # The fault of a line may lie outside the narrowing.
    idle = [line for origin, line in in_force.items() if origin not in fitted and not is_narrowed]
    return replace(
        comparison,
        table=by_harm(table, "verdict"),
        warnings=(*comparison.warnings, *_warnings(expired, idle)),
        acceptances=tuple((in_force[origin], rows) for origin, rows in covered.most_common()),
    )


def _covering(lines: Sequence[Acceptance], names: Sequence[str] | None) -> tuple[list[Acceptance], list[str]]:
    """The lines that a case needs, and its models that are left: one model's line does not excuse another."""
    needed, left = list[Acceptance](), set(map(model_of, names or ()))
    for line in lines:
        if (own := line.models_among(names) & left) or not needed:
            needed.append(line)
            left -= own
    return needed, sorted(left)


def _warnings(expired: Sequence[Acceptance], idle: Sequence[Acceptance]) -> Iterator[str]:
    for what, names in (
        ("expired", [f"{line.origin} (on {line.expires})" for line in expired]),
        ("matched nothing in this comparison", [line.origin for line in idle]),
    ):
        if names:
            more = f" and {len(names) - _LINES_NAMED:,} more" if len(names) > _LINES_NAMED else ""
            yield f"{count(len(names), 'acceptance')} {what}: {', '.join(names[:_LINES_NAMED])}{more}."
