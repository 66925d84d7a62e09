"""Faults planted in the rows of fuzzed cases."""

import random
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from sweep.analysis.arrays import among
from sweep.analysis.faults.grouping import group_faults
from sweep.analysis.faults.run_faults import recognised
from sweep.analysis.faults.symptom import fault_symptom
from sweep.analysis.known_faults import known_faults_of
from sweep.ops.conv.fuzz import draw_fields
from sweep.ops.registry import make_case
from sweep.rows.status import FINDINGS
from sweep.store.store import Store
from tests.made_rows import made_row, made_table

NUMBERS = "wrong", "3 of 8 elements are wrong on integer data: [0, 0, 1] is 2, not -2"
OTHER_NUMBERS = "wrong", NUMBERS[1].replace("is 2", "is 5")
NAN = "wrong", "8 of 8 elements are wrong on integer data: [0, 0, 0] is nan, not 7"
GAPS = "out_of_bounds", "wrote at byte 64 of x, into an input or a gap between elements"
CRASH = "crashed", "broke its device context (cudaErrorMisalignedAddress) while running"


@cache
def cases():
    rng = random.Random(1)
    drawn = [make_case(**draw_fields(rng) | {"function": "dgrad"}) for _ in range(600)]
    return [(case, made_row(case.spec, is_default=False)) for case in drawn]


def engine(fault, plan="eng78", label="9.19.0", kernel=None):
    """`fault` gives a case's status and message, or nothing. Each type has a kernel of its own."""
    return [
        row
        | {
            "plan": plan,
            "cudnn_label": label,
            "kernels": [f"{kernel or plan}_{case.dtype}", "nchwToNhwcKernel"],
        }
        | dict(zip(("status", "message"), fault(case) or (), strict=False))
        for case, row in cases()
    ]


def faults_of(rows):
    table = made_table(rows)
    return group_faults(table.filter(among(table["status"], FINDINGS)).to_pylist(), table)


def conditions(rows):
    return sorted(fault.signature.condition for fault in faults_of(rows))


def is_uneven(case):
    return case.pad != case.pad_post


def has_gaps(case):
    return "put_stride" in case.spec


def is_first(case):
    return case.layout == "channels_first"


def by_chance(case, share):
    return random.Random(case.id).random() < share


UNEVEN, STRIDES, FIRST = (
    ("padding differs before and after",),
    ("strides of its own",),
    ("layout=channels_first",),
)


def test_one_fault_spans_kernels_knobs_versions_and_statuses():
    def fault(case):
        return is_uneven(case) and (CRASH if by_chance(case, 0.2) else NUMBERS)

    rows = [*engine(fault), *engine(fault, "eng78_k2=1", kernel="other"), *engine(fault, label="9.14.0")]
    [found] = faults_of(rows)
    assert (found.signature.condition, found.passed_alike) == (UNEVEN, 0)
    assert found.signature.symptoms == ("wrong numbers on integer data", "crashes")


@pytest.mark.parametrize("second", [GAPS, NAN])
def test_two_causes_in_one_engine_are_two_faults_whatever_they_show(second):
    rows = engine(lambda case: NAN if is_first(case) else has_gaps(case) and second)
    assert [condition[0] for condition in conditions(rows)] == [*FIRST, *STRIDES]


def test_three_causes_with_one_symptom_are_three_faults():
    rows = engine(lambda case: (is_uneven(case) or has_gaps(case) or case.mode == "convolution") and NUMBERS)
    assert conditions(rows) == [("mode=convolution",), UNEVEN, STRIDES]


def test_an_exact_cause_is_not_lost_among_failures_that_no_trait_explains():
    rows = engine(lambda case: (has_gaps(case) or by_chance(case, 0.05)) and NUMBERS)
    assert conditions(rows) == [(), STRIDES]


@pytest.mark.parametrize(
    "fails",
    [
        lambda case: case.dtype in ("fp16", "bf16") and is_first(case),
        lambda case: is_first(case) and by_chance(case, 0.8 if len(case.pad) == 3 else 0.3),
        lambda case: by_chance(case, 0.1),
    ],
    ids=["two types", "likelier in 3-D", "no trait"],
)
def test_one_cause_is_not_split(fails):
    assert len(faults_of(engine(lambda case: fails(case) and NAN))) == 1


def test_a_knob_is_part_of_a_cause_and_tile_sizes_are_not_faults_of_their_own():
    def with_knobs(tile, textures):
        def fault(case):
            return (is_uneven(case) or (textures and case.dtype == "bf16")) and NUMBERS

        rows = engine(fault, f"eng20_k2={tile}_k3={textures}")
        return random.Random(f"{tile} {textures}").sample(rows, 60)

    rows = [row for tile in range(8) for textures in (0, 1) for row in with_knobs(tile, textures)]
    assert sorted(map(sorted, conditions(rows))) == [["dtype=bf16", "k3=1"], [*UNEVEN]]


def test_one_number_is_two_engines_in_fp8_and_in_other_types():
    def row(dtype):
        case = f"wgrad input=1x16x4 filter=16x16x1 dtype={dtype} layout=channels_last"
        return made_row(case, plan="eng4", status=NAN[0], message=NAN[1])

    faults = faults_of([row(dtype) for dtype in ("fp16", "bf16", "fp32", "fp8_e4m3", "fp8_e5m2")])
    sizes = {fault.signature.name: len(fault.findings) for fault in faults}
    assert sizes == {"wgrad-eng4-nan": 3, "wgrad-fp8-eng4-nan": 2}


def test_engines_share_a_fault_only_if_they_share_a_main_kernel():
    def fault(case):
        return is_uneven(case) and NUMBERS

    other = engine(lambda case: is_uneven(case) and OTHER_NUMBERS, "eng2")
    rows = [*engine(fault, "eng1"), *other, *engine(fault, "algo0", kernel="eng1")]
    assert [each.signature.engines for each in faults_of(rows)] == [("algo0", "eng1"), ("eng2",)]


def test_engines_share_a_fault_that_the_same_knob_sets_off():
    def with_textures(name, dtype):
        rows = engine(lambda case: case.dtype == dtype and NUMBERS, f"{name}_k3=1")
        return [*rows, *engine(lambda case: None, f"{name}_k3=0")]

    rows = [*with_textures("eng1", "bf16"), *with_textures("eng20", "bf16"), *with_textures("eng3", "fp16")]
    found = {each.signature.engines: sorted(each.signature.condition) for each in faults_of(rows)}
    assert found == {("eng1", "eng20"): ["dtype=bf16", "k3=1"], ("eng3",): ["dtype=fp16", "k3=1"]}


def test_engines_share_a_fault_if_one_generator_wrote_their_kernels():
    lone = next(case for case, _ in cases() if has_gaps(case))
    rows = [
        *engine(lambda case: has_gaps(case) and GAPS, "eng52", kernel="fort_sm80_convFwd_pointwise_knob_1"),
        *engine(lambda case: has_gaps(case) and GAPS, "eng53", kernel="fort_sm90_convFwd_knob_2"),
        *engine(lambda case: is_uneven(case) and GAPS, "eng54", kernel="fort_sm90_convFwd_knob_3"),
        engine(lambda case: GAPS, "eng7", kernel="fort_sm80_convFwd_knob_4")[
            [c for c, _ in cases()].index(lone)
        ],
    ]
    assert [each.signature.engines for each in faults_of(rows)] == [("eng52", "eng53", "eng7"), ("eng54",)]


def test_engines_share_a_fault_if_they_refuse_alike_before_any_kernel_runs():
    def refusing(plan, is_faulty, status="BAD_PARAM_MISALIGNED_POINTER"):
        seen = "error", f"cudnnBackendExecute: CUDNN_STATUS_{status}"
        return [row | {"kernels": None} for row in engine(lambda case: is_faulty(case) and seen, plan)]

    rows = [*refusing("eng1", has_gaps), *refusing("eng2", has_gaps)]
    rows += [*refusing("eng3", is_uneven), *refusing("eng4", has_gaps, "INTERNAL_ERROR")]
    found = sorted(each.signature.engines for each in faults_of(rows))
    assert found == [("eng1", "eng2"), ("eng3",), ("eng4",)]


@pytest.mark.parametrize(("seen", "faults"), [(NUMBERS, 1), (NAN, 2), (CRASH, 2)])
def test_engines_share_a_fault_if_they_give_the_same_wrong_numbers(seen, faults):
    assert len(faults_of([engine(lambda case: seen, plan)[0] for plan in ("eng4", "eng7")])) == faults


def test_a_fault_that_shows_only_on_the_next_set_of_data_is_the_same():
    lone = next(case for case, _ in cases() if is_first(case))
    later = "wrong", NUMBERS[1].replace("integer", "real-valued")
    rows = engine(lambda case: later if case == lone else is_first(case) and NUMBERS, "eng1_k3=1")
    assert len(faults_of([*rows, *engine(lambda case: None, "eng1_k3=0")])) == 1


def names_of(rows):
    return sorted(each.name for each, _ in recognised("night", faults_of(rows), []))


def test_an_id_lasts_as_findings_accumulate_and_in_other_cases():
    rows = engine(lambda case: is_uneven(case) and (CRASH if by_chance(case, 0.2) else NUMBERS))
    assert [names_of(part) for part in (rows[:200], rows[200:], rows)] == [["dgrad-eng78-wrong"]] * 3


def test_two_faults_of_one_engine_and_symptom_have_two_ids():
    rows = engine(lambda case: (is_first(case) or has_gaps(case)) and NAN)
    assert names_of(rows) == ["dgrad-eng78-nan", "dgrad-eng78-nan-strides-of-its-own"]


def test_a_lone_finding_is_not_the_fault_that_its_version_lacks():
    lone = next(case for case, _ in cases() if is_first(case))
    rows = [
        *engine(lambda case: is_first(case) and NAN),
        *engine(lambda case: case == lone and NAN, label="9.14.0"),
    ]
    assert len(faults_of(rows)) == 2


def test_a_fault_is_recognised_in_other_cases_and_another_is_not():
    rows = engine(lambda case: is_first(case) and NAN)
    [tonight], [tomorrow] = faults_of(rows[:300]), faults_of(rows[300:])
    [other] = faults_of(engine(lambda case: has_gaps(case) and NAN))
    assert tonight.signature.is_same(tomorrow.signature)
    assert not tonight.signature.is_same(other.signature)
    assert not tonight.signature.is_same(replace(tomorrow.signature, function="wgrad"))


def test_a_default_plan_comes_first_and_a_wrong_result_before_a_crash():
    kinds = [("eng1", CRASH, False), ("eng2", NAN, False), ("eng3", CRASH, True)]
    rows = [
        made_row(plan=plan, status=seen[0], message=seen[1], is_default=flag) for plan, seen, flag in kinds
    ]
    assert [fault.signature.engines for fault in faults_of(rows)] == [("eng3",), ("eng2",), ("eng1",)]


def test_without_the_catalogue_the_sample_falls_into_the_catalogues_faults():
    rows = Store(str(Path(__file__).parents[2] / "results/sample")).read(["sample"])
    findings = rows.filter(among(rows["status"], FINDINGS))
    named = [
        row | {"id": each.id}
        for row, each in zip(findings.to_pylist(), known_faults_of(findings), strict=True)
    ]
    groups = [sorted({row["id"] for row in fault.findings}) for fault in group_faults(named, rows)]
    assert sorted(groups) == [[name] for name in sorted({row["id"] for row in named})]


@pytest.mark.parametrize(
    ("status", "message", "symptom"),
    [
        ("flaky", f"wrong once, and not when run again: {NAN[1]}", "NaN on integer data"),
        ("out_of_bounds", "wrote past the end of y (64 bytes), at byte 64", "writes outside y"),
        ("out_of_bounds", "wrote before y, at byte -4", "writes outside y"),
        ("out_of_bounds", f"wrote 8 bytes past the end of y (64 bytes); {NAN[1]}", "writes outside y"),
        ("out_of_bounds", "wrote into the input w", "writes into the input w"),
        ("wrong", "precision is lost on real-valued data: the errors'", "wrong numbers on real-valued data"),
        ("error", "cudnnBackendExecute: CUDNN_STATUS_EXECUTION_FAILED_CUDART (5003)", "crashes"),
        ("error", "cudnnBackendExecute: CUDNN_STATUS_BAD_PARAM (2000)", "fails with CUDNN_STATUS_BAD_PARAM"),
        ("timeout", None, "hangs"),
    ],
)
def test_symptoms(status, message, symptom):
    assert fault_symptom(status, message, None) == symptom
