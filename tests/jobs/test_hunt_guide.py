"""What a hunt learns, and which cases follow from it. No worker runs here."""

import itertools
import random
from types import SimpleNamespace

import pyarrow as pa
import pytest

from sweep.cases.plan import PlanName
from sweep.jobs.hunt.breeder import MOST_ELEMENTS, MOST_FLOPS, Breeder
from sweep.jobs.hunt.guide import Guide
from sweep.jobs.hunt.hazards import Hazards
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


def rows(spec, status="passed", kernels=("rare_kernel",), version="9.19.0"):
    case = {
        "case_id": parse_case(spec).id,
        "case_spec": spec,
        "plan": "eng7_k2=3",
        "status": status,
        "heuristic_rank": 0,
    }
    origin = {"gpu_name": "H100", "cudnn_label": version}
    return pa.Table.from_pylist(
        [case | origin | {"notes": ["tensor_core"], "knobs": [["tile_size", "3"]], "kernels": kernels}]
    )


def first(guide, count):
    return list(map(parse_entry, itertools.islice(guide.lines("H100"), count)))


def test_fresh_cases_are_distinct_small_and_of_every_function_and_type():
    lines = Breeder(operations(), [Knowledge()], random.Random(1), set()).lines((), (), ())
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
    assert not len(guide.learned())


def test_the_workers_hear_what_was_seen_on_their_version_in_this_hunt_and_the_next():
    first(guide := guide_of(), 1)
    guide.learn(rows(RARE))
    assert flag_of(0, ("rare_kernel", "any")) in guide.news("H100", 0)
    first(same := guide_of(guide.learned()), 1)
    assert sorted(same.news("H100", 0)) == sorted(guide.news("H100", 0))
    first(newer := guide_of(guide.learned(), "9.20.0"), 1)
    assert not newer.news("H100", 0)


def test_the_next_hunt_begins_with_what_failed():
    (guide := guide_of()).learn(rows(RARE, "wrong"))
    given, failed = first(guide_of(guide.learned(), given=["fwd input=1x1x3 filter=1x1x1"]), 2)
    assert (given.case.input, failed) == ((1, 1, 3), parse_entry(f"{RARE} plan=eng7_k2=3"))


def test_a_new_release_inherits_the_cases_of_the_old_until_it_has_run_them():
    (guide := guide_of()).learn(rows(RARE))
    inherited = parse_entry(f"{RARE} plan=eng7_k2=3")
    assert inherited not in first(guide_of(guide.learned()), 12)
    (newer := guide_of(guide.learned(), "9.20.0")).learn(rows(f"{RARE} pad=1", version="9.20.0"))
    newer = guide_of(newer.learned(), "9.20.0")
    assert inherited in first(newer, 12)
    newer.learn(rows(RARE, "unsupported", version="9.20.0"))
    assert inherited not in first(guide_of(newer.learned(), "9.20.0"), 12)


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
    hazards, shunned = Hazards(), []
    passes = list(itertools.product(("", " pad=1", " stride=2", " dilation=2"), range(10)))
    for place, (extra, value) in enumerate(passes + deaths):
        own = CaseFacts(parse_case(RARE + extra)).hazards(Plan(PlanName(7, knobs=((2, value),))))
        shunned += hazards.count(own, was_deadly=place >= len(passes))
    return [what for _, what in shunned]


def test_an_engine_is_shunned_for_what_its_crashes_share():
    low = [(f"{extra} alignment=8", value) for value, extra in enumerate((" stride=3", " pad=1", ""))]
    assert shunned_after(low[:1]) == []
    assert shunned_after(low) == ["alignment under 16"]
    assert shunned_after([("", 11), (" pad=1", 11), (" stride=2", 11)]) == ["k2=11"]
    assert shunned_after([(" pad=1", 20), (" stride=2", 0)]) == ["drawn knobs"]


def test_a_split_that_hangs_a_compiled_engine_is_shunned_in_the_others_and_no_other_knob_is():
    def of(engine, split):
        name, knobs = PlanName(engine, knobs=((17, split), (24, 9))), ("split_k_slc", "kernel_cfg")
        return CaseFacts(parse_case(RARE)).hazards(Plan(name, ("runtime_compilation",), knobs))

    shunned = set(Hazards().count(of(69, 96), was_deadly=True))
    assert shunned & set(of(77, 26))
    assert not shunned & {*of(69, 1), *of(77, 1)}
