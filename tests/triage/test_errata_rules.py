"""The rules of `--narrow`, and the cost of any rules."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.cases.plan import parse_plan
from sweep.ops.conv.errata import Rule
from sweep.ops.one_line import parse_case
from sweep.triage.errata.cost import cost_of
from sweep.triage.errata.narrow import narrow_rules
from tests.made_rows import made_row
from tests.triage.drawn_rows import costed, drawn_rows, exported, identity

ONE = "fwd input=2x16x7x7 filter=24x16x1x3"
OTHER = "fwd input=2x16x7x7 filter=24x16x3x3"
WHOLE = Rule("", "fwd", 5, version_start=91900, version_end=91901)


def row(case=ONE, status="wrong", label="9.19.0", plan="eng5", **columns):
    return made_row(case, label, plan=plan, status=status, **{"time_us": 100.0} | columns)


def rules(*rows, **options):
    return narrow_rules(rows, **options)


def test_without_a_plan_to_spare_a_rule_blocks_its_engine_on_the_versions_seen():
    assert rules(row(plan="eng5_k2=1"), row(OTHER), row(status="passed", label="9.14.0")) == [WHOLE]
    assert rules(row(), row(label="9.14.0")) == [replace(WHOLE, version_start=91400)]


def test_a_healthy_version_between_two_bad_ones_splits_the_range():
    found = rules(row(), row(label="9.14.0"), row(status="passed", label="9.17.1"))
    assert [(rule.version_start, rule.version_end) for rule in found] == [(91400, 91401), (91900, 91901)]


def test_a_knob_or_a_shape_is_named_where_it_spares_a_plan():
    by_knob = (
        row(plan="eng5_k2=1_k3=0"),
        row(OTHER, plan="eng5_k2=1_k3=4"),
        row(status="passed", plan="eng5_k2=2_k3=0"),
    )
    assert rules(*by_knob) == [replace(WHOLE, knobs=((2, 1),))]
    by_shape = row(), row("fwd input=1x8x9x9 filter=8x8x1x3"), row(OTHER, "passed")
    assert rules(*by_shape) == [replace(WHOLE, filter_shape=(-1, -1, 1, 3))]
    assert rules(*by_shape, with_shapes=False) == [WHOLE]


def test_a_3d_finding_can_have_no_shape():
    assert rules(row("fwd input=1x8x5x7x13 filter=8x8x3x1x1"), row(status="passed")) == [WHOLE]


def test_the_cost_counts_what_a_rule_cannot_tell_apart_and_the_next_plan_in_line():
    rows = [
        row(plan="eng5_k2=1", is_default=False),
        row(f"{ONE} dtype=fp16", "passed", plan="eng5_k2=11"),
        row(f"{ONE} dtype=fp16", "passed", plan="eng6", is_default=False, heuristic_rank=2, time_us=110.0),
        row(
            f"{ONE} dtype=fp16", "passed", plan="eng5_k2=2", is_default=False, heuristic_rank=1, time_us=150.0
        ),
        row(f"{ONE} dtype=bf16", "passed", plan="eng5_k2=1"),
    ]
    cost = cost_of(narrow_rules(rows), rows)
    assert (cost.healthy, len(cost.changes), cost.times_us) == (2, 2, [(100.0, 150.0)])


def test_a_case_that_is_left_with_no_plan_is_counted():
    rows = [
        row(),
        row(plan="eng6"),
        row(OTHER, "passed"),
        row(OTHER, "passed", plan="eng6", is_default=False),
    ]
    assert len(exported(rows).cost.stranded) == 1
    assert not exported([*rows, row(OTHER, "passed", plan="eng7", is_default=False)]).cost.stranded


@settings(max_examples=24, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(["frontend", "pytorch", "jax"]), st.booleans())
def test_our_reader_blocks_every_finding_and_no_healthy_plan_that_the_cost_leaves_out(seed, reader, narrow):
    rows = drawn_rows(seed)
    own = exported(rows, reader, narrow=narrow).own
    said_blocked = [costed([each]) for each in own]
    for one in rows:
        problem = parse_case(one["case_spec"]), parse_plan(one["plan"]), one["cudnn_version_number"]
        blocks = [each.rule.blocks(*problem) for each in own]
        assert one["status"] == "passed" or any(blocks)
        assert all(identity(one) in said for said, does in zip(said_blocked, blocks, strict=True) if does)
