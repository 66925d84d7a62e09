"""CUDA graphs. Unlike CuPy's own, one is made ready to run only if it is to run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_void_p

from cupy.cuda import runtime

from sweep.backends.protocol import Failed, Launch
from sweep.measure.devices.cuda.driver import driver_library
from sweep.measure.devices.cuda.errors import CUDA_ERRORS, needing_memory


class NotCaptured(Failed):
    pass


@contextmanager
def _as_failure() -> Iterator[None]:
    try:
        with needing_memory():
            yield
    except CUDA_ERRORS as error:
        raise NotCaptured(f"it cannot be captured in a CUDA graph: {error}") from error


class Graph:
    def __init__(self, pointer: int) -> None:
        self.pointer, self._runnable = pointer, 0

    def __del__(self) -> None:
        """Through the driver, which raises nothing on a broken context."""
        if self._runnable:
            driver_library().cuGraphExecDestroy(c_void_p(self._runnable))
        driver_library().cuGraphDestroy(c_void_p(self.pointer))

    @property
    def node_count(self) -> int:
        driver_library().cuGraphGetNodes(c_void_p(self.pointer), None, byref(count := c_size_t()))
        return count.value

    def ready_on(self, stream: int) -> Launch:
        with _as_failure():
            self._runnable = runtime.graphInstantiate(self.pointer)
        return lambda: runtime.graphLaunch(self._runnable, stream)

    def upload(self, stream: int) -> None:
        runtime.graphUpload(self._runnable, stream)


def capture(stream: int, launch: Launch, calls: int) -> tuple[Graph, float]:
    """The graph, and the host's microseconds for a call."""
    runtime.streamBeginCapture(stream, runtime.streamCaptureModeRelaxed)
    try:
        start = time.perf_counter_ns()
        for _ in range(calls):
            launch()
        host_us = (time.perf_counter_ns() - start) / 1000 / calls
    finally:
        with _as_failure():
            graph = Graph(runtime.streamEndCapture(stream))
    return graph, host_us
