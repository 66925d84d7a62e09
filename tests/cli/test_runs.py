import json

from sweep.cli.main import exit_code
from tests.made_rows import made_row, write_run


def test_runs_are_listed_oldest_first(tmp_path, capsys):
    write_run(tmp_path, "b", [made_row(0, "9.14.0"), made_row(0, "9.19.0")], tag="baseline")
    write_run(tmp_path, "a", [made_row()], finished=False)
    assert exit_code(["runs", "--results", str(tmp_path)]) == 0
    first, second = (line.split() for line in capsys.readouterr().out.splitlines()[2:])
    assert first[:7] == ["b", "baseline", "made", "finished", "1/1", "9.14.0,", "9.19.0"]
    assert second[:3] == ["a", "made", "unfinished"]
    assert exit_code(["runs", "--results", str(tmp_path), "--format", "json"]) == 0
    runs = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(run["run_id"], run["labels"]) for run in runs] == [
        ("b", ["9.14.0", "9.19.0"]),
        ("a", ["9.19.0"]),
    ]


def test_an_empty_store_says_so_and_a_missing_one_is_bad_input(tmp_path, capsys):
    assert exit_code(["runs", "--results", str(tmp_path), "--format", "json"]) == 0
    assert exit_code(["runs", "--results", str(tmp_path / "typo")]) == 2
    out, err = capsys.readouterr()
    assert out == "" and "holds no runs" in err and "no store at" in err
