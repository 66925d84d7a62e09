import os
import select
import subprocess
import sys
from contextlib import ExitStack

import pytest

from sweep.measure.devices.turns import Turns, open_turn_file

TAKER = """
import sys, time
from sweep.measure.devices.turns import Turns
turns = Turns(int(sys.argv[1]))
print(flush=True)
for line in sys.stdin:
    with turns.turn():
        print("in", flush=True)
        time.sleep(float(line))
        print("out", flush=True)
"""


@pytest.fixture
def shared():
    file = open_turn_file()
    command, pipe = [sys.executable, "-c", TAKER, str(file)], subprocess.PIPE
    with subprocess.Popen(command, pass_fds=[file], stdin=pipe, stdout=pipe, bufsize=0) as other:
        other.stdout.readline()
        yield Turns(file), other
        other.kill()
    os.close(file)


def begin_turn(other, seconds):
    other.stdin.write(b"%g\n" % seconds)
    assert other.stdout.readline() == b"in\n"


def test_a_turn_begins_only_when_the_others_has_ended(shared):
    turns, other = shared
    begin_turn(other, 0.2)
    os.set_blocking(other.stdout.fileno(), False)
    with turns.turn():
        assert other.stdout.read() == b"out\n"


def test_a_turn_lasts_until_the_last_of_its_blocks_ends(shared):
    turns, other = shared
    with ExitStack() as kept:
        with turns.turn():
            kept.enter_context(turns.turn())
        other.stdin.write(b"0\n")
        assert not select.select([other.stdout], [], [], 0.2)[0]
    assert other.stdout.readline() == b"in\n"


def test_a_process_that_dies_in_its_turn_frees_the_device(shared):
    turns, other = shared
    begin_turn(other, 600)
    other.kill()
    with turns.turn():
        assert turns.follows_another


def test_a_process_knows_whether_another_came_between_its_turns(shared):
    (turns, other), seen = shared, []
    for is_between in (False, False, True, False):
        if is_between:
            begin_turn(other, 0)
        with turns.turn():
            seen.append(turns.follows_another)
    assert seen == [False, False, True, False]
