# ruff: noqa: F811

from pathlib import Path

import pytest

import sweep
from sweep.cli.main import exit_code
from sweep.store.store import Store
from sweep.store.writer import resume_run
from tests.jobs.made_nights import PASSING, nights, store_run  # noqa: F401
from tests.made_rows import start_run


def tags():
    return {run.run_id: run.tag for run in Store("results").runs()}


def baseline():
    return sweep.load("baseline", columns=["run_id"])["run_id"][0].as_py()


def test_an_older_run_becomes_the_baseline_and_removing_its_tag_goes_back(nights, capsys):
    store = store_run("old", tag="candidate")
    store_run("new", tag="baseline")
    assert exit_code(["tag", "candidate", "baseline"]) == 0
    assert capsys.readouterr().out == "old is tagged baseline (it was tagged candidate)\n"
    resume_run(store, "old").close(finished=True)
    nights.run(1, PASSING)
    assert baseline() == nights.settings.against == "old"
    assert exit_code(["tag", "old", "--remove"]) == 0
    assert (baseline(), tags()["old"]) == ("new", None)


def test_a_night_is_tagged_whole_or_not_at_all(nights):
    store_run("nightly-2027-03-01-edge-engines", plans="engines")
    store = store_run("nightly-2027-03-01-full", finished=False)
    store_run("nightly-2027-03-01-again-full")
    assert exit_code(["tag", "2027-03-01"]) == 2 and not any(tags().values())
    resume_run(store, "nightly-2027-03-01-full").close(finished=True)
    assert exit_code(["tag", "2027-03-01"]) == 0
    assert list(tags().values()) == ["baseline", "baseline", None]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["god"], "Did you mean good?"),
        (["cut"], "resume=cut finishes it"),
        (["live"], "still running"),
        (["lost"], "has lost rows"),
        (["bare"], "_manifest.json is missing"),
        (["good", ""], "cannot be a tag"),
        (["good", "a\nb"], "cannot be a tag"),
        (["good", "cut"], "it is a run's id"),
        (["good", "results=x"], "--results x"),
        (["good", "other", "--remove"], "is not tagged other"),
    ],
)
def test_what_cannot_be_tagged_is_refused(nights, capsys, words, cause):
    for name in ("good", "cut", "lost", "bare"):
        store = store_run(name, finished=name != "cut")
    Path("results/runs/lost/part-000001.parquet").unlink()
    Path("results/runs/bare/_manifest.json").unlink()
    with start_run(store, "live"):
        assert exit_code(["tag", *words]) == 2
    assert cause in capsys.readouterr().err and not any(tags().values())


def test_a_tag_that_a_night_got_means_all_of_its_runs(nights):
    for night in "12":
        store_run(f"nightly-{night}-edge", matrix="edge")
        store_run(f"nightly-{night}-smoke")
        assert exit_code(["tag", night]) == 0
    assert exit_code(["tag", "baseline", "--remove"]) == 0
    assert list(tags().values()) == ["baseline", "baseline", None, None]


@pytest.mark.parametrize("name", ["2027-03-02", "nightly-2027-03-02-smoke"])
def test_words_in_the_order_of_git_tag_do_not_cost_the_baseline(nights, capsys, name):
    store_run("approved", tag="baseline")
    store_run("nightly-2027-03-02-smoke")
    assert exit_code(["tag", "baseline", name]) == 2 and baseline() == "approved"
    assert f"tag {name} baseline" in capsys.readouterr().err
