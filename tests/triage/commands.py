"""Run a verb in this process, and make stores of the planted backend's rows."""

import shlex

from sweep.cli.main import exit_code
from sweep.report.commands import PROGRAM
from tests.made_rows import write_run
from tests.triage.planted import BACKEND

FAULTY = "fwd input=4x6x9x11 filter=4x6x3x3 pad=1 dilation=2 dtype=bf16"
"""Engine 2 gets it wrong from 9.12.0 on."""
PLANTED = "--backend", BACKEND


def run(capsys, *words):
    code = exit_code([str(word) for word in words])
    return code, *capsys.readouterr()


def words_of(text):
    """The arguments of the last command that a text prints."""
    return shlex.split(text.rpartition(PROGRAM)[2].splitlines()[0])


def planted_run(folder, rows, run_id="night", **config):
    labels = list(dict.fromkeys(row["cudnn_label"] for row in rows))
    write_run(folder, run_id, rows, config={"backend": BACKEND, "cudnn": labels} | config)
    return "--results", str(folder)
