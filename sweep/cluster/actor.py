"""The Ray actor that holds one device: a short queue of cases, and the lanes that work through it.

The actor itself never touches the device. Its worker processes do, so that a crash costs no more than one of
them, and `exchange` answers within moments whatever a plan does: silence means that the node is gone.
"""

import os
import threading
import traceback
from collections.abc import Callable, Sequence

import pyarrow as pa

from sweep.backends.registry import backend_class
from sweep.cluster.update import ActorUpdate, Trouble
from sweep.errors import CannotRun
from sweep.rows.row import Row
from sweep.store.schema import SCHEMA
from sweep.version import __version__
from sweep.workers.case_queue import MOST_BUILDING
from sweep.workers.gpu_runner import RunSpec
from sweep.workers.gpus import local_gpus
from sweep.workers.lane_count import host_share, lane_count
from sweep.workers.lanes import Finished, Lanes
from sweep.workers.messages import DeviceUnusable

ANSWER_S = 0.25
QUEUE_S, LONGEST_QUEUE = 0.5, 256
LOW_S = 0.1
"""With less work than this in its queue, an actor asks for more at once."""
SLOW_CASE_S = 1.0
"""An actor that is on one case for this long hands its queue back, if others have nothing to do."""


def _trouble_of(error: Exception) -> Trouble:
    if isinstance(error, CannotRun):
        return Trouble("device" if isinstance(error, DeviceUnusable) else "library", str(error))
    if isinstance(error, OSError | MemoryError):  # such as a full /tmp: other nodes may be sound
        return Trouble("device", f"{type(error).__name__}: {error}")
    return Trouble("bug", "".join(traceback.format_exception(error)))


def _packed(rows: list[Row]) -> bytes:
    packed: bytes = pa.RecordBatch.from_pylist(rows, SCHEMA).serialize().to_pybytes()
    return packed


def _lanes_for(run: RunSpec) -> int:
    if run.sweep_version != __version__:
        raise CannotRun(f"it has cudnn-sweep {__version__}, and the driver {run.sweep_version}")
    gpus = local_gpus() if backend_class(run.backend).device == "cuda" else []
    return lane_count(run.lanes, next(iter(gpus), None), host_share(), len(run.libraries), run.work)


class GpuActor:
    def __init__(
        self,
        run: RunSpec,
        assigned_gpus: Callable[[], Sequence[object]] = list,
        warms_up: bool = False,
    ) -> None:
        """`warms_up` is for when cases are not about to come."""
        if gpus := assigned_gpus():  # Ray does not set this on nodes that tell it not to.
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, gpus))
        if home := os.environ.get("SWEEP_HOME"):
            os.environ["HOME"] = home  # An embedded Ray has a home of its own; caches belong in the user's.
        self._answers_since_up, self._news = 0, threading.Event()
        self._lookahead = LONGEST_QUEUE if run.options.plans == "default" else MOST_BUILDING
        self._news.set()
        try:
            self._lanes = Lanes(run, _lanes_for(run), self._look_for_news)
            self._lanes.start(warms_up)
            _packed([{}])  # While the workers start: Arrow's first conversion may import pandas.
        except Exception as error:
            self._lanes = Lanes(run, 0, self._look_for_news)
            self._lanes.error = error

    def exchange(self, lines: list[str], others_wait: bool = False, seen: Sequence[int] = ()) -> ActorUpdate:
        """Take cases, and the flags of what a hunt has seen. Tell what has happened since the last call."""
        lanes, queue = self._lanes, self._lanes.queue
        with lanes.changed:
            if lanes.sightings:
                lanes.sightings.add(seen)
            queue.add(lines)
            lanes.changed.notify_all()
        self._news.wait(ANSWER_S)
        with lanes.changed:
            self._news.clear()
            finished, lanes.finished = lanes.finished, Finished()
            returned, wanted = [], max(0, self._queue_length() - len(queue))
            if others_wait and queue.stretch == 1 and queue.is_stuck(SLOW_CASE_S):
                returned, wanted = queue.take_all(), 0
            origins, trouble = lanes.origins, _trouble_of(lanes.error) if lanes.error else None
            self._answers_since_up += bool(origins)
            if self._answers_since_up == 1:  # The driver sends cases only once it has heard from every actor.
                self._news.set()
        rows = _packed(finished.rows) if finished.rows else b""
        faults, count = finished.own_faults, len(queue.lanes)
        return ActorUpdate(origins, finished.lines, rows, returned, faults, wanted, trouble, count)

    def retire(self) -> None:
        """End the workers. The actor stays, and with it Ray's reservation of the device."""
        with self._lanes.changed:
            self._lanes.stop()

    def _queue_length(self) -> int:
        queue = self._lanes.queue
        if queue.builds_ahead:
            return self._lookahead
        for_a_while = min(LONGEST_QUEUE, 1 + int(QUEUE_S / (self._lanes.case_s or QUEUE_S)))
        return max(queue.stretch, len(queue.lanes), for_a_while)

    def _look_for_news(self) -> None:
        lanes = self._lanes
        is_low = len(lanes.queue) <= min(self._queue_length() // 3, LOW_S / (lanes.case_s or QUEUE_S))
        if lanes.error or (lanes.origins and (is_low or not self._answers_since_up)):
            self._news.set()
