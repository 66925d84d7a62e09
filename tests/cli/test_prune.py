# ruff: noqa: F811

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sweep.cli.main import exit_code
from sweep.store.nights import lock_night
from sweep.store.store import Store
from sweep.store.volume import Disk
from tests.jobs.made_nights import PASSING, nights, store_run  # noqa: F401
from tests.made_rows import made_row, start_run


def prune(keep, *flags):
    assert exit_code(["prune", f"--keep={keep}", *flags]) == 0
    return Store("results").run_ids()


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_old_nights_go_with_their_reports_and_a_dry_run_only_says_so(nights, capfd):
    for name in "abc":
        nights.run(name, PASSING)
    Path("reports/b/notes.txt").write_text("mine")
    before, _ = files(), capfd.readouterr()
    prune(1, "--dry-run")
    foretold = capfd.readouterr().out
    assert files() == before and foretold.endswith("Would remove 2 runs and the reports of 2 nights.\n")
    assert prune(1) == ["nightly-c-smoke"]
    assert capfd.readouterr().out == foretold.replace("Would remove", "Removed")
    assert sorted(path.name for path in Path("reports").iterdir()) == ["b", "c", "index.html"]
    assert [path.name for path in Path("reports/b").iterdir()] == ["notes.txt"]
    assert "Over 1 night," in Path("reports/index.html").read_text()


def test_each_kind_keeps_its_newest_and_its_newest_finished(nights):
    for name in ("nightly-1-smoke", "a1", "a2", "a3"):
        store_run(name)
    store_run("a4", finished=False, against_run="a1")
    store_run("engines", plans="engines")
    store_run("other", matrix="full")
    assert prune(1) == ["a1", "a3", "a4", "engines", "nightly-1-smoke", "other"]


def test_tagged_live_and_unreadable_runs_are_spared(nights, capfd):
    for name in ("tagged", "plain", "bare", "base", "nightly-0-smoke", "nightly-1-smoke"):
        store = store_run(name, tag="mine" if name == "tagged" else None)
    Path("results/runs/bare/_manifest.json").unlink()
    night = lock_night(store.volume, "1")
    with start_run(store, "live", config={"against_run": "base"}):
        assert prune(0) == ["bare", "base", "live", "nightly-0-smoke", "nightly-1-smoke", "tagged"]
    assert "Keeping the run tagged: it is tagged mine\n" in capfd.readouterr().out
    night.release()
    assert prune(0) == ["bare", "tagged"]


def test_the_run_that_an_open_slowdown_is_judged_against_is_spared(nights):
    for name, time_us in enumerate((100, 150, 150)):
        nights.run(name, [made_row(time_us=time_us)])
    assert prune(1) == ["nightly-0-smoke", "nightly-2-smoke"]
    nights.run(3, [made_row(time_us=100)])
    assert prune(1) == ["nightly-3-smoke"]


def test_another_stores_reports_of_the_same_night_are_left(nights):
    nights.run("n", PASSING)
    Path("results").rename("theirs")
    nights.run("n", PASSING, "--reports=ours")
    page = Path("reports/index.html").read_text()
    assert prune(0) == [] and Path("reports/n/smoke.html").exists()
    assert Path("reports/index.html").read_text() == page


def test_it_goes_on_though_its_log_is_on_a_full_disk(nights):
    store_run("a")
    store = store_run("b")
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "sweep", "prune", "--keep=0"]
        env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        done = subprocess.run(command, stdout=full, stderr=full, env=env, check=False)
    assert done.returncode == 0 and store.run_ids() == []


def test_a_linked_run_loses_only_its_link(nights):
    store_run("old")
    Path("results/runs/old").rename("archive")
    Path("results/runs/old").symlink_to(Path("archive").absolute())
    assert prune(0) == [] and Path("archive/part-000001.parquet").exists()


@pytest.mark.parametrize("deletions", range(4))
def test_a_prune_that_is_cut_short_is_completed_by_the_next(nights, monkeypatch, deletions):
    store_run("old")
    delete, allowed = Disk.delete, iter(range(deletions))

    def failing(self, path):
        if path.startswith("runs/") and next(allowed, None) is None:
            raise OSError(errno.EIO, "Input/output error")
        delete(self, path)

    with monkeypatch.context() as patch:
        patch.setattr(Disk, "delete", failing)
        assert exit_code(["prune", "--keep=0"]) == 4
    assert prune(0) == []


@pytest.mark.parametrize("flags", [["--keep=-1"], ["--keep=0", "--reports=typo"]])
def test_bad_input_removes_nothing(nights, flags):
    store = store_run("old")
    assert exit_code(["prune", *flags]) == 2 and store.run_ids() == ["old"]


def test_a_linked_folder_of_reports_loses_only_its_link(nights):
    nights.run("n", PASSING)
    Path("reports/n").rename("archive")
    Path("reports/n").symlink_to(Path("archive").absolute())
    assert prune(0) == [] and not Path("reports/n").is_symlink()
    assert len(list(Path("archive").iterdir())) == 5


def test_a_users_own_report_in_a_nights_folder_stays(nights):
    nights.run("n", PASSING, "--suite=edge")
    nights.run("n", PASSING)
    mine = [Path(f"reports/n/unet.{ending}") for ending in ("html", "md", "xml")]
    assert exit_code(["report", "nightly-n-smoke", *(f"--output={file}" for file in mine)]) == 0
    assert prune(0) == [] and sorted(Path("reports/n").iterdir()) == mine


def test_reports_that_were_not_named_can_be_removed_later(nights, capfd):
    for name in "ab":
        nights.run(name, PASSING, "--reports=site")
    assert prune(1) == ["nightly-b-smoke"] and Path("site/a/smoke.html").exists()
    assert f"--reports {Path('site').absolute()}" in capfd.readouterr().out
    prune(1, "--reports=site")
    assert not Path("site/a").exists() and "Over 1 night," in Path("site/index.html").read_text()


def test_a_users_own_index_is_never_replaced(nights, capfd):
    Path("reports").mkdir()
    Path("reports/index.html").write_text("mine")
    assert [nights.run(name, PASSING) for name in "ab"] == [0, 0]
    assert capfd.readouterr().err.count("index.html is not a page of nights") == 2
    assert prune(1) == ["nightly-b-smoke"] and Path("reports/index.html").read_text() == "mine"


def test_the_run_that_last_noted_an_open_slowdown_is_spared(nights):
    for name, time_us in enumerate((100, 150)):
        nights.run(name, [made_row(time_us=time_us)])
    store_run("nightly-2-smoke", [made_row(time_us=150)])  # Its job was killed before the comparison.
    prune(1)
    nights.run(3, [made_row(time_us=150)])
    assert nights.json(3)["rows_still_there"] == 1
