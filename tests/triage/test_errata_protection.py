"""The default rules cover a fault's cause, and the output says what they leave open."""

import json
from pathlib import Path

import pytest

from sweep.cases.plan import parse_plan
from sweep.catalogue.reading import catalogue
from sweep.ops.one_line import parse_case
from sweep.readers.errata import parse_errata
from sweep.triage.errata.summary import summary_lines
from tests.made_rows import made_row, write_run
from tests.real_findings import REAL
from tests.triage.commands import run
from tests.triage.drawn_rows import exported

REAL_RUN = "sample", "--results", Path(__file__).parents[1] / "store/format_1_h100"
WIDER_CAUSAL_LAYER = "wgrad input=4x96x4096 filter=192x96x4 pad=causal dtype=fp32 tensor_op=false"
INT32 = "fwd input=2x64x14x14 filter=64x64x3x3 pad=1 dtype=int8 layout=channels_last out_dtype=int32"
FP64 = "fwd input=2x8x9x9 filter=8x8x3x3 pad=1 dtype=fp64 layout=channels_last"
WRONG = "9 of 64 elements are wrong on integer data: [0, 0] is 7, not 3"


def is_blocked(text, case, plan, version):
    return any(rule.blocks(parse_case(case), parse_plan(plan), version) for rule in parse_errata(text, ""))


def scopes(made):
    return [(b.rule.engine, b.rule.knobs, b.rule.version_start, b.rule.version_end) for b in made.own]


def said(made):
    return "\n".join(summary_lines(made))


def test_a_causal_layer_of_another_width_is_protected_from_wgrad_engine_20(capsys):
    code, out, err = run(capsys, "errata", *REAL_RUN)
    assert code == 0
    for plan in ("eng20_k2=6_k3=0", "eng20_k2=5_k3=1"):
        assert all(is_blocked(out, WIDER_CAUSAL_LAYER, plan, version) for version in (91400, 91701, 91900))
    assert "wgrad-20-unequal-padding" in err and "padding differs before and after" in err
    assert "OPEN" not in err
    assert "Ends with 9.19.0: a later cuDNN is NOT protected" in err
    assert "Ends before 9.14.1. The next version known to be right is 9.19.0" in err


def test_narrow_rules_leave_that_layer_open_and_both_the_output_and_the_file_say_so(capsys):
    code, out, err = run(capsys, "errata", *REAL_RUN, "--narrow")
    assert (code, is_blocked(out, WIDER_CAUSAL_LAYER, "eng20_k2=6_k3=0", 91900)) == (0, False)
    for text in (out, err):
        assert "OPEN: nothing shows that the fault needs filter 128x64x1x2" in text


@pytest.mark.parametrize("flags", [("--for", "jax"), ("--for", "tensorflow"), ("--any-version",)])
def test_rules_without_versions_hold_for_the_older_cudnn_that_xla_was_built_with(flags, tmp_path, capsys):
    rows = [made_row(0, status="wrong"), made_row(0, "9.14.0"), made_row(3, plan="eng2")]
    write_run(tmp_path, "night", rows)
    _, out, err = run(capsys, "errata", "night", "--results", tmp_path, *flags)
    assert len(json.loads(out)["rules"]) == 1
    assert all(is_blocked(out, rows[0]["case_spec"], "eng1", version) for version in (91200, 93000))
    assert "(any version, the whole engine): blocks 1 wrong, and 1 that passed" in err
    assert "Ends" not in err


def test_an_unknown_fault_blocks_its_engine_at_a_cost_and_says_what_the_findings_share():
    case = "dgrad input=2x16x{0}x{0} filter=8x16x3x3 dilation={1}".format
    rows = [
        made_row(case(9, 2), "9.14.0", plan="eng7_k2=1_k3=0", status="crashed"),
        made_row(case(11, 2), plan="eng7_k2=1_k3=1", status="wrong"),
        made_row(case(9, 1), plan="eng7_k2=2"),
    ]
    made = exported(rows)
    assert (scopes(made), made.cost.healthy) == ([(7, (), 91400, 91901)], 1)
    assert "Cause not known. The findings share: dilated; k2=1." in said(made)


def test_only_a_version_on_which_the_failing_case_passed_is_left_out_of_the_range():
    bad = [made_row(0, label, status="wrong") for label in ("9.14.0", "9.19.0")]
    assert scopes(exported([*bad, made_row(3, "9.17.1")])) == [(1, (), 91400, 91901)]
    assert scopes(exported([*bad, made_row(0, "9.17.1")])) == [(1, (), 91400, 91701), (1, (), 91702, 91901)]


def test_another_engine_with_the_same_known_fault_is_blocked_too():
    rows = [made_row(INT32, plan="eng28", status="wrong", message=WRONG)]
    made = exported(rows)
    assert scopes(made) == [(0, (), 91900, 91901), (28, (), 91900, 91901)]
    assert "OPEN: the legacy API has fwd-int8-to-int32 too" in said(made)
    assert "OPEN: fwd engine 0 has fwd-int8-to-int32 too" in said(exported(rows, narrow=True))
    assert scopes(exported([row | {"gpu_name": "NVIDIA A100"} for row in rows])) == [(28, (), 91900, 91901)]


def test_a_knob_is_named_only_where_the_catalogue_has_it_as_part_of_the_fault():
    known = made_row(FP64, plan="eng2_k2=8_k3=0", status="crashed", message="died of signal 11 (SIGSEGV)")
    assert scopes(exported([known])) == [(2, ((2, tile),), 91900, 91901) for tile in (5, 6, 7, 8)]
    unknown = made_row(0, plan="eng2_k2=8_k3=0", status="wrong")
    assert scopes(exported([known, unknown])) == [(2, (), 91900, 91901)]


def test_a_known_fault_that_no_rule_reaches_gets_its_workaround():
    made = exported([made_row(INT32, plan="algo1", status="wrong", message=WRONG)])
    assert (made.own, len(made.beyond)) == ([], 1)
    assert "Known fault fwd-int8-to-int32, in 1 of them. Ask for fp32 results" in said(made)


def test_a_gain_is_not_called_a_loss_and_every_changed_default_is_accounted_for():
    untimed, successor = {"time_us": None}, {"plan": "eng2", "is_default": False, "heuristic_rank": 1}
    rows = [made_row(0, status="wrong"), made_row(3), made_row(6) | untimed, made_row(9), made_row(12)]
    rows += [made_row(case, time_us=40.0, **successor) for case in (0, 3, 6)]
    text = said(exported([*rows, made_row(9, **successor) | untimed]))
    for part in (
        "Default plans that change: 5.",
        "Time saved: one call of each of 1 case takes 40.0 us in all, not 100 us",
        "For 1 of them the default plan failed",
        "For 1 of them the run did not time the default plan",
        "For 2 of them the run timed no successor",
    ):
        assert part in text


def test_a_fault_without_a_rule_is_listed_under_its_own_reason():
    legacy = made_row(INT32, plan="algo1", status="wrong", message=WRONG)
    lines = said(exported([legacy, made_row(0, plan="none", status="crashed")])).splitlines()
    assert "legacy API" in lines[-3] and "fwd-int8-to-int32" in lines[-2] and "no engine" in lines[-1]


def test_the_rules_for_each_knob_of_a_fault_share_one_remark():
    crash = made_row(FP64, plan="eng2_k2=8_k3=0", status="crashed", message="died of signal 11 (SIGSEGV)")
    made = exported([crash])
    assert (len(made.own) > 1, said(made).count("fwd-2-fp64-segfault")) == (True, 1)
    assert "k2=7 or k2=8" in said(made)


def test_advice_to_use_an_engine_says_if_the_file_blocks_it():
    rows = [made_row(INT32, plan="eng28", status="wrong", message=WRONG)]
    assert "also blocks" not in said(exported(rows))
    assert "this file also blocks engine 72," in said(
        exported([*rows, made_row(0, plan="eng72", status="error")])
    )


@pytest.mark.parametrize(
    ("words", "warns"), [("night --for jax", 1), ("night:9.19 --for jax", 0), ("night", 0)]
)
def test_several_versions_in_rules_without_versions_give_a_warning(words, warns, tmp_path, capsys):
    write_run(tmp_path, "night", [made_row(0, status="wrong"), made_row(0, "9.14.0")])
    _, _, err = run(capsys, "errata", *words.split(), "--results", tmp_path)
    assert err.count("warning: the rules come from 9.14.0 and 9.19.0") == warns


def test_a_rule_does_not_advise_writing_itself():
    case = "wgrad input=1x1x1x1 filter=1x1x4x1 pad=2x0 dtype=fp32 layout=channels_last"
    text = said(exported([made_row(case, plan="eng69", status="wrong", message=WRONG)]))
    assert "Known fault wgrad-69-wide-padding" in text and "with `errata`" not in text


def test_no_workaround_of_the_catalogue_advises_errata_in_its_output():
    rows = {row["fault"]: row for row in REAL if row["fault"]}
    for fault in (each for each in catalogue() if "`errata`" in each.workaround and each.id in rows):
        row = rows[fault.id]
        seen = {key: row[key] for key in ("plan", "status", "message", "kernels")}
        text = said(exported([made_row(row["case_spec"], row["cudnn_label"], **seen)]))
        assert f"Known fault {fault.id}" in text and "`errata`" not in text


def test_a_case_that_is_left_without_a_plan_names_the_rule():
    sound = made_row(FP64, plan="eng5"), made_row(FP64, plan="eng5_k2=1", is_default=False)
    text = said(exported([made_row(0, plan="eng5", status="wrong"), *sound]))
    assert "may find no engine" in text and "The plans of that case are blocked by fwd-eng5." in text
