"""The closing summary of the `known_faults` matrix."""

import re

import pytest

from sweep.catalogue.reading import catalogue
from sweep.report.terminal.summary import Tally, closing_summary
from tests.made_rows import made_row, made_table, write_run

FAULTS = {fault.id: fault for fault in catalogue()}
WORKSPACE = "wgrad-70-unwritten-workspace"
NAN = {"status": "wrong", "message": "64 of 64 elements are wrong on integer data: [0, 0, 0] is nan, not 0"}


def rows_of(name, label="9.19.0", **columns):
    fault = FAULTS[name]
    is_default = fault.plan == "default"
    own = {
        "plan": "eng1" if is_default else fault.plan,
        "is_default": is_default,
        "is_pinned": not is_default,
    }
    return [made_row(case, label, names=[name], **own | columns) for case in fault.swept_cases]


def summary(folder, rows):
    [run] = write_run(folder, "run", rows).runs()
    (tally := Tally()).add(made_table(rows))
    return closing_summary(tally, run, None, "default", 1)


def states(text):
    lines = text.partition("Known faults:\n")[2].partition("\n\n")[0].splitlines()
    return {
        name: rest for name, *rest in (re.split("  +", line.strip()) for line in lines if "  " in line[2:])
    }


def test_each_fault_has_one_line_and_is_no_model(tmp_path):
    text = summary(tmp_path, [*rows_of(WORKSPACE, "9.14.0"), *rows_of(WORKSPACE, **NAN)])
    rest = {name: ["not run", "not run"] for name in FAULTS}
    assert states(text) == rest | {"fault": ["9.14.0", "9.19.0"], WORKSPACE: ["absent", "present"]}
    assert "Models:" not in text
    assert f"On 9.19.0: {len(FAULTS) - 1} not run, 1 present." in text


def test_no_findings_is_not_said_alone_while_faults_did_not_run(tmp_path):
    text = summary(tmp_path, rows_of(WORKSPACE))
    assert f"2 checked rows. But {len(FAULTS) - 2} known faults did not run on 9.19.0" in text


def test_a_run_that_passes_every_case_has_no_reservation(tmp_path):
    rows = [row for name in FAULTS for row in rows_of(name)]
    assert f"No findings in {len(rows)} checked rows.\n" in summary(tmp_path, rows)


@pytest.mark.parametrize(
    ("rows", "state"),
    [
        (rows_of(WORKSPACE, status="crashed"), "other failure"),
        (rows_of(WORKSPACE, status="unsupported"), "not run"),
        (rows_of(WORKSPACE)[:1], "not run"),
        (rows_of(WORKSPACE, plan="eng1", is_default=True, is_pinned=False), "not run"),
        (rows_of("sdpa-bwd-broadcast-bias", "cpu"), "not run"),
        (rows_of("sdpa-fwd-decode-varies"), "not seen"),
        (rows_of("fwd-2-textures-in-graph"), "not run"),
    ],
)
def test_a_fault_is_not_called_absent_without_proof(tmp_path, rows, state):
    assert states(summary(tmp_path, rows))[rows[0]["names"][0]] == [state]


def test_a_model_keeps_its_verdict_alone_or_beside_the_faults(tmp_path):
    model = made_row(names=["resnet"], calls=2)
    alone, beside = summary(tmp_path / "a", [model]), summary(tmp_path / "b", [model, *rows_of(WORKSPACE)])
    assert not states(alone)
    [models] = re.findall(r"Models:\n  resnet.*?\n\n", alone, re.S)
    assert models in beside
