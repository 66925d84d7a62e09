import io
import json
import shutil
import subprocess
import sys

import pytest

import sweep
from sweep.cli.main import exit_code
from sweep.store.store import Store
from sweep.store.writer import resume_run
from tests.made_rows import made_row, write_run
from tests.store.parts import add_part, files, open_run, unit


@pytest.fixture
def results(tmp_path):
    folder = tmp_path / "it's [a] store"
    write_run(folder, "night", [made_row(0), made_row(1, status="wrong", message="=1+1")], tag="baseline")
    return folder


@pytest.fixture
def query(results, capsys):
    def ask(sql, format="json"):
        return exit_code(["query", sql, "--results", str(results), "--format", format]), *capsys.readouterr()

    return ask


def test_results_and_runs_can_be_joined(query):
    sql = "SELECT tag, config->>'seed' AS seed, sum(mismatches) AS n FROM results JOIN runs USING (run_id)"
    assert query(f"{sql} GROUP BY ALL") == (0, '{"tag": "baseline", "seed": "0", "n": 17}\n', "")


def test_csv_from_standard_input(query, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("SELECT message FROM results WHERE status = 'wrong';"))
    assert query("-", "csv") == (0, "message\n'=1+1\n", "")


def test_every_type_of_sql_prints(query):
    odd = "'infinity'::timestamp, '2020-01-01 00:00:00.123456789'::timestamp_ns, uuid(), 'a'::blob, row(1, 2)"
    odd += ", [1, 2]::int[2], union_value(a := [{b: 1.5}]), 'a'::enum('a')"
    odd += ", interval 90 seconds, NULL, 1::uhugeint"
    code, out, _ = query(f"SELECT {odd}")
    assert (code, list(json.loads(out).values())[5:]) == (
        0,
        [[1, 2], [{"b": 1.5}], "a", "P0M0DT90S", None, 1],
    )


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELEC 1", "syntax error"),
        ("SELECT time FROM results", "time_us"),
        ("FROM result", "results"),
        ("SELECT status::int FROM results", "Conversion"),
        (" -- nothing", "empty"),
        ("SELECT '\udcff'", "UTF-8"),
    ],
)
def test_a_bad_query_exits_2_with_its_cause(query, sql, cause):
    code, out, err = query(sql)
    assert (code, out) == (2, "")
    assert cause in err and "Traceback" not in err


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM results",
        "COPY results TO '{store}/runs/night/part-000001.parquet'",
        "ATTACH '{store}/new.db'",
        "SET enable_external_access = true",
        "FROM read_text('{store}/runs/night/_config.json')",
    ],
)
def test_a_query_cannot_touch_files(query, results, sql):
    def contents():
        return {path: path.read_bytes() for path in results.rglob("*") if path.is_file()}

    before = contents()
    assert query(sql.format(store=str(results).replace("'", "''")))[0] == 2
    assert contents() == before


def test_a_damaged_file_is_a_warning_on_standard_error(query, results):
    (results / "runs/night/part-000009.parquet").write_bytes(b"junk")
    code, out, err = query("SELECT count(*) AS n FROM results")
    assert (code, out) == (0, '{"n": 2}\n')
    assert err.startswith("warning: ") and "part-000009.parquet" in err


def test_a_query_imports_nothing_slow(results):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "sweep",
        "query",
        "FROM results",
        "--results",
        results,
    ]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "duckdb" in imported
    assert not imported & {"ray", "hydra", "scipy", "cupy"}


ROWS_BY_RUN = "SELECT run_id, count(case_id) AS n FROM runs FULL JOIN results USING (run_id) GROUP BY ALL"


@pytest.mark.parametrize("name", ["backup", "night.bak"])
def test_a_copied_run_folder_doubles_no_row(query, results, name):
    shutil.copytree(results / "runs/night", results / "runs" / name)
    warning = f"the run {name} only repeats rows of the run night; it is left out"
    assert query(ROWS_BY_RUN, "csv") == (0, "run_id,n\nnight,2\n", f"warning: {warning}\n")
    with pytest.warns(UserWarning, match=warning):
        assert len(sweep.load(results=results)) == 2
    assert len(sweep.load(name, results=results)) == 2


def test_a_copy_is_left_out_only_if_no_row_is_lost_by_that(query, results):
    store = Store(str(results))
    open_run(store, 1).close(finished=False)
    shutil.copytree(results / "runs/run", results / "runs/twin")
    for run_id, kept in (("twin", {"twin,4"}), ("run", {"twin,4", "run,4"})):
        with resume_run(store, run_id) as writer:
            add_part(writer, unit(1, run_id))
        assert set(query(ROWS_BY_RUN, "csv")[1].split()) == {"run_id,n", "night,2", *kept}


@pytest.mark.parametrize(("finished", "part", "left"), [(False, 0, 2), (False, 2, 2), (True, 0, 0)])
def test_a_deleted_part_is_a_warning(query, results, finished, part, left):
    store = Store(str(results))
    open_run(store, 3).close(finished)
    assert query("SELECT 1")[2] == ""
    store.volume.delete(files(store)[part])
    code, _, err = query("SELECT 1")
    assert code == 0 and f"warning: the run run has rows for {left} of the 3 cases" in err


def test_a_query_that_fails_after_many_rows_prints_none(query):
    code, out, err = query("SELECT if(i < 999_999, '1', 'x')::int FROM range(1_000_000) AS numbers(i)")
    assert (code, out) == (2, "") and "Conversion" in err
