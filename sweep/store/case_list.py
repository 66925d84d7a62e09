"""The cases that a run was asked for, one a line, so that a resume needs none of the original files."""

import gzip
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice

from sweep.errors import CannotRun
from sweep.store.listing import run_folder
from sweep.store.manifest import CASES
from sweep.store.volume import Volume


def save_cases(volume: Volume, run_id: str, lines: Iterable[str]) -> None:
    remaining = iter(lines)
    with (
        volume.create(f"{run_folder(run_id)}/{CASES}") as sink,
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=sink) as packed,
    ):
        while chunk := list(islice(remaining, 4096)):
            packed.write(("\n".join(chunk) + "\n").encode())


def load_cases(volume: Volume, run_id: str) -> Iterator[str]:
    path = f"{run_folder(run_id)}/{CASES}"
    with volume.trying_to(f"read the cases of the run {run_id}"):
        try:
            with volume.open(path) as source, gzip.open(source, "rt", encoding="utf-8", newline="\n") as text:
                for line in text:
                    yield line.removesuffix("\n")
        except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeDecodeError, FileNotFoundError) as error:
            raise CannotRun(
                f"{volume.show(path)} is missing or damaged ({error}); start a new run"
            ) from error
