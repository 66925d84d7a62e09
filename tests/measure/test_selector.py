import time
from collections import Counter

import pytest

from sweep.backends.protocol import Declined, Failed
from sweep.cases.plan import PlanName, parse_plan
from sweep.measure.plans.knobs import choices
from sweep.measure.task import Task
from sweep.ops.conv.errata import Rule
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import KnobRange
from tests.measure.planted import Engine, backend_of, measured, right, runner_of

CASE = "fwd input=1x2x5x5 filter=2x2x3x3"
KNOBS = KnobRange(2, "tile", 0, 9, 1), KnobRange(5, "stages", 2, 8, 3)


def decline(case, name):
    raise Declined("not this case")


def names(*texts):
    return tuple(map(parse_plan, texts))


def statuses(*arguments, **options):
    return {each.plan_name: each.status for each in measured(*arguments, num_test=1, **options)}


@pytest.mark.parametrize(
    ("first", "more"),
    [
        (Engine(on_build=decline), ""),
        (Engine(workspace_bytes=1001), ""),
        (Engine(notes=("tensor_core",)), "tensor_op=false"),
    ],
)
def test_the_default_plan_is_the_first_that_builds_and_is_allowed(first, more):
    [outcome] = measured(f"{CASE} {more}", first, Engine(), Engine(), max_workspace=1000)
    assert (outcome.plan_name, outcome.plan.is_default, outcome.plan.heuristic_rank) == ("eng1", True, 1)


def test_a_blocked_plan_has_a_row_that_names_its_rule_and_the_default_moves_on():
    blocked, default = measured(CASE, Engine(), Engine(), errata=(Rule("bad_tiles", "fwd", 0),))
    assert (blocked.status, blocked.plan.is_default) == ("blocked", False) and "bad_tiles" in blocked.message
    assert (default.status, default.plan.is_default) == ("passed", True)


def test_a_case_with_no_plan_still_has_a_row():
    assert statuses(CASE, Engine(on_build=decline)) == {"none": "unsupported"}
    assert statuses(CASE, Engine(), listed=[]) == {"none": "unsupported"}


@pytest.mark.parametrize(
    ("plans", "rows"),
    [
        ("default", ["eng1_k2=1"]),
        ("heuristic", ["eng1_k2=1", "eng1_k2=2"]),
        ("engines", ["eng1_k2=1", "eng0"]),
        (names("eng0", "eng1_k2=7"), ["eng0", "eng1_k2=7"]),
    ],
)
def test_each_selection_runs_its_plans(plans, rows):
    engines = Engine(), Engine(), Engine(on_build=decline)
    listed = names("eng1_k2=1", "eng2", "eng1_k2=1", "eng1_k2=2")
    assert statuses(CASE, *engines, listed=listed, plans=plans) == dict.fromkeys(rows, "passed")


def test_a_plan_that_declines_has_a_row_when_it_is_named_or_pinned():
    engines = Engine(), Engine(on_build=decline)
    assert statuses(CASE, *engines, plans=names("eng1")) == {"eng1": "unsupported"}
    assert statuses(f"{CASE} engine=1", *engines) == {"eng1": "unsupported"}


def test_an_engine_that_needs_knobs_is_tried_with_its_lowest():
    fussy = Engine(on_build=lambda case, name: name.knobs or decline(case, name), knobs=KNOBS)
    seen = statuses(CASE, Engine(), fussy, listed=names("eng0"), plans="engines")
    assert seen == {"eng0": "passed", "eng1_k2=0_k5=2": "passed"}


def test_knobs_are_sampled_within_the_budget_and_stored_with_their_ranges():
    outcomes = measured(CASE, Engine(knobs=KNOBS), plans="knobs", knob_samples=5, num_test=1)
    assert [each.plan_name for each in outcomes[:3]] == ["eng0", "eng0_k2=0_k5=2", "eng0_k2=9_k5=8"]
    assert len(outcomes) == 6 and {each.plan.knob_ranges for each in outcomes} == {KNOBS}


def test_knob_choices_are_valid_distinct_and_seeded():
    drawn, again, other = (list(choices(PlanName(engine=1), KNOBS, salt)) for salt in "aab")
    assert drawn == again != other and len(set(drawn)) == len(drawn)
    assert {name.knobs for name in drawn} == {((2, a), (5, b)) for a in range(10) for b in (2, 5, 8)}


def test_a_slow_engine_is_skipped_unless_it_is_the_default():
    slow = Engine(lambda call: (time.sleep(0.03), right(call)))
    assert statuses(CASE, slow, slow, plans="engines", plan_budget_s=0.02) == {
        "eng0": "passed",
        "eng1": "skipped",
    }


def test_plans_built_ahead_are_not_built_again_and_give_the_same_rows():
    builds = Counter()

    def count(case, name):
        builds[case.input[0], name.engine] += 1
        if (case.input[0], name.engine) == (2, 1):
            raise Failed("no such kernel")

    runner = runner_of(backend_of(*[Engine(on_build=count)] * 2), plans="engines", num_test=1)
    tasks = [Task(parse_entry(f"fwd input={n}x2x5x5 filter=2x2x3x3"), "cpu") for n in (1, 2)]
    runner.prebuild(tasks)
    assert builds == {(1, 0): 1, (1, 1): 1, (2, 0): 1, (2, 1): 1}
    seen = [[each.status for each in runner.measure(task)] for task in tasks]
    assert seen == [["passed", "passed"], ["passed", "error"]]
    assert builds == {(1, 0): 1, (1, 1): 1, (2, 0): 1, (2, 1): 2}


def fail(*_):
    raise Failed("status 4000")


def test_rows_that_are_found_outlast_a_failure_of_the_heuristic():
    def listed():
        yield PlanName(engine=0)
        fail()

    seen = statuses(CASE, Engine(lambda call: None), listed=listed(), plans="heuristic")
    assert seen == {"eng0": "wrong", "none": "error"}


def test_a_named_plan_runs_though_the_default_fails_to_build():
    assert statuses(CASE, Engine(on_build=fail), Engine(), plans=names("eng1")) == {"eng1": "passed"}


def test_a_plan_that_builds_and_then_declines_to_run_keeps_its_row():
    def refusing(call):
        decline(None, None)

    assert statuses(CASE, Engine(refusing), Engine()) == {"eng0": "unsupported", "eng1": "passed"}
    later = Engine(lambda call: (right if call.is_on_integers else refusing)(call))
    assert statuses(CASE, later, Engine()) == {"eng0": "error"}


@pytest.mark.parametrize(("knobs", "more"), [(((2, 1),), {"eng1": "passed"}), ((), {})])
def test_an_engine_is_still_tried_when_only_some_of_its_knobs_are_blocked(knobs, more):
    options = {"listed": names("eng0", "eng1_k2=1"), "errata": (Rule("rule", "fwd", 1, knobs),)}
    seen = statuses(CASE, Engine(), Engine(), plans="engines", **options)
    assert seen == {"eng0": "passed", "eng1_k2=1": "blocked"} | more


def test_a_backend_with_one_api_answers_for_every_plan_that_is_named():
    assert statuses(CASE, plans=names("eng0", "algo1")) == {"eng0": "passed", "algo1": "unsupported"}


def test_a_pin_beside_the_default_tells_its_place_in_the_list():
    listed = [PlanName(engine=index) for index in range(3)]
    runner = runner_of(backend_of(*[Engine()] * 4, listed=listed), plans="heuristic", num_test=1)
    for pin, exposure in (("eng0", "default"), ("eng2", "autotune"), ("eng3", "forced")):
        outcomes = runner.measure(Task(parse_entry(f"{CASE} plan={pin}"), "cpu"))
        assert [each.plan.exposure for each in outcomes if each.plan.is_pinned] == [exposure]


@pytest.mark.parametrize(("deterministic", "default"), [(False, "eng1"), (True, "eng2")])
@pytest.mark.parametrize("plans", ["default", "engines", names("eng0", "eng1", "eng2")])
def test_the_default_plan_is_none_that_a_framework_leaves_out(deterministic, default, plans):
    engines = Engine(notes=("down_convert_inputs",)), Engine(notes=("nondeterministic",)), Engine()
    outcomes = measured(CASE, *engines, plans=plans, deterministic=deterministic, num_test=1)
    assert [each.plan_name for each in outcomes if each.plan.is_default] == [default]
    assert [each.status for each in outcomes] == ["passed"] * (1 if plans == "default" else 3)


def test_a_case_with_no_deterministic_plan_says_so():
    [outcome] = measured(CASE, Engine(notes=("nondeterministic",)), deterministic=True)
    assert outcome.status == "unsupported" and "for its note nondeterministic" in outcome.message


def test_a_pinned_algorithm_that_the_backend_lacks_is_named_in_the_row_that_takes_its_place():
    [outcome] = measured(f"{CASE} algo=1", num_test=1)
    assert (outcome.plan_name, outcome.plan.is_pinned) == ("eng0", False)
    assert outcome.message == "in place of the pinned algo1: this backend has no legacy API"
