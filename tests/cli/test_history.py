import json
import shutil

import pytest

from sweep.analysis.history import slices
from sweep.cli.main import exit_code
from tests.made_rows import made_row, made_spec, write_run

CASE = made_row(0)["case_id"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for run_id, time_us in {"mon": 100, "tue": 100, "wed": 140, "thu": 140}.items():
        rows = [made_row(0, time_us=time_us), *(made_row(case) for case in range(1, 6))]
        write_run(folder, run_id, rows, tag="baseline" if run_id == "tue" else None)
    return folder


@pytest.fixture
def history(store, capsys):
    def run(*words):
        return exit_code(["history", "--results", str(store), *words]), *capsys.readouterr()

    return run


@pytest.mark.parametrize("case", [CASE, CASE[:6], made_spec(0)])
def test_one_case_is_shown_run_by_run_with_its_step(history, case):
    code, out, _ = history(case)
    assert code == 0 and out.startswith(f"{CASE}  {made_spec(0)}")
    assert "slower in wed:9.19.0 against mon:9.19.0: eng1 +40.0%" in out
    assert f"repro wed:9.19.0 {CASE}" in out


def test_a_group_is_summed_up(history):
    out = history("--where", "function=dgrad,wgrad", "--where", "tensor_op=true")[1]
    assert out.startswith("4 cases in 4 runs") and "No step change." in out


@pytest.mark.parametrize(
    ("words", "runs"),
    [
        ((), "mon tue wed thu"),
        (("--last", "2"), "wed thu"),
        (("--tag", "baseline"), "tue"),
        (("--steps",), "wed"),
    ],
)
def test_json_gives_the_points_of_the_runs_asked_for(history, words, runs):
    out = history(CASE, "--format", "json", *words)[1]
    assert [json.loads(line)["run_id"] for line in out.splitlines()] == runs.split()


@pytest.mark.parametrize(
    "words",
    [
        "ffffffff",
        "dtype=bf16",
        "--where dtyp=fp16",
        "--where groups=x",
        "--where dtype",
        "--plan x",
        "--tag x",
        "--last 0",
    ],
)
def test_bad_input_exits_2(history, words):
    code, out, err = history(*words.split())
    assert (code, out) == (2, "") and err.startswith("error: ")


def test_another_container_is_shown_warned_of_and_named_at_its_step(tmp_path, capsys):
    for run_id, cuda, time_us in (("mon", "12.8", 100), ("tue", "13.0", 140), ("wed", "13.0", 140)):
        stack = {"cuda_version": cuda, "cublas_version": "13.1.0"}
        write_run(tmp_path, run_id, [made_row(case, time_us=time_us, **stack) for case in range(2)])
    for words in ([], [CASE]):
        assert exit_code(["history", "--results", str(tmp_path), *words]) == 0
        out, err = capsys.readouterr()
        assert "All ran with cuBLAS 13.1.0, driver 580.65.06." in out and "12.8" in out
        assert "(exposure default)" in out and "with another CUDA\n" in out
        assert "differ in their CUDA (12.8, 13.0)" in err


@pytest.mark.parametrize("words", ["", "--format csv", "--format json --steps"])
def test_a_history_in_slices_prints_the_same_lines(history, monkeypatch, words):
    whole = history(*words.split())[1]
    monkeypatch.setattr(slices, "SLICE_POINTS", 5)
    assert sorted(history(*words.split())[1].splitlines()) == sorted(whole.splitlines())


def test_a_copied_run_is_no_point_of_its_own(tmp_path, capsys):
    write_run(tmp_path, "mon", [made_row(0), made_row(1)])
    shutil.copytree(tmp_path / "runs/mon", tmp_path / "runs/backup")
    assert exit_code(["history", "--results", str(tmp_path)]) == 0
    out, err = capsys.readouterr()
    assert out.startswith("2 cases in 1 run.") and "backup only repeats rows of the run mon" in err
