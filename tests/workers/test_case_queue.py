import time

from hypothesis import given
from hypothesis import strategies as st

from sweep.workers.case_queue import MOST_BUILDING, Build, CaseQueue, Run


@given(st.integers(1, 5), st.lists(st.sampled_from(["quick", "slow", "builder"]), max_size=40), st.randoms())
def test_every_case_runs_once_or_is_handed_back_whichever_lane_asks(lanes, kinds, draw):
    queue, lines, done = CaseQueue(lanes), [f"{kind} {n}" for n, kind in enumerate(kinds)], []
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


def test_a_queue_is_stuck_only_when_no_lane_can_take_its_cases():
    queue = CaseQueue(2)
    queue.add(list("abcd"))
    queue.next_for(queue.lanes[0])
    time.sleep(0.01)
    assert not queue.is_stuck(0)
    queue.next_for(queue.lanes[1])
    time.sleep(0.01)
    assert queue.is_stuck(0) and not queue.is_stuck(60) and queue.take_all() == list("cdab")
