"""A model whose attention or convolutions gave no case is not `ok`."""

import io

import pytest

from sweep.analysis.compare.comparison import Side
from sweep.analysis.compare.stored import compare_stored
from sweep.report.ci.junit import read_properties
from sweep.report.content.stored import report_on
from sweep.report.formats import WRITERS, save
from sweep.report.nights.markdown import suite_lines
from sweep.report.nights.summary import SuiteOutcome
from sweep.report.terminal import comparison_text
from sweep.report.terminal.summary import Tally, closing_summary
from tests.made_rows import made_row, made_table, write_run
from tests.report.models import LINES
from tests.report.upgrade import BASE, NEW, report_of

ROWS = [made_row(line, label) for line in LINES[3:] for label in (BASE, NEW)]
CONFIG = {
    "uncovered": {
        "attention with dropout in vit": 2,
        "batch normalization in resnet": 106,
        "attention in fp8 in bert": 12,
    }
}
CAUSES = ("never tested: 2 calls of attention with dropout", "never tested: 12 calls of attention in fp8")
CAVEAT = "some layers of bert, vit were never tested"


def verdicts(models):
    return {answer.model: answer.verdict for answer in models.answers}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("layers that could not be read in vit", {"vit": "unproven"}),
        ("a convolution of complex numbers in vit", {"vit": "unproven"}),
        ("QLinearConv in vit", {"vit": "unproven"}),
        ("pooling in vit", {}),
        ("pooling in attention", {}),
    ],
)
def test_only_some_kinds_of_work_count_against_a_model(tmp_path, text, wanted):
    report = report_of(tmp_path, ROWS, config={"uncovered": {text: 1}})
    assert verdicts(report.models) == {"resnet": "ok", "vit": "ok"} | wanted
    assert (report.comparison.exit_code, report.answer.tone) == (0, "warn" if wanted else "good")


@pytest.mark.parametrize("format", ["terminal", "html", "markdown", "junit"])
def test_every_format_gives_the_cause_and_says_so_in_its_headline(tmp_path, format):
    report, out = report_of(tmp_path, ROWS, config=CONFIG), io.StringIO()
    if format == "terminal":
        out.write("\n".join(comparison_text.lines(report.comparison)))
    else:
        WRITERS[format](report, out)
    assert all(text in out.getvalue() for text in (*CAUSES, CAVEAT))
    assert "incomplete)" not in out.getvalue() and "too little" not in out.getvalue()


def test_a_run_on_its_own_says_so_too(tmp_path):
    store = write_run(tmp_path, "r", ROWS[1::2], config=CONFIG)
    assert report_on(store, Side("r", NEW)).answer.headline == f"No findings, but {CAVEAT}"
    (tally := Tally()).add(made_table(ROWS[1::2]))
    text = closing_summary(tally, store.runs()[0], None, "default", 1)
    assert f"vit: unproven (2 cases judged; {CAUSES[0]})" in text and f"But {CAVEAT}." in text
    assert f"bert: unproven ({CAUSES[1]}). No total time: it has no case." in text


def test_where_keeps_a_model_that_has_no_case_only_if_it_names_it(tmp_path):
    store = write_run(tmp_path, "r", ROWS, config=CONFIG)
    found = [compare_stored(store, "r", None, where=[f"model={some}"]) for some in ("res*", "res*,bert")]
    assert [verdicts(one.models) for one in found] == [{"resnet": "ok"}, {"bert": "unproven", "resnet": "ok"}]


def test_the_nights_summary_has_each_models_verdict(tmp_path):
    report = report_of(tmp_path / "results", ROWS, config=CONFIG)
    save(report, "junit", tmp_path / "night.xml")
    outcome = SuiteOutcome(report.comparison.exit_code, [], True, read_properties(tmp_path / "night.xml"))
    lines = [line.partition(" (")[0] for line in suite_lines("models", outcome)]
    assert lines[-3:] == ["  - model bert: unproven", "  - model vit: unproven", "  - model resnet: ok"]
