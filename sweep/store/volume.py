"""Where a store's bytes live: a folder, or a prefix of an object store. Paths are relative to its root."""

import errno
import os
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow import fs

from sweep.errors import CannotRun, UserError

TEMPORARY = "_tmp-"
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class Volume(ABC):
    def __init__(self, filesystem: fs.FileSystem, root: str, shown: str) -> None:
        self.filesystem, self.root, self._shown = filesystem, root.rstrip("/"), shown.rstrip("/")

    def full(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root or "/"

    def show(self, path: str = "") -> str:
        return f"{self._shown}/{path}" if path else self._shown

    def entries(self, folder: str) -> dict[str, fs.FileInfo]:
        """By name; none if there is no such folder."""
        try:
            found = self.filesystem.get_file_info(fs.FileSelector(self.full(folder), allow_not_found=True))
        except (FileNotFoundError, NotADirectoryError):
            return {}
        return {entry.base_name: entry for entry in found}

    def exists(self, path: str) -> bool:
        return bool(self.filesystem.get_file_info(self.full(path)).type != fs.FileType.NotFound)

    def open(self, path: str) -> pa.NativeFile:
        return self.filesystem.open_input_stream(self.full(path), compression=None, buffer_size=2**20)

    def read(self, path: str) -> bytes:
        with self.open(path) as source:
            return bytes(source.read())

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.full(path))

    def rename(self, path: str, new_path: str) -> None:
        self.filesystem.move(self.full(path), self.full(new_path))

    def write(self, path: str, content: bytes) -> None:
        with self.create(path) as sink:
            sink.write(content)

    @abstractmethod
    def create(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """The file appears, or replaces another, whole and durably at the end of the block, or not at all."""

    @abstractmethod
    def make_folder(self, folder: str) -> None: ...

    @abstractmethod
    def delete_folder(self, folder: str) -> None: ...

    @contextmanager
    def trying_to(self, action: str) -> Iterator[None]:
        """Report a failure of the disk or the server in a user's words."""
        try:
            yield
        except OSError as error:
            full = error.errno in DISK_FULL
            cause = f"the disk is full ({error.strerror}). Free some space" if full else str(error)
            raise CannotRun(f"cannot {action} in {self.show()}: {cause}") from error


class Disk(Volume):
    def __init__(self, folder: str) -> None:
        root = Path(folder).expanduser().resolve()
        if root.is_file():
            raise UserError(f"the store {folder} is a file; name the folder that holds `runs`")
        super().__init__(fs.LocalFileSystem(), str(root), folder)

    def path(self, path: str) -> Path:
        return Path(self.full(path))

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        temporary = self.path(_temporary_beside(path))
        try:
            with temporary.open("xb") as sink:
                yield sink
                sink.flush()
                os.fsync(sink.fileno())
            temporary.replace(self.path(path))
        finally:
            temporary.unlink(missing_ok=True)
        sync_folder(temporary.parent)

    def make_folder(self, folder: str) -> None:
        path = self.path(folder)
        missing = [level for level in (path, *path.parents) if not level.exists()]
        path.mkdir(parents=True, exist_ok=True)
        for level in missing:
            sync_folder(level.parent)

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path(folder))


class Bucket(Volume):
    def __init__(self, url: str) -> None:
        if "@" in urlsplit(url).netloc:
            raise UserError(
                "a key in the store's URL would be saved with the run; "
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY instead"
            )
        if not urlsplit(url).netloc:
            raise UserError(f"{url} names no bucket; write s3://BUCKET/PREFIX")
        try:
            filesystem, root = fs.FileSystem.from_uri(url)
        except pa.ArrowInvalid as error:
            raise UserError(f"{url} is no usable URL: {error}") from error
        except (OSError, pa.ArrowNotImplementedError) as error:
            raise CannotRun(f"cannot open the store {url}: {error}") from error
        super().__init__(filesystem, root, f"s3://{root}")

    def read(self, path: str) -> bytes:
        # PyArrow asks for the size and then for that many bytes; the object may change in between.
        for _ in range(5):
            try:
                content = super().read(path)
            except OSError:
                if self.exists(path):
                    raise
                raise FileNotFoundError(errno.ENOENT, "no such object", self.show(path)) from None
            if self.filesystem.get_file_info(self.full(path)).size == len(content):
                break
        return content

    def write(self, path: str, content: bytes) -> None:
        with self.filesystem.open_output_stream(self.full(path), compression=None) as sink:
            sink.write(content)

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        # PyArrow completes an upload that an exception cuts short, so a stream must not have its final name.
        temporary = _temporary_beside(path)
        try:
            with self.filesystem.open_output_stream(self.full(temporary), compression=None) as sink:
                yield sink
            self.rename(temporary, path)
        except BaseException:
            with suppress(OSError):
                self.delete(temporary)
            raise

    def make_folder(self, folder: str) -> None:
        """A prefix needs no making."""

    def delete_folder(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.full(folder))


def open_volume(location: str) -> Volume:
    scheme, is_url, rest = location.partition("://")
    if not location:
        raise UserError("the store's location is empty; name a folder or an s3:// URL")
    if not is_url:
        return Disk(location)
    if scheme == "file":
        return Disk(unquote(rest))
    if scheme == "s3":
        return Bucket(location)
    raise UserError(f"a store is a folder or an s3:// URL, not {scheme}://")


def sync_folder(folder: Path) -> None:
    """Make a folder's names survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network file systems cannot.
            raise
    finally:
        os.close(descriptor)


def _temporary_beside(path: str) -> str:
    return f"{path.rpartition('/')[0]}/{TEMPORARY}{secrets.token_hex(6)}"
