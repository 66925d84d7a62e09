"""What a hunt learns, and which cases follow from it. No worker runs here."""

import itertools
import random
from array import array
from types import SimpleNamespace

import pyarrow as pa
import pytest

from sweep.cases.plan import PlanName
from sweep.jobs.hunt.breeder import MOST_ELEMENTS, MOST_FLOPS, Breeder
from sweep.jobs.hunt.guide import Guide
from sweep.jobs.hunt.knowledge import Knowledge
from sweep.measure.plans.sightings import CaseFacts, flag_of
from sweep.ops.one_line import parse_case, parse_entry
from sweep.ops.registry import operations
from sweep.rows.outcome import Plan
from sweep.store.learned import LEARNED, SCHEMA, LearnedFiles
from sweep.store.store import Store

RARE = "wgrad input=3x40x11x13 filter=56x40x3x3 dtype=bf16"


def guide_of(earlier=None, version="9.19.0", given=()):
    info = SimpleNamespace(labels=(version,), config={}, run_id="run", cases_done=0)
    writer = SimpleNamespace(info=info, case_lines=lambda: iter(given))
    return Guide(writer, earlier or SCHEMA.empty_table(), operations())


def rows(spec, status="passed", kernels=("rare_kernel",)):
    case = {
        "case_id": parse_case(spec).id,
        "case_spec": spec,
        "plan": "eng7_k2=3",
        "status": status,
        "heuristic_rank": 0,
    }
    origin = {"gpu_name": "H100", "cudnn_label": "9.19.0"}
    return pa.Table.from_pylist([case | origin | {"notes": ["tensor_core"], "kernels": kernels}])


def first(guide, count):
    return list(map(parse_entry, itertools.islice(guide.lines("H100"), count)))


def test_fresh_cases_are_distinct_small_and_of_every_function_and_type():
    lines = Breeder(operations(), [Knowledge("9", array("I"))], random.Random(1), set()).lines((), ())
    cases = [parse_case(line) for line in itertools.islice(lines, 1500)]
    assert len({case.id for case in cases}) == 1500
    convolutions = [case for case in cases if case.operation.name == "conv"]
    assert all(case.flops <= MOST_FLOPS and case.elements <= MOST_ELEMENTS for case in convolutions)
    assert {case.function for case in cases} == {"fwd", "dgrad", "wgrad", "sdpa_fwd", "sdpa_bwd"}
    assert {case.dtype for case in cases} == {"fp16", "bf16", "fp32", "fp64", "int8", "fp8_e4m3", "fp8_e5m2"}


def test_a_case_that_reached_a_kernel_is_varied_with_its_plan_towards_ways_that_it_lacks():
    (guide := guide_of()).learn(rows(RARE))
    children = [each.case for each in first(guide, 400) if each.pins == {"eng7_k2=3"}]
    assert len(children) > 80
    assert parse_case(RARE) not in children
    ways = {way for case in children for way in case.operation.ways(case)}
    assert ways >= {"more padding before", "gaps: padded_rows", "alignment under 16", "ragged input channels"}


def test_a_plan_that_did_not_run_teaches_nothing():
    (guide := guide_of()).learn(rows(RARE, "skipped"))
    assert not guide.news("H100", 0)
    assert not len(guide.learned())


def test_the_next_hunt_tells_its_workers_what_was_seen_and_a_new_release_begins_with_those_cases(tmp_path):
    (guide := guide_of()).learn(rows(RARE))
    LearnedFiles(store := Store(str(tmp_path))).write(guide.learned())
    same = guide_of(LearnedFiles(store).read())
    assert sorted(same.news("H100", 0)) == sorted(guide.news("H100", 0))
    assert flag_of("9.19.0", ("rare_kernel", "any")) in same.news("H100", 0)
    newer = guide_of(LearnedFiles(store).read(), "9.20.0", given=["fwd input=1x1x3 filter=1x1x1"])
    given, *others = first(newer, 12)
    assert given.case.input == (1, 1, 3)
    assert parse_entry(f"{RARE} plan=eng7_k2=3") in others


def test_two_hunts_at_once_lose_nothing_and_the_next_leaves_one_file(tmp_path):
    store = Store(str(tmp_path))
    for files, kernel in [(LearnedFiles(store), "one"), (LearnedFiles(store), "two")]:
        (guide := guide_of()).learn(rows(RARE, kernels=[kernel]))
        files.write(guide.learned())
    files = LearnedFiles(store)
    files.write(guide_of(files.read()).learned())
    assert len(list((tmp_path / LEARNED).iterdir())) == 1
    assert guide_of(LearnedFiles(store).read()).known["H100", "9.19.0"].kernels == {"one", "two"}


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: b"", lambda d: d[:40] + bytes(30) + d[70:]]
)
def test_a_damaged_file_is_named_and_kept(tmp_path, damage):
    (guide := guide_of()).learn(rows(RARE))
    LearnedFiles(store := Store(str(tmp_path))).write(guide.learned())
    [file] = (tmp_path / LEARNED).iterdir()
    file.write_bytes(damage(file.read_bytes()))
    files = LearnedFiles(store)
    found = files.read()
    assert not len(found)
    files.write(found)
    assert file.exists()
    assert file.name in store.warnings[0]


def shunned_after(deaths):
    """Each is what a case has beyond `RARE`, and a value of the knob. Engine 7 has passed on many others."""
    knowledge = Knowledge("9", flags := array("I"))
    passes = list(itertools.product(("", " pad=1", " stride=2", " dilation=2"), range(10)))
    named = {}
    for place, (extra, value) in enumerate(passes + deaths):
        hazards = CaseFacts(parse_case(RARE + extra)).hazards(Plan(PlanName(7, knobs=((2, value),))))
        knowledge.count_run(hazards, was_deadly=place >= len(passes))
        named |= {flag_of("9", each): each[1] for each in hazards}
    return [named[flag] for flag in flags]


def test_an_engine_is_shunned_for_what_its_crashes_share():
    low = [(f"{extra} alignment=8", value) for value, extra in enumerate((" stride=3", " pad=1", ""))]
    assert shunned_after(low[:1]) == []
    assert shunned_after(low) == ["alignment under 16"]
    assert shunned_after([("", 11), (" pad=1", 11), (" stride=2", 11)]) == ["k2=11"]


def test_an_engine_whose_crashes_share_little_is_soon_left_with_the_knobs_of_the_heuristic():
    assert shunned_after([(" pad=1", 20), (" stride=2", 0)]) == ["drawn knobs"]


def test_a_knob_that_hangs_two_compiled_engines_is_shunned_in_a_third():
    knowledge, facts = Knowledge("9", flags := array("I")), CaseFacts(parse_case(RARE))

    def hazards(engine, split):
        return facts.hazards(Plan(PlanName(engine, knobs=((17, split), (24, 9))), ("runtime_compilation",)))

    for engine, split in ((69, 1), (77, 1), (69, 96), (77, 26)):
        knowledge.count_run(hazards(engine, split), was_deadly=split > 1)
    assert [bool(set(flags) & {flag_of("9", each) for each in hazards(49, split)}) for split in (1, 60)] == [
        False,
        True,
    ]
