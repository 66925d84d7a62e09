"""Each model's verdict and total time, and what a faster layout or type would save."""

import pytest

from sweep.analysis.compare.accepted import read_accepted
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.compare.stored import compare_stored
from sweep.analysis.models.models import models_of_rows
from sweep.analysis.models.savings import EACH_FASTEST, leads_of
from sweep.errors import UserError
from tests.made_rows import made_entry, made_row, made_spec, made_table, write_run
from tests.report.models import LINES, model_rows, variant_rows
from tests.report.upgrade import BASE, NEW

FIRST, LAST = "fp16 channels_first", "fp16 channels_last"


def answers(folder, rows, finished=True, **options):
    comparison = compare_stored(write_run(folder, "night", rows, finished=finished), "night", None, **options)
    return {answer.model: answer for answer in comparison.models.answers}


def alone(rows):
    return models_of_rows(made_table(rows), Criteria(), is_complete=True)


def test_each_model_has_its_own_verdict_and_its_own_share_of_the_calls(tmp_path):
    found = answers(tmp_path, model_rows())
    assert [(name, one.verdict) for name, one in found.items()] == [
        *(("unet", "regressed"), ("vit", "unproven"), ("resnet", "ok"))
    ]
    unet, vit, resnet = found.values()
    assert (unet.base_us, unet.new_us, unet.cases, unet.timed) == (600, 800, 3, 2)
    assert unet.troubled_names == (*(f"unet/mid{number}" for number in range(6)), "unet/up1")
    assert (resnet.base_us, resnet.ratio, vit.judged, vit.without_result) == (1300, 1, 1, 1)


def test_a_case_that_both_sides_declined_keeps_its_model_from_passing(tmp_path):
    rows = [made_row(LINES[4], label) for label in (BASE, NEW)]
    rows += [made_row(LINES[5], label, plan="none", status="unsupported") for label in (BASE, NEW)]
    assert answers(tmp_path, rows)["vit"].verdict == "unproven"


def test_no_model_of_an_unfinished_run_passes(tmp_path):
    assert answers(tmp_path, model_rows(), finished=False)["resnet"].verdict == "unproven"


def test_a_default_plan_that_fails_on_both_sides_is_no_pass(tmp_path):
    rows = [made_row(LINES[4], label, status="wrong") for label in (BASE, NEW)]
    assert answers(tmp_path, rows)["vit"].verdict == "still_failing"


def test_a_models_verdict_follows_fail_on_and_acceptances(tmp_path):
    forced = {"plan": "eng7", "is_default": False, "heuristic_rank": None}
    rows = [made_row(LINES[4], label) for label in (BASE, NEW)]
    rows += [made_row(LINES[4], BASE, **forced), made_row(LINES[4], NEW, status="wrong", **forced)]
    (known := tmp_path / "known.txt").write_text("engine=7\n")
    options = {}, {"criteria": Criteria("default")}, {"accepted": read_accepted(known)}
    verdicts = [answers(tmp_path / str(n), rows, **some)["vit"].verdict for n, some in enumerate(options)]
    assert verdicts == ["regressed", "tolerated", "tolerated"]


def test_a_newer_result_without_names_still_counts_for_its_model(tmp_path):
    write_run(tmp_path, "models", [made_row(line, label) for line in LINES for label in (BASE, NEW)])
    store = write_run(tmp_path, "full", [made_row(6, BASE), made_row(6, NEW, time_us=200)])
    comparison = compare_stored(store, BASE, NEW)
    resnet = comparison.models.answers[0]
    assert (resnet.model, resnet.verdict, resnet.base_us, resnet.new_us) == (
        "resnet",
        "regressed",
        1300,
        2300,
    )
    assert comparison.table["names"][0].as_py() == ["resnet/block"]


def test_models_of_different_runs_share_a_case_and_a_rerun_does_not_double_its_calls(tmp_path):
    for run_id, name in (("one", "a/x"), ("two", "b/y"), ("three", "a/x")):
        rows = [made_row(f"{made_spec(0)} calls=2 name={name}", label) for label in (BASE, NEW)]
        store = write_run(tmp_path, run_id, rows)
    found = compare_stored(store, BASE, NEW).models.answers
    assert [(one.model, one.new_us) for one in found] == [("a", 200), ("b", 200)]


def test_unnamed_calls_keep_a_total_of_their_own(tmp_path):
    rows = model_rows() + [made_row(20, label, calls=7) for label in (BASE, NEW)]
    (total,) = compare_stored(write_run(tmp_path, "night", rows), "night", None).workloads
    assert (total.cases, total.new_us) == (1, 700)


def test_names_without_calls_give_a_verdict_and_no_time():
    (answer,) = alone([made_row(f"{made_spec(0)} name=a/x", status="wrong")]).answers
    assert (answer.verdict, answer.timed, answer.uncounted) == ("failed", 0, 1)


@pytest.mark.parametrize("name", ["unet/up1", "unet"])
def test_variants_are_not_added_up(name):
    times = {FIRST: 100, LAST: 60, "bf16 channels_first": 110, "bf16 channels_last": 70}
    attention = "sdpa_fwd q=1x2x64x64 calls=1 name=unet dtype="
    rows = [made_row(attention + dtype, time_us=time) for dtype, time in (("fp16", 5), ("bf16", 7))]
    rows += [*variant_rows(NEW, times, name), made_row(f"{made_spec(3)} calls=1 name=unet/out", time_us=1)]
    totals = {answer.variant: answer.new_us for answer in alone(rows).answers}
    assert totals == {FIRST: 1006, LAST: 606, "bf16 channels_first": 1108, "bf16 channels_last": 708}


def test_a_model_that_runs_one_shape_in_two_types_has_one_total():
    by_layer = variant_rows(NEW, {FIRST: 100}, "a/x") + variant_rows(NEW, {"fp32 channels_first": 200}, "a/y")
    by_calls = variant_rows(NEW, {FIRST: 100}, "b", 2) + variant_rows(NEW, {LAST: 200}, "b", 2, calls=1)
    models = alone(by_layer + by_calls)
    assert [answer.new_us for answer in models.answers] == [3000, 1200] and not models.savings


def test_a_saving_counts_only_layers_that_passed_in_both_forms():
    rows = variant_rows(NEW, {FIRST: 100, LAST: 60}) + variant_rows(NEW, {FIRST: 20, LAST: 30}, "unet/in", 2)
    whole, mixed = alone(rows + variant_rows(NEW, {FIRST: 900, LAST: "wrong"}, "unet/out", 3)).savings
    assert (whole.slower, whole.faster) == ("channels_first", "channels_last")
    assert (whole.slower_us, whole.faster_us, whole.left_out) == (1200, 900, 1)
    assert [(layer.name, us) for layer, us in whole.layers] == [("unet/up1", 400)]
    assert (mixed.faster, mixed.slower_us, mixed.faster_us) == (EACH_FASTEST, 900, 800)


def test_a_type_of_the_result_is_part_of_a_layers_form():
    def rows(more):
        line = f"fwd input=1x8x9x9 filter=8x8x3x3 out_dtype=fp16 {more} dtype="
        return [made_row(line + dtype, time_us=time) for dtype, time in (("fp16", 100), ("int8", 60))]

    (saving,), (lead,) = alone(rows("name=m/a calls=1")).savings, leads_of(made_table(rows("")))
    assert (saving.slower, saving.faster) == (lead.slower, lead.faster) == ("fp16", "int8 to fp16")


def test_a_plan_that_is_not_the_default_saves_nothing():
    rows = variant_rows(NEW, {FIRST: 100, LAST: 50})
    rows.append(rows[0] | {"plan": "eng9", "is_default": False, "exposure": "autotune", "time_us": 1.0})
    assert [(one.faster, one.faster_us) for one in alone(rows).savings] == [("channels_last", 500)]


def test_unnamed_cases_are_set_against_their_twins():
    rows = variant_rows(NEW, {FIRST: 100, LAST: 25}, None) + variant_rows(NEW, {FIRST: 10, LAST: 10}, None, 2)
    rows += variant_rows(NEW, {FIRST: 10, LAST: "wrong"}, None, 3) + variant_rows(
        NEW, {FIRST: 1, LAST: 9}, "a", 4
    )
    (lead,) = leads_of(made_table(rows))
    assert (lead.faster, lead.pairs, lead.wins, lead.ratio) == ("channels_last", 2, 1, pytest.approx(0.5))


def test_a_model_that_only_the_base_names_keeps_the_cases_that_it_shares(tmp_path):
    write_run(tmp_path, "old", [made_row(f"{made_spec(case)} calls=2 name=a", BASE) for case in (0, 1)])
    rows = [made_row(f"{made_spec(0)} calls=3 name=b", status="wrong"), made_row(1)]
    comparison = compare_stored(write_run(tmp_path, "new", rows), "old", "new")
    assert [(one.model, one.verdict) for one in comparison.models.answers] == [
        ("a", "regressed"),
        ("b", "regressed"),
    ]
    assert comparison.table.select(["names", "calls"]).to_pylist()[0] == {"names": ["b", "a"], "calls": 3}


@pytest.mark.parametrize("small", [{}, {BASE: "passed", NEW: "skipped"}])
def test_the_minimum_of_coverage_holds_for_each_wanted_model(tmp_path, small):
    lines = [f"{made_spec(case)} name={'big' if case else 'small'}/x{case}" for case in range(41)]
    rows = [made_row(line, label) for line in lines[1:] for label in (BASE, NEW)]
    rows += [made_row(lines[0], label, status=status) for label, status in small.items()]
    store, cases = write_run(tmp_path, "night", rows), [made_entry(line) for line in lines]
    comparison = compare_stored(store, "night", None, cases=cases, criteria=Criteria(min_coverage=0.95))
    assert comparison.coverage > 0.95 and comparison.exit_code == 3
    assert comparison.incomplete == (
        "Too little was judged of small (0%), and `--min-coverage` is 95% for each model.",
    )
    assert compare_stored(store, "night", None, cases=cases).exit_code == 0
    assert compare_stored(store, "night", None, criteria=Criteria(min_coverage=0.95)).exit_code == 0


def test_a_layer_without_its_model_gets_a_hint(tmp_path):
    with pytest.raises(UserError, match=r"try --where 'name=\*/up1'"):
        answers(tmp_path, model_rows(), where=["name=up1"])
