"""Run a fused case's operations one by one, to learn what fusing gains."""

from dataclasses import replace

from sweep.backends.protocol import Declined
from sweep.measure.checks.check_data import CheckData, workspace_for
from sweep.measure.checks.judging import judged, judged_repeats
from sweep.measure.checks.passes import STEPWISE
from sweep.measure.context import DeviceContext
from sweep.measure.plan_runner import failure
from sweep.measure.plans.builder import Builder
from sweep.measure.task import Task
from sweep.measure.timing.stopwatch import Stopwatch
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status


def with_unfused_run(
    outcomes: list[Outcome], context: DeviceContext, task: Task, fused: Builder, data: list[CheckData]
) -> list[Outcome]:
    """The outcomes with the unfused time, or with why there is none. A fault there gets a row of its own."""
    run = _run(context, task, fused, data)
    if run.timing:
        return [replace(each, unfused_time_us=run.timing.time_us) for each in outcomes]
    why = f"run one by one{f' from {run.plan_name}' if run.plan else ''}, it is {run.status}: {run.message}"
    told = [replace(each, message=each.message or f"no unfused time: {why}") for each in outcomes]
    if not run.is_finding:
        return told
    for each in data:
        each.renew()
    status = run.status if _run(context, task, fused, data).is_finding else Status.FLAKY
    return [*(each for each in told if each.plan), replace(run, plan=None, status=status, message=why)]


def _run(context: DeviceContext, task: Task, fused: Builder, data: list[CheckData]) -> Outcome:
    """The first step's default plan, and a call for each further step.

    Only the first pass is compared: on real values the roundings of the steps would hide most faults.
    """
    outcome, unfused = Outcome(None, Status.PASSED), task.entry.case.unfused
    assert unfused
    try:
        plain = context.builder(unfused, task.api)
        for plan in plain.problem.suggested():
            if alone := plain.build(plan.name).executable:
                outcome, steps = Outcome(plan, Status.PASSED), fused.problem.with_separate_steps(alone)
                workspace = workspace_for(steps, context.memory)
                seen = data[0].check(steps, workspace, (*plan.notes, STEPWISE))
                outcome = judged(outcome, seen, data[0], is_last=False)
                if outcome.is_finding:
                    return outcome
                # Timing audits these too, and no plan may have run on them yet, or only a faulty one.
                data[-1].reset(data[-1].buffers(workspace))
                stopwatch = Stopwatch(context, data[-1], steps, workspace, notes=())
                return judged_repeats(outcome, stopwatch.measure(context.options, seen.seconds))
        raise Declined("the first step has no plan")
    except Exception as error:
        return failure(context, outcome, error)
