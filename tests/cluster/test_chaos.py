"""Whatever befalls workers, nodes and the driver, a run ends with the rows of a calm one."""

import os
import random
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.cluster.driving import have_ended, outcomes
from tests.cluster.nodes import Node

SEED = int(os.environ.get("CHAOS_SEED", "0"))
CASES_A_BLOW = 20


def is_on_the_drivers_node(worker, driver):
    """Among nodes that share an address, older releases of Ray attach a driver to any."""
    files = psutil.Process(driver.process.pid).open_files()
    log = next(Path(file.path) for file in files if "python-core-driver" in file.path)
    [node_id] = re.findall(r"Initializing worker at .*node_id\W+(\w+)", log.read_text())
    return f"--node_id={node_id}" in worker.parent().parent().cmdline()


def test_chaos_changes_no_key_status_or_input_hash(scene):
    draw = random.Random(SEED)
    blows = ["kill a worker", "kill an actor"] * 2 + ["remove a node", "add a node", "kill the driver"]
    draw.shuffle(blows)
    cases = CASES_A_BLOW * (len(blows) + 1)
    faults = dict(zip(draw.sample(range(2, cases), 4), ["wrong", "wrong", "stray", "crash"], strict=True))
    scene.order(faults=faults)
    settings = [*scene.rigged(cases), "plans=engines", f"seed={SEED}"]
    names = iter("abc")

    def join():
        name = next(names)
        return {name: head.join(cpus=1, env={"NODE": name})}

    def node_of(worker):
        with suppress(psutil.Error):
            return worker.environ().get("NODE", "head")

    with Node(cpus=0, gpus=0) as head:
        nodes, gate = join() | join(), 0
        assert all(node.address for node in nodes.values())
        scene.start(*settings, "run_id=calm", on=head).ends(1)

        scene.order(gate=gate)
        driver = scene.start(*settings, on=head)
        for blow in blows:
            # Every node has a worker on a case, and so one that was added has been put to work.
            driver.reaches(lambda: set(map(node_of, scene.workers_at(gate))) == set(nodes))  # noqa: B023
            victims = sorted(scene.workers_at(gate), key=node_of)
            if blow == "remove a node":
                victims = [each for each in victims if not is_on_the_drivers_node(each, driver)]
            victim = draw.choice(victims)
            actor, node = victim.parent(), node_of(victim)
            scene.order(gate=(gate := gate + CASES_A_BLOW))
            time.sleep(draw.uniform(0, 0.2))
            if blow == "add a node":
                nodes |= join()
            elif blow == "remove a node":
                nodes.pop(node).close()
            elif blow == "kill the driver":
                driver.reaches(scene.done)
                driver.process.kill()
                driver.process.wait()
                assert 0 < len(scene.rows()) < 2 * cases
                driver = scene.start("resume=run", env=head.client_env)
            else:
                with suppress(psutil.NoSuchProcess):  # A plan that crashes may have got there first.
                    (victim if blow == "kill a worker" else actor).kill()
            if blow != "add a node":
                driver.reaches(lambda: have_ended([victim]))  # noqa: B023
        driver.reaches(lambda: set(map(node_of, scene.workers_at(gate))) == set(nodes))
        scene.order(gate=cases)
        driver.ends(1)

    calm = outcomes(scene.rows("calm"))
    assert len(calm) == 2 * cases
    assert {status for status, _ in calm.values()} == {"passed", "wrong", "out_of_bounds", "crashed"}
    assert outcomes(scene.rows()) == calm
    assert scene.store.run("run").state == "finished"
