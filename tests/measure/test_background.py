import threading
from concurrent.futures import ThreadPoolExecutor

from sweep.cases.plan import PlanName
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
