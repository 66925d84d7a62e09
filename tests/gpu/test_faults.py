import re
from collections import Counter

import pytest

import sweep
from sweep.cases.plan import parse_plan
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.workers.group import WorkerGroup

pytestmark = pytest.mark.gpu

BOTH = "cudnn=[9.14.0,9.19.0]"
ODD_FUSED = "fwd input=3x5x13x11 filter=7x5x3x3 pad=2 dilation=2 layout=channels_last fusion=bias"


def test_superbenchs_cases_pass_but_for_two_that_hopper_lacks(swept):
    rows = swept("superbench", "+matrix=superbench", BOTH)
    for version in ("9.14.0", "9.19.0"):
        statuses = Counter(row["status"] for row in rows if row["cudnn_label"] == version)
        assert statuses == {"passed": 16, "unsupported": 2}


@pytest.mark.parametrize(
    ("case", "plan"),
    [
        ("dgrad input=3x3x11x13 filter=5x3x3x3 pad=1 dtype=fp16", "algo1"),
        ("wgrad input=1x16x40x3 filter=24x2x3x3 dtype=bf16", "eng47_k0=32_k2=5_k5=3_k14=6"),
        ("dgrad input=3x8x5x5 filter=8x8x5x5 dtype=bf16", "algo5"),
        ("wgrad input=8x64x56x56 filter=64x64x3x3 pad=1 dtype=fp32", "eng17"),
        ("wgrad input=2x32x37x20 filter=8x32x5x5 pad=0x5 dtype=bf16", "eng17"),
        ("wgrad input=16x832x7x7 filter=128x832x5x5 pad=2 dtype=fp32 tensor_op=false", "eng17_k25=0"),
        (f"{ODD_FUSED} dtype=fp32", "eng26_k2=8_k13=1_k14=4_k18=0_k22=0_k23=0"),
    ],
)
def test_an_engine_that_only_rounds_otherwise_passes(case, plan):
    """Partial sums in 16 bits, large Winograd tiles, transforms with no note, and a bias in TF32."""
    name = parse_plan(plan)
    with WorkerGroup("cudnn", ["9.19.0"], Options(plans=(name,))) as group:
        [outcome] = group.supervisor(0).measure(Task(parse_entry(case), name.api))
    assert outcome.status == "passed", outcome.message


def test_a_plan_that_reads_through_textures_raises_no_alarm(swept):
    case = 'case="fwd input=2x8x7x6 filter=12x4x3x3 stride=2x1 dtype=fp16"'
    rows = swept("textures", case, "plans=[eng2_k2=4_k3=1]", BOTH)
    assert [(row["status"], row["time_us"]) for row in rows] == [("passed", None)] * 2


ATTENTION = {
    "sdpa_bwd q=1x1x704x64 dtype=bf16 bias=1x1x704x704": ("under replay", "dq"),
    "sdpa_bwd q=1x1x640x64 dtype=bf16 bias=1x1x640x640": ("passed", "passed"),
    "sdpa_bwd q=1x2x1x64 kv=1x2x128x64 dtype=bf16": ("dk dv", "dk dv"),
    "sdpa_bwd q=1x24x261x64 dtype=bf16": ("under replay", "passed"),
    "sdpa_bwd q=1x24x256x64 dtype=bf16": ("passed", "passed"),
}


def fault_of(row):
    wrong = re.findall(
        r"of (\w+) are wrong on scores far below zero: \S+, \d+, \d+, \d+\] is nan", row["message"] or ""
    )
    return "under replay" if row["replay_only"] else " ".join(wrong) or row["status"]


def test_each_fault_of_attention_gets_its_outcome_and_the_nan_leads(swept, results):
    rows = swept("attention", *(f"case={line}" for line in ATTENTION), BOTH)
    seen = {(row["case_spec"], row["cudnn_label"]): fault_of(row) for row in rows}
    assert {case: (seen[case, "9.14.0"], seen[case, "9.19.0"]) for case in ATTENTION} == ATTENTION
    first = sweep.compare("attention", results=results).to_pylist()[0]
    assert (first["case_spec"], first["verdict"], first["exposure"]) == (
        next(iter(ATTENTION)),
        "broke",
        "default",
    )
