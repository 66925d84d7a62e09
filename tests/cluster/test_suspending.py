import time

import psutil

from tests.cluster.test_faults import impatient


def test_a_suspended_job_loses_no_actor(scene, head):
    scene.order(gate=2)
    program = impatient("actor_pool", "SILENCE_S", 3)
    driver = scene.start(*scene.rigged(4), "workers=1", on=head, program=program)
    driver.reaches(lambda: scene.workers_at(2))
    job = [psutil.Process(driver.process.pid), scene.workers_at(2)[0].parent()]
    try:
        for process in reversed(job):
            process.suspend()
            time.sleep(0.5)
        time.sleep(3)
    finally:
        for process in job:  # The driver goes first, and looks before its actor can answer.
            process.resume()
            time.sleep(0.4)
    scene.order(gate=4)
    assert "lost" not in driver.ends(0).err
    assert scene.batches(status="passed") == [1, 2, 3, 4]
