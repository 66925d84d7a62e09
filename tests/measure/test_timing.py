import itertools

import pytest

from sweep.backends.host_memory import raw_bytes
from sweep.backends.protocol import Failed
from sweep.measure.devices.host import HostDevice
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.measure.timing.schedule import MOST_ROUNDS, further_rounds, is_settled, schedule, suits
from sweep.ops.one_line import parse_entry
from tests.measure.planted import Engine, backend_of, measured, right, runner_of

CASE = "fwd input=1x2x5x5 filter=2x2x3x3"


def test_short_kernels_get_many_calls_a_sample_and_long_ones_few_samples():
    short, middling, long = (schedule(time_us, Options()) for time_us in (4, 400, 40_000))
    assert (short.calls, short.warm_up, short.samples) == (12, 1, (2, 2, 2, 2))
    assert (middling.calls, middling.warm_up, middling.samples) == (1, 1, (1, 1, 1))
    assert (long.calls, long.warm_up, long.samples) == (1, 0, (1, 1))


def test_sampling_stops_when_the_rounds_around_the_median_agree():
    assert is_settled([100, 101, 100.5]) and is_settled([100, 101]) and is_settled([100, 150, 101, 90, 100])
    assert not is_settled([100, 110, 100]) and not is_settled([100, 110])
    assert is_settled(range(1, MOST_ROUNDS + 1))
    assert [further_rounds(done).stop for done in (2, 3, 4, 5)] == [5, 5, MOST_ROUNDS, MOST_ROUNDS]


@pytest.mark.parametrize(
    ("guess_us", "time_us", "is_kept"), [(8, 4.2, True), (19, 15, True), (31, 4.7, False), (5000, 130, False)]
)
def test_a_timing_that_rested_on_a_bad_guess_is_not_kept(guess_us, time_us, is_kept):
    assert suits(schedule(guess_us, Options()), time_us, Options()) == is_kept


def test_fixed_counts_are_obeyed():
    [outcome] = measured(CASE, num_test=7, num_in_step=3, warm_up=2)
    timing = outcome.timing
    assert (len(timing.samples_us), len(timing.rounds_us), timing.calls_per_sample) == (7, 3, 3)


def test_each_round_has_its_own_placement_whatever_ran_before():
    seen = []

    def noting(call):
        seen.append(tuple(call.addresses[role] for role in "xwy"))
        right(call)

    runner = runner_of(backend_of(Engine(noting)), num_test=3, num_in_step=1, warm_up=1)

    def placements(line):
        seen.clear()
        runner.measure(Task(parse_entry(line), "cpu"))
        return list(dict.fromkeys(seen))

    first = placements(CASE)
    placements("wgrad input=4x8x20x20 filter=8x8x3x3")
    assert placements(CASE) == first and len(first) == 2 + 3


def test_more_rounds_are_added_to_those_there_are():
    runner, task = runner_of(backend_of(Engine())), Task(parse_entry(CASE), "cpu")
    [outcome] = runner.measure(task)
    [longer] = runner.time_again(task, [outcome], 3)
    assert longer.timing.rounds_us[:-3] == outcome.timing.rounds_us


def refuse(call):
    raise Failed("status 5000")


@pytest.mark.parametrize(("later", "status"), [(lambda call: None, "nondeterministic"), (refuse, "flaky")])
def test_a_fault_in_the_further_rounds_is_a_finding(later, status):
    engine = Engine()
    runner, task = runner_of(backend_of(engine)), Task(parse_entry(CASE), "cpu")
    passed = runner.measure(task)
    engine.run = later
    [outcome] = runner.time_again(task, passed, 3)
    assert (outcome.status, outcome.timing) == (status, None)


def misbehaving(deed, launches):
    """Right, but for `deed` after these launches. The first two are the checked ones."""
    count = itertools.count(1)

    def run(call):
        right(call)
        if next(count) in launches:
            deed(call)

    return run


def scribble(role, offset):
    def deed(call):
        raw_bytes(call.addresses[role] + offset, 4)[:] = 0x42

    return deed


@pytest.fixture
def bad_guess(monkeypatch):
    """A checked launch says 100 us a call, which gives two calls a sample, and the rounds say 10."""
    real = HostDevice.time

    def time(device, recording, warm_up, samples):
        real(device, recording, warm_up, samples)
        return lambda: [20.0 if warm_up else 100.0] * samples

    monkeypatch.setattr(HostDevice, "time", time)


@pytest.mark.parametrize(
    ("deed", "notes", "words"),
    [
        (scribble("y", 0), (), "though it claims not to vary"),
        (scribble("y", 0), ("nondeterministic",), "wrong in a timed launch"),
        (scribble("y", -4), (), "before y, at byte -4"),
    ],
)
def test_a_fault_in_rounds_that_were_timed_anew_is_kept(bad_guess, deed, notes, words):
    [sound] = measured(CASE, Engine(notes=notes))
    assert sound.status == "passed" and sound.timing.calls_per_sample == 12
    [outcome] = measured(CASE, Engine(misbehaving(deed, range(6, 12)), notes))
    assert outcome.is_finding and words in outcome.message


@pytest.mark.parametrize("launches", [range(3, 4), range(6, 10**6)], ids=["first", "later"])
@pytest.mark.parametrize(("role", "offset"), [("workspace", 64), ("x", 0), ("w", -4), ("y", -4)])
def test_timed_launches_may_write_nowhere_else_than_checked_ones(bad_guess, launches, role, offset):
    [outcome] = measured(CASE, Engine(misbehaving(scribble(role, offset), launches), workspace_bytes=64))
    assert outcome.is_finding and outcome.fault_buffer == role and "while being timed" in outcome.message


def test_the_device_is_stirred_before_each_round(monkeypatch):
    stirs = []
    monkeypatch.setattr(HostDevice, "stir", lambda device: stirs.append(None))
    [outcome] = measured(CASE, num_test=3, num_in_step=1, warm_up=1)
    assert len(stirs) == len(outcome.timing.rounds_us)


def test_the_cost_of_a_launch_is_reset_before_a_timing_and_before_further_rounds(monkeypatch):
    calls = []
    monkeypatch.setattr(HostDevice, "stir", lambda device: calls.append("round"))
    monkeypatch.setattr(HostDevice, "reset_launch_cost", lambda device: calls.append("reset"))
    runner, task = (
        runner_of(backend_of(Engine(right)), num_test=3, num_in_step=1, warm_up=1),
        Task(parse_entry(CASE), "cpu"),
    )
    runner.time_again(task, runner.measure(task), 2)
    assert calls == ["reset", "round", "round", "round", "reset", "round", "round"]
