"""A row that a hunt lacks was not tried, and a hunt is used only where it is named."""

import pytest

from sweep.analysis.compare.accepted import read_accepted
from sweep.analysis.compare.comparison import Pairing, Side
from sweep.analysis.compare.earlier_runs import earlier_times
from sweep.analysis.compare.rows import compare_rows
from sweep.analysis.compare.sides import choose
from sweep.analysis.compare.stored import compare_stored
from sweep.cli.main import exit_code
from sweep.measure.options import Options
from sweep.report.content.stored import report_on
from sweep.store.tags import set_tag
from sweep.triage.repro.last_good import last_good
from sweep.triage.stored_row import sighting_of
from sweep.triage.target import Target
from tests.made_rows import made_entry, made_row, made_table, write_run

OLD, NEW = "9.14.0", "9.19.0"
HUNT = {"config": {"plans": "hunt"}}
WRONG, VARIES, IN_REPLAY = {"status": "wrong"}, {"status": "nondeterministic"}, {"replay_only": True}
UNTIMED = {"time_us": None, "rounds_us": None, "samples_us": None}
OTHER = {"plan": "eng2_k2=1", "is_default": False}
NOT_COMPILED = {"plan": "none", "status": "skipped", "is_default": True}


def row(case, label, changes=None, plans="hunt"):
    changes = dict(changes or {})
    first = {name: changes.pop(name) for name in ("plan", "status") if name in changes}
    return made_row(case, label, plans=plans, **first, is_default=changes.pop("is_default", True)) | changes


def compared(base, new, plans=("hunt", "hunt")):
    """Of case 0. Case 1 is there so that the sides have something in common."""
    sides = [
        made_table([row(1, label, plans=own), *(row(0, label, each, own) for each in rows)])
        for label, rows, own in zip((OLD, NEW), (base, new), plans, strict=True)
    ]
    return compare_rows(*sides)


def verdicts(comparison):
    rows = (each for each in comparison.table.to_pylist() if each["case_id"] == made_entry(0).case.id)
    return sorted(f"{each['scope']} {each['verdict']}" for each in rows)


@pytest.mark.parametrize(
    ("base", "new", "expected"),
    [
        ([], [WRONG], ["default found"]),
        ([{}], [{}, OTHER | WRONG], ["default same", "plan found"]),
        ([{}, OTHER | WRONG], [{}], ["default same", "plan missing"]),
        ([{}, OTHER], [{}, OTHER | WRONG], ["default same", "plan broke"]),
        ([{}, OTHER | {"time_us": 10.0}], [{}], ["default same", "plan missing"]),
        ([NOT_COMPILED], [WRONG], ["default found"]),
        ([NOT_COMPILED, {"is_default": False}], [WRONG], ["default broke"]),
        ([{}, OTHER], [NOT_COMPILED], ["default missing", "plan missing"]),
        ([{}], [{"plan": "none", "status": "unsupported"}], ["default lost"]),
        ([WRONG], [UNTIMED], ["default fixed"]),
        ([UNTIMED], [WRONG], ["default broke"]),
        ([UNTIMED], [VARIES], ["default found"]),
        ([UNTIMED], [WRONG | IN_REPLAY], ["default found"]),
        ([{}], [WRONG | IN_REPLAY], ["default broke"]),
        ([WRONG | IN_REPLAY], [UNTIMED], ["default missing"]),
    ],
)
def test_two_hunts_differ_only_in_what_both_tried(base, new, expected):
    comparison = compared(base, new)
    assert verdicts(comparison) == expected
    assert comparison.regressed == any(word.endswith(("broke", "lost")) for word in expected)


@pytest.mark.parametrize("plans", [("engines", "hunt"), ("hunt", "engines")])
def test_other_knobs_of_an_engine_are_no_counterpart_if_either_side_is_a_hunt(plans):
    comparison = compared([{}, OTHER], [{}, OTHER | WRONG | {"plan": "eng2_k2=5"}], plans)
    assert verdicts(comparison) == ["default same", "plan found", "plan missing"]


def test_a_plan_that_the_new_hunt_did_not_try_lowers_the_coverage():
    assert compared([{}, OTHER, OTHER | {"plan": "eng3"}], [{}]).coverage == 0.5


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    write_run(folder, "sweep", [made_row(case, label) for case in (0, 1) for label in (OLD, NEW)])
    rows = [row(0, OLD), row(0, NEW, {"time_us": 900.0}), row(2, OLD, WRONG), row(0, "9.20.0")]
    rows += [row(3, NEW, WRONG | {"names": ["unet/up"], "name_calls": [1]})]
    return write_run(folder, "hunt", rows, tag="hunted", **HUNT)


@pytest.fixture
def run(store, capsys):
    return lambda *words: (exit_code([*words, "--results", store.location]), *capsys.readouterr())


def test_a_failure_without_a_counterpart_is_shown_and_fails_no_job(run, store, tmp_path):
    code, out, _ = run("compare", f"hunt:{OLD}", f"hunt:{NEW}")
    assert code == 0
    for part in (
        "But 1 plan that the base did not try fails",
        "found in default plans (1):",
        "unet: unproven",
    ):
        assert part in out
    assert f"repro hunt:{NEW} {made_entry(3).case.id}" in out
    (tmp_path / "known").write_text("engine=1")
    comparison = compare_stored(
        store, f"hunt:{OLD}", f"hunt:{NEW}", accepted=read_accepted(tmp_path / "known")
    )
    report = report_on(store, comparison)
    assert (report.answer.tone, [section.outcome for section in report.sections]) == ("warn", ["found"])
    assert "default plans fail in 1 case that the base did not try" in report.answer.impact
    assert not any("known" in warning for warning in comparison.warnings)


def test_two_versions_are_compared_without_hunts_and_a_note_says_so(store):
    comparison = compare_stored(store, OLD, NEW)
    assert (comparison.counts(), comparison.coverage) == ({"same": 2}, 1)
    assert [note.partition(",")[0] for note in comparison.notes] == ["Left out: the hunt hunt"]
    assert not compare_stored(store, "sweep", None).notes


def test_a_version_that_only_hunts_have_is_refused_with_the_way_to_name_one(run):
    code, _, err = run("compare", NEW, "9.20")
    assert (code, "only hunts have run 9.20" in err, "hunt:9.20" in err) == (2, True, True)


def test_the_report_of_a_hunt_has_the_findings_of_all_its_versions(run):
    code, out, err = run("report", "hunt", "--format", "csv")
    assert (code, out.count(",wrong,"), "2 findings: 2 wrong" in err) == (0, 2, True)
    assert "1 finding: 1 wrong" in run("report", "hunt", "--format", "html", "--where", "model=unet")[2]


def test_a_report_passes_over_hunts_for_its_run_and_its_history(run, tmp_path):
    _, _, err = run("report", "--format", "markdown")
    assert f"Comparing sweep:{OLD}" in err and "Left out: the hunt hunt" in err
    write_run(tmp_path, "hunt", [row(0, NEW)], **HUNT)
    later = write_run(tmp_path, "sweep", [made_row(0, NEW)])
    assert report_on(later, Side("sweep", NEW), history_runs=5).history.points["run_id"].to_pylist() == [
        "sweep"
    ]


@pytest.mark.parametrize(
    ("flags", "is_read"), [((), False), (("--hunts",), True), (("--tag", "hunted"), True)]
)
def test_history_reads_hunts_only_if_asked(run, flags, is_read):
    _, out, err = run("history", "--format", "csv", *flags)
    assert (",hunt," in out.replace('"', ""), "--hunts reads" in err) == (is_read, not is_read)


def test_a_hunt_is_neither_an_earlier_run_nor_the_run_of_a_shared_tag(tmp_path):
    write_run(tmp_path, "base", [made_row(0)])
    write_run(tmp_path, "hunt", [row(0, NEW)], **HUNT)
    store = write_run(tmp_path, "new", [made_row(0)])
    assert earlier_times(store, store.runs(), Pairing(Side("base", NEW), Side("new", NEW))) is None
    set_tag(store, ["base", "hunt"], "baseline")
    assert choose(store.runs(), "baseline").run.run_id == "base"


@pytest.mark.parametrize(
    ("run_id", "earlier", "failure", "is_good"),
    [
        ("own", UNTIMED, WRONG, True),
        ("other", {}, WRONG, False),
        ("own", {"plan": "eng1_k2=3"}, WRONG, False),
        ("own", UNTIMED, VARIES, False),
    ],
)
def test_a_hunt_names_a_last_good_version_only_for_its_own_failure(
    tmp_path, run_id, earlier, failure, is_good
):
    runs = {"own": [row(0, NEW, failure)]}
    runs.setdefault(run_id, []).append(row(0, OLD, earlier))
    for name, rows in runs.items():
        store = write_run(tmp_path, name, rows, **HUNT)
    sighting = sighting_of(made_table(runs["own"]).to_pylist()[0])
    target = Target(made_entry(0).case, "graph", sighting.outcome.plan, "cudnn", None, Options())
    assert (last_good(store, target, sighting) is not None) == is_good
