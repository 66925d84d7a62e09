"""How a night is judged and summed up. Made rows stand in for its sweeps; the other verbs are real."""

# ruff: noqa: F811

from pathlib import Path

import pytest

from sweep.errors import UserError
from tests.jobs.made_nights import PASSING, nights, store_run  # noqa: F401
from tests.made_rows import made_row, write_run

FORCED = made_row(0, plan="eng9", status="wrong", is_default=False, heuristic_rank=None)


@pytest.fixture
def night(nights):
    """Gives the exit code, and the summary's lines about the suites."""
    store_run("1.10", PASSING, "baseline")

    def run(rows, *flags):
        code = nights.run("n", rows, *flags)
        run.settings = nights.settings
        return code, nights.text("n").split("\n\n")[1].splitlines()

    return run


def test_a_night_keeps_the_base_that_its_sweep_was_given(night):
    code, lines = night(PASSING)
    assert (code, night.settings.against) == (0, "1.10")
    assert lines[0] == "- `smoke`: nothing got worse (against 1.10)"
    assert lines[1].startswith("  - No default plan broke in 3 cases; overall")
    store_run("newer", PASSING, "baseline")
    assert night(PASSING) == (0, lines) and night.settings.against is None


def test_a_night_that_judged_nothing_is_not_summed_up_as_nothing_got_worse(night):
    rows = [made_row(0, rounds_us=[80, 100, 125])]
    code, lines = night(rows)
    assert code == 3 and "NOT ENOUGH EVIDENCE: only 0% of the base was judged" in lines[0]
    assert "  - Nothing could be judged: 1 unclear, 2 missing." in lines
    code, lines = night(rows, "--min-coverage=0")
    assert code == 0 and "passed with reservations: only 0% of the base was judged" in lines[0]


def test_a_night_that_passes_over_a_regression_says_so(night):
    Path("known").write_text("engine=9")
    assert night([*PASSING, FORCED])[0] == 1
    for flag, said in (
        ("--fail-on=autotune", "is below `--fail-on` autotune"),
        ("--accept=known", "is accepted"),
    ):
        code, lines = night([], flag)
        assert code == 0 and f"passed with reservations: 1 regression {said}" in lines[0]


def test_a_base_that_has_lost_its_rows_is_exit_3_and_the_night_still_gets_a_report(night):
    night(PASSING)
    Path("results/runs/1.10/part-000001.parquet").unlink()
    code, lines = night(PASSING)
    assert code == 3 and "NOT ENOUGH EVIDENCE" in lines[0] and "not compared" in lines[0]
    assert "the run 1.10 has rows for 0 of the 3 cases" in lines[3]
    assert Path("reports/n/smoke.md").read_text().startswith("## cuDNN 9.19.0 in run nightly-n-smoke")


def test_a_file_of_cases_is_a_suite_with_a_reference_of_its_own(night):
    Path("my unet.txt").write_text("fwd input=1x2x5x5 filter=2x2x3x3")
    for run_id, file in (("mine", "/elsewhere/my unet.txt"), ("other", "/elsewhere/vit.txt")):
        write_run(
            "results",
            run_id,
            PASSING,
            matrix="cases",
            tag="baseline",
            config={"plans": "default", "cases": [file]},
        )
    code, lines = night(PASSING, "--suite=cases=my unet.txt")
    assert (code, night.settings.against) == (0, "mine")
    assert "- `cases_my_unet.txt`: nothing got worse (against mine)" in lines


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["cases=gone.log"], "cannot read"),
        (["cases=-"], "standard input"),
        (["cases=a/m", "cases=b/m"], "two suites"),
    ],
)
def test_a_bad_file_of_cases_is_refused_before_the_night_begins(night, words, cause):
    with pytest.raises(UserError, match=cause):
        night(PASSING, *words)
