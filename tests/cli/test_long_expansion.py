import re

import pytest

from sweep.cli.config.reading import read_request
from sweep.cli.main import exit_code
from sweep.jobs.run import Sweep
from sweep.matrix import pace
from sweep.store.store import Store

LINES = "".join(f"fwd input={batch}x2x5x5 filter=2x2x3x3\n" for batch in range(1, 4))
SOURCES = [
    (["+matrix=smoke"], "combinations expanded"),
    (["+matrix=smoke", "matrix.sample=2"], "combinations drawn"),
    (["cases=cases.txt"], "records read"),
    (["+matrix=mine.yaml"], "records read"),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "cases.txt").write_text(LINES)
    (tmp_path / "mine.yaml").write_text("dims: [cases.txt]\n")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("words", "stage"), SOURCES)
def test_it_tells_how_far_it_has_come(monkeypatch, capsys, words, stage):
    assert exit_code(["list", *words]) == 0
    quick = capsys.readouterr()
    monkeypatch.setattr(pace, "NOTE_INTERVAL_S", 0.0)
    assert exit_code(["list", *words]) == 0
    slow = capsys.readouterr()
    assert slow.out == quick.out and "making the cases" not in quick.err
    assert re.search(rf"^making the cases: 1 (of \d+ )?{stage}", slow.err, re.M)


def test_the_time_limit_ends_it_with_exit_3_and_no_run(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(pace, "LEAST_TIME_S", 0.0)
    assert exit_code(["+matrix=fuzz", "matrix.fuzz.count=5000000", "backend=cpu", "time_limit=200ms"]) == 3
    assert "time_limit ran out while the cases were made" in capsys.readouterr().err
    assert not (tmp_path / "results").exists()


def test_a_short_limit_still_leaves_a_run_which_a_resume_out_of_time_keeps(monkeypatch, capsys):
    words = ["cases=cases.txt", "backend=cpu", "time_limit=1e-6"]
    Sweep(read_request([*words, "run_id=run"]), print).writer.close(finished=False)
    before = Store("results").run("run")
    monkeypatch.setattr(pace, "LEAST_TIME_S", 0.0)
    assert exit_code([*words, "resume=run"]) == 3
    assert "resume=run alone finishes it" in capsys.readouterr().err
    assert (Store("results").run("run"), before.cases_expected) == (before, 3)
