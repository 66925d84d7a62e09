import shlex
from types import SimpleNamespace

import pytest

from sweep.report.commands import repro_command, resume_command
from sweep.report.terminal.summary import GROUPS_SHOWN, Tally, closing_summary
from sweep.store.sql import query
from tests.made_rows import made_entry, made_row, made_table, write_run
from tests.report.upgrade import BASE, BROKEN, HOSTILE, NEW, upgrade_rows


def summary(rows, **changes):
    tally = Tally()
    tally.add(made_table(rows))
    settings = {"run_id": "night", "results": "results", "labels": [NEW], "plans": "default"}
    settings |= {"cases_done": 80, "cases_expected": 80, "seconds": 75.0, "finished": True}
    given = SimpleNamespace(**settings | {"unread": 0, "uncovered": {}} | changes)
    given.state = "finished" if given.finished else "unfinished"
    return closing_summary(tally, given, given.results, given.plans, given.seconds)


def test_a_tally_is_the_same_in_pieces_as_at_once():
    table, whole, pieces = made_table(upgrade_rows()).select(Tally.COLUMNS), Tally(), Tally()
    whole.add(table)
    for start in range(0, len(table) + 7, 7):
        pieces.add(table.slice(start, 7))
    assert (whole.rows, whole.checked, whole.findings) == (319, 318, 13)
    assert pieces.kernels() == whole.kernels()
    assert vars(pieces) == vars(whole)


def test_the_summary_says_what_was_found_what_was_not_covered_and_what_to_type():
    text = summary(upgrade_rows(), labels=[BASE, NEW])
    first = made_entry(BROKEN[0]).case
    assert text.startswith("Run night finished: 80 cases, 319 rows, 1 min 15 s.")
    assert "9.19.0  147 passed, 1 unsupported, 11 wrong" in text
    assert f"13 findings:\n  9.19.0 fwd eng72 (autotune): 10 wrong, such as\n    {first.spec}\n" in text
    assert f"python -m sweep repro night:9.19.0 {first.id} --plan eng72_k2=1\n" in text
    assert "default plans only" in text
    assert "1 unsupported: the library declined them" in text
    assert "python -m sweep compare night:9.14.0 night:9.19.0\n  python -m sweep report night\n" in text


def test_the_query_that_it_suggests_runs(tmp_path):
    rows = [made_row(0), made_row(1, status="wrong")]
    sql = shlex.split(summary(rows).splitlines()[-1])[-1]
    assert query(write_run(tmp_path, "night", rows), sql)["status"].to_pylist() == ["wrong"]


def test_an_unfinished_run_says_how_to_resume():
    text = summary([made_row(0)], cases_done=1, finished=False, results="my runs")
    assert "is unfinished: 1 of 80 cases" in text
    assert "79 cases not yet run" in text
    assert "Next:\n  python -m sweep resume=night 'results=my runs'\n" in text


def test_a_run_that_checked_nothing_or_ran_on_the_cpu_does_not_sound_clean():
    assert "Nothing was checked" in summary([made_row(0, plan="none", status="unsupported")])
    assert "the cpu backend's, and say nothing about it" in summary([made_row(0, "cpu")], labels=["cpu"])


def test_many_findings_with_raw_messages_make_a_short_printable_summary():
    rows = [
        made_row(0, plan=f"eng{n}", status="error", message=HOSTILE * 50) for n in range(GROUPS_SHOWN + 5)
    ]
    lines = summary(rows).splitlines()
    assert "  and 5 more in 5 groups, which the report lists" in lines
    assert all(line.isprintable() and len(line) < 210 for line in lines)


@pytest.mark.parametrize(
    ("plan", "settings", "rest"),
    [
        ("none", {"api": "graph", "results": "./results/"}, []),
        ("algo1", {"api": "legacy"}, ["--plan", "algo1", "--api", "legacy"]),
        ("eng1_k2=3", {"results": "it's $(here)"}, ["--plan", "eng1_k2=3", "--results", "it's $(here)"]),
        ("none", {"results": "s3://bucket/runs"}, ["--results", "s3://bucket/runs"]),
        ("none", {"results": "-odd"}, ["--results", "./-odd"]),
    ],
)
def test_a_command_comes_through_the_shell_as_meant(plan, settings, rest):
    command = repro_command("night", "9.19.0#2", "abc", plan, **settings)
    assert shlex.split(command, comments=True) == [
        "python",
        "-m",
        "sweep",
        "repro",
        "night:9.19.0#2",
        "abc",
        *rest,
    ]


def test_the_default_store_is_not_named():
    assert resume_command("night", "results") == "python -m sweep resume=night"


def test_one_wrong_default_plan_leads_many_forced_crashes_even_in_rows_that_lack_their_exposure():
    hidden = {"is_default": False, "heuristic_rank": None, "exposure": None}
    rows = [made_row(3 * n, plan="eng9", status="crashed", **hidden) for n in range(5)]
    lines = summary([*rows, made_row(1, status="wrong", exposure=None)]).split("\n\n")[1].splitlines()
    assert lines[:3] == [
        "Default plans have 1 finding (dgrad eng1: wrong). "
        "Beyond default plans: 5 findings in plans that run only when forced.",
        "6 findings:",
        "  9.19.0 dgrad eng1 (default): 1 wrong",
    ]
