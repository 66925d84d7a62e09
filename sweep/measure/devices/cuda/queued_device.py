"""A device whose work waits in a queue, and whose results all come back in one read."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import TypeVar

from sweep.backends.protocol import Declined, Failed
from sweep.measure.devices.device import (
    Allocation,
    KernelCall,
    Pending,
)
from sweep.measure.devices.turns import Turns
from sweep.measure.devices.work_queue import WorkQueue
from sweep.measure.task import Notify

T = TypeVar("T")

SLOT_BYTES, SLOTS = 64, 256


class QueuedDevice(ABC):
    """The primitives add their work to `queue`."""

    def __init__(self, turns: Turns) -> None:
        self.queue = WorkQueue(turns, self.wait)
        self._slots = self.allocate(SLOTS * SLOT_BYTES)
        self._awaited: list[bytearray] = []

    @abstractmethod
    def allocate(self, size: int) -> Allocation: ...

    @abstractmethod
    def upload(self, address: int, data: bytes) -> None: ...

    @abstractmethod
    def fill(self, address: int, byte: int, size: int) -> None: ...

    @abstractmethod
    def download(self, address: int, into: bytearray) -> None: ...

    @abstractmethod
    def launch(self, call: KernelCall) -> None: ...

    @abstractmethod
    def wait(self) -> None:
        """For the work that has been issued. Raises DeviceLost."""

    def following(self, notify: Notify) -> Notify:
        return self.queue.following(notify)

    def alone(self) -> AbstractContextManager[None]:
        return self.queue.alone()

    def synchronize(self) -> None:
        """Every result that is awaited comes back in the same turn."""
        awaited, self._awaited = self._awaited, []
        if data := bytearray(len(awaited) * SLOT_BYTES):
            self.download(self._slots.ptr, data)
        self.queue.issue()
        self.wait()
        for index, content in enumerate(awaited):
            content += data[index * SLOT_BYTES : (index + 1) * SLOT_BYTES]

    def queued_result(self, work: Callable[[], T]) -> Pending[T]:
        """For a plan's calls. What the library raises is kept for the caller, and the queue goes on."""
        outcome = Future[T]()

        def attempt() -> None:
            try:
                outcome.set_result(work())
            except (Declined, Failed, MemoryError) as error:
                outcome.set_exception(error)

        def result() -> T:
            if not outcome.done():
                self.synchronize()
            return outcome.result(timeout=0)

        self.queue.add(attempt)
        return result

    def read(self, address: int, size: int) -> bytes:
        self.download(address, data := bytearray(size))
        self.synchronize()
        return bytes(data)

    def _slot(self) -> tuple[int, Pending[bytearray]]:
        """A zeroed place on the device for a kernel's result, and the way to get that."""
        if not self._awaited:
            self.fill(self._slots.ptr, 0, SLOTS * SLOT_BYTES)
        content = bytearray()
        self._awaited.append(content)

        def result() -> bytearray:
            if not content:
                self.synchronize()
            return content

        return self._slots.ptr + (len(self._awaited) - 1) * SLOT_BYTES, result

    def _make_room(self, slots: int) -> None:
        if len(self._awaited) + slots > SLOTS:
            self.synchronize()
