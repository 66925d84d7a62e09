"""Run `python -m sweep` as a user would, and watch it from outside."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from sweep.rows.columns import KEY
from sweep.store.store import Store

ROOT = Path(__file__).parents[2]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    return False


def is_actor(process):
    with suppress(psutil.NoSuchProcess):
        return "GpuActor" in "".join(process.cmdline())
    return False


def have_ended(processes):
    return not any(map(is_alive, processes))


class Driver:
    def __init__(self, command, folder, env):
        path = os.pathsep.join([str(ROOT), os.environ["PYTHONPATH"]])
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": path} | env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._read = {self.process.stdout: b"", self.process.stderr: b""}
        for pipe in self._read:
            os.set_blocking(pipe.fileno(), False)

    def _text(self, pipe):
        self._read[pipe] += pipe.read() or b""
        return self._read[pipe].decode()

    @property
    def out(self):
        return self._text(self.process.stdout)

    @property
    def err(self):
        return self._text(self.process.stderr)

    def reaches(self, condition):
        """Wait for something that must happen while the driver lives."""

        def has_happened():
            code = self.process.poll()
            happened = condition()
            assert happened or code is None, f"exit {code}\n{self.out}{self.err}"
            return happened

        until(has_happened)

    def says(self, pattern, times=1):
        self.reaches(lambda: len(re.findall(pattern, self.err)) >= times)

    def ends(self, code):
        until(lambda: (self.out, self.err) and self.process.poll() is not None, 240)
        assert self.process.returncode == code, self.out + self.err
        assert "Traceback" not in self.err
        return self

    def close(self):
        with self.process:
            self.process.kill()


class Scene:
    """A working folder with a store, and the orders of the backends in `rigged.py`."""

    def __init__(self, folder):
        self.folder, self.orders = folder, folder / "orders"
        self.store = Store(str(folder / "results"))
        self.orders.mkdir()
        self._drivers = []

    def start(self, *arguments, on=None, env=None, program=("-m", "sweep"), prefix=()):
        """`on` is a cluster's head."""
        attach = [f"ray.address={on.address}"] if on else []
        command = [*prefix, sys.executable, *program, *arguments, *attach]
        self._drivers.append(Driver(command, self.folder, (on.client_env if on else {}) | (env or {})))
        return self._drivers[-1]

    def rigged(self, cases, backend="Rigged"):
        """The settings of a run named `run`, whose cases have the batches 1 to `cases`."""
        dims = [{"input": [1, 2, 5], "filter": [2, 2, 3]}]
        matrix = {"function": "fwd", "dims": dims, "batch": list(range(1, cases + 1))}
        (self.folder / "mine.yaml").write_text(json.dumps(matrix))
        backend = f"backend=tests.cluster.rigged:{backend}"
        return ["+matrix=mine.yaml", backend, f"cudnn={self.orders}", "run_id=run", "timeout_s=600"]

    def order(self, **orders):
        for name, value in orders.items():
            (self.orders / "next").write_text(value if isinstance(value, str) else json.dumps(value))
            (self.orders / "next").replace(self.orders / name)

    def begun(self):
        """The batch and the worker's process id of each case that was begun."""
        with suppress(FileNotFoundError):
            return [
                tuple(map(int, line.split())) for line in (self.orders / "begun").read_text().splitlines()
            ]
        return []

    def workers_at(self, gate):
        """The live workers that wait at the gate."""
        found = []
        for pid, batch in {pid: batch for batch, pid in self.begun()}.items():
            with suppress(psutil.NoSuchProcess):
                if batch > gate and is_alive(process := psutil.Process(pid)):
                    found.append(process)
        return found

    def done(self, run_id="run"):
        return sum(run.cases_done for run in self.store.runs() if run.run_id == run_id)

    def rows(self, run_id="run"):
        """As another tool reads them. No key may be there twice."""
        rows = pq.read_table(self.folder / "results/runs" / run_id).to_pylist()
        assert len({tuple(row[name] for name in KEY) for row in rows}) == len(rows)
        return rows

    def batches(self, **wanted):
        fitting = (row for row in self.rows() if wanted.items() <= row.items())
        return sorted(row["input_dims"][0] for row in fitting)

    def close(self):
        for driver in self._drivers:
            driver.close()


def outcomes(rows):
    """What any two runs of one matrix and seed must agree on."""
    return {tuple(row[name] for name in KEY[1:]): (row["status"], row["input_hash"]) for row in rows}


def one_to(last):
    return list(range(1, last + 1))


@pytest.fixture
def scene(tmp_path):
    scene = Scene(tmp_path)
    yield scene
    scene.close()
