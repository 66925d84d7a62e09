"""The first visible GPU, through CuPy: memory, one stream, CUDA graphs and events."""

import ctypes
import functools
import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cupy
import numpy as np
from cupy.cuda import runtime

from sweep.backends.protocol import DeviceLost, Failed, Launch
from sweep.cases.tensor import Tensor
from sweep.errors import CannotRun
from sweep.measure.devices.cuda.arguments import ELEMENTS, THREADS, walk
from sweep.measure.devices.cuda.host_copies import host_copies
from sweep.measure.devices.cuda.identity import device_uuid
from sweep.measure.devices.cuda.kernels import COMPILE_OPTIONS, SLOT_BYTES, Kernels, source_code
from sweep.measure.devices.cuda.spare_context import SpareContext
from sweep.measure.devices.device import Allocation, Buffer, KernelCall, Pending, Recording
from sweep.measure.devices.sources import sign_source

CUDA_ERRORS = (runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError)
OUT_OF_MEMORY = 2
STIRRED = Tensor((1 << 21,), (1,), "fp16")


@functools.cache
def _module(file: Path) -> cupy.RawModule:
    return cupy.RawModule(code=source_code(file), options=COMPILE_OPTIONS)


@contextmanager
def _needing_memory() -> Iterator[None]:
    """The driver takes memory for modules, graphs and stacks. A GPU that others have filled is no finding."""
    try:
        yield
    except CUDA_ERRORS as error:
        if error.status != OUT_OF_MEMORY:
            raise
        raise MemoryError(f"the GPU has no memory left for the driver: {error}") from None


class CudaDevice(Kernels):
    guard_bytes = 256 << 10
    page_bytes = 2 << 20

    def __init__(self) -> None:
        try:
            properties = runtime.getDeviceProperties(0)
            self._stream = cupy.cuda.Stream(non_blocking=True)
        except CUDA_ERRORS as error:
            raise CannotRun(f"cannot open the GPU: {error}") from error
        self._stream.use()
        self.stream: int = self._stream.ptr
        self.name: str = properties["name"].decode()
        self.uuid: str | None = device_uuid(self.name)
        self.memory_bytes: int = properties["totalGlobalMem"]
        self.piece_elements = min(1 << 28, self.memory_bytes // 256)
        self._kernels: dict[tuple[Path, str], tuple[cupy.RawKernel, np.dtype[np.void]]] = {}
        self._spare_events: list[cupy.cuda.Event] = []
        _module(ELEMENTS).compile()  # A compiler that does not work must stop the start, not fail a plan.
        super().__init__()
        self._stirred = self.allocate(2 * STIRRED.size), self.allocate(SLOT_BYTES)
        values, result = (each.ptr for each in self._stirred)
        self._stir = walk(Buffer(values, STIRRED, 0), sign_source(0, 0.5), True, self._quantiles.ptr, result)

    def allocate(self, size: int) -> Allocation:
        try:
            memory: Allocation = cupy.cuda.Memory(size)
        except runtime.CUDARuntimeError as error:
            if error.status != OUT_OF_MEMORY:
                raise
            free = runtime.memGetInfo()[0]
            raise MemoryError(f"a buffer of {size:,} bytes does not fit: the GPU has {free:,} free") from None
        return memory

    def upload(self, address: int, data: bytes) -> None:
        host = np.frombuffer(data, np.uint8)
        runtime.memcpyAsync(address, host.ctypes.data, len(data), runtime.memcpyHostToDevice, self.stream)
        self.synchronize()

    def fill(self, address: int, byte: int, size: int) -> None:
        runtime.memsetAsync(address, byte, size, self.stream)

    def copy(self, to: int, source: int, size: int) -> None:
        runtime.memcpyAsync(to, source, size, runtime.memcpyDeviceToDevice, self.stream)

    def read(self, address: int, size: int) -> bytes:
        host = np.empty(size, np.uint8)
        runtime.memcpyAsync(host.ctypes.data, address, size, runtime.memcpyDeviceToHost, self.stream)
        self._stream.synchronize()
        return host.tobytes()

    @_needing_memory()
    def launch(self, call: KernelCall) -> None:
        if (key := (call.file, call.kernel)) not in self._kernels:
            record = np.dtype((np.void, len(call.arguments)))  # CuPy passes an array of one by value.
            self._kernels[key] = _module(call.file).get_function(call.kernel), record
        kernel, record = self._kernels[key]
        kernel((call.blocks,), (THREADS,), (np.frombuffer(call.arguments, record),))

    @functools.cached_property
    def _spare_context(self) -> SpareContext:
        """A worker that only checks does without its memory."""
        return SpareContext()

    def reset_launch_cost(self) -> None:
        self._spare_context.take_a_turn()

    def stir(self) -> None:
        """The speed of a kernel launched in clusters depends on earlier kernels. A wide one shuffles it."""
        self.launch(self._stir)

    def _capture(self, launch: Launch, calls: int) -> tuple[cupy.cuda.Graph, float]:
        """The graph, and the host's time for a call."""
        self._stream.begin_capture()
        try:
            start = time.perf_counter_ns()
            for _ in range(calls):
                launch()
            host_us = (time.perf_counter_ns() - start) / 1000 / calls
        finally:
            try:
                with _needing_memory():
                    graph = self._stream.end_capture()
            except CUDA_ERRORS as error:
                raise Failed(f"it cannot be captured in a CUDA graph: {error}") from error
        return graph, host_us

    @_needing_memory()
    def record(self, launch: Launch, calls: int) -> Recording:
        graph, host_us = self._capture(launch, calls)
        graph.upload(self._stream)
        return Recording(lambda: graph.launch(self._stream), host_us)

    @_needing_memory()
    def stale_host_copy(self, launch: Launch) -> str | None:
        launch()
        graph, _ = self._capture(launch, 1)
        for host, device, size in host_copies(graph.graph):
            if ctypes.string_at(host, size) != self.read(device, size):
                return f"the graph copies {size} bytes from host memory that changes once the call is over"
        return None

    @_needing_memory()
    def time(self, recording: Recording, warm_up: int, samples: int) -> Pending[list[float]]:
        spare = self._spare_events
        events = [spare.pop() if spare else cupy.cuda.Event() for _ in range(samples + 1)]
        for _ in range(warm_up):
            recording.replay()
        events[0].record(self._stream)
        for event in events[1:]:
            recording.replay()
            event.record(self._stream)

        def times(keep: Recording = recording) -> list[float]:
            events[-1].synchronize()
            elapsed = [1000 * cupy.cuda.get_elapsed_time(*pair) for pair in itertools.pairwise(events)]
            self._spare_events += events
            return elapsed

        return times

    def synchronize(self) -> None:
        try:
            runtime.deviceSynchronize()
        except CUDA_ERRORS as error:
            raise DeviceLost(str(error)) from error
