"""Turn a file's bytes into text, however it was compressed or saved."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from sweep.errors import UserError

STDIN = "-"
DAMAGED = (OSError, EOFError, lzma.LZMAError, zlib.error)
"""What reading raises for a file, or an archive, that is cut short or corrupt."""

_ARCHIVES: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
}


def _encoding(start: bytes) -> str:
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def _unreadable(path: str, error: Exception) -> UserError:
    return UserError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}")


def read_text(path: str, limit: int) -> str:
    """The whole of a file of at most `limit` bytes, with `\\n` for every kind of line end."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError, RuntimeError) as error:
        raise _unreadable(path, error) from None
    if len(data) > limit:
        raise UserError(f"{path} is too large: the limit is {limit:,} bytes")
    return io.TextIOWrapper(io.BytesIO(data), _encoding(data), errors="replace").read()


@contextmanager
def open_text(source: str) -> Iterator[TextIO]:
    """A stream of the text in a file or on standard input, unpacked if it is gzip, xz or bzip2."""
    with ExitStack() as stack:
        try:
            if source == STDIN:
                stream: Any = sys.stdin.buffer
            else:
                stream = stack.enter_context(Path(source).expanduser().open("rb"))
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
            start = stream.peek(8)
            for magic, unpack in _ARCHIVES.items():
                if start.startswith(magic):
                    stream = stack.enter_context(unpack(stream))
            text = io.TextIOWrapper(stream, _encoding(stream.peek(2)), errors="replace")
        except (*DAMAGED, ValueError, RuntimeError) as error:
            raise _unreadable(source, error) from None
        stack.callback(text.detach)  # or the wrapper would close standard input
        yield text
