"""Nights whose sweeps store made rows. The job and the other verbs are real, and run in this process."""

import json
import signal
from pathlib import Path

import pytest

from sweep.cli.config.reading import read_request
from sweep.cli.main import exit_code
from sweep.cli.verbs.nightly import main
from sweep.errors import Exit
from sweep.jobs.against import chosen_base
from sweep.jobs.nightly.steps import Steps
from sweep.jobs.nightly.webhook import VARIABLE
from sweep.store.store import Store
from tests.made_rows import made_row, write_run

PASSING = [made_row(case) for case in range(3)]


def store_run(run_id, rows=PASSING, tag=None, matrix="smoke", finished=True, **config):
    config = {"plans": "default"} | config
    return write_run("results", run_id, rows, matrix=matrix, tag=tag, config=config, finished=finished)


class Nights:
    rows = settings = None

    def run(self, name, rows, *flags):
        """Gives the exit code."""
        self.rows = rows
        return main(["--suite=smoke", f"--night={name}", *flags])

    def step(self, *words):
        if words[0] in ("compare", "report"):
            return exit_code(list(words))
        request = read_request(list(words))
        self.settings = settings = request.settings
        if not settings.resume:
            kind = {"matrix": request.matrix_name} | {key: request.config[key] for key in ("cases", "plans")}
            store_run(settings.run_id, self.rows, **kind, **chosen_base(Store("results"), settings.against))
        return Exit.OK

    def text(self, name):
        return Path(f"reports/{name}/summary.md").read_text()

    def json(self, name):
        return json.loads(Path(f"reports/{name}/summary.json").read_text())


@pytest.fixture
def nights(tmp_path, monkeypatch):
    nights = Nights()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(Steps, "call", nights.step)
    return nights
