"""Every format leads with what reaches users, and is never green over what it has not judged."""

import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from sweep.analysis.compare.accepted import read_accepted
from sweep.analysis.compare.comparison import Side
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.compare.rows import compare_rows
from sweep.analysis.compare.stored import compare_stored
from sweep.cli.main import exit_code
from sweep.report.content.stored import report_on
from sweep.report.formats import WRITERS
from sweep.report.terminal import comparison_text
from tests.made_rows import made_row, made_table, write_run
from tests.report.upgrade import BASE, HOSTILE, NEW, report_of

SAMPLE = ["--results", str(Path(__file__).parents[2] / "tests/store/format_1_h100")]
PLANS = {
    "default": {},
    "autotune": {"plan": "eng2", "is_default": False, "heuristic_rank": 34},
    "forced": {"plan": "eng3", "is_default": False, "heuristic_rank": None},
}
HEALTHY = [made_row(case, label) for case in range(30, 70) for label in (BASE, NEW)]


def changed(case, exposure="default", **change):
    return [made_row(case, BASE, **PLANS[exposure]), made_row(case, NEW, **PLANS[exposure], **change)]


def texts(report):
    """Each format that a person reads."""
    written = {format: io.StringIO() for format in ("html", "markdown", "junit")}
    for format, out in written.items():
        WRITERS[format](report, out)
    terminal = "\n".join(comparison_text.lines(report.comparison))
    return {format: out.getvalue() for format, out in written.items()} | {"terminal": terminal}


@pytest.mark.parametrize("format", ["table", "json", "csv", "markdown", "junit"])
def test_the_samples_wrong_default_plan_comes_before_the_pinned_engines_that_broke(capsys, format):
    exit_code(
        ["report" if format in ("markdown", "junit") else "compare", BASE, NEW, "--format", format, *SAMPLE]
    )
    out, err = capsys.readouterr()
    assert (
        "No default plan broke in 846 cases; default plans fail on both sides in 4 cases (wgrad eng20: wrong)"
        in (err if format in ("json", "csv") else out)
    )
    cases = ("filter=128x64x2 ", "input=1x16x4x1x1", "input=1x8x5x7x13", "input=1x1x4x32")
    assert sorted(cases, key=out.index) == list(cases)


def test_the_table_says_how_many_of_its_default_plans_are_only_pinned(capsys):
    exit_code(["compare", BASE, NEW, *SAMPLE])
    assert "The scope `default` includes 5 pinned plans besides the default ones." in capsys.readouterr().out


def test_a_pinned_plan_in_the_scope_default_has_its_own_exposure(capsys):
    exit_code(["compare", BASE, NEW, "--format", "json", *SAMPLE])
    rows = [row for row in map(json.loads, capsys.readouterr().out.splitlines()) if row["verdict"] == "broke"]
    assert {row["new_plan"]: (row["scope"], row["exposure"]) for row in rows} == {
        "eng70": ("default", "autotune"),
        "eng78": ("default", "autotune"),
        "eng72": ("default", "forced"),
    }


def test_the_sentence_has_what_broke_the_overall_speed_and_the_worst_slowdown(tmp_path):
    rows = [*changed(0, status="wrong"), *changed(1, time_us=200), *changed(2, time_us=128), *changed(3)]
    rows += [*changed(4), *changed(4, "forced", time_us=900)]
    report = report_of(tmp_path, rows)
    assert report.answer.impact == (
        "Default plans broke in 1 case (fwd eng1: wrong); overall, default plans take 26.5% more time, and "
        f"the worst slowdown is 100.0% (dgrad eng1, case {rows[2]['case_id'][:8]}). "
        "Beyond default plans: 1 regression in plans that run only when forced."
    )
    assert all(report.answer.impact in text for text in texts(report).values())


def test_without_default_plans_none_is_said_to_be_sound(tmp_path):
    rows = [row | {"is_pinned": True} for row in changed(0, "forced")]
    assert report_of(tmp_path, rows).answer.impact == "No default plan was compared."


def test_a_change_of_speed_is_default_only_where_a_framework_sees_it():
    def side(default, **times):
        rank = {"eng1": 0, "eng2": 1, "eng3": None}
        return made_table(
            made_row(plan=plan, time_us=time_us, is_default=plan == default, heuristic_rank=rank[plan])
            for plan, time_us in times.items()
        )

    slower = compare_rows(
        side("eng1", eng1=100, eng2=70, eng3=50), side("eng2", eng1=100, eng2=100, eng3=200)
    )
    assert {
        (row["scope"], row["base_plan"], row["exposure"]) for row in slower.having("slower").to_pylist()
    } == {
        ("plan", "eng2", "autotune"),
        ("plan", "eng3", "forced"),
        ("best", "eng3", "forced"),
    }


def test_groups_go_by_harm_and_not_by_count(tmp_path):
    rows = [row for case in (0, 3, 6) for row in changed(case, "forced", status="wrong")]
    rows += [row for case in (1, 4) for row in changed(case, status="crashed")] + changed(2, status="wrong")
    rows += [*changed(7, time_us=120), *changed(10, time_us=120), *changed(8, time_us=300)]
    report = report_of(tmp_path, rows)
    assert [[card.title for card in section.cards] for section in report.sections] == [
        ["wgrad eng1: wrong (default)", "dgrad eng1: crashed (default)", "fwd eng3: wrong (forced)"],
        ["wgrad eng1 (default)", "dgrad eng1 (default)"],
    ]
    for format in ("terminal", "markdown"):
        body = texts(report)[format].partition("broke in default plans")[2]
        order = [made_row(case)["case_id"] for case in (2, 8)] + ["eng3"]
        assert sorted(order, key=body.index) == order and body.index("wrong") < body.index("crashed")


@pytest.mark.parametrize("exposure", PLANS)
@pytest.mark.parametrize("fail_on", ["default", "autotune", "any"])
def test_fail_on_is_the_least_exposure_that_fails_the_job(tmp_path, capsys, exposure, fail_on):
    write_run(tmp_path, "night", [*HEALTHY[:2], *changed(0, exposure, status="wrong")])
    fails = list(PLANS).index(exposure) <= ["default", "autotune", "any"].index(fail_on)
    flags = ["--results", str(tmp_path), "--fail-on", fail_on]
    assert exit_code(["compare", "night", *flags]) == fails
    assert (f"But 1 regression is below --fail-on {fail_on}." in capsys.readouterr().out) != fails
    for subject in ("night", f"night:{NEW}"):
        assert exit_code(["report", subject, "--format", "junit", *flags]) == 0
        suite = ElementTree.fromstring(capsys.readouterr().out).find("testsuite")
        assert (suite.get("failures"), suite.get("skipped")) == (str(int(fails)), str(int(not fails)))
        assert f"exposure {exposure}" in suite.find("*/failure" if fails else "*/skipped").get("message")


@pytest.mark.parametrize(
    ("rows", "caveat"),
    [
        (changed(0, status="crashed"), "1 regression is accepted"),
        (changed(0, "forced", status="wrong"), "1 regression is below"),
        ([made_row(case, BASE) for case in range(10)], "only 80% of the base was judged"),
        ([made_row(case, NEW) for case in range(100, 150)], "most comparisons are missing a side"),
        (changed(0, rounds_us=[90, 150, 250]), "1 large change is unclear (up to 50.0% more time)"),
        ([made_row(0, label, status="wrong") for label in (BASE, NEW)], "default plans fail on both sides"),
    ],
)
def test_no_headline_is_green_over_what_passed_only_on_sufferance(tmp_path, rows, caveat):
    (tmp_path / "known").write_text("status=crashed")
    store = write_run(tmp_path, "night", HEALTHY + rows)
    options = {"accepted": read_accepted(tmp_path / "known"), "criteria": Criteria("autotune")}
    report = report_on(store, compare_stored(store, "night", None, **options))
    assert (report.comparison.exit_code, report.answer.tone) == (0, "warn")
    assert caveat in report.answer.headline
    assert all(caveat in text for text in texts(report).values())


def test_a_small_unclear_change_leaves_the_headline_green(tmp_path):
    answer = report_of(tmp_path, HEALTHY + changed(0, rounds_us=[80, 103, 125])).answer
    assert (answer.tone, answer.headline) == ("good", "No regressions in what could be judged (1 unclear)")


def test_an_acceptances_comment_reaches_every_format_as_text(tmp_path):
    (tmp_path / "known").write_text(f"engine=1 # NVBug 4711 {HOSTILE.splitlines()[0]}")
    store = write_run(tmp_path, "night", changed(0, status="wrong"))
    written = texts(
        report_on(store, compare_stored(store, "night", None, accepted=read_accepted(tmp_path / "known")))
    )
    assert all("NVBug 4711" in text and "\x1b" not in text for text in written.values())
    assert (
        "<img src=x" not in written["html"] + written["junit"]
        and " @name" not in written["markdown"].split("`")[::2]
    )


def test_one_container_is_judged_against_another(tmp_path):
    write_run(tmp_path, "old", [made_row(cuda_version="12.8", cublas_version="12.8.4")])
    store = write_run(tmp_path, "new", [made_row(cuda_version="13.0", cublas_version="13.1.0")])
    report = report_on(store, compare_stored(store, "old", "new"))
    assert [warning.partition(":")[0] for warning in report.warnings] == [
        "The CUDA versions differ (base",
        "The cuBLAS versions differ (base",
    ]
    assert f"old:{NEW} ran with CUDA 12.8, cuBLAS 12.8.4, driver 580.65.06" in texts(report)["terminal"]
    assert "| 13.0 | 13.1.0 | 580.65.06 |" in texts(report)["markdown"]


@pytest.mark.parametrize(
    ("others", "contrast"),
    [
        ([made_row(3, plan="eng2"), made_row(6, status="skipped")], "No other case ran on this engine"),
        ([made_row(3, status="crashed")], "The 1 other case that ran on this engine failed too."),
        ([made_row(3)], "1 other case passed on this engine."),
    ],
)
def test_an_engine_is_not_said_to_fail_cases_that_it_never_ran(tmp_path, others, contrast):
    store = write_run(tmp_path, "night", [made_row(0, status="wrong"), *others])
    assert report_on(store, Side("night", NEW)).sections[0].cards[0].contrast.startswith(contrast)
