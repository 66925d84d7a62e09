"""Whole hunts, on a backend with a planted fault in one kernel."""

import json
import signal

import pytest

from sweep.cli.config.reading import read_request
from sweep.cli.main import exit_code
from sweep.jobs.nightly.suites import night_of, suite_of
from tests.jobs.hunted import FAULTY_TILE

HUNTED = "backend=tests.jobs.hunted:Hunted", "workers=1"
# These only show the way to the fault, so that it is found in time on a busy machine.
NEAR = f"case=fwd input=2x2x9 filter=2x2x3 dilation=2 plan=eng1_k2={FAULTY_TILE}"


def test_a_hunt_that_is_killed_resumes_and_ends_when_its_time_is_used(scene):
    driver = scene.start("hunt", *HUNTED, NEAR, "cudnn=1.0", "run_id=first", "time_limit=1h")
    driver.reaches(lambda: scene.done("first") > 40)
    driver.process.send_signal(signal.SIGKILL)
    driver.process.wait()
    before = {row["case_id"] for row in scene.rows("first")}

    driver = scene.start("hunt", "resume=first", "--investigate-for=0")
    driver.reaches(lambda: scene.done("first") > len(before) + 40)
    driver.process.terminate()
    assert "python -m sweep hunt resume=first" in driver.ends(3).out
    rows = scene.rows("first")  # No key is there twice.
    assert before < {row["case_id"] for row in rows}
    assert {row["plan"] for row in rows if row["status"] == "wrong"} == {f"eng1_k2={FAULTY_TILE}"}

    scene.store.volume.make_folder("_faults")
    scene.store.volume.write("_faults/cut.json", b"{")
    driver = scene.start("hunt", "resume=first", "time_limit=0.1s", "--investigate-for=0").ends(1)
    out = driver.out
    assert "cut.json is damaged" in driver.err
    kernels = {kernel for row in rows for kernel in row["kernels"] or ()}
    assert f"1.0 on cpu: {len(kernels)} kernels checked" in out
    assert "fwd eng1" in out
    run = scene.store.run("first")
    assert (run.state, run.cases_expected) == ("finished", run.cases_done)


def test_a_night_fails_for_a_new_fault_and_writes_its_draft(scene):
    (scene.folder / "near.txt").write_text(NEAR.removeprefix("case="))
    arguments = "--night=one", "--suite=cases=near.txt:hunt", "--hunt-for=3s", "time_limit=6h"
    assert "new fault" in scene.start("nightly", *HUNTED, "cudnn=1.0", *arguments).ends(1).out
    [suite] = json.loads((scene.folder / "reports/one/summary.json").read_text())["suites"]
    assert suite["new_faults"] == len(suite["worst"]) > 0
    assert all(f"eng1_k2={FAULTY_TILE}" in group["command"] for group in suite["worst"])
    assert len(list((scene.folder / "reports/one/faults").glob("*/*.md"))) == suite["new_faults"]
    [run] = scene.store.runs()
    assert (night_of(run), suite_of(run)) == ("one", suite["suite"])


def test_a_hunt_that_checks_nothing_on_one_of_its_versions_does_not_pass(scene):
    small = "case=fwd input=2x2x9 filter=2x2x3"
    driver = scene.start("hunt", *HUNTED, small, "cudnn=[1.0,0.0]", "time_limit=0.1s", "--investigate-for=0")
    assert "nothing could be checked on 0.0" in driver.ends(4).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hunt", "plans=engines"], "chooses its own plans"),
        (["hunt", "matrix.dtype=fp16"], "matrix.dtype cannot narrow it"),
        (["hunt", "--investigate-for=soon"], "--investigate-for takes seconds"),
        (["hunt", "backend=cpu", "against=old"], "times few plans"),
        (["hunt", "--time-limit", "5m"], "as in time_limit=10m"),
        (["hunt", "--results", "elsewhere"], "results=DIR"),
        (["nightly", "--hunt-for=0"], "must be above 0"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause, capsys, tmp_path):
    assert exit_code([*arguments, f"results={tmp_path}"]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("typed", ["hunt", "HUNT", "[Hunt]", "[hunt,hunt]"])
def test_a_hunt_is_stored_under_one_spelling_so_that_no_comparison_takes_it_for_a_sweep(typed):
    assert read_request(["backend=cpu", f"plans={typed}"]).config["plans"] == "hunt"
