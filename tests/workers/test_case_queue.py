import time

from hypothesis import given
from hypothesis import strategies as st

from sweep.workers.case_queue import MOST_BUILDING, Build, CaseQueue, Run

KINDS = ["quick", "slow", "builder", "quick kills", "slow kills", "builder kills"]


def kills(line):
    return "kills" in line


@given(st.integers(1, 5), st.lists(st.sampled_from(KINDS), max_size=40), st.randoms())
def test_every_case_runs_once_or_is_handed_back_whichever_lane_asks(lanes, kinds, draw):
    queue, lines, done = CaseQueue(lanes, kills), [f"{kind} {n}" for n, kind in enumerate(kinds)], []
    queue.add(lines)
    for turn in range(20 + 4 * lanes * len(lines)):
        lane = queue.lanes[draw.randrange(lanes) if turn < 20 else turn % lanes]
        assignment = queue.next_for(lane)
        if turn == 19 and draw.random() < 0.3:
            done += queue.take_all()
        match assignment:
            case Run(taken):
                done += taken
            case Build(building, may_wait):
                queue.leave_to_builder_processes(lane, lambda line: "builder" in line)
                queue.mark_ready(lane, [each for each in building if "quick" in each or may_wait])
    assert sorted(done) == sorted(lines) and not queue.take_all()


def test_a_lane_takes_new_cases_until_it_has_its_share_of_those_that_wait_for_compilers():
    queue = CaseQueue(4)
    queue.add([str(number) for number in range(MOST_BUILDING)])
    *filling, full = (queue.next_for(queue.lanes[0]) for _ in range(MOST_BUILDING // 4 + 1))
    assert not any(each.may_wait for each in filling) and full == Build(filling[-1].lines, may_wait=True)


def test_a_case_that_kills_its_worker_waits_for_a_lane_that_compiles_nothing():
    queue = CaseQueue(2, kills)
    compiling, free = queue.lanes
    queue.add(["slow", "kills 1", "kills 2"])
    queue.next_for(compiling)
    assert queue.next_for(compiling) == Build(["slow"], may_wait=True)
    assert queue.next_for(free) == Build(["kills 1"], may_wait=False)
    queue.mark_ready(compiling, ["slow"])
    assert queue.next_for(compiling) == Run(["slow"])
    assert queue.next_for(compiling) == Build(["kills 2"], may_wait=False)


def test_a_ready_case_that_kills_waits_for_its_lanes_compilers_and_lets_no_more_begin():
    queue = CaseQueue(1, kills)
    [lane] = queue.lanes
    queue.add(["kills", "slow", "later"])
    queue.next_for(lane)
    queue.next_for(lane)
    queue.mark_ready(lane, ["kills"])
    assert queue.next_for(lane) == Build(["slow"], may_wait=True)
    queue.mark_ready(lane, ["slow"])
    assert [queue.next_for(lane), queue.next_for(lane)] == [Run(["slow"]), Run(["kills"])]


def test_a_queue_is_stuck_only_when_no_lane_can_take_its_cases():
    queue = CaseQueue(2)
    queue.add(list("abcd"))
    queue.next_for(queue.lanes[0])
    time.sleep(0.01)
    assert not queue.is_stuck(0)
    queue.next_for(queue.lanes[1])
    time.sleep(0.01)
    assert queue.is_stuck(0) and not queue.is_stuck(60) and queue.take_all() == list("cdab")
