import argparse

import pytest

from sweep.cli.flags.target import add_target_flags, target_of
from sweep.ops.one_line import parse_case
from sweep.report.commands import repro_command
from sweep.workers.gpus import local_gpus
from tests.made_rows import made_row, write_run
from tests.triage.commands import FAULTY, PLANTED, planted_run, run, words_of

ID = parse_case(FAULTY).id
ATTENTION = "sdpa_bwd q=1x2x64x64"
ROWS = [
    made_row(FAULTY, label, plan=plan, status=status, is_default=plan == "eng0", seed=5)
    for label, plan, status in [
        ("9.10.0", "eng0", "passed"),
        ("9.10.0", "eng2", "passed"),
        ("9.19.0", "eng0", "passed"),
        ("9.19.0", "eng2", "wrong"),
    ]
]


def target(*words):
    add_target_flags(parser := argparse.ArgumentParser())
    return target_of(parser.parse_intermixed_args(map(str, words)), "repro")


def test_the_command_of_a_report_shows_where_the_result_differs_and_writes_a_script(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    planted_run(store := tmp_path / "my store", ROWS)
    command = repro_command("night", "9.19.0", ID, "eng2", results=store)
    code, out, _ = run(capsys, *words_of(command), "--emit")
    assert code == 1
    assert "n (of 4): all\n  k (of 4): all\n  h (of 7): all\n  w (of 9): 8\n  y[0, 0, 0, 8] = nan" in out
    assert words_of(out) == ["shrink", f"{FAULTY} plan=eng2", *PLANTED, "--cudnn", "9.19.0", "--seed", "5"]
    assert "ENGINE = 2" in (tmp_path / f"repro_{ID}.py").read_text()


def test_a_finding_that_another_release_does_not_have_passes_and_says_so(tmp_path, capsys):
    code, out, _ = run(capsys, "repro", "night", ID[:5], "--cudnn", "9.10.0", *planted_run(tmp_path, ROWS))
    assert (code, "now     cuDNN 9.10.0 on cpu, plan eng2: passed" in out, "it was wrong" in out) == (
        0,
        True,
        True,
    )


def test_a_crash_is_a_finding_and_gets_a_script(tmp_path, capsys):
    code, out, _ = run(capsys, "repro", f"{FAULTY} engine=3", *PLANTED, "--emit", tmp_path / "crash.py")
    assert (code, "crashed: died of signal 11" in out) == (1, True)
    assert "crashed: died of signal 11" in (tmp_path / "crash.py").read_text()


def test_a_one_line_case_runs_its_default_plan_and_a_declined_one_is_not_a_pass(capsys):
    code, out, _ = run(capsys, "repro", *FAULTY.split(), "--backend", "cpu")
    assert (code, "plan eng0: passed" in out) == (0, True)
    code, _, err = run(capsys, "repro", FAULTY, "--backend", "cpu", "--plan", "eng9")
    assert (code, "the plan is unsupported" in err) == (4, True)


@pytest.mark.skipif(bool(local_gpus()), reason="needs a machine with no GPU")
def test_without_a_gpu_the_script_is_written_from_the_row(tmp_path, capsys):
    write_run(tmp_path, "night", ROWS)
    code, _, err = run(capsys, "repro", "night", ID, "--results", tmp_path, "--emit", tmp_path / "r.py")
    assert (code, "no visible NVIDIA GPU" in err) == (4, True)
    assert "Seen with cuDNN 9.19.0 on NVIDIA H100" in (tmp_path / "r.py").read_text()


@pytest.mark.skipif(bool(local_gpus()), reason="needs a machine with no GPU")
def test_without_a_gpu_or_a_row_it_says_that_there_is_no_script(tmp_path, capsys):
    code, _, err = run(
        capsys, "repro", "fwd input=1x2x3 filter=2x2x1 engine=1", "--emit", file := tmp_path / "r.py"
    )
    assert (code, "r.py was not written" in err, file.exists()) == (4, True, False)


@pytest.mark.skipif(bool(local_gpus()), reason="needs a machine with no GPU")
def test_a_stored_attention_row_gives_its_frontend_and_its_replay_to_the_script(tmp_path, capsys):
    row = made_row(ATTENTION, status="crashed", replay_only=True, frontend_version="1.28.0")
    write_run(tmp_path, "night", [row])
    assert run(capsys, "repro", "night", "--results", tmp_path, "--emit", file := tmp_path / "r.py")[0] == 4
    assert "cudnn-frontend 1.28.0" in file.read_text() and "stream.begin_capture()" in file.read_text()


def test_a_script_in_pytorch_needs_no_plan_and_no_gpu(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(capsys, "repro", ATTENTION, "--emit", "--as", "torch")
    assert (
        "SDPBackend.CUDNN_ATTENTION" in (tmp_path / f"repro_{parse_case(ATTENTION).id}_torch.py").read_text()
    )


def test_which_row_is_meant(tmp_path):
    more = [made_row(FAULTY, plan="algo1"), made_row(FAULTY, plan="eng4_k2=3", is_default=False)]
    write_run(tmp_path, "night", ROWS + more, config={"cudnn": [str(tmp_path), "wheel"], "timeout_s": "2m"})

    def meant(*words):
        found = target(*words, "--results", tmp_path)
        return str(found.plan.name), found.api, found.library

    assert meant("night") == meant("night", ID) == ("eng2", "graph", "9.19.0")
    assert meant("night:9.10", ID) == ("eng0", "graph", str(tmp_path))
    assert meant("night", ID, "--plan", "eng0") == ("eng0", "graph", "9.19.0")
    assert meant("night", ID, "--plan", "eng4")[0] == "eng4_k2=3"
    assert meant("night", ID, "--api", "legacy") == ("algo1", "legacy", "9.19.0")
    options = target("night", "--results", tmp_path).options
    assert (options.seed, options.timeout_s) == (5, 120)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["night"], "2 findings of night fit; choose one:\n  python -m sweep repro night:9.19.0 "),
        (["night:9.10.0"], "has no finding"),
        (["night", "zz"], "no case whose id starts with 'zz'"),
        (["night", ""], "2 cases of night start with"),
        (["night", ID, "--plan", "eng7"], "there are: eng0, eng2"),
        (["night", ID, "--plan", "fast"], "no plan name"),
        (["night", ID, "--gpu", "A100"], "there are: NVIDIA H100"),
        (["night", ID, "more"], "one case id"),
        (["nihgt", ID], "Did you mean night"),
        ([f"{FAULTY} engine=1,2"], "choose one with --plan"),
        ([f"{FAULTY} engine=1", "--api", "legacy"], "a plan of the graph API"),
        ([FAULTY, "--seed", "x"], "seed"),
        ([FAULTY, "--backend", "cpu", "--emit"], "calls cuDNN"),
        ([ATTENTION, "--as", "torch"], "it needs --emit"),
        ([f"{ATTENTION} packed=true", "--emit", "--as", "torch"], "cannot be written in PyTorch"),
        ([ATTENTION, "--api", "legacy", "--emit"], "the legacy API has no attention"),
    ],
)
def test_bad_input_is_told(words, said, tmp_path, capsys):
    code, _, err = run(
        capsys, "repro", *planted_run(tmp_path, [*ROWS, made_row(1, status="crashed")]), *words
    )
    assert (code, said in err) == (2, True), err


def test_one_slightly_wrong_element_among_exact_ones_is_shown(capsys):
    code, out, _ = run(capsys, "repro", "wgrad input=1x8x9 filter=8x8x3 engine=10", *PLANTED)
    assert (code, "in 1 element, at:\n  k (of 8): 0\n  c (of 8): 0\n  s (of 3): 0" in out) == (1, True)


@pytest.mark.parametrize(
    ("earlier", "good"),
    [
        ([], None),
        ([("9.10.0", "eng2", "passed"), ("9.11.0", "eng2", "passed")], "9.11.0, where eng2 passed"),
        ([("9.10.0", "eng2_k1=1", "passed"), ("9.12.0", "eng2", "wrong")], "9.10.0, where eng2_k1=1 passed"),
        ([("9.10.0", "eng0", "passed"), ("9.20.0", "eng2", "passed")], None),
    ],
)
def test_the_script_names_the_stack_and_the_last_good_version_that_the_store_knows(
    tmp_path, capsys, earlier, good
):
    if earlier:
        rows = [made_row(FAULTY, label, plan=plan, status=status) for label, plan, status in earlier]
        planted_run(tmp_path, rows, "earlier")
    store = planted_run(tmp_path, [ROWS[-1] | {"cuda_version": "13.0", "cublas_version": "13.1.0"}])
    assert run(capsys, "repro", "night", ID, *store, "--emit", tmp_path / "r.py")[0] == 1
    script = (tmp_path / "r.py").read_text()
    assert "HBM3, CUDA 13.0, cuBLAS 13.1.0, driver 580.65.06" in script
    lines = [line for line in script.splitlines() if "Last good" in line]
    assert lines == ([f"# Last good version: cuDNN {good} in the run earlier"] if good else [])
