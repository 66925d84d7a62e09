"""What a night tells its readers, on that night and on later ones."""

# ruff: noqa: F811

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.cli.main import exit_code
from sweep.errors import CannotRun
from sweep.jobs.nightly.open_findings import FILE, load_open
from sweep.jobs.nightly.review import Review
from sweep.jobs.nightly.steps import Steps
from sweep.report.ci.markdown import LIMIT_BYTES
from sweep.store.volume import Disk
from tests.jobs.made_nights import PASSING, nights, store_run  # noqa: F401
from tests.made_rows import made_entry, made_row

REAL_CALL = Steps.call


def bad(label="9.19.0"):
    return [
        made_row(0, label, status="wrong"),
        made_row(1, label, time_us=150),
        made_row(2, label, plan="none", status="unsupported", is_default=True),
    ]


def still_there(summary):
    return [(group["outcome"], group["since"]) for group in summary["suites"][0]["still_there"]]


def test_a_bad_night_gives_its_headline_counts_worst_cases_and_links(nights):
    nights.run(1, PASSING)
    assert nights.run(2, bad()) == 1
    text, summary = nights.text(2), nights.json(2)
    assert text.startswith("# Night 2: 3 regressions (1 broke, 1 lost, 1 slower) in smoke\n")
    assert "  - In all: 1 broke, 1 lost, 1 slower.\n" in text
    assert re.findall(r"^\d\. \*\*(\w+)", text, re.M) == ["broke", "lost", "slower"]
    assert f"`{made_entry(0).case.spec}`" in text
    links = re.findall(r"\]\((.*?)\)", text)
    assert len(links) == 5 and all(Path("reports/2", link).is_file() for link in links)

    (suite,) = summary["suites"]
    assert (summary["exit_code"], summary["regressions"]) == (1, {"broke": 1, "lost": 1, "slower": 1})
    assert (suite["run_id"], suite["reference"]) == ("nightly-2-smoke", "nightly-1-smoke")
    assert (suite["failing_rows"], suite["typical_us"]) == (1, pytest.approx(150))
    command = suite["worst"][0]["command"]
    assert command in text and shlex.split(command)[3:5] == ["repro", "nightly-2-smoke:9.19.0"]
    docs = (Path(__file__).parents[2] / "docs/nightly.md").read_text()
    assert [key for key in (*summary, *suite, *suite["worst"][0]) if f"`{key}`" not in docs] == []


def test_a_finding_stays_in_view_until_it_is_gone_and_fails_only_its_first_night(nights):
    nights.run(1, PASSING)
    nights.run(2, bad())
    for name, label in ((3, "9.19.0"), (4, "9.20.0")):
        shutil.rmtree("reports")  # as in CI
        assert nights.run(name, bad(label), "--min-coverage=0") == 0
        assert still_there(nights.json(name)) == [("still_failing", "2"), ("lost", "2"), ("slower", "2")]
        assert nights.json(name)["headline"] == "nothing got worse; 3 earlier findings are still there"
    assert "## Still there\n\n1. **still_failing** in `smoke`, since `2`: fwd eng1: wrong" in nights.text(4)
    nights.run(5, [made_row(0, "9.20.0"), bad("9.20.0")[1], made_row(2, "9.20.0")])
    assert still_there(nights.json(5)) == [("slower", "2")]
    nights.run(6, [made_row(case, "9.20.0") for case in range(3)])
    assert nights.json(6)["headline"] == "nothing got worse" and "Still there" not in nights.text(6)


def test_a_slowdown_outlasts_a_night_that_accepts_it_or_cannot_judge_it_but_not_a_new_baseline(nights):
    both = [made_row(0, "9.14.0"), made_row(0, time_us=150)]
    assert nights.run(1, both) == 1
    Path("known").write_text("engine=1")
    nights.run(2, both, "--accept=known")
    nights.run(3, [both[0], made_row(0, rounds_us=[90, 150, 250])])
    assert still_there(nights.json(2)) == still_there(nights.json(3)) == []
    nights.run(4, both)
    assert still_there(nights.json(4)) == [("slower", "1")]
    assert exit_code(["tag", "4"]) == 0
    nights.run(5, both)
    assert nights.json(5)["headline"] == "nothing got worse"


def test_against_a_baseline_a_regression_fails_every_night_and_tells_its_age(nights):
    store_run("approved", tag="baseline")
    assert [nights.run(name, bad()) for name in (1, 2)] == [1, 1]
    assert "since" not in nights.text(1) and nights.text(2).count("since `1`") == 3


def test_a_first_night_lists_its_findings_and_one_that_spreads_later_is_new(nights):
    assert nights.run(1, [made_row(status="wrong", replay_only=True)]) == 0
    assert nights.json(1)["headline"] == "nothing got worse; 1 finding with nothing to compare with"
    assert "1. **wrong** in `smoke`" in nights.text(1)
    assert nights.run(2, [made_row(status="wrong")]) == 1 and "1. **broke** in `smoke`:" in nights.text(2)


def test_a_regression_whose_base_was_deleted_is_given_up_with_a_warning(nights, capfd):
    nights.run(1, PASSING)
    nights.run(2, bad())
    shutil.rmtree("results/runs/nightly-1-smoke")
    assert nights.run(3, bad()) == 0 and still_there(nights.json(3)) == [("still_failing", "2")]
    assert "against nightly-1-smoke:9.19.0 are no longer followed" in capfd.readouterr().err


def test_foreign_text_stays_text_and_the_summary_fits_a_comment(nights):
    hostile = "<img src=x> @everyone [a](b) `\n# " + "x" * 300
    store_run("approved", [made_row(case, plan=f"eng{case}") for case in range(12)], "baseline")
    rows = [made_row(case, plan=f"eng{case}", status="error", message=hostile) for case in range(12)]
    nights.run("a+b", rows, "--reports-url=https://ci.example/r (1)/")
    text = nights.text("a+b")
    assert "<img" in text and not re.search(r"<img|@every|\(b\)", re.sub(r"(`+).*?\1", "", text))
    assert "And 2 more in 2 groups" in text
    assert "[HTML](https://ci.example/r%20%281%29/a%2Bb/smoke.html)" in text
    nights.run("long", [row | {"case_id": row["case_id"] + "f" * 9000} for row in rows])
    assert len(nights.text("long").encode()) <= LIMIT_BYTES and "Cut to fit" in nights.text("long")


def test_a_failure_to_sum_up_or_to_write_the_page_changes_no_verdict(nights, monkeypatch, capfd):
    store_run("approved", tag="baseline")
    Path("reports/index.html").mkdir(parents=True)
    monkeypatch.setattr(Review, "findings", lambda *_: 1 / 0)
    assert nights.run(1, bad()) == 1
    assert nights.json(1)["headline"] == "something got worse (smoke)"
    err = capfd.readouterr().err
    assert "ZeroDivisionError" in err and "index.html: Is a directory" in err


def test_a_summary_that_cannot_be_written_is_an_error_and_is_still_printed(nights, capfd):
    Path("reports/1/summary.md").mkdir(parents=True)
    with pytest.raises(CannotRun, match=r"cannot write .*summary\.md"):
        nights.run(1, PASSING)
    assert "# Night 1: nothing got worse" in capfd.readouterr().out


def test_a_later_job_with_other_suites_leaves_a_bad_suite_on_the_page(nights):
    store_run("approved", tag="baseline", matrix="edge")
    assert nights.run(2, bad(), "--suite=edge") == 1
    assert nights.run(2, bad()) == 0
    page = Path("reports/index.html").read_text()
    assert '<header id="answer" class="bad">' in page and page.count('href="./2/edge.html"') == 1
    assert "compare with; from an earlier job: something got worse (edge)</h1>" in page


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (
            "echo 'error: no worker\n  set aside @gpu0' >&2; exit 4",
            "the sweep failed: no worker; set aside @gpu0",
        ),
        ("echo 'error: other settings' >&2; exit 2", "the sweep failed: other settings"),
        ("kill -9 $$", "the sweep failed: it was killed by SIGKILL"),
    ],
)
def test_a_suite_that_could_not_be_done_says_why(nights, monkeypatch, program, cause):
    monkeypatch.setattr(Steps, "call", REAL_CALL)
    monkeypatch.setattr("sweep.jobs.nightly.steps.tied_command", lambda _: ["sh", "-c", program])
    assert nights.run(1, PASSING) in (2, 4)
    assert f"\n  - `{cause}`\n" in nights.text(1) and cause in nights.json(1)["suites"][0]["remarks"]


def test_a_flag_in_a_sentence_is_shown_without_its_backticks(nights):
    nights.run(1, PASSING)
    assert nights.run(2, PASSING[:1]) == 3
    assert "and `--min-coverage` is 95%" in nights.text(2)


_VALUES = (
    st.none() | st.integers() | st.text(max_size=2) | st.sampled_from([[], {}, "2027-01-01T00:00+00:00"])
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(place=st.integers(0, 10), value=_VALUES)
def test_a_damaged_note_of_findings_is_read_as_text_or_not_at_all(tmp_path_factory, place, value):
    row = ["9.19.0", "slower", "id", "graph", "GPU", "default", "", "2", "2027-01-01T00:00+00:00", "r:9.19.0"]
    row[place : place + 1] = [value]
    volume = Disk(str(tmp_path_factory.getbasetemp() / "notes"))
    volume.make_folder("runs/r")
    volume.path(f"runs/r/{FILE}").write_text(json.dumps({"open": [row]}))
    for key, seen in (load_open(volume, "r") or {}).items():
        assert all(isinstance(text, str) for text in (*key, seen.night, seen.base or "")) and seen.at.tzinfo
