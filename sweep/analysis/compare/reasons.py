"""Say why each pair got its verdict."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import ABSENT, Flags, among, at, flags, indices, texts
from sweep.analysis.compare.matching import Pairs
from sweep.analysis.speed import Ints
from sweep.analysis.verdict import CODE, OTHER_FAILURES, SCOPE_CODE, Scope, Verdict
from sweep.rows.status import FINDINGS, Status


def explain(
    columns: dict[str, pa.Array], pairs: Pairs, verdict: Ints, base: pa.Table, new: pa.Table
) -> dict[str, pa.Array]:
    """The columns `reason` and `cause`, from the comparison's others.

    The sides have `message`, and the base has `replay_only` too.
    """

    def has(*verdicts: Verdict) -> Flags:
        return np.isin(verdict, [CODE[one] for one in verdicts])

    default, best = pairs.scope == SCOPE_CODE[Scope.DEFAULT], pairs.scope == SCOPE_CODE[Scope.BEST]
    slower, faster = has(Verdict.SLOWER), has(Verdict.FASTER)
    same_plan = flags(pc.equal(columns["base_plan"], columns["new_plan"]))
    best_followed = (slower & np.isin(pairs.unit, pairs.unit[best & slower])) | (
        faster & np.isin(pairs.unit, pairs.unit[best & faster])
    )
    base_plan_broke = np.isin(pairs.base, pairs.base[has(Verdict.BROKE)])
    base_failed = among(columns["base_status"], FINDINGS)
    base_passed, new_passed = (among(columns[f"{side}_status"], [Status.PASSED]) for side in ("base", "new"))
    widened, base_in_replay = (
        has(Verdict.BROKE) & base_failed,
        at(flags(base["replay_only"]), pairs.base, False),
    )
    rules = {
        "no change of interest": has(Verdict.SAME),
        "passed, but a side has no time": has(Verdict.UNCLEAR) & flags(pc.is_null(columns["ratio"])),
        "the rounds neither show a change nor rule one out": has(Verdict.UNCLEAR),
        "the same plan takes longer": slower & same_plan,
        "the same plan takes less time": faster & same_plan,
        "the base's best plan broke, and the best that is left is slower": slower & best & base_plan_broke,
        "the best plan is another, and slower": slower & best,
        "the best plan is another, and faster": faster & best,
        "another plan is picked, and the best plan changed alike": default & best_followed,
        "the heuristic picks a slower plan": slower & default,
        "the heuristic picks a faster plan": faster & default,
        "the engine is slower, with other knobs": slower,
        "the engine is faster, with other knobs": faster,
        "the base may have been lucky, since its plan varies in other cases": has(Verdict.STILL_FAILING)
        & ~base_failed,
        "fails on both sides": has(Verdict.STILL_FAILING),
        "fails only when timed, and the base did not time it": has(Verdict.FOUND) & base_passed,
        "fails, and the base did not try it": has(Verdict.FOUND),
        "fails, and the base has no such row": has(Verdict.BROKE) & (pairs.base == ABSENT),
        "fails on plain launches, where the base failed only from a CUDA graph": widened & base_in_replay,
        "fails on ordinary data, where the base failed only on hostile data": widened,
        "fails only in the new": has(Verdict.BROKE),
        "failed in the base": has(Verdict.FIXED),
        "no default plan runs any more": has(Verdict.LOST) & default,
        "no plan passes any more": has(Verdict.LOST),
        "did not run in the base": has(Verdict.GAINED),
        "failed in the base only when timed, and the new side did not time it": base_failed & new_passed,
        "failed in the base, and was not run in the new": base_failed,
        "the base has no such row": pairs.base == ABSENT,
        "the new side has no such row": pairs.new == ABSENT,
    }
    rule = np.select(list(rules.values()), list(range(len(rules))), len(rules))
    reason = texts([*rules, "only one side ran it"], rule)

    # The message that matters is that of the side that did not pass.
    base_speaks = has(Verdict.FIXED, Verdict.GAINED) | (has(Verdict.MISSING) & base_failed)
    new_speaks = has(Verdict.BROKE, *OTHER_FAILURES, Verdict.LOST, Verdict.MISSING) & ~base_speaks
    message = pc.coalesce(
        base["message"].take(indices(np.where(base_speaks, pairs.base, ABSENT))),
        new["message"].take(indices(np.where(new_speaks, pairs.new, ABSENT))),
        texts(["the timing was disturbed"], np.where(flags(columns["disturbed"]), 0, ABSENT)),
    )
    cause = np.where(default & (slower | faster), np.where(same_plan | best_followed, 0, 1), ABSENT)
    return {
        "reason": pc.binary_join_element_wise(reason, message, ": ", null_handling="skip"),
        "cause": texts(["kernel", "heuristic"], cause),
    }
