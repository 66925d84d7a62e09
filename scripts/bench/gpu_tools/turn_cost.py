"""What passing the GPU to another process costs: empty turns of two processes, against those of one."""

import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path
from threading import Barrier

import cupy

from sweep.measure.devices.turns import Turns

TURNS = 2000


def take_turns(lock: str, start: Barrier) -> list[tuple[float, float]]:
    """When each turn began, and when its empty kernel had run."""
    kernel, spans = cupy.RawKernel('extern "C" __global__ void idle() {}', "idle"), []
    kernel((1,), (1,), ())
    with Path(lock).open("r+b") as file:
        turns = Turns(file.fileno())
        start.wait(60)
        for _ in range(TURNS):
            with turns.turn():
                began = time.monotonic()
                kernel((1,), (1,), ())
                cupy.cuda.runtime.deviceSynchronize()
                spans.append((began, time.monotonic()))
    return spans


def turn_ms(processes: int) -> tuple[float, float]:
    """The median time from one turn to the next, and the part of it that waits for the GPU."""
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.NamedTemporaryFile() as lock,
        spawn.Manager() as manager,
        ProcessPoolExecutor(processes, spawn) as pool,
    ):
        start = manager.Barrier(processes)
        takers = [pool.submit(take_turns, lock.name, start) for _ in range(processes)]
        spans = sorted((*span, who) for who, taker in enumerate(takers) for span in taker.result())
    pairs = [(a, b) for a, b in pairwise(spans) if processes == 1 or a[2] != b[2]]
    whole = statistics.median(ended - before for (_, before, _), (_, ended, _) in pairs)
    waiting = statistics.median(ended - began for _, (began, ended, _) in pairs)
    return 1000 * whole, 1000 * waiting


if __name__ == "__main__":
    whole, waiting = (two - one for two, one in zip(turn_ms(2), turn_ms(1), strict=True))
    print(f"Passing the GPU: {whole:.2f} ms, of which {waiting:.2f} ms is the GPU's own switch")
