from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest

import sweep
from sweep.analysis.findings.groups import traits_of
from sweep.analysis.known_faults import KNOWN_FAULT_COLUMNS, known_faults_of
from sweep.catalogue.reading import catalogue
from sweep.catalogue.traits import traits_of_each
from sweep.ops.one_line import parse_case
from sweep.rows.status import FINDINGS
from tests.made_rows import made_row, made_table
from tests.real_findings import REAL

FAULTS = {fault.id: fault for fault in catalogue()}
NAN = "64 of 64 elements are wrong on integer data: [0, 0, 0] is nan, not 0"
NUMBER = NAN.replace("nan", "3")
KERNEL = "cudnn_generated_fort_native_sm90_convBwdFilter_knob_2_128x128x64_5_0"
OTHER_CASE = "wgrad input=1x16x27x19 filter=16x16x5x1 pad=1x2 dtype=fp16"
WORKSPACE = FAULTS["wgrad-70-unwritten-workspace"]


def known_as(case=OTHER_CASE, label="9.19.0", **columns):
    row = made_row(case, label, **{"plan": "eng70", "status": "wrong", "message": NAN} | columns)
    [fault] = known_faults_of(made_table([row]).select(KNOWN_FAULT_COLUMNS))
    return fault


@pytest.fixture(scope="module")
def sample():
    table = sweep.load("sample", results=Path(__file__).parents[2] / "results/sample")
    return table, table.to_pylist(), known_faults_of(table)


def test_every_finding_of_a_real_run_is_known_and_no_other_row_is(sample):
    _, rows, faults = sample
    assert [fault is not None for fault in faults] == [row["status"] in FINDINGS for row in rows]
    found = Counter(fault.id for fault in faults if fault)
    assert (found["sdpa-bwd-nan-dq-half-tile"], found["wgrad-20-unequal-padding"]) == (25, 8)


def test_no_default_plan_of_a_real_run_passes_under_an_established_condition(sample):
    passed = [row for row in sample[1] if row["status"] == "passed" and row["is_default"]]
    traits = traits_of_each([parse_case(row["case_spec"]) for row in passed])
    assert not [
        (fault.id, row["case_spec"])
        for row, own in zip(passed, traits, strict=True)
        for fault in catalogue()
        if fault.established and fault.function == row["function"]
        if row["cudnn_label"] in fault.seen_on and fault.holds_for(own)
    ]


def test_a_condition_has_the_words_of_a_report(sample):
    cases = sample[0].take(list(range(0, len(sample[0]), 20)))
    marks = traits_of(cases)
    each = traits_of_each([parse_case(spec) for spec in cases["case_spec"].to_pylist()])
    assert each == [{trait for trait in marks if marks[trait][place]} for place in range(len(cases))]


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"plan": "eng70_k2=5"},
        {"label": "9.19.0#2"},
        {"gpu_name": "NVIDIA GH200 480GB"},
        {"kernels": ["transpose", KERNEL]},
        {"label": "9.20.0", "plan": "eng75", "kernels": [KERNEL]},
        {"label": "9.16.0", "case": WORKSPACE.case},
        {"gpu_name": "NVIDIA B200", "case": WORKSPACE.shrunk_from},
    ],
    ids=str,
)
def test_the_same_code_failing_the_same_way_is_known(change):
    assert known_as(**change) is WORKSPACE


@pytest.mark.parametrize(
    "change",
    [
        {"case": OTHER_CASE.replace("wgrad", "fwd")},
        {"case": f"{OTHER_CASE} layout=channels_last"},
        {"case": f"{OTHER_CASE} input_stride=16416x1026x38x1", "message": NUMBER},
        {"case_spec": f"{OTHER_CASE} key_of_a_later_release=1"},
        {"plan": "eng7"},
        {"plan": "none"},
        {"status": "crashed"},
        {"case": WORKSPACE.case, "message": NUMBER},
        {"message": None},
        {"kernels": ["another_kernel"]},
        {"label": "9.20.0"},
        {"label": "9.19.1"},
        {"gpu_name": "NVIDIA A100-SXM4-80GB"},
        {"label": "9.14.0", "case": WORKSPACE.case, "kernels": [KERNEL]},
        {"label": "cpu", "case": WORKSPACE.case},
    ],
    ids=str,
)
def test_anything_that_could_be_another_fault_is_new(change):
    assert known_as(**change) is None


@pytest.mark.parametrize(
    ("label", "is_known"),
    [("9.9.0", True), ("9.14.0", True), ("9.16.0", True), ("9.19.0", False), ("9.21.0", False)],
)
def test_a_fault_that_comes_back_after_its_end_is_new(label, is_known):
    fault = FAULTS["fwd-71-strided-crash"]
    found = known_as(fault.case, label, plan="eng71", status="crashed", message="misaligned address")
    assert found is (fault if is_known else None)


@pytest.mark.parametrize(
    ("plan", "is_known"), [("eng2_k2=8_k3=1", True), ("eng2_k2=80", False), ("eng2", False)]
)
def test_a_knob_that_matters_must_have_its_value(plan, is_known):
    fault = FAULTS["fwd-2-fp64-segfault"]
    found = known_as(
        fault.case, plan=plan, status="crashed", message="died of signal 11 (Segmentation fault)"
    )
    assert found is (fault if is_known else None)


@pytest.mark.parametrize(
    ("plan", "is_known"),
    [("eng69_k17=2", True), ("eng69_k17=73_k24=28", True), ("eng69_k17=1", False), ("eng69_k24=96", False)],
)
def test_a_knob_may_have_any_value_above_a_bound(plan, is_known):
    fault = FAULTS["wgrad-69-split-k-hangs"]
    found = known_as(fault.case, plan=plan, status="timeout", message="no answer in 5 s while running")
    assert found is (fault if is_known else None)


def test_an_entry_can_name_the_legacy_api_or_the_default_plan():
    int32, bias = FAULTS["fwd-int8-to-int32"], FAULTS["sdpa-bwd-broadcast-bias"]
    assert known_as(int32.case, plan="algo1", message=NUMBER) is int32
    stray = {"status": "out_of_bounds", "message": "wrote 0 bytes past the end of dbias (512 bytes)"}
    assert known_as(bias.case, **stray) is bias
    assert known_as(bias.case, is_default=False, **stray) is None


def test_no_rows_give_no_faults():
    assert known_faults_of(made_table([])) == []


def id_of(row):
    [fault] = known_faults_of(pa.Table.from_pylist([row]))
    return fault and fault.id


def real(plan, part):
    return next(row for row in REAL if row["plan"] == plan and part in row["case_spec"])


@pytest.mark.parametrize("row", REAL, ids=lambda row: f"{row['fault']} {row['cudnn_label']} {row['plan']}")
def test_a_real_finding_is_its_own_fault_or_new(row):
    assert id_of(row) == row["fault"]


def test_every_fault_that_a_sweep_meets_has_a_real_finding():
    assert set(FAULTS) - {row["fault"] for row in REAL} == {"fwd-2-textures-in-graph"}


def test_no_entry_takes_the_cases_of_another():
    for fault in (each for each in catalogue() if each.plan.startswith("eng")):
        own = [row for row in REAL if row["fault"] == fault.id]
        for row in (each for each in own if each["plan"].split("_")[0] == fault.plan.split("_")[0]):
            rows = [row | {"case_spec": case, "plan": fault.plan} for case in fault.cases]
            assert {id_of(each) for each in rows} <= {fault.id, None}


def test_two_faults_in_one_case_are_known_only_if_it_meets_both_conditions():
    both = real("eng6_k24=26", "q=1x6x1x40")
    assert id_of(both) == "sdpa-bwd-nan-dq-half-tile"
    assert id_of(both | {"case_spec": both["case_spec"].replace("x64x40", "x128x40")}) is None
    assert id_of(both | {"case_spec": both["case_spec"].replace("x1x40", "x2x40")}) is None
    assert id_of(both | {"message": both["message"] + "; wrote into the input q"}) is None


@pytest.mark.parametrize(
    ("fault", "column", "old", "new"),
    [
        ("wgrad-67-low-alignment", "case_spec", "alignment=8", "alignment=16"),
        ("dgrad-62-low-alignment", "case_spec", "alignment=8", "alignment=16"),
        ("fwd-fused-channels-first", "case_spec", "input=2x24x3x1", "input=2x24x3x9"),
        ("wgrad-69-split-k-hangs", "plan", "k17=96", "k17=1"),
    ],
)
def test_a_failure_that_follows_an_entrys_workaround_or_lies_beyond_its_cases_is_new(fault, column, old, new):
    row = next(row for row in REAL if row["fault"] == fault and old in row[column])
    assert id_of(row | {column: row[column].replace(old, new)}) is None


def test_an_engines_number_in_a_fused_graph_is_another_engine():
    fused, plain = real("eng36_k2=6_k3=0", "fusion"), real("eng2_k2=6_k3=0", "fp64")
    assert id_of(fused) == id_of(plain) == "fwd-2-fp64-segfault"
    assert id_of(fused | {"plan": plain["plan"]}) is None
    assert id_of(plain | {"plan": fused["plan"]}) is None


def test_an_overrun_of_the_workspace_is_not_that_of_a_tensor():
    overruns = [row for row in REAL if row["fault"] and "past the end of w (" in row["message"]]
    rows = [row | {"message": row["message"].replace(" of w (", " of workspace (")} for row in overruns]
    assert len({row["fault"] for row in rows}) >= 2
    assert not any(known_faults_of(pa.Table.from_pylist(rows)))
