import pytest

from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.workers.group import WorkerGroup
from tests.workers import deadly


def task_of(batch):
    return Task(parse_entry(f"fwd input={batch}x2x5x5 filter=2x2x3x3"), "cpu")


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    options = Options(plans="engines", timeout_s=1.5, num_test=1)
    with WorkerGroup("tests.workers.deadly:Deadly", [str(tmp_path_factory.mktemp("once"))], options) as group:
        yield group


@pytest.fixture
def group(shared_bench, tmp_path_factory):
    for note in tmp_path_factory.getbasetemp().glob("once*/happened"):
        note.unlink()
    return shared_bench


def statuses(group, batch):
    return {each.plan_name: each.status for each in group.supervisor(0).measure(task_of(batch))}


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
def test_a_death_costs_at_most_the_row_of_the_plan_to_blame(group, batch, status):
    assert statuses(group, batch) == with_middle(status)


def test_a_crash_while_building_ahead_is_laid_on_its_own_case(group):
    batches = 1, deadly.BUILD_CRASH, 9
    group.prebuild([0], [task_of(batch) for batch in batches], list)
    seen = [statuses(group, batch) for batch in batches]
    assert seen == [with_middle("passed"), with_middle("crashed"), with_middle("passed")]


def test_a_crash_while_building_ahead_that_does_not_repeat_is_not_forgotten(group):
    batches = 1, deadly.BUILD_CRASH_ONCE
    group.prebuild([0], [task_of(batch) for batch in batches], list)
    seen = [statuses(group, batch) for batch in batches]
    assert seen == [with_middle("passed") | {"none": "flaky"}, with_middle("passed")]


def test_a_hang_is_told_from_a_plan_that_is_merely_over_its_budget():
    options = Options(plans="engines", timeout_s=1.5, plan_budget_s=1e-6, num_test=1)
    with WorkerGroup("tests.workers.deadly:Sluggish", [None], options) as group:
        assert statuses(group, 1) == {"eng0": "passed", "eng1": "skipped", "eng2": "timeout"}


def test_a_plan_that_is_known_to_hang_is_not_given_the_whole_of_timeout_s():
    task = Task(parse_entry("fwd input=1x2x5x5 filter=2x2x3x3 engine=2"), "cpu", known_hangs={"eng2"})
    with WorkerGroup("tests.workers.deadly:Sluggish", [None], Options(timeout_s=600)) as group:
        [outcome] = group.supervisor(0).measure(task)
    assert (outcome.status, outcome.message.startswith("no answer in 5 s")) == ("timeout", True)


def test_a_pinned_plan_that_crashes_in_building_is_still_pinned(tmp_path):
    entry = parse_entry(f"fwd input={deadly.BUILD_CRASH}x2x5x5 filter=2x2x3x3 engine=1")
    with WorkerGroup("tests.workers.deadly:Deadly", [str(tmp_path)], Options()) as group:
        [outcome] = group.supervisor(0).measure(Task(entry, "cpu"))
    assert (outcome.status, outcome.plan.is_pinned) == ("crashed", True)
