"""One driver a run, among all hosts: a lease that its holder keeps renewing.

PyArrow has no conditional write. So a contender writes a lease of its own and then looks for others: of two
that start together at least one sees the other, and gives way.
"""

import json
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sweep.errors import CannotRun
from sweep.store.volume import DISK_FULL, Volume

LOCKS = "_locks"
LEASE_S = 60.0
RENEW_S = 10.0
RETRY_S = 2.0


class Held(Exception):
    """Another driver has the run."""


class HeldElsewhere(Held):
    """By a process that cannot be looked up from here, and so may be dead."""

    def __init__(self, holder: str, renewal: tuple[str, float]) -> None:
        super().__init__(f"{holder} holds it; if that process is gone, try again in {LEASE_S:.0f} s")
        self.holder, self.renewal = holder, renewal


@dataclass(frozen=True)
class _Holder:
    name: str
    is_seen_alive: bool = False


class Lease:
    def __init__(self, volume: Volume, run_id: str, has_file_lock: bool = False) -> None:
        """With a file lock to stand for it, the lease waits for room where the disk is full.

        Deleting a run is how room is made, and a night on a full disk must still tell of it.
        """
        self._volume, self._run_id, self._has_file_lock = volume, run_id, has_file_lock
        self._path = f"{LOCKS}/{run_id}@{secrets.token_hex(8)}"
        self._lost, self._renewed_at = False, 0.0
        self._mutex, self._released = threading.Lock(), threading.Event()
        is_written = self._write()
        if not is_written and is_leased(volume, run_id):
            raise Held("another driver is at work on it")
        try:
            for path in self._require_no_rival() if is_written else ():
                volume.delete(path)
        except BaseException:
            self.release()
            raise
        # Starting a cluster or merging files can keep the driver's own thread busy for longer than a lease.
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def confirm(self) -> None:
        """Call before changing the run."""
        if time.time() - self._renewed_at > LEASE_S / 2:
            self._renew()
        if self._lost:
            raise CannotRun(f"another driver has taken over the run {self._run_id}; this one stops")

    def release(self) -> None:
        self._released.set()
        with self._mutex, suppress(OSError):  # It runs out by itself.
            self._volume.delete(self._path)

    def _write(self) -> bool:
        """False if it waits for room."""
        holder = {"host": socket.gethostname(), "pid": os.getpid(), "system": _system()}
        began = time.time()
        try:
            self._volume.write(self._path, json.dumps(holder | {"born": _birth(os.getpid())}).encode())
        except OSError as error:
            if self._has_file_lock and error.errno in DISK_FULL:
                return False
            raise
        self._renewed_at = began
        return True

    def _require_no_rival(self) -> list[str]:
        """The leases that have lapsed. Ages are by the server's clock, since hosts' clocks differ."""
        leases = _leases(self._volume, self._run_id)
        now = leases.pop(self._path, None)
        if now is None:
            raise Held("another driver is starting on it")
        for path, written in leases.items():
            if holder := _live_holder(self._volume, path, now - written):
                if holder.is_seen_alive:
                    raise Held(f"{holder.name} holds it")
                raise HeldElsewhere(holder.name, (path, written))
        return list(leases)

    def _renew(self) -> None:
        with self._mutex:
            if self._lost or self._released.is_set():
                return
            previous = self._renewed_at
            if previous and not self._volume.exists(self._path):
                self._lost = True
            elif self._write() and time.time() - previous > LEASE_S / 2:
                try:
                    self._require_no_rival()
                except Held:
                    self._lost = True

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_S):
            with suppress(OSError):  # `confirm` reports an outage that lasts.
                self._renew()


def outwait(volume: Volume, run_id: str, has_file_lock: bool, on_wait: Callable[[str], None]) -> Lease:
    """The lease, once another host's has run out. Raises `Held` as soon as that one is renewed."""
    first: HeldElsewhere | None = None
    while True:
        try:
            return Lease(volume, run_id, has_file_lock)
        except HeldElsewhere as held:
            if first is None:
                first = held
                on_wait(f"{held.holder} holds {run_id}; waiting up to {LEASE_S:.0f} s to see if it is gone")
            elif held.renewal != first.renewal:
                raise Held(f"{held.holder} holds it") from None
        time.sleep(RETRY_S)


def is_leased(volume: Volume, run_id: str) -> bool:
    leases = _leases(volume, run_id)
    return any(_live_holder(volume, path, time.time() - written) for path, written in leases.items())


def _leases(volume: Volume, run_id: str) -> dict[str, float]:
    entries = volume.entries(LOCKS).items()
    return {f"{LOCKS}/{name}": each.mtime_ns / 1e9 for name, each in entries if name.startswith(f"{run_id}@")}


def _live_holder(volume: Volume, path: str, age_s: float) -> _Holder | None:
    if age_s > LEASE_S:
        return None
    try:
        holder = json.loads(volume.read(path))
        is_here = holder["system"] == _system()
        if is_here and _birth(holder["pid"]) != holder["born"]:
            return None
        return _Holder(f"process {holder['pid']} on {holder['host']}", is_here)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        return _Holder("an unknown process")


def _system() -> str:
    """Where a process id can be looked up: containers have ids of their own, and users may be hidden."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {boot} {Path('/proc/self/ns/pid').readlink()} {os.getuid()}"
    except OSError:
        return secrets.token_hex(8)


def _birth(pid: int) -> int | None:
    """The clock tick of a process's start, which tells it from a later one with its id. None if it is dead.

    psutil gives this as a wall-clock time, which moves when the clock is set.
    """
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if state == b"Z" else int(fields[18])
