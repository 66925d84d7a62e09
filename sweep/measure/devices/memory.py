"""Device memory, handed out so that an address depends on the case alone and not on what ran before."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sweep.cases.tensor import FULL_ALIGNMENT, Tensor
from sweep.measure.devices.device import Allocation, Buffer, Device

LARGEST_ARENA = 8 << 30
SMALLEST_ARENA = 16 << 20


class Memory:
    """A stack in one arena that is allocated at start. What does not fit gets an allocation of its own.

    A process keeps the device to itself while it has such allocations, so that those of two never add up.
    """

    def __init__(self, device: Device, sharers: int = 1) -> None:
        self._device = device
        size = min(LARGEST_ARENA, device.memory_bytes // max(3 * sharers, 8))
        while True:
            try:
                self._arena = device.allocate(size)
                break
            except MemoryError:
                if (size := size // 2) < SMALLEST_ARENA:
                    raise
        self._top, self._end = self._page_up(self._arena.ptr), self._arena.ptr + size
        self._overflow: list[Allocation] = []
        self._turn = ExitStack()

    def _page_up(self, number: int) -> int:
        return -(-number // self._device.page_bytes) * self._device.page_bytes

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is taken inside is given back at the end."""
        top, count = self._top, len(self._overflow)
        try:
            yield
        finally:
            self._top = top
            if len(self._overflow) > count:
                self._free_from(count)

    def _free_from(self, count: int) -> None:
        try:
            self._device.synchronize()  # Queued work may use them.
        finally:
            del self._overflow[count:]
            if not self._overflow:
                self._turn.close()

    @property
    def free_pages(self) -> int:
        return (self._end - self._top) // self._device.page_bytes

    def pages_for(self, buffer: Buffer) -> int:
        return self._page_up(buffer.total_bytes + FULL_ALIGNMENT) // self._device.page_bytes

    def skip(self, pages: int) -> None:
        self._top += pages * self._device.page_bytes

    def take(self, size: int) -> int:
        if self._top + self._page_up(size) <= self._end:
            address, self._top = self._top, self._top + self._page_up(size)
            return address
        with ExitStack() as turn:
            turn.enter_context(self._device.alone())
            self._overflow.append(self._device.allocate(size + FULL_ALIGNMENT))
            self._turn.push(turn.pop_all())
        return -(-self._overflow[-1].ptr // FULL_ALIGNMENT) * FULL_ALIGNMENT

    def buffer(self, tensor: Tensor) -> Buffer:
        guard = self._device.guard_bytes
        start = self.take(Buffer(0, tensor, guard).total_bytes + FULL_ALIGNMENT)
        return Buffer(start + guard + tensor.alignment % FULL_ALIGNMENT, tensor, guard)
