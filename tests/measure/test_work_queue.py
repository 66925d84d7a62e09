import pickle
import shutil
from contextlib import contextmanager

import pytest

from sweep.backends.protocol import Declined, Failed
from sweep.cases.plan import PlanName
from sweep.measure.case_runner import CaseRunner
from sweep.measure.context import DeviceContext
from sweep.measure.devices.memory import Memory
from sweep.measure.devices.turns import Turns
from sweep.measure.devices.work_queue import WAITING, WorkQueue
from sweep.measure.options import Options
from sweep.measure.task import MOST_STEP_BYTES, Step, Task
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import Plan
from tests.measure.cuda.emulation import EmulatedDevice
from tests.measure.planted import Engine, backend_of, measured, right
from tests.measure.test_timing import misbehaving, scribble

CASE = "fwd input=1x2x5x5 filter=2x2x3x3"
FIXED = {"num_test": 3, "num_in_step": 1, "warm_up": 1}


class CountedTurns(Turns):
    count = depth = 0

    @contextmanager
    def turn(self):
        self.count += not self.depth
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1


def test_work_runs_under_the_step_that_queued_it_and_is_waited_for_before_the_next():
    log, (first, second, third) = [], (Step(what, 1) for what in "abc")
    queue = WorkQueue(Turns(), lambda: log.append("wait"))
    tell = queue.following(log.append)
    for step in (first, second):
        tell(step)
        queue.add(lambda step=step: log.append(step.what))
    tell(third)
    log.clear()
    queue.issue()
    assert log == [WAITING, first, "a", "wait", second, "b", "wait", third]


def test_a_failure_leaves_its_own_step_told_and_drops_the_rest():
    log, first, queue = [], Step("a", 1), WorkQueue(Turns(), int)
    tell = queue.following(log.append)
    tell(first)
    queue.add(lambda: 1 / 0)
    tell(Step("b", 1))
    queue.add(lambda: log.append("b"))
    with pytest.raises(ZeroDivisionError):
        queue.issue()
    queue.issue()
    assert log[-1] is first and "b" not in log


@pytest.fixture(scope="module")
def queued(tmp_path_factory):
    """Measures on a device that queues its work as a GPU's does."""
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    device = EmulatedDevice(tmp_path_factory.mktemp("kernels"), turns := CountedTurns())

    def measure(*engines, line=CASE, careful=False, **options):
        context = DeviceContext(
            backend_of(*engines)(None), device, Memory(device), Options(**FIXED | options)
        )
        turns.count = 0
        return CaseRunner(context, lambda news: None).measure(Task(parse_entry(line), "cpu", careful=careful))

    measure.turns, measure.device = turns, device
    return measure


def test_a_sound_plan_takes_one_turn_for_its_checks_and_one_for_its_rounds(queued):
    outcomes = queued(Engine(), Engine(), plans="engines")
    assert [each.status for each in outcomes] == ["passed"] * 2 and queued.turns.count == 4


def test_every_call_of_a_plan_is_made_in_a_turn(queued):
    depths = []
    queued(Engine(lambda call: (depths.append(queued.turns.depth), right(call))))
    assert len(depths) == 8 and all(depths)


def raising(error):
    def deed(*_):
        raise error

    return deed


def spoil(call):
    call.write(call.convolve() + 1)


ALWAYS = range(1, 10**6)
FAULTS = {
    "wrong at first": (spoil, [1], "flaky"),
    "wrong in the last pass": (spoil, range(2, 10**6, 2), "wrong"),
    "wrong in a round": (spoil, [6], "nondeterministic"),
    "into an input": (scribble("x", 0), ALWAYS, "out_of_bounds"),
    "past the workspace in rounds": (scribble("workspace", 64), range(3, 10**6), "out_of_bounds"),
    "fails": (raising(Failed("status 5000")), ALWAYS, "error"),
    "declines": (raising(Declined("no")), ALWAYS, "unsupported"),
    "declines late": (raising(Declined("no")), range(2, 10**6, 2), "error"),
    "has no memory": (raising(MemoryError("full")), ALWAYS, "out_of_memory"),
}


@pytest.mark.parametrize(("deed", "launches", "status"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found_as_on_a_device_without_a_queue_and_spares_the_next_plan(
    queued, deed, launches, status
):
    def engines():
        return Engine(misbehaving(deed, launches), workspace_bytes=64), Engine()

    def told(outcomes):
        return [(each.plan_name, each.status, each.message, each.input_hash) for each in outcomes]

    outcomes = queued(*engines(), plans="engines")
    assert {each.plan_name: each.status for each in outcomes if each.plan} == {
        "eng0": status,
        "eng1": "passed",
    }
    assert told(outcomes) == told(measured(CASE, *engines(), plans="engines", **FIXED))


def test_a_failure_in_the_second_pass_does_not_hide_a_wrong_first_one(queued):
    def run(call):
        (spoil if call.is_on_integers else raising(Failed("status 5000")))(call)

    for measure in (queued, lambda engine: measured(CASE, engine)):
        assert [each.status for each in measure(Engine(run))] == ["wrong"]


def test_a_careful_run_launches_nothing_after_a_failed_check(queued):
    on_integers = []
    queued(Engine(lambda call: (on_integers.append(call.is_on_integers), spoil(call))), careful=True)
    assert on_integers == [True, True]


def test_memory_beyond_the_arena_keeps_the_device_until_its_work_is_done(queued, monkeypatch):
    monkeypatch.setattr("sweep.measure.devices.memory.LARGEST_ARENA", 8192)
    memory, done = Memory(queued.device), []
    with memory.scope():
        memory.take(1 << 20)
        assert queued.turns.depth
        queued.device.queue.add(lambda: done.append(queued.turns.depth))
    assert done[0] and not queued.turns.depth
    assert [each.status for each in queued(Engine())] == ["passed"] and queued.turns.count == 1


def test_rounds_that_run_out_of_memory_leave_no_work_for_the_next_case(queued, monkeypatch):
    calls, task = [], Task(parse_entry(CASE), "cpu")
    backend = backend_of(Engine(lambda call: (calls.append(None), right(call))))(None)
    runner = CaseRunner(DeviceContext(backend, queued.device, Memory(queued.device), Options(**FIXED)), bool)
    passed, record = runner.measure(task), queued.device.record
    records = iter([record, raising(MemoryError("full"))])
    monkeypatch.setattr(queued.device, "record", lambda *given: next(records)(*given))
    assert runner.time_again(task, passed, 2) == passed
    calls.clear()
    queued.device.synchronize()
    assert not calls


@pytest.mark.parametrize(("length", "is_kept"), [(300, True), (3000, False)])
def test_a_step_fits_in_one_page_with_its_kernels_or_without(length, is_kept):
    step = Step("running", 1, Plan(PlanName(engine=1), kernels=("a" * length, "b" * length) * 32))
    assert len(step.pickled) <= MOST_STEP_BYTES
    assert pickle.loads(step.pickled).plan.kernels == (step.plan.kernels if is_kept else None)
