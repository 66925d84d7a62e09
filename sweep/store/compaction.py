"""Merge a run's many small parts into a few files, so that a kill at any step loses and doubles nothing."""

import ctypes
import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from sweep.store.listing import RowFile, list_rows, part_name, run_folder
from sweep.store.parquet import read_batches, write_rows
from sweep.store.volume import Disk, Volume, sync_folder

STAGING = "_merging"
FILE_BYTES = 512 * 2**20
"""Of the parts that go into one file."""
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def compact(volume: Volume, run_id: str, confirm: Callable[[], None]) -> None:
    """`confirm` raises if the run is no longer ours."""
    groups = [group for group in _groups(list_rows(volume, run_id).live) if len(group) > 1]
    if not groups:
        return
    if isinstance(volume, Disk) and _swap_in(volume, run_id, groups, confirm):
        return
    for group in groups:
        _merge(volume, group, run_folder(run_id), confirm)
        for file in group:
            volume.delete(file.path)


def _groups(files: Sequence[RowFile]) -> Iterator[list[RowFile]]:
    group: list[RowFile] = []
    size = 0
    for file in files:
        if not file.parts:
            continue
        if size + file.size > FILE_BYTES:
            yield group
            group, size = [], 0
        group.append(file)
        size += file.size
    yield group


def _merge(volume: Volume, group: list[RowFile], folder: str, confirm: Callable[[], None]) -> None:
    def rows() -> Iterator[pa.Table]:
        for file in group:
            yield from read_batches(volume, file)

    with volume.create(f"{folder}/{part_name(group[0].parts[0], group[-1].parts[-1])}") as sink:
        write_rows(sink, rows())
        confirm()


def _swap_in(disk: Disk, run_id: str, groups: list[list[RowFile]], confirm: Callable[[], None]) -> bool:
    """Build the new folder outside `runs` and exchange the two, so that pandas too never sees a row twice.

    False, with nothing changed, where the file system cannot.
    """
    staging = f"{STAGING}/{run_id}"
    old, new = disk.path(run_folder(run_id)), disk.path(staging)
    if old.is_symlink():
        return False
    merged = {file.name for group in groups for file in group}
    disk.delete_folder(staging)
    disk.make_folder(STAGING)
    try:
        try:
            shutil.copytree(old, new, symlinks=True, ignore=lambda *_: merged, copy_function=os.link)
            _try_exchange(new)
        except OSError:
            return False
        for group in groups:
            _merge(disk, group, staging, confirm)
        try:
            _exchange(old, new)
        except OSError:
            return False
        sync_folder(old.parent)
        sync_folder(new.parent)
        return True
    finally:
        # On NFS a file that a reader holds open cannot go yet; that must not fail a finished run.
        shutil.rmtree(new, ignore_errors=True)


def _try_exchange(folder: Path) -> None:
    """Find out before the work is done: NFS and Lustre cannot."""
    first, second = folder / "_first", folder / "_second"
    first.mkdir()
    second.mkdir()
    _exchange(first, second)
    first.rmdir()
    second.rmdir()


def _exchange(first: Path, second: Path) -> None:
    renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)
    if renameat2 is None:
        raise OSError(errno.ENOSYS, "the C library has no renameat2")
    if renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
