"""The actor of a GPU that has a server. It imports little, and so starts sooner."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Client, Connection
from typing import Any

from sweep.cluster.head_start.launcher import HeadStart
from sweep.cluster.update import ActorUpdate


class RelayActor:
    """If the server is gone, as it is for an actor that replaces another, this does the work itself."""

    def __init__(self, started: HeadStart, assigned_gpus: Callable[[], Sequence[object]]) -> None:
        self._server: Connection | None = None
        with suppress(KeyError, OSError):
            self._server = Client(started.sockets[",".join(map(str, assigned_gpus()))])
        if self._server is None:
            from sweep.cluster.actor import GpuActor

            self._actor = GpuActor(started.run(), assigned_gpus)

    def exchange(self, lines: list[str], others_wait: bool = False, seen: Sequence[int] = ()) -> ActorUpdate:
        update: ActorUpdate = self._call("exchange", lines, others_wait, seen)
        return update

    def retire(self) -> None:
        self._call("retire")

    def _call(self, method: str, *arguments: object) -> Any:
        if self._server is None:
            return getattr(self._actor, method)(*arguments)
        self._server.send((method, arguments))
        return self._server.recv()
