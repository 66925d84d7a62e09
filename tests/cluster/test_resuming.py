"""Runs that are stopped, killed or out of room, and what a resume makes of them."""

import resource
import shutil

import pyarrow.compute as pc
import pyarrow.parquet as pq

from sweep.cli.main import exit_code
from tests.cluster.driving import have_ended, one_to, until
from tests.store.conftest import bucket, s3_endpoint  # noqa: F401


def test_a_run_survives_a_signal_a_time_limit_and_a_kill(scene, head, capsys, monkeypatch):
    monkeypatch.chdir(scene.folder)
    settings = [*scene.rigged(16), f"cudnn=[{scene.orders},{scene.orders}]", "workers=1", "seed=7"]
    scene.order(gate=4, version="9.1.0")
    driver = scene.start(*settings, on=head)
    driver.reaches(lambda: scene.done() == 4)
    assert exit_code(["resume=run"]) == exit_code([*settings, f"ray.address={head.address}"]) == 2
    assert capsys.readouterr().err.count("the run run is still running") == 2
    workers = scene.workers_at(4)
    driver.process.terminate()
    assert driver.ends(3).out.startswith("Run run is unfinished: 4 of 16 cases, 8 rows")
    assert "SIGTERM" not in driver.err
    until(lambda: have_ended(workers))

    (scene.folder / "mine.yaml").rename(scene.folder / "moved.yaml")
    refusals = {
        "seed=8": "has seed=7, not 8",
        "+matrix=smoke": "has other cases",
        "cudnn=9.2.0": "has cudnn=",
        "plans=engines": "has plans=default, not engines",
    }
    for setting, cause in refusals.items():
        assert exit_code(["resume=run", setting]) == 2
        assert cause in capsys.readouterr().err
    assert exit_code(["backend=cpu", "run_id=run"]) == 2
    assert "there is already a run run" in capsys.readouterr().err

    scene.order(version="9.2.0")
    upgraded = scene.start("resume=run", env=head.client_env).ends(2)
    assert "it has 9.2.0, 9.2.0#2, but the run run is of 9.1.0, 9.1.0#2" in upgraded.err
    scene.order(version="9.1.0")
    scene.start("resume=run", "time_limit=2s", env=head.client_env).ends(3)

    scene.order(gate=9)
    driver = scene.start("resume=run", env=head.client_env)
    driver.reaches(lambda: scene.done() == 9)
    workers = scene.workers_at(9)
    driver.process.kill()
    until(lambda: have_ended(workers))
    assert scene.store.run("run").state == "unfinished"
    assert scene.batches(cudnn_label="9.1.0") == one_to(9)

    part = scene.folder / "results/runs/run/part-000001.parquet"
    rows = pq.read_table(part)
    halved = (pc.field("case_id") == rows["case_id"][0]) & (pc.field("cudnn_label") == "9.1.0")
    pq.write_table(rows.filter(~halved), part)
    scene.order(gate=16)
    (scene.orders / "begun").unlink()
    driver = scene.start("resume=run", env=head.client_env).ends(0)
    assert driver.out.startswith("Run run finished: 16 cases, 32 rows")
    assert {batch for batch, _ in scene.begun()} == {rows["input_dims"][0][0].as_py(), *range(10, 17)}
    assert scene.batches(seed=7, status="passed") == sorted(one_to(16) * 2)

    # A finished run takes no cluster, nor does one whose driver was killed as it merged the files.
    manifest = scene.folder / "results/runs/run/_manifest.json"
    for state in ("finished", "running"):
        manifest.write_text(manifest.read_text().replace('"finished"', f'"{state}"'))
        assert scene.start("resume=run", "+matrix=moved.yaml", env=head.client_env).ends(0).err == ""
        assert scene.store.run("run").state == "finished"


def test_a_disk_that_takes_no_more_is_a_clear_error_and_the_run_resumes(scene, head):
    scene.order(gate=2)
    driver = scene.start(*scene.rigged(6), "results=my store", "workers=1", on=head)
    folder = scene.folder / "my store/runs/run"
    driver.reaches(lambda: list(folder.glob("*.parquet")))
    resource.prlimit(driver.process.pid, resource.RLIMIT_FSIZE, (4000, 4000))
    scene.order(gate=6)
    driver.ends(4)
    assert "error: cannot write the run run" in driver.err
    assert "To finish the run: python -m sweep resume=run 'results=my store'" in driver.err
    assert 0 < len(pq.read_table(folder)) <= 2
    shutil.move(scene.folder / "my store", scene.folder / "results")
    scene.start("resume=run", on=head).ends(0)
    assert scene.batches(status="passed") == one_to(6)


def test_a_run_on_s3_is_killed_resumed_and_read(scene, head, bucket):  # noqa: F811
    scene.store, results = bucket, f"results={bucket.location}"
    scene.order(gate=3)
    driver = scene.start(*scene.rigged(8), results, "workers=1", on=head)
    driver.reaches(lambda: scene.done() == 3)
    assert exit_code(["resume=run", results]) == 2
    driver.process.kill()
    driver.process.wait()
    scene.order(gate=8)
    scene.start("resume=run", results, on=head).ends(0)
    sql = "select count(*) as n, count(distinct case_id) as cases from results where status = 'passed'"
    reader = scene.start("query", sql, "--format=json", f"--results={bucket.location}").ends(0)
    assert reader.out.replace(" ", "") == '{"n":8,"cases":8}\n'
    assert sum(name.endswith(".parquet") for name in bucket.volume.entries("runs/run")) == 1
    assert not (scene.folder / "results").exists()
