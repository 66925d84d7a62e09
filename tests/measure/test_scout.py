"""Which plans a hunt's worker runs and times."""

import os
from dataclasses import replace

import pytest

from sweep.cases.plan import PlanName
from sweep.measure.case_runner import CaseRunner
from sweep.measure.context import open_context
from sweep.measure.options import HUNT, Options
from sweep.measure.plans.sightings import FLAGS, CaseFacts, Sightings, flag_of, open_sightings_file
from sweep.measure.task import Task
from sweep.ops.one_line import parse_case, parse_entry
from sweep.rows.outcome import Outcome, Plan
from sweep.rows.status import Status
from tests.jobs.hunted import FAULTY_TILE, TILE, Engine, Hunted

PLAIN = "fwd input={}x2x6 filter=2x2x3"


@pytest.fixture
def shared():
    descriptor = open_sightings_file()
    yield descriptor
    os.close(descriptor)


def worker(shared, version=0, load=0.0):
    context = open_context(Hunted(), Options(plans=HUNT, num_test=1)).hunting(Sightings(shared), version)
    context.scout.compiler_load = lambda: load
    runner = CaseRunner(context, lambda news: None)
    return lambda line, **more: runner.measure(Task(parse_entry(line), "cpu", **more))


def kernels(outcomes):
    return [kernel for each in outcomes for kernel in each.plan.kernels]


def saturated(shared):
    run = worker(shared)
    return [each for batch in range(2, 30) for each in run(PLAIN.format(batch))]


def test_it_reaches_every_kernel_and_times_each_once(shared):
    outcomes = saturated(shared)
    every = ["fwd_0_tile0", *(f"fwd_{engine}_tile{tile}" for engine in (1, 2) for tile in range(8))]
    assert sorted(kernels(each for each in outcomes if each.timing)) == every
    assert {each.status for each in outcomes} == {Status.PASSED}


def test_another_worker_runs_little_but_the_default_on_what_the_first_has_seen(shared):
    saturated(shared)
    run = worker(shared)
    outcomes = [each for batch in range(2, 30) for each in run(PLAIN.format(batch) + " dtype=fp32 pad=0")]
    assert sum(each.plan.is_default for each in outcomes) == 28
    assert len(outcomes) < 28 + 20


@pytest.mark.parametrize(("version", "way"), [(0, " stride=2"), (1, "")])
def test_a_new_way_or_a_new_version_is_checked_on_every_engine(shared, version, way):
    saturated(shared)
    assert {each.plan.name.engine for each in worker(shared, version)(PLAIN.format(2) + way)} == {0, 1, 2}


def test_a_pin_runs_and_its_finding_is_confirmed_though_its_kernel_is_no_longer_new(shared):
    for _ in range(3):
        outcomes = worker(shared)(f"{PLAIN.format(2)} dilation=2 plan=eng1_k2={FAULTY_TILE}")
        assert [each.status for each in outcomes if each.is_finding] == [Status.WRONG]


def test_no_sighting_shares_a_flag_with_a_hazard():
    hazards = CaseFacts(parse_case(PLAIN.format(2))).hazards(Plan(PlanName(engine=1)))
    assert min(flag_of(0, each) for each in hazards) >= FLAGS > flag_of(0, ("deadly_kernel", "any"))


def test_the_rows_of_a_worker_that_died_are_kept_though_the_next_chooses_other_plans(shared):
    settled = {each.plan_name: each for each in worker(shared)(PLAIN.format(2))}
    assert {each.plan_name for each in worker(shared)(PLAIN.format(2), settled=settled)} >= set(settled)


def test_nothing_is_compiled_while_the_cores_are_taken_but_a_pin(shared):
    run = worker(shared, load=2.0)
    assert {each.plan.name.engine for each in run(PLAIN.format(2))} == {0, 1}
    assert "eng2_k2=3" in [each.plan_name for each in run(PLAIN.format(3) + " plan=eng2_k2=3")]


def test_an_engine_is_left_out_where_it_is_known_to_crash(shared):
    line = PLAIN.format(2) + " stride=2"
    hazards = CaseFacts(parse_case(line)).hazards(Plan(PlanName(engine=1)))
    Sightings(shared).add(flag_of(0, each) for each in hazards if each[1] == "stride 2")
    run = worker(shared)
    assert {each.plan.name.engine for each in run(line)} == {0, 2}
    assert {each.plan.name.engine for each in run(PLAIN.format(2))} == {0, 1, 2}


@pytest.mark.parametrize(
    ("knob", "value", "rank", "alone_s"),
    [
        ("tile_size", 4, None, 60),
        ("split_k_slc", 1, None, 60),
        ("split_k_slc", 4, 3, 60),
        ("split_k_slc", 4, None, 5),
    ],
)
def test_a_hunt_gives_a_hasty_verdict_of_a_hang_only_to_a_drawn_split(
    shared, monkeypatch, knob, value, rank, alone_s
):
    monkeypatch.setattr(Hunted, "engines", (Engine(), Engine(knobs=(replace(TILE, name=knob),))))
    context = open_context(Hunted("1.0"), Options(plans=HUNT)).hunting(Sightings(shared), 0)
    plan = Plan(PlanName(engine=1, knobs=((TILE.number, value),)), heuristic_rank=rank)
    limits = []
    for more in ({}, {"only": plan, "careful": True}):
        CaseRunner(context, (heard := []).append).measure(Task(parse_entry(PLAIN.format(2)), "cpu", **more))
        limits.append({round(each.limit_s, 1) for each in heard if getattr(each, "what", "") == "running"})
    assert limits == [{1.5}, {alone_s}]


@pytest.mark.parametrize(
    ("groups", "pin", "is_run"), [(8, "", True), (9, "", False), (9, "plan=eng1_k2=1", True)]
)
def test_a_plan_that_floods_the_host_runs_on_many_groups_only_if_it_is_pinned(
    shared, monkeypatch, groups, pin, is_run
):
    knob = replace(TILE, name="multiply", minimum=0, maximum=2)
    monkeypatch.setattr(Hunted, "engines", (Engine(), Engine(knobs=(knob,))))
    run = worker(shared)
    lines = [f"fwd input={batch}x{groups}x6 filter={groups}x1x3 {pin}" for batch in range(2, 12)]
    plans = {each.plan_name for line in lines for each in run(line)}
    assert "eng1_k2=2" in plans
    assert ("eng1_k2=1" in plans) == is_run


def test_an_engine_costs_a_case_one_worker_and_keeps_its_row(shared):
    crash = Outcome(Plan(PlanName(engine=1, knobs=((2, 4),))), Status.CRASHED)
    outcomes = worker(shared)(PLAIN.format(2), settled={crash.plan_name: crash})
    assert [replace(each, plan=crash.plan) for each in outcomes if each.plan.name.engine == 1] == [crash]
