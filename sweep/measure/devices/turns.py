"""The lock that gives one process at a time the use of a device."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

DEVICE, NEXT_IN_LINE = 0, 1
"""The bytes that are locked. Without the second, a process could take turn after turn."""
SPIN_S = 0.003
"""The next in line stays awake this long, since the GPU would be idle while it woke."""


def open_turn_file() -> int:
    """The descriptor that all processes of one device share. A process that dies loses its locks."""
    return os.memfd_create("turns")


class Turns:
    def __init__(self, file: int | None = None) -> None:
        """Without a file, no other process is waited for."""
        self._file, self._blocks = file, 0
        self.follows_another = False
        """Whether another process has had a turn between this one's last two."""

    @property
    def is_shared(self) -> bool:
        return self._file is not None

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Blocks may overlap. The turn ends with the last of them."""
        if self._file is None:
            yield
            return
        self.follows_another = not self._blocks and self._begin(self._file)
        self._blocks += 1
        try:
            yield
        finally:
            self._blocks -= 1
            if not self._blocks:
                fcntl.lockf(self._file, fcntl.LOCK_UN, 1, DEVICE)

    def _begin(self, file: int) -> bool:
        self._acquire(file)
        name = os.getpid().to_bytes(8)
        last = os.pread(file, len(name), 0)
        os.pwrite(file, name, 0)
        return last not in (b"", name)

    @staticmethod
    def _acquire(file: int) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX, 1, NEXT_IN_LINE)
        sleep_at = time.monotonic() + SPIN_S
        while True:
            try:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB * (time.monotonic() < sleep_at), 1, DEVICE)
                break
            except (BlockingIOError, PermissionError):
                os.sched_yield()
        fcntl.lockf(file, fcntl.LOCK_UN, 1, NEXT_IN_LINE)
