import pickle
from types import SimpleNamespace

import pytest

from sweep.cases.plan import PlanName
from sweep.measure.task import MOST_STEP_BYTES, Step, Task
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import Outcome, Plan, Timing
from sweep.rows.status import Status
from sweep.workers.process import Died
from sweep.workers.remeasure import Measured, remeasure_afresh


def group_that_dies_in(step):
    def call(*_):
        raise Died(pickle.loads(step.pickled), Status.CRASHED, "was killed by SIGSEGV")

    builds = SimpleNamespace(are_deadly=bool)
    supervisor = SimpleNamespace(call=call, builds=builds, stop_worker=lambda: None)
    return SimpleNamespace(labels=["1.0"], supervisor=lambda _: supervisor, disturbances=lambda at_once: ())


@pytest.mark.parametrize("name_length", [10, MOST_STEP_BYTES])
@pytest.mark.parametrize(("in_a_plan", "expected"), [(True, Status.FLAKY), (False, Status.PASSED)])
def test_a_crash_while_timing_again_is_laid_on_its_plan_however_long_its_kernels_names(
    name_length, in_a_plan, expected
):
    plans = [Plan(PlanName(engine=engine), kernels=("k" * name_length,)) for engine in (0, 1)]
    now, before = (
        [Outcome(plan, Status.PASSED, timing=Timing((us,) * 3, (us,), 1, 1.0)) for plan in plans]
        for us in (200.0, 100.0)
    )
    measured = Measured(Task(parse_entry("fwd input=1x2x5x5 filter=2x2x3x3"), "cpu"), [now], [before])
    step = Step("being timed again", 1.0, plans[1] if in_a_plan else None)
    remeasure_afresh(group_that_dies_in(step), [measured], by_engine=False)
    assert [each.status for each in measured.outcomes[0]] == [Status.PASSED, expected]
