"""What a newcomer gets for a likely mistake."""

import subprocess
import sys
from pathlib import Path

import pytest

import sweep
from sweep.cli.main import exit_code

ROOT = Path(__file__).parents[2]
LINE = "fwd input=1x2x5x5 filter=2x2x3x3"


@pytest.mark.parametrize(
    ("setting", "name", "text", "code", "hint"),
    [
        ("cases", "mine.yaml", f"dtype: fp16\ndims:\n  - {LINE}\n", 2, "run it with matrix="),
        ("matrix", "more.yaml", "defaults: [smoke]\ndtype: fp16\n", 2, "--config-dir DIR +matrix=more"),
        ("cases", "a.csv", "input,filter,direction\n1x2x5,2x2x3,wgrad\n", 0, "Did you mean function?"),
    ],
)
def test_a_file_that_is_not_read_as_meant_says_so(tmp_path, capsys, setting, name, text, code, hint):
    (file := tmp_path / name).write_text(text)
    assert exit_code(["list", f"{setting}={file}"]) == code
    assert hint in capsys.readouterr().err


def test_a_python_without_the_dependencies_is_told_what_to_use():
    done = subprocess.run(
        [sys.executable, "-S", "-m", "sweep", "list"], cwd=ROOT, text=True, capture_output=True
    )
    assert done.returncode == 4 and "scripts/sweep" in done.stderr and "Traceback" not in done.stderr


def test_a_version_given_as_a_number_is_refused():
    with pytest.raises(sweep.UserError, match="as text"):
        sweep.load(9.19, results=ROOT / "results/sample")


def test_records_that_were_not_read_are_counted_in_the_summary_and_the_report(tmp_path):
    (tmp_path / "cases.txt").write_text(f"{LINE}\n{LINE} dtype=fp17\n{LINE} pad=-1\n")
    for words in (
        ["cases=cases.txt", "backend=cpu", "workers=1", "run_id=a"],
        ["report", "a", "--format=markdown"],
    ):
        done = subprocess.run(
            [sys.executable, "-m", "sweep", *words], cwd=tmp_path, text=True, capture_output=True
        )
        assert "2 records of the imported files" in done.stdout, done.stderr
