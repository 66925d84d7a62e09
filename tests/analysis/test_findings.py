import pyarrow as pa
import pytest

from sweep.analysis.findings.breakdown import breakdown
from sweep.analysis.findings.groups import group_findings, traits_of
from sweep.analysis.findings.heuristic import heuristic_gaps
from tests.made_rows import made_row, made_table


def groups_of(rows):
    table = made_table(rows)
    failed = table.filter([row["status"] != "passed" for row in rows])
    place = ["cudnn_label", "api", "gpu_name", "function"]
    findings = failed.select([*place, "case_id", "plan", "status", "exposure", "message"])
    return group_findings(findings.append_column("outcome", failed["status"]), table)


def case(batch, more="", function="fwd"):
    return f"{function} input={batch}x8x9x9 filter=8x8x3x3 {more}"


def test_cases_of_different_rank_get_their_own_traits():
    specs = [
        "fwd input=1x3x20 filter=8x3x1 stride=2 tensor_op=false",
        "fwd input=2x8x5x1x9 filter=8x1x3x1x1 pad=1x0x2 pad_post=0 dilation=2x1x1 alignment=4",
        "fwd input=2x8x4x4 filter=8x8x3x3 input_stride=256x32x8x1 tensor_op=default",
    ]
    traits = traits_of(made_table(map(made_row, specs)))
    alone = [{name for name, has in traits.items() if has[n] and has.sum() == 1} for n in range(3)]
    assert alone[0] == {
        *("1-D", "strided", "batch 1", "pointwise filter", "C no multiple of 8", "tensor ops forbidden")
    }
    assert alone[1] == {
        *("3-D", "dilated", "padded", "grouped", "depthwise", "low alignment", "an input side of 1"),
        *("padding differs before and after", "padding beyond the filter", "filter of unequal sides"),
        "alignment under 16",
    }
    assert alone[2] == {"2-D", "strides of its own"}


def test_a_group_names_only_the_traits_that_the_engines_passing_cases_mostly_lack():
    rows = [made_row(case(n, "stride=2 dtype=bf16"), plan="eng7", status="wrong") for n in range(2, 5)]
    rows += [made_row(case(n, f"stride={1 + n // 6} dtype=bf16"), plan="eng7") for n in (2, 3, 4, 5, 6)]
    rows += [made_row(case(n), plan="eng8") for n in range(2, 30)]
    (group,) = groups_of(rows)
    assert (group.engine, group.cases, group.shared.traits) == ("eng7", 3, ("strided",))
    assert (group.shared.others, group.shared.others_alike) == (5, 1)


def test_groups_keep_functions_and_statuses_apart_and_the_largest_leads():
    rows = [made_row(case(2, function="wgrad"), plan="eng7", status="wrong")]
    rows += [made_row(case(2), plan="eng7", status="crashed")]
    rows += [made_row(case(n), plan=f"eng7_k2={n}_k5=1", status="wrong") for n in (3, 4)]
    groups = groups_of(rows)
    assert [(g.function, g.status, list(g.members)) for g in groups] == [
        ("fwd", "wrong", [2, 3]),
        ("wgrad", "wrong", [0]),
        ("fwd", "crashed", [1]),
    ]
    assert groups[0].shared.knobs == ("k5=1",)


def test_one_case_is_not_said_to_share_anything():
    rows = [made_row(case(2, "stride=2"), status="wrong"), made_row(case(3))]
    assert groups_of(rows)[0].shared.traits == ()


def test_a_breakdown_counts_outcomes_and_takes_a_geometric_mean():
    table = pa.table(
        {"dtype": ["fp16"] * 4 + ["bf16"], "outcome": ["slower", "faster", "same", "same", "broke"]}
    )
    bf16, fp16 = breakdown(table, "dtype", pa.chunked_array([[8.0, 0.5, None, float("nan"), None]]))
    assert (bf16.value, bf16.outcomes, bf16.figure) == ("bf16", {"broke": 1}, None)
    assert (fp16.outcomes, fp16.figure) == ({"slower": 1, "faster": 1, "same": 2}, pytest.approx(2))


def test_the_heuristic_is_held_against_the_best_correct_plan_of_its_own_version():
    def other(number, plan, time_us, label="9.19.0"):
        return made_row(number, label, plan=plan, time_us=time_us, is_default=False)

    rows = [made_row(number, time_us=100) for number in range(4)] + [made_row(4, time_us=0.9)]
    rows += [other(0, "eng2", 80), other(0, "eng3", 50), other(0, "eng4", 10) | {"status": "wrong"}]
    rows += [
        other(1, "eng2", 95),
        other(2, "eng2", 25),
        other(3, "eng2", 10, "9.14.0"),
        other(4, "eng2", 0.75),
    ]
    gaps = heuristic_gaps(made_table(rows))
    assert gaps.cases == 4
    assert gaps.typical == pytest.approx((2 * 100 / 95 * 4 * 1.2) ** (1 / 4))
    assert gaps.far.select(["best_plan", "ratio"]).to_pydict() == {
        "best_plan": ["eng2", "eng3"],
        "ratio": [4, 2],
    }


def test_cases_of_another_operation_make_no_trait_look_rare():
    rows = [made_row(f"sdpa_fwd q=1x1x{keys}x8", status="wrong") for keys in (192, 320, 704)]
    rows += [made_row("sdpa_bwd q=1x1x128x8"), *(made_row(case(n)) for n in range(2, 30))]
    (group,) = groups_of(rows)
    assert "key length is 64 past a multiple of 128" in group.shared.traits
    assert all("128" in trait for trait in group.shared.traits)
