"""Commands whose output cannot be written."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.cluster.driving import ROOT
from tests.made_rows import made_row, write_run


@pytest.fixture
def broken():
    """Gives a descriptor that every write fails on."""
    with ExitStack() as stack:

        def make(kind):
            if kind == "full disk":
                descriptor = os.open("/dev/full", os.O_WRONLY)
            else:
                other_end, descriptor = os.pipe() if kind == "closed pipe" else os.openpty()
                os.close(other_end)
            stack.callback(os.close, descriptor)
            return descriptor

        yield make


def call(*words, program=("-m", "sweep"), prefix=(), env=None, **streams):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | streams
    env = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    return subprocess.run([*prefix, sys.executable, *program, *words], env=env, **options)


def command(body):
    """A program that runs `body` as a command."""
    lines = (
        "import sys",
        "from sweep.cli.main import main",
        "from sweep.cli.printing import log, note, relay, say",
    )
    return "-c", "\n".join([*lines, "def command(argv):", f"    {body}", "main(command)"])


KINDS = ["full disk", "closed pipe", "closed terminal"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_lost_log_changes_no_exit_code(broken, kind):
    streams = {"stdout": broken(kind), "stderr": broken(kind)}
    rich = "import rich.console; rich.console.Console(stderr=True).print('a library')"
    assert call(program=command(f"note('a'); log('b' * 99_999); {rich}; return 0"), **streams).returncode == 0
    assert call(program=command("relay(b'a', False); relay(b'b', True); return 0"), **streams).returncode == 0
    assert call("nonsense", **streams).returncode == 2
    assert call(program=command("1 / 0"), **streams).returncode == 4


@pytest.mark.parametrize(("kind", "code"), list(zip(KINDS, [4, 3, 4], strict=True)))
@pytest.mark.parametrize("body", ["say('a')", "print('left for the last flush')", "print('a'); sys.exit(0)"])
def test_a_lost_result_is_neither_success_nor_a_finding(broken, kind, code, body):
    done = call(program=command(f"{body}; return 1"), stdout=broken(kind))
    assert (done.returncode, done.stderr.count("\n")) == (code, int(code == 4))
    assert done.stderr.startswith("error: cannot write to standard output: ") == (code == 4)


def test_nothing_is_printed_into_a_file_that_took_a_closed_streams_place(tmp_path):
    body = (
        "import os; file = open(argv[0], 'w'); log('a'); note('b'); os.system('echo c; echo d >&2'); return 0"
    )
    closing = "sh", "-c", 'exec "$@" >&- 2>&-', "sh"
    assert call(tmp_path / "rows", program=command(body), prefix=closing).returncode == 0
    assert (tmp_path / "rows").read_text() == ""


def test_text_that_the_locale_lacks_is_spelled_out():
    done = call(program=command("say('5 \\xb5s'); return 0"), env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout) == (0, "5 \\xb5s\n")


def test_a_librarys_exit_is_no_finding():
    assert call(program=command("sys.exit(1)")).returncode == 4


def test_compare_keeps_its_verdict_unless_its_rows_were_asked_for(broken, tmp_path):
    write_run(tmp_path, "run", [made_row(0, label) for label in ("9.14.0", "9.19.0")])
    words = "compare", "run", f"--results={tmp_path}"
    assert call(*words, stdout=broken("full disk")).returncode == 0
    assert call(*words, "--format=csv", stdout=broken("full disk")).returncode == 4


def test_a_night_without_a_log_stores_every_row_and_writes_its_reports(broken, scene):
    (scene.folder / "mine.txt").write_text("fwd input=1x2x5 filter=2x2x3\nfwd input=2x2x5 filter=2x2x3\n")
    words = "cases=mine.txt", "backend=cpu", "workers=1", "--night=1"
    streams = {"stdout": broken("full disk"), "stderr": broken("closed pipe")}
    assert call(*words, program=("-m", "sweep.cli.nightly"), cwd=scene.folder, **streams).returncode == 0
    (run,) = scene.store.runs()
    assert (run.state, len(scene.rows(run.run_id))) == ("finished", 2)
    assert {".html", ".md"} <= {path.suffix for path in (scene.folder / "reports/1").iterdir()}
