"""How many lanes a GPU gets. Each has a worker for every version, and prepares while another has the GPU."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from sweep.workers.gpus import Gpu, usable_gpus

MOST_LANES = 4
CORES_A_LANE = 2
GPU_BYTES_A_WORKER, HOST_BYTES_A_WORKER = 8 << 30, 3 << 30
PLANS_A_LANE = 64
"""Fewer are done sooner than a further lane starts."""
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class HostShare:
    """What this machine, or this container, has for each of its GPUs."""

    cores: float
    memory_bytes: float


def _limits(file: str) -> Iterator[float]:
    """Of this process's control group (v2) and those around it. A CPU limit is a quota over a period."""
    with suppress(OSError):
        own = Path(OWN_GROUPS.read_text().rpartition("0::/")[2].strip())
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # `max` is no limit.
                amount, *period = map(int, (GROUPS / group / file).read_text().split())
                yield amount / (period or [1])[0]


def host_share() -> HostShare:
    gpus = max(1, len(usable_gpus()))
    cores = min([len(os.sched_getaffinity(0)), *_limits("cpu.max")])
    return HostShare(cores / gpus, min([psutil.virtual_memory().total, *_limits("memory.max")]) / gpus)


def lane_count(asked: int | None, gpu: Gpu | None, host: HostShare, versions: int, work: int) -> int:
    """`work` is counted in ordinary plans."""
    if gpu and gpu.is_exclusive:
        return 1
    if asked or gpu is None:
        return asked or 1
    limits = (
        MOST_LANES,
        host.cores // CORES_A_LANE,
        host.memory_bytes // (versions * HOST_BYTES_A_WORKER),
        (gpu.free_bytes or 0) // (versions * GPU_BYTES_A_WORKER),
        work // PLANS_A_LANE,
    )
    return max(1, int(min(limits)))
