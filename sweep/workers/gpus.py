"""What NVML says of this machine's GPUs. None of it opens a CUDA context."""

import functools
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pynvml

from sweep.backends.registry import backend_class

T = TypeVar("T")

SLOWDOWNS = 0x04 | 0x08 | 0x20 | 0x40 | 0x80
"""NVML's clock reasons for a power cap, a hardware slowdown, the two thermal ones and a power brake."""
CLOCK_POLL_S, PROCESS_POLL_S = 0.1, 2.0
"""A query can take as long as a case."""


@dataclass(frozen=True)
class Gpu:
    """What NVML will not tell is None."""

    index: int
    """Among the GPUs that can be opened, as CUDA_VISIBLE_DEVICES counts."""
    name: str | None
    uuid: str | None
    memory_bytes: int | None
    is_exclusive: bool
    free_bytes: int | None = field(default=None, compare=False)


@functools.cache
def driver_version() -> str | None:
    """None where there is no NVIDIA driver."""
    try:
        pynvml.nvmlInit()
        return str(pynvml.nvmlSystemGetDriverVersion())
    except pynvml.NVMLError:
        return None


def _answer(query: Callable[[Any], T], handle: Any) -> T | None:
    """None if NVML refuses, as it does the memory of a DGX Spark or of the GPU under a MIG container."""
    try:
        return query(handle)
    except pynvml.NVMLError as error:
        if error.value == pynvml.NVML_ERROR_GPU_IS_LOST:
            raise
        return None


def _described(index: int, handle: Any) -> Gpu:
    name, uuid = _answer(pynvml.nvmlDeviceGetName, handle), _answer(pynvml.nvmlDeviceGetUUID, handle)
    memory = _answer(pynvml.nvmlDeviceGetMemoryInfo, handle)
    is_exclusive = (
        _answer(pynvml.nvmlDeviceGetComputeMode, handle) == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
    )
    total, free = (memory.total, memory.free) if memory else (None, None)
    return Gpu(index, name, uuid, total, is_exclusive, free)


def usable_gpus() -> list[Gpu]:
    count = 0
    with suppress(pynvml.NVMLError):
        count = pynvml.nvmlDeviceGetCount() if driver_version() else 0
    gpus: list[Gpu] = []
    for index in range(count):
        with suppress(pynvml.NVMLError):  # It has fallen off the bus, or belongs to another job.
            gpus.append(_described(len(gpus), pynvml.nvmlDeviceGetHandleByIndex(index)))
    return gpus


def local_gpus() -> list[Gpu]:
    """Those that CUDA_VISIBLE_DEVICES leaves us."""
    gpus = usable_gpus()
    if not gpus or (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return gpus
    words = [word.strip() for word in visible.split(",") if word.strip()]
    if slices := [word for word in words if word.startswith("MIG-")]:
        try:
            return [_described(0, pynvml.nvmlDeviceGetHandleByUUID(slices[0]))]
        except pynvml.NVMLError:  # CUDA also takes the start of a UUID.
            return gpus[:1]
    return [
        gpu for word in words for gpu in gpus if word == str(gpu.index) or (gpu.uuid or "").startswith(word)
    ]


def visible_names() -> list[str]:
    """What CUDA_VISIBLE_DEVICES must hold to give a process each of the `local_gpus`, as Ray sets it."""
    count, visible = len(local_gpus()), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else list(map(str, range(count)))


def lacks_gpu(backend: str) -> bool:
    return backend_class(backend).device == "cuda" and not local_gpus()


def is_exclusive() -> bool:
    """Whether the GPU that a worker would take is in exclusive-process mode."""
    return any(gpu.is_exclusive for gpu in local_gpus()[:1])


class DisturbanceWatch:
    """Notices what may disturb a timing on one GPU."""

    def __init__(self, uuid: str | None) -> None:
        self._handle = self._whole_gpu = None
        self._clocks_at, self._is_throttled = 0.0, False
        self._polled_at, self._is_shared = 0.0, False
        if uuid and driver_version():
            with suppress(pynvml.NVMLError):
                self._handle = self._whole_gpu = pynvml.nvmlDeviceGetHandleByUUID(uuid)
                if uuid.startswith("MIG-"):  # A slice has processes of its own, and its GPU's clocks.
                    self._whole_gpu = pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(self._handle)

    def disturbances(self, our_processes: int, at_once: bool = False) -> tuple[str, ...]:
        """`at_once` asks the driver now, however lately it was asked."""
        if self._handle is None:
            return ()
        with suppress(pynvml.NVMLError):
            if at_once or time.monotonic() > self._clocks_at + CLOCK_POLL_S:
                self._clocks_at = time.monotonic()
                reasons = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(self._whole_gpu)
                self._is_throttled = bool(reasons & SLOWDOWNS)
        with suppress(pynvml.NVMLError):
            if at_once or time.monotonic() > self._polled_at + PROCESS_POLL_S:
                self._polled_at = time.monotonic()
                # Counted, because in a container NVML's process ids are the host's.
                processes = pynvml.nvmlDeviceGetComputeRunningProcesses(self._handle)
                self._is_shared = len(processes) > our_processes
        return ("throttled",) * self._is_throttled + ("shared_gpu",) * self._is_shared
