"""Run a sweep as a command, and see how long it took and how busy it kept the GPU."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import pynvml

from sweep.workers.gpus import local_gpus

POLL_S = 0.05


@dataclass(frozen=True)
class SweepTimes:
    cold_s: float
    warm_s: float
    busy_percent: float
    """Of the warm time, as nvidia-smi counts it. Its average lags, so a run of seconds reads low."""


def _watch_gpu(samples: list[tuple[float, int]], stop: threading.Event) -> None:
    handle = pynvml.nvmlDeviceGetHandleByUUID(local_gpus()[0].uuid)
    while not stop.wait(POLL_S):
        samples.append((time.monotonic(), pynvml.nvmlDeviceGetUtilizationRates(handle).gpu))


def timed_sweep(checkout: Path, *settings: str, has_cache: bool = False) -> SweepTimes:
    """Without `has_cache`, no kernel that cuDNN compiles is left from an earlier sweep."""
    samples: list[tuple[float, int]] = []
    watcher = threading.Thread(target=_watch_gpu, args=(samples, stop := threading.Event()), daemon=True)
    watcher.start()
    with tempfile.TemporaryDirectory() as cache:
        command, start = [sys.executable, "-m", "sweep", *settings], time.monotonic()
        env = os.environ | ({} if has_cache else {"CUDA_CACHE_PATH": cache})
        with subprocess.Popen(
            command, cwd=checkout, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            lines = [(time.monotonic(), line) for line in process.stdout or ()]
        cold_s = time.monotonic() - start
    stop.set()
    for ended_at, line in lines if process.returncode in (0, 1, 3) else ():
        if told := re.search(r"cases? in ([\d.]+) s once workers were up", line):
            busy = [percent for at, percent in samples if ended_at - float(told[1]) < at < ended_at]
            return SweepTimes(cold_s, float(told[1]), statistics.fmean(busy or [0]))
    raise SystemExit(
        f"{' '.join(settings)} exited with {process.returncode}:\n{''.join(text for _, text in lines)}"
    )
