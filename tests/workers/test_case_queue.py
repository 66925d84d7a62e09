import time

from hypothesis import given
from hypothesis import strategies as st

from sweep.workers.case_queue import COMPILED_AT_ONCE, CaseQueue


@given(st.integers(1, 5), st.lists(st.sampled_from(["quick", "slow", "builder"]), max_size=300), st.randoms())
def test_every_case_runs_once_whichever_lane_asks(lanes, kinds, draw):
    queue, lines, done = CaseQueue(lanes), [f"{kind} {n}" for n, kind in enumerate(kinds)], []
    queue.add(lines)
    for turn in range(20 * len(lines)):
        lane = queue.lanes[draw.randrange(lanes) if turn < 20 else turn % lanes]
        if assignment := queue.next_for(lane):
            kind = "quick" if assignment.is_claimed else assignment.lines[0].split()[0]
            deeds = {"quick": done.extend, "slow": queue.postpone, "builder": queue.add_for_builder_processes}
            deeds[kind](assignment.lines)
    assert sorted(done) == sorted(lines) and not len(queue)


def test_cases_that_compile_wait_until_they_can_fill_the_cores():
    queue = CaseQueue(4)
    share, [lane, *_] = COMPILED_AT_ONCE // 4, queue.lanes
    queue.add(["quick"] * 2)
    queue.postpone(["slow"] * (share - 1))
    assert queue.next_for(lane).lines == ["quick"]
    queue.postpone(["slow"] * 3)
    assert queue.next_for(lane).lines == ["slow"] and len(lane.claimed) == share - 1


def test_a_queue_is_stuck_only_when_no_lane_can_take_its_cases():
    queue = CaseQueue(2)
    queue.add(list("abcd"))
    queue.next_for(queue.lanes[0])
    time.sleep(0.01)
    assert not queue.is_stuck(0)
    queue.next_for(queue.lanes[1])
    time.sleep(0.01)
    assert queue.is_stuck(0) and not queue.is_stuck(60) and queue.take_all() == ["c", "d"]
