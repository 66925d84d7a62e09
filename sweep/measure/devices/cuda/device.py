"""The first visible GPU, through CuPy: memory, one stream, CUDA graphs and events."""

import ctypes
import functools
import itertools
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import cupy
import numpy as np
from cupy.cuda import runtime

from sweep.backends.protocol import Declined, DeviceLost, Failed, Launch
from sweep.cases.tensor import Tensor
from sweep.errors import CannotRun
from sweep.measure.devices.cuda.arguments import ELEMENTS, THREADS, walk, walk_all
from sweep.measure.devices.cuda.errors import CUDA_ERRORS, OUT_OF_MEMORY, needing_memory
from sweep.measure.devices.cuda.gate import Gate
from sweep.measure.devices.cuda.graphs import NotCaptured, capture
from sweep.measure.devices.cuda.host_copies import host_copies
from sweep.measure.devices.cuda.identity import device_uuid
from sweep.measure.devices.cuda.kernels import COMPILE_OPTIONS, Kernels, source_code
from sweep.measure.devices.cuda.nodes import kernel_names
from sweep.measure.devices.cuda.queued_device import SLOT_BYTES
from sweep.measure.devices.cuda.spare_context import SpareContext
from sweep.measure.devices.device import Allocation, Buffer, KernelCall, Loaded, Pending, Recording
from sweep.measure.devices.sources import sign_source
from sweep.measure.devices.turns import Turns
from sweep.measure.devices.work_queue import Work

USUAL_STACK_BYTES, LARGE_STACK_BYTES = 1024, 4096
"""The driver keeps the largest stack that a kernel has needed, for every thread that the GPU can hold.
With some engines that is over 10 GiB, so no two workers may have large stacks at once."""
STIRRED = Tensor((1 << 21,), (1,), "fp16")


@functools.cache
def _module(file: Path) -> cupy.RawModule:
    return cupy.RawModule(code=source_code(file), options=COMPILE_OPTIONS)


class CudaDevice(Kernels):
    guard_bytes = 256 << 10
    page_bytes = 2 << 20

    def __init__(self, turns: Turns | None = None) -> None:
        try:
            properties = runtime.getDeviceProperties(0)
            self._stream = cupy.cuda.Stream(non_blocking=True)
        except CUDA_ERRORS as error:
            raise CannotRun(f"cannot open the GPU: {error}") from error
        self._stream.use()
        self.stream: int = self._stream.ptr
        self.name: str = properties["name"].decode()
        self.uuid: str | None = device_uuid(self.name)
        self.compute_capability: str | None = f"{properties['major']}.{properties['minor']}"
        self.memory_bytes: int = properties["totalGlobalMem"]
        self.piece_elements = min(1 << 28, self.memory_bytes // 256)
        self._turns = turns or Turns()
        self._kernels: dict[tuple[Path, str], tuple[cupy.RawKernel, np.dtype[np.void]]] = {}
        self._large_stacks: ExitStack | None = None
        self._spare_events: list[cupy.cuda.Event] = []
        _module(ELEMENTS).compile()  # A compiler that does not work must stop the start, not fail a plan.
        super().__init__(self._turns)
        self._gate = Gate()
        if self._turns.is_shared:  # Later, making it would disturb another process's timing.
            _ = self._spare_context
        self._stirred = self.allocate(2 * STIRRED.size), self.allocate(SLOT_BYTES)
        values, result = (each.ptr for each in self._stirred)
        stirring = walk(Buffer(values, STIRRED, 0), sign_source(0, 0.5), True, self._quantiles.ptr, result)
        self._stir = self._launcher(walk_all([stirring]))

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
        host, kind = np.frombuffer(data, np.uint8), runtime.memcpyHostToDevice
        self.queue.add(lambda: runtime.memcpyAsync(address, host.ctypes.data, len(host), kind, self.stream))

    def download(self, address: int, into: bytearray) -> None:
        host, kind = np.frombuffer(into, np.uint8), runtime.memcpyDeviceToHost
        self.queue.add(lambda: runtime.memcpyAsync(host.ctypes.data, address, len(host), kind, self.stream))

    def fill(self, address: int, byte: int, size: int) -> None:
        self.queue.add(partial(runtime.memsetAsync, address, byte, size, self.stream))

    def copy(self, to: int, source: int, size: int) -> None:
        kind = runtime.memcpyDeviceToDevice
        self.queue.add(partial(runtime.memcpyAsync, to, source, size, kind, self.stream))

    def _launcher(self, call: KernelCall) -> Work:
        if (key := (call.file, call.kernel)) not in self._kernels:
            record = np.dtype((np.void, len(call.arguments)))  # CuPy passes an array of one by value.
            with needing_memory():
                self._kernels[key] = _module(call.file).get_function(call.kernel), record
        kernel, record = self._kernels[key]
        return partial(kernel, (call.blocks,), (THREADS,), (np.frombuffer(call.arguments, record),))

    def launch(self, call: KernelCall) -> None:
        self.queue.add(self._launcher(call))

    def wait(self) -> None:
        try:
            runtime.deviceSynchronize()
        except CUDA_ERRORS as error:
            raise DeviceLost(str(error)) from error
        if not self._large_stacks and runtime.deviceGetLimit(runtime.cudaLimitStackSize) > LARGE_STACK_BYTES:
            self._large_stacks = ExitStack()
            self._large_stacks.enter_context(self.alone())

    def release_stacks(self) -> None:
        if self._large_stacks:
            with self._large_stacks:
                runtime.deviceSetLimit(runtime.cudaLimitStackSize, USUAL_STACK_BYTES)
            self._large_stacks = None

    @needing_memory()
    def synchronize(self) -> None:
        super().synchronize()

    @functools.cached_property
    def _spare_context(self) -> SpareContext:
        """A lone worker that only checks does without its memory."""
        return SpareContext()

    def reset_launch_cost(self) -> None:
        spare = self._spare_context
        self.queue.add(lambda: None if self._turns.follows_another else spare.take_a_turn())

    def stir(self) -> None:
        """The speed of a kernel launched in clusters depends on earlier kernels. A wide one shuffles it."""
        self.queue.add(self._stir)

    def load_kernels(self, launch: Launch) -> Loaded:
        """Capturing a call loads its kernels and runs none. What goes wrong here will do so in the call."""
        with suppress(Declined, Failed, MemoryError), needing_memory():
            first, second = (capture(self.stream, launch, 1)[0] for _ in range(2))
            if sets_up := first.node_count != second.node_count:  # The library believes that this has run.
                self.queue.add(first.ready_on(self.stream))
            return Loaded(kernel_names(second.pointer), sets_up)
        return Loaded()

    def name_kernels(self, launch: Launch) -> tuple[str, ...] | None:
        with suppress(Declined, Failed, MemoryError), needing_memory():
            graph, _ = capture(self.stream, launch, 1)
            return kernel_names(graph.pointer)
        return None

    @needing_memory()
    def record(self, launch: Launch, calls: int) -> Recording:
        try:
            graph, host_us = capture(self.stream, launch, calls)
        except NotCaptured:  # A call on a thread that compiles can break a capture too.
            graph, host_us = capture(self.stream, launch, calls)
        replay = graph.ready_on(self.stream)
        self.queue.add(partial(graph.upload, self.stream))
        return Recording(replay, host_us)

    @needing_memory()
    def stale_host_copy(self, launch: Launch) -> str | None:
        with self.alone():
            self.synchronize()
            launch()
            graph, _ = capture(self.stream, launch, 1)
            for host, device, size in host_copies(graph.pointer):
                if ctypes.string_at(host, size) != self.read(device, size):
                    return (
                        f"the graph copies {size} bytes from host memory that changes once the call is over"
                    )
            self.wait()
        return None

    @needing_memory()
    def time(self, recording: Recording, warm_up: int, samples: int) -> Pending[list[float]]:
        spare, stream = self._spare_events, self._stream
        events = [spare.pop() if spare else cupy.cuda.Event() for _ in range(samples + 1)]
        closing, open_gate = self._gate.next_closing()
        close_gate = self._launcher(closing)

        def replay_all() -> None:
            for _ in range(warm_up):
                recording.replay()
            close_gate()
            try:
                events[0].record(stream)
                for event in events[1:]:
                    recording.replay()
                    event.record(stream)
            finally:
                open_gate()

        replayed = self.queued_result(replay_all)

        def times(keep: Recording = recording) -> list[float]:
            replayed()
            elapsed = [1000 * cupy.cuda.get_elapsed_time(*pair) for pair in itertools.pairwise(events)]
            self._spare_events += events
            return elapsed

        return times
