"""One driver a run. It holds a lease, and on a disk a file lock as well.

The file lock outlasts any pause of its process. But it may bind only one node (Lustre's `localflock`, NFS's
`nolock`), and the file system does not say so.
"""

import errno
import fcntl
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from sweep.errors import UserError
from sweep.store.lease import LOCKS, Held, Lease, is_leased, outwait
from sweep.store.volume import Disk, Volume

_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)
_PATIENCE_S = 0.5
"""A reader holds the lock for a moment to see whether it is free."""


@dataclass(frozen=True)
class Lock:
    release: Callable[[], None]
    confirm: Callable[[], None] = lambda: None
    """Raises if the run is no longer ours, because its lease ran out and was taken."""


def lock_run(volume: Volume, run_id: str, on_wait: Callable[[str], None] | None = None) -> Lock:
    """Given `on_wait`, it tells that and waits where the holder is on another host and may be dead."""
    volume.make_folder(LOCKS)
    try:
        with ExitStack() as held:
            if file_lock := _lock_file(volume, run_id):
                held.callback(_remove, file_lock)
            wanted = volume, run_id, file_lock is not None
            lease = outwait(*wanted, on_wait) if on_wait else Lease(*wanted)
            held.callback(lease.release)
            return Lock(held.pop_all().close, lease.confirm)
    except Held as refusal:
        raise UserError(f"the run {run_id} is still running: {refusal}") from None


def _lock_file(volume: Volume, run_id: str) -> BaseFileLock | None:
    """None where files cannot be locked."""
    if not isinstance(volume, Disk):
        return None
    lock = FileLock(volume.path(f"{LOCKS}/{run_id}"), thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(_PATIENCE_S)
    except Timeout:
        raise Held("another driver is at work on it") from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        return None
    return lock


def _remove(lock: BaseFileLock) -> None:
    with suppress(OSError):
        Path(lock.lock_file).unlink()  # A waiter that has already opened the file notices, and tries again.
    lock.release()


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
