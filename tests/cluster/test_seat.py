import pytest

from sweep.cases.text import parse_entry
from sweep.cluster.bench import Bench
from sweep.measure.options import Options
from sweep.measure.task import Task
from tests.cluster import deadly


def task_of(batch):
    return Task(parse_entry(f"fwd input={batch}x2x5x5 filter=2x2x3x3"), "cpu")


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    options = Options(plans="engines", timeout_s=1.5, num_test=1)
    with Bench("tests.cluster.deadly:Deadly", [str(tmp_path_factory.mktemp("once"))], options) as bench:
        yield bench


@pytest.fixture
def bench(shared_bench, tmp_path_factory):
    for note in tmp_path_factory.getbasetemp().glob("once*/happened"):
        note.unlink()
    return shared_bench


def statuses(bench, batch):
    return {each.plan_name: each.status for each in bench.seat(0).measure(task_of(batch))}


def with_middle(status):
    return {"eng0": "passed", "eng1": status, "eng2": "passed"}


@pytest.mark.parametrize(
    ("batch", "status"),
    [
        (deadly.CRASH, "crashed"),
        (deadly.HANG, "timeout"),
        (deadly.BAD_CONTEXT, "crashed"),
        (deadly.BUILD_CRASH, "crashed"),
        (deadly.CRASH_ONCE, "flaky"),
        (deadly.KILLED_ONCE, "passed"),
    ],
)
def test_a_death_costs_at_most_the_row_of_the_plan_to_blame(bench, batch, status):
    assert statuses(bench, batch) == with_middle(status)


def test_a_crash_while_building_ahead_is_laid_on_its_own_case(bench):
    batches = 1, deadly.BUILD_CRASH, 9
    bench.look_ahead([0], [task_of(batch) for batch in batches], list)
    seen = [statuses(bench, batch) for batch in batches]
    assert seen == [with_middle("passed"), with_middle("crashed"), with_middle("passed")]


def test_a_crash_while_building_ahead_that_does_not_repeat_is_not_forgotten(bench):
    batches = 1, deadly.BUILD_CRASH_ONCE
    bench.look_ahead([0], [task_of(batch) for batch in batches], list)
    seen = [statuses(bench, batch) for batch in batches]
    assert seen == [with_middle("passed") | {"none": "flaky"}, with_middle("passed")]


def test_a_hang_is_told_from_a_plan_that_is_merely_over_its_budget():
    options = Options(plans="engines", timeout_s=1.5, plan_budget_s=1e-6, num_test=1)
    with Bench("tests.cluster.deadly:Sluggish", [None], options) as bench:
        assert statuses(bench, 1) == {"eng0": "passed", "eng1": "skipped", "eng2": "timeout"}


def test_a_pinned_plan_that_crashes_in_building_is_still_pinned(tmp_path):
    entry = parse_entry(f"fwd input={deadly.BUILD_CRASH}x2x5x5 filter=2x2x3x3 engine=1")
    with Bench("tests.cluster.deadly:Deadly", [str(tmp_path)], Options()) as bench:
        [outcome] = bench.seat(0).measure(Task(entry, "cpu"))
    assert (outcome.status, outcome.plan.is_pinned) == ("crashed", True)
