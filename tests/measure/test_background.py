import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from sweep.backends.cudnn.frontend.builders import NICE
from sweep.cases.plan import PlanName
from sweep.measure.plans.builder import threads
from sweep.ops.one_line import parse_case
from tests.measure.planted import Engine, backend_of, runner_of


def test_a_plan_whose_turn_has_come_does_not_wait_behind_other_builds():
    builder = runner_of(backend_of(Engine())).context.builder(
        parse_case("fwd input=1x2x5 filter=2x2x3"), "cpu"
    )
    name, done = PlanName(engine=0), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        blocker = pool.submit(done.wait, 20)
        builder.start(name, pool)
        assert builder.build(name).executable and not blocker.done()
        done.set()


def test_a_builder_process_is_no_nicer_for_being_started_from_a_building_thread():
    code = "import os, sweep.backends.cudnn.frontend.builders as b\n"
    code += "b._give_way_to(os.getppid()); print(os.nice(0))"
    told = threads("cases").submit(subprocess.check_output, [sys.executable, "-c", code]).result()
    assert int(told) == min(19, os.getpriority(os.PRIO_PROCESS, os.getpid()) + NICE)
