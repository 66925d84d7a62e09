"""An embedded Ray with two made-up GPUs, whose workers start while it boots."""

from pathlib import Path

import psutil

from tests.cluster.driving import have_ended, one_to, until

PROGRAM = """
import sweep.cli.main as cli, sweep.cluster.connection as connection, sweep.jobs.run as run
start_head = connection.start_head
connection.start_head = lambda cpus, gpus: start_head(cpus, 2)
run.lacks_gpu, run.visible_names = lambda backend: False, lambda: ["0", "1"]
cli.main()
"""


def start(scene, cases, *settings):
    env = {"MODELS": "H100,H100"}
    return scene.start(*scene.rigged(cases, "OnGpus"), *settings, program=("-c", PROGRAM), env=env)


def is_early(worker):
    return "sweep.cluster.head_start.server" in worker.parent().cmdline()


def test_actors_take_over_the_early_workers_and_their_loss_costs_no_case(scene):
    scene.order(gate=2)
    driver = start(scene, 8)
    driver.reaches(lambda: len(scene.workers_at(2)) == 2)
    workers = scene.workers_at(2)
    assert all(map(is_early, workers))
    assert {each.environ()["CUDA_VISIBLE_DEVICES"] for each in workers} == {"0", "1"}
    workers[0].parent().kill()
    driver.says("is ready", times=3)
    scene.order(gate=99)
    driver.ends(0)
    assert scene.batches(status="passed") == one_to(8) and have_ended(workers)


def test_early_workers_and_their_folder_end_with_a_driver_that_is_killed(scene):
    scene.order(gate=1)
    driver = start(scene, 4)
    driver.reaches(lambda: scene.workers_at(1))
    family = psutil.Process(driver.process.pid).children(recursive=True)
    [socket, *_] = [
        each.laddr for each in scene.workers_at(1)[0].parent().net_connections("unix") if each.laddr
    ]
    driver.close()
    until(lambda: have_ended(family))
    assert not Path(socket).parent.exists()


def test_no_gpu_is_started_early_where_the_run_may_leave_it_alone(scene):
    scene.order(gate=0)
    start(scene, 1, "workers=1").reaches(lambda: scene.workers_at(0))
    assert not any(map(is_early, scene.workers_at(0)))


EARLY_RAY = """
import sys, psutil, sweep.cli.main as cli, sweep.jobs.early_ray as early
start = early.embedded_head
def embedded_head(needs_gpus):
    print("booting before", "pyarrow" in sys.modules or "Arrow")
    return start(False)
early.local_gpus, early.embedded_head = lambda: ["a GPU"], embedded_head
code = cli.exit_code(sys.argv[1:])
print("left", psutil.Process().children())
sys.exit(code)
"""


def test_ray_boots_before_the_sweep_is_loaded_and_ends_if_the_cases_are_refused(scene):
    driver = scene.start("case=fwd input=nonsense", program=("-c", EARLY_RAY)).ends(2)
    assert driver.out.splitlines() == ["booting before Arrow", "left []"]
