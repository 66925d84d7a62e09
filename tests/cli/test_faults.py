import json
import time
from dataclasses import replace
from pathlib import Path

import pytest

from sweep.analysis.known_faults import known_faults_of
from sweep.catalogue.reading import parse_catalogue
from sweep.jobs import faults as job
from sweep.jobs.faults import find_faults
from sweep.report.faults.summary import faults_markdown, faults_text
from sweep.store.store import Store
from sweep.triage.investigation import steps
from sweep.workers.gpus import local_gpus
from tests.made_rows import made_row, made_table, write_run
from tests.triage.commands import run, words_of
from tests.triage.faulty_engines import BACKEND, KERNEL, give_scripts_a_gpu, library

CASE = "fwd input=2x2x5 filter=2x2x2 dilation=2 dtype=fp16"
WRONG = "4 of 12 elements are wrong on integer data: [0, 0, 2] is 2, not 1"
OTHER = WRONG.replace("is 2", "is 3")
KNOWN = "wgrad input=1x64x8192 filter=128x64x2 pad=1 pad_post=0 dtype=fp32 tensor_op=false"


def finding(case=CASE, plan="eng2", **columns):
    forced = {"is_default": False, "heuristic_rank": None, "kernels": [KERNEL]}
    return made_row(case, plan=plan, **{"status": "wrong", "message": WRONG} | forced | columns)


def faulty_run(folder, run_id, rows, *libraries):
    return write_run(folder / "store", run_id, rows, config={"backend": BACKEND, "cudnn": list(libraries)})


def test_a_new_fault_is_confirmed_shrunk_exposed_and_known_from_then_on(tmp_path, monkeypatch, capsys):
    give_scripts_a_gpu(tmp_path, monkeypatch)
    libraries = library(tmp_path, "9.14.0", ""), library(tmp_path, "9.19.0")
    rows = [made_row(CASE, "9.14.0"), finding()]
    store, out = faulty_run(tmp_path, "first", rows, *libraries), tmp_path / "out"
    [new] = find_faults(store, "first", investigate=True, folder=out).new
    evidence = new.evidence
    assert (evidence.left, evidence.is_confirmed, evidence.is_minimal) == ({}, True, True)
    assert evidence.line == "fwd input=1x1x1 filter=2x1x1 dilation=2 dtype=fp16 plan=eng2"
    assert evidence.condition == ("dilated", "layout=channels_first")
    assert evidence.versions == {"9.14.0": "passes", "9.19.0": "fails"}
    assert (evidence.exposure, evidence.exposed_case.startswith("fwd input=8x")) == ("default", True)

    draft = (new.folder / "report.md").read_text()
    assert all(
        part in draft for part in (evidence.line, KERNEL, evidence.script_failure, evidence.exposed_case)
    )
    assert "Unconfirmed" not in draft and draft.split("\n\n")[1].startswith("**Confirmed**")
    assert "is not known" not in draft
    assert "Last good version: cuDNN 9.14.0" in (new.folder / "repro.py").read_text()
    [entry] = parse_catalogue((new.folder / "entry.toml").read_text())
    seen = finding(gpu_name=evidence.gpu_name)
    others = [seen | {"message": WRONG.replace("is 2", "is nan")}, seen | {"cudnn_label": "9.14.0"}]
    assert known_faults_of(made_table([seen, *others]), [entry]) == [entry, None, None]

    results = "--results", store.location
    code, text, progress = run(
        capsys, "faults", "first", "--investigate", "--folder", tmp_path / "again", *results
    )
    assert (code, progress, "To finish" in text) == (1, "", False)
    assert (tmp_path / "again" / new.name / "report.md").read_text() == draft

    faulty_run(tmp_path, "second", [finding(CASE.replace("2x2x5", "3x2x9"))], libraries[1])
    assert run(capsys, "prune", "--keep", "1", *results)[0] == 0
    code, text, _ = run(capsys, "faults", "second", *results)
    assert (code, f"known  {new.name}, investigated in the run first" in text) == (0, True)


def test_a_hang_costs_only_its_share_and_what_is_unconfirmed_stays_new(tmp_path, monkeypatch):
    give_scripts_a_gpu(tmp_path, monkeypatch)
    monkeypatch.setenv("STUCK_PID", str(pid := tmp_path / "pid"))
    monkeypatch.setattr(job, "LEAST_SHARE_S", 0)
    monkeypatch.setattr(job, "LEAST_START_S", 0)
    rows = [finding(plan="eng3", is_default=True, kernels=None), finding(plan="eng0", message=OTHER)]
    store = faulty_run(tmp_path, "night", rows, library(tmp_path, "9.19.0"))
    start = time.monotonic()
    stuck, sound = find_faults(store, "night", investigate=True, folder=tmp_path, time_limit_s=10).new
    assert time.monotonic() - start < 12
    assert set(stuck.evidence.left.values()) == {"the time ran out"}
    status = Path(f"/proc/{pid.read_text()}/status")
    assert not status.exists() or "zombie" in status.read_text()
    assert "did not fail that way in a fresh process (passed)" in sound.evidence.left["repeat"]
    assert "Unconfirmed" in (sound.folder / "report.md").read_text()
    [entry] = parse_catalogue((sound.folder / "entry.toml").read_text())
    assert (sound.evidence.known_exposure, entry.exposure) == (None, None)
    faulty_run(tmp_path, "later", rows, str(tmp_path / "9.19.0"))
    assert [each.name for each in find_faults(store, "later").new] == [stuck.name, sound.name]


@pytest.mark.parametrize(("timeout_s", "limit_s", "is_confirmed"), [(2, 23, True), (60, 12, False)])
def test_only_the_whole_of_timeout_s_confirms_a_hang(tmp_path, monkeypatch, timeout_s, limit_s, is_confirmed):
    give_scripts_a_gpu(tmp_path, monkeypatch)
    monkeypatch.setenv("STUCK_PID", str(tmp_path / "pid"))
    monkeypatch.setattr(steps, "LEAST_HANG_S", 0.5)
    monkeypatch.setattr(steps, "HANG_SHARE", 0)
    monkeypatch.setattr(steps, "usual_workers", lambda _: 1)
    for name in ("_shrink", "_expose"):
        monkeypatch.setattr(steps.Investigation, name, lambda *_: None)

    def investigated_here(assignment, share_s):
        grown = []
        steps.Investigation(assignment, share_s, grown.append).run()
        return grown[-1]

    monkeypatch.setattr(job, "investigated", investigated_here)
    config = {"backend": BACKEND, "cudnn": [library(tmp_path, "9.19.0", "hangs")], "timeout_s": timeout_s}
    row = finding(plan="eng3", status="timeout", message="no answer in 5 s while running")
    store = write_run(tmp_path / "store", "night", [row], config=config)
    [new] = find_faults(store, "night", investigate=True, folder=tmp_path, time_limit_s=limit_s).new
    assert (new.evidence.is_repeated, new.evidence.is_confirmed) == (True, is_confirmed)
    assert f"dump_traceback_later({timeout_s}" in new.evidence.script
    assert is_confirmed or "no time to wait 60 s" in new.evidence.left["script"]


@pytest.mark.skipif(bool(local_gpus()), reason="needs a machine without a GPU")
def test_without_a_gpu_it_writes_from_the_row_and_says_how_to_finish(tmp_path, capsys):
    message = "@someone <b>\x1b[2J `x` \"'\\ \x7f"
    write_run(
        tmp_path, "night", [finding(status="error", message=message), finding(KNOWN, "eng20", kernels=None)]
    )
    words = [
        "faults",
        "night",
        "--investigate",
        "--folder",
        str(tmp_path / "out"),
        "--results",
        str(tmp_path),
    ]
    code, text, _ = run(capsys, *words)
    assert (code, words_of(text)) == (1, words)
    assert "2 faults: 1 new, 1 known" in text and "no visible NVIDIA GPU" in text and "\x1b" not in text
    [folder] = (tmp_path / "out").iterdir()
    compile((folder / "repro.py").read_text(), "repro.py", "exec")
    assert "Unconfirmed" in (folder / "report.md").read_text()
    assert parse_catalogue((folder / "entry.toml").read_text())[0].confirmed == "Not confirmed."
    assert [each.stem for each in (tmp_path / "_faults").iterdir()] == [folder.name]
    assert "`@someone` `<b>`" in faults_markdown(find_faults(Store(str(tmp_path)), "night"))


def test_known_faults_alone_do_not_fail_the_job(tmp_path, capsys):
    known, results = [finding(KNOWN, "eng20", kernels=None)], ("--results", tmp_path)
    write_run(tmp_path, "whole", known)
    write_run(tmp_path, "cut", known, finished=False)
    write_run(tmp_path, "clean", [made_row()])
    code, text, _ = run(capsys, "faults", "whole", "--format", "json", *results)
    assert (code, json.loads(text)["name"], json.loads(text)["is_new"]) == (
        0,
        "wgrad-20-unequal-padding",
        False,
    )
    assert run(capsys, "faults", "cut", *results)[0] == 3
    assert run(capsys, "faults", "clean", *results)[:2] == (0, "The run clean has no findings.\n")


@pytest.mark.parametrize("content", ["{", "[]", '{"name": 3}', '{"name": "a"}'])
def test_a_damaged_record_is_named_and_passed_over(tmp_path, capsys, content):
    write_run(tmp_path, "night", [finding()])
    (tmp_path / "_faults").mkdir()
    (tmp_path / "_faults/a.json").write_text(content)
    code, _, error = run(capsys, "faults", "night", "--results", tmp_path)
    assert (code, "a.json is damaged" in error) == (1, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nigth"], "Did you mean night?"),
        (["night", "--time-limit", "1m"], "are for --investigate"),
        (["night", "--investigate", "--time-limit", "soon"], "time_limit takes seconds"),
        (["night", "--investigate", "--folder", __file__], "is a file"),
    ],
)
def test_bad_input_is_explained(tmp_path, capsys, words, said):
    write_run(tmp_path, "night", [finding()])
    code, _, error = run(capsys, "faults", *words, "--results", tmp_path)
    assert (code, said in error) == (2, True)


@pytest.mark.skipif(bool(local_gpus()), reason="needs a machine without a GPU")
def test_the_proposed_entry_of_a_fused_fault_recognises_it(tmp_path, capsys):
    fused = finding(f"{CASE} fusion=bias")
    write_run(tmp_path, "night", [fused])
    run(capsys, "faults", "night", "--investigate", "--folder", tmp_path / "out", "--results", tmp_path)
    [folder] = (tmp_path / "out").iterdir()
    [entry] = parse_catalogue((folder / "entry.toml").read_text())
    assert known_faults_of(made_table([fused, finding()]), [entry]) == [entry, None]


def drafted(store, run_id, folder):
    """With no time, so that only the stored rows speak."""
    return find_faults(store, run_id, investigate=True, folder=folder, time_limit_s=0)


def test_a_finding_without_a_plan_claims_no_exposure_and_comes_last(tmp_path):
    planless = finding(plan="none", is_default=True, exposure="default", kernels=None, message=OTHER)
    store = write_run(tmp_path, "night", [planless, finding()])
    for found in (find_faults(store, "night"), drafted(store, "night", tmp_path)):
        assert [each.name for each in found.new] == ["fwd-eng2-wrong", "fwd-wrong"]
        assert "not known, since the finding names no plan" in faults_text(found)
        assert "default" not in faults_text(found)
    assert "default" not in (tmp_path / "fwd-wrong/report.md").read_text()
    [entry] = parse_catalogue((tmp_path / "fwd-wrong/entry.toml").read_text())
    assert (entry.plan, entry.exposure) == ("none", None)
    assert known_faults_of(made_table([planless, finding(is_default=True)]), [entry]) == [entry, None]


def test_a_later_run_keeps_the_folder_and_shows_only_its_own_evidence(tmp_path):
    store, out = write_run(tmp_path, "first", [finding(plan="eng20", cudnn_label="9.14.0")]), tmp_path / "out"
    drafted(store, "first", out)
    other = CASE.replace("2x2x5", "3x2x9")
    write_run(tmp_path, "second", [finding(other, "eng20"), finding(other, "eng2")])
    for found in (find_faults(store, "second"), drafted(store, "second", out)):
        text = faults_text(found)
        assert ("first seen in the run first" in text, "9.14.0" in text) == (True, False)
        assert (
            [each.name for each in found.new] == [each.name for each in out.iterdir()] == ["fwd-eng20-wrong"]
        )


def test_no_gpu_is_asked_for_where_no_script_can_confirm_a_fault(tmp_path):
    store = faulty_run(tmp_path, "night", [finding(api="cpu")])
    assert "GPU" not in faults_text(find_faults(store, "night"))
    found = drafted(store, "night", tmp_path)
    assert "To repeat and shrink 1 new fault" in faults_text(found)
    [new] = found.new
    shrunk = replace(new, evidence=replace(new.evidence, left={"script": "there is none"}))
    assert "--investigate" not in faults_text(replace(found, faults=(shrunk,)))


def test_a_draft_explains_its_terms_and_an_entry_names_an_8_bit_type(tmp_path):
    knobs = {"knobs": [("kernel_cfg", 39)], "knob_numbers": [(24, 39)]}
    cases = [f"fwd input={n}x16x5 filter=16x16x2 dtype=fp8_e4m3 layout=channels_last" for n in range(1, 9)]
    rows = [finding(f"{case} dilation=2", "eng4_k24=39", **knobs) for case in cases]
    rows += [made_row(case, plan="eng4_k24=39") for case in cases]
    [new] = drafted(write_run(tmp_path, "night", rows), "night", tmp_path).new
    draft = (new.folder / "report.md").read_text()
    assert "`k24=39` sets knob 24 of `cudnnBackendKnobType_t` (`kernel_cfg`) to 39" in draft
    assert ('"Integer data" means' in draft, "softmax" in draft) == (True, False)
    assert parse_catalogue((new.folder / "entry.toml").read_text())[0].needs == ("dilated", "dtype=fp8_e4m3")


@pytest.mark.parametrize(
    ("change", "resembles"),
    [
        ({"status": "crashed", "message": "died"}, "wgrad-20-unequal-padding, but has another symptom"),
        ({"kernels": ["other"]}, "wgrad-20-unequal-padding, but runs another kernel"),
        ({"plan": "eng3"}, "wgrad-20-unequal-padding, but is in another engine"),
        ({"plan": "eng3", "kernels": ["other"]}, None),
        ({"case": KNOWN.replace(" pad_post=0", "")}, None),
    ],
)
def test_a_fault_that_nearly_fits_an_entry_is_new_and_says_so(tmp_path, change, resembles):
    row = finding(**{"case": KNOWN, "plan": "eng20", "kernels": ["wgrad_alg0_engine"]} | change)
    found = find_faults(write_run(tmp_path, "night", [row]), "night")
    assert [each.resembles for each in found.new] == [resembles]
    assert ("resembles  wgrad-20" in faults_text(found)) == bool(resembles)


def test_the_answer_and_its_next_command_keep_the_version_and_folder_that_were_asked_for(tmp_path):
    store = write_run(tmp_path, "night", [made_row(CASE, "9.14.0"), finding()])
    assert faults_text(find_faults(store, "night:9.14.0")) == "The run night:9.14.0 has no findings."
    text = faults_text(find_faults(store, "night:9.19.0", folder=tmp_path / "out"))
    assert f"faults night:9.19.0 --investigate --folder {tmp_path / 'out'}" in text
