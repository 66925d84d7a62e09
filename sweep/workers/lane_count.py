"""How many lanes a GPU gets. Each has a worker for every version, and prepares while another has the GPU."""

from dataclasses import dataclass

from sweep.workers.gpus import Gpu

MOST_LANES = 4
CORES_A_LANE = 2
GPU_BYTES_A_WORKER, HOST_BYTES_A_WORKER = 8 << 30, 3 << 30
PLANS_A_LANE = 64
"""Fewer are done sooner than a further lane starts."""


@dataclass(frozen=True)
class HostShare:
    """What a node has for each of its GPUs."""

    cores: float = 0.0
    memory_bytes: float = 0.0


def lane_count(asked: int | None, gpu: Gpu | None, host: HostShare, versions: int, plans: int) -> int:
    if gpu and gpu.is_exclusive:
        return 1
    if asked or gpu is None:
        return asked or 1
    limits = (
        MOST_LANES,
        host.cores // CORES_A_LANE,
        host.memory_bytes // (versions * HOST_BYTES_A_WORKER),
        (gpu.memory_bytes or 0) // (versions * GPU_BYTES_A_WORKER),
        plans // PLANS_A_LANE,
    )
    return max(1, int(min(limits)))
