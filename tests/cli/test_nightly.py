"""The nightly job end to end, on a backend that computes on the host."""

# ruff: noqa: F811

import os
import re
import signal
from xml.etree import ElementTree

import psutil
import pytest

from sweep.cli.nightly import main
from sweep.errors import UserError
from sweep.jobs.nightly.webhook import VARIABLE
from tests.cluster.conftest import head  # noqa: F401
from tests.cluster.driving import have_ended, until

FULL_DISK = ["sh", "-c", 'exec "$@" >/dev/full 2>&1', "sh"]


@pytest.fixture
def settings(scene):
    settings = [word for word in scene.rigged(3, "Steady") if not word.startswith(("+matrix", "run_id"))]
    (scene.folder / "conf/matrix").mkdir(parents=True)
    (scene.folder / "mine.yaml").rename(scene.folder / "conf/matrix/mine.yaml")
    return [*settings, "--config-dir", "conf", "num_in_step=1", "workers=1"]


def test_a_preempted_night_resumes_and_the_next_exits_by_what_got_worse(scene, head, settings):
    suites = ["--suite=mine:engines", "--suite=mine"]

    def night(name, *suites, **how):
        return scene.start(
            f"--night={name}", *suites, *settings, on=head, program=("-m", "sweep.cli.nightly"), **how
        )

    def summary(name):
        return re.findall("^- .*", (scene.folder / f"reports/{name}/summary.md").read_text(), re.M)

    scene.order(gate=1)
    job = night(1, *suites)
    job.reaches(lambda: scene.done("nightly-1-mine-engines"))
    job.process.terminate()
    job.ends(3)
    (cut,) = scene.store.runs()
    assert (cut.state, cut.cases_done) == ("unfinished", 1)

    scene.order(gate=3)
    night(1, *suites).ends(0)
    assert [(run.state, run.cases_done) for run in scene.store.runs()] == [("finished", 3)] * 2
    assert scene.store.runs()[0].started_at == cut.started_at
    assert len(scene.rows(cut.run_id)) == 3 * 2

    scene.order(faults={2: "wrong"})
    night(2, *suites).ends(1)
    assert summary(2) == [
        "- `mine-engines`: SOMETHING GOT WORSE (against nightly-1-mine-engines; it has findings)",
        "- `mine`: nothing got worse (against nightly-1-mine)",
    ]
    assert scene.store.run("nightly-2-mine").config["against_run"] == "nightly-1-mine"
    reports = scene.folder / "reports/2"
    assert ElementTree.parse(reports / "mine-engines.xml").findall(".//failure")
    assert {path.suffix for path in reports.glob("mine.*")} == {".html", ".md", ".xml"}

    night(3, suites[0], prefix=FULL_DISK).ends(0)
    assert summary(3) == [
        "- `mine-engines`: nothing got worse (against nightly-2-mine-engines; it has findings)"
    ]
    assert "**still_failing** in `mine-engines`, since `2`" in (reports / "../3/summary.md").read_text()


def test_a_night_has_one_job_and_its_sweep_ends_with_it(scene, head, settings):
    def night(*flags, **how):
        return scene.start("nightly", "--night=1", "--suite=mine", *flags, *settings, on=head, **how)

    def sweep_of(job, cases_done):
        scene.order(gate=cases_done)
        job.reaches(lambda: scene.done("nightly-1-mine") == cases_done)
        (sweep,) = psutil.Process(job.process.pid).children()
        return sweep

    job = night(env={VARIABLE: "secret"})
    sweep = sweep_of(job, 1)
    assert VARIABLE not in sweep.environ()
    assert "the night 1 is already running" in night("--suite=mine:engines").ends(2).err
    assert scene.store.run_ids() == ["nightly-1-mine"]
    job.process.kill()
    until(lambda: have_ended([sweep]), 20)
    assert "unfinished (mine)" in (scene.folder / "reports/index.html").read_text()

    job = night()
    sweep = sweep_of(job, 2)
    job.process.send_signal(signal.SIGHUP)
    job.ends(3)
    assert have_ended([sweep]) and scene.store.run("nightly-1-mine").state == "unfinished"
    assert "run nightly-1-mine: 3 cases" in job.err and "# Night 1: unfinished (mine)" in job.out


def test_a_sweep_ends_with_the_python_program_that_started_it(scene):
    os.mkfifo(scene.folder / "cases.txt")  # It waits here for its cases.
    program = scene.start(program=("-c", "import sweep; sweep.run('cases=cases.txt', 'backend=cpu')"))
    with (scene.folder / "cases.txt").open("w"):
        sweeps = psutil.Process(program.process.pid).children()
        program.process.kill()
        until(lambda: have_ended(sweeps), 20)
    assert len(sweeps) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["+matrix=smoke"], "use --suite"),
        (["--suite=smoke", "--suite=ful"], "ful"),
        (["--night=a/b"], "cannot name a run"),
        (["--night=.."], "cannot name a night"),
        (["--accept=absent.txt"], "absent.txt"),
        (["sead=1"], "sead"),
        (["against=baseline"], "the nightly job's to set"),
    ],
)
def test_bad_input_is_refused_before_any_sweep(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=cause):
        main(arguments)
    assert list(tmp_path.iterdir()) == []
