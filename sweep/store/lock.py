"""One driver a run. On a disk that is a file lock, which ends with its process however that dies."""

import errno
import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from sweep.errors import UserError
from sweep.store.lease import LOCKS, Held, Lease, is_leased
from sweep.store.volume import Disk, Volume

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)
_PATIENCE_S = 0.5
"""A reader holds the lock for a moment to see whether it is free."""


class FileLock:
    def __init__(self, path: Path) -> None:
        self._path = path
        deadline = time.monotonic() + _PATIENCE_S
        while not self._try():
            if time.monotonic() > deadline:
                raise Held("another driver is at work on it")
            time.sleep(0.02)

    def _try(self) -> bool:
        self._file = self._path.open("ab")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder removes the file, perhaps after we opened it.
            if os.path.samestat(os.fstat(self._file.fileno()), self._path.stat()):
                return True
        except (BlockingIOError, FileNotFoundError):
            pass
        except OSError:
            self._file.close()
            raise
        self._file.close()
        return False

    def confirm(self) -> None:
        """A file lock cannot be lost."""

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        self._file.close()


Lock = FileLock | Lease


def lock_run(volume: Volume, run_id: str) -> Lock:
    volume.make_folder(LOCKS)
    try:
        if isinstance(volume, Disk):
            try:
                return FileLock(volume.path(f"{LOCKS}/{run_id}"))
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
        return Lease(volume, run_id)
    except Held as held:
        raise UserError(f"the run {run_id} is still running: {held}") from None


def has_driver(volume: Volume, run_id: str) -> bool:
    if isinstance(volume, Disk):
        try:
            with volume.path(f"{LOCKS}/{run_id}").open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EACCES, *_NO_LOCKS):
                raise
    return is_leased(volume, run_id)
