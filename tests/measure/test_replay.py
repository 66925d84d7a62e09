"""Faults that show only while a recording is replayed."""

import itertools

import pytest

from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.workers.group import WorkerGroup
from sweep.workers.supervisor import UNSAFE_REPLAYS
from tests.measure.planted import Engine, measured

BACKEND = "tests.workers.deadly:BadInGraphs"


def outcomes(fault, cases=1):
    with WorkerGroup(BACKEND, [fault], Options(num_test=3)) as group:
        tasks = [Task(parse_entry(f"sdpa_fwd q=1x1x{4 + number}x8"), "cpu") for number in range(cases)]
        return [outcome for task in tasks for outcome in group.supervisor(0).measure(task)]


@pytest.mark.parametrize(("fault", "status"), [("crash", "crashed"), ("unwritten", "nondeterministic")])
def test_the_row_says_so_and_keeps_what_plain_launches_showed(fault, status):
    [outcome] = outcomes(fault)
    assert (outcome.status, outcome.replay_only, outcome.mismatches) == (status, True, 0)
    assert outcome.message.startswith("right on plain launches") and outcome.output_hash


def test_it_hides_no_fault_of_later_plain_launches():
    [outcome] = outcomes("crash,late")
    assert (outcome.status, outcome.replay_only) == ("wrong", None)


def test_a_graph_that_is_seen_to_be_unsafe_crashes_only_the_first_few_workers():
    seen = outcomes("crash,stale", UNSAFE_REPLAYS + 1)
    assert [each.status for each in seen] == ["crashed"] * UNSAFE_REPLAYS + ["error"]
    assert all(each.replay_only for each in seen) and "only `repro` replays it" in seen[-1].message


def test_an_unsafe_graph_is_a_finding_even_when_it_is_lucky():
    [outcome] = outcomes("stale")
    assert (outcome.status, outcome.replay_only, outcome.timing) == ("error", True, None)


@pytest.mark.parametrize("kind", ["race", "address"])
def test_a_fault_that_only_happens_to_show_in_timing_is_not_the_graphs(kind):
    launches, first = itertools.count(), {}

    def run(call):
        is_moved = first.setdefault(call.is_on_integers, call.addresses["x"]) != call.addresses["x"]
        call.write(call.convolve() + (is_moved if kind == "address" else next(launches) in range(2, 4)))

    [outcome] = measured(
        "fwd input=1x2x5x5 filter=2x2x3x3", Engine(run), num_test=3, num_in_step=1, warm_up=0
    )
    assert outcome.is_finding and outcome.replay_only is None
