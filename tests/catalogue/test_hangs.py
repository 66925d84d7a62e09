from sweep.catalogue.hangs import known_hangs
from sweep.catalogue.reading import catalogue
from sweep.ops.one_line import parse_entry

FAULTS = {fault.id: fault for fault in catalogue()}
HANG = FAULTS["dgrad-77-split-k-hangs"]


def test_a_hang_is_expected_on_its_own_case_under_its_own_name():
    entry = parse_entry(HANG.lines[0])
    assert known_hangs(entry) == {str(*entry.pinned_plans)} == {"eng77_k17=14_k24=1"}


def test_every_other_plan_gets_the_whole_wait():
    unnamed, larger = f"{HANG.case} plan={HANG.plan}", HANG.lines[0].replace("input=32x", "input=64x")
    for line in (
        unnamed,
        larger,
        *FAULTS["sdpa-bwd-graph-replay"].lines,
        *FAULTS["dgrad-50-unwritten"].lines,
    ):
        assert not known_hangs(parse_entry(line))
