from sweep.catalogue.deaths import is_known_to_kill, known_hangs
from sweep.catalogue.reading import catalogue
from sweep.ops.one_line import parse_entry

FAULTS = {fault.id: fault for fault in catalogue()}
HANG = FAULTS["dgrad-77-split-k-hangs"]


def test_a_hang_is_expected_on_its_own_case_under_its_own_name():
    entry = parse_entry(HANG.lines[0])
    assert known_hangs(entry) == {str(*entry.pinned_plans)} == {"eng77_k17=14_k24=1"}


def test_every_other_plan_gets_the_whole_wait():
    unnamed, other = f"{HANG.case} plan={HANG.plan}", HANG.lines[0].replace("dtype=fp16", "dtype=bf16")
    for line in (
        unnamed,
        other,
        *FAULTS["sdpa-bwd-graph-replay"].lines,
        *FAULTS["dgrad-50-unwritten"].lines,
    ):
        assert not known_hangs(parse_entry(line))


def test_only_crashes_and_hangs_are_expected_to_end_their_worker():
    crash, wrong = FAULTS["fwd-71-strided-crash"], FAULTS["dgrad-50-unwritten"]
    lines = HANG.lines[0], crash.lines[1], wrong.lines[0], crash.case
    assert [is_known_to_kill(parse_entry(line)) for line in lines] == [True, True, False, False]


def test_a_hang_or_crash_is_swept_only_on_its_smallest_case():
    for fault in (HANG, FAULTS["wgrad-67-low-alignment"]):
        assert (len(fault.cases), fault.swept_cases, len(fault.lines)) == (2, (fault.case,), 1)
