"""PyTorch's built-in errata rules: those of the releases that we know, and those of an installed one."""

import importlib.util
import json
import mmap
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweep.errors import UserError
from sweep.triage.errata.kept import Kept, distinct
from sweep.wording import count

LIBRARY = "libtorch_cuda.so"
_PLACES = ("", "lib/", "torch/lib/", "lib/python*/site-packages/torch/lib/")
_LONGEST_TEXT = 2**20


def built_in_rules(given: str | None) -> tuple[list[Kept], str]:
    """The rules, and a note on how far they can be trusted. `given` is where the user's PyTorch lies."""
    listed = tomllib.loads(Path(__file__).with_name("pytorch_rules.toml").read_text(encoding="utf-8"))
    rules = [
        Kept(each["fields"], f"built into PyTorch {each['releases'][0]}, there only for {each['only_for']}")
        for each in listed["rules"]
    ]
    note = (
        f"A file replaces PyTorch's own rules, so the {len(rules)} of the releases up to "
        f"{listed['known_up_to']} are included. In a file they hold for every rank and GPU. "
    )
    if not (library := _library_in(Path(given)) if given is not None else _installed_library()):
        return rules, note + "A newer release may have more: name its folder with --pytorch to keep them."
    own = [Kept(fields, f"built into {library}") for fields in rules_in(library)]
    both = distinct([*rules, *own])
    return both, note + f"{library} has {count(len(own), 'rule')}, which adds {len(both) - len(rules)}."


def _installed_library() -> Path | None:
    spec = importlib.util.find_spec("torch")  # Finds it, and does not import it.
    library = Path(spec.origin).parent / "lib" / LIBRARY if spec and spec.origin else None
    return library if library and library.is_file() else None


def _library_in(path: Path) -> Path:
    try:
        found = [path] if path.is_file() else [each for at in _PLACES for each in path.glob(at + LIBRARY)]
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    if not found:
        raise UserError(
            f"{path} holds no {LIBRARY}. --pytorch takes that file, the folder `torch` of a PyTorch built "
            "for CUDA, or its virtual environment"
        )
    return found[0]


def rules_in(library: Path) -> list[dict[str, Any]]:
    """PyTorch parses its rules at run time, so the library holds each set of them as a C string of JSON."""
    try:
        if not library.stat().st_size:
            raise UserError(f"{library} is empty")
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:4] != b"\x7fELF" or data.find(b"CUDNN_ERRATA_JSON_FILE") < 0:
                raise UserError(f"{library} is no library that reads errata files, as {LIBRARY} does")
            texts = [text for text in _strings_with(b'"rules"', data) if b'"engine"' in text]
    except OSError as error:
        raise UserError(f"cannot read {library}: {error.strerror}") from error
    try:
        return [dict(fields) for text in texts for fields in json.loads(text)["rules"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise UserError(
            f"{library} holds rules in a form that this release cannot read, and a file would turn them off. "
            "Copy them from PyTorch's source into a file for --keep, and leave out --for pytorch"
        ) from None


def _strings_with(word: bytes, data: mmap.mmap) -> Iterator[bytes]:
    end = 0
    while (place := data.find(word, end)) >= 0:
        floor, ceiling = max(0, place - _LONGEST_TEXT), place + _LONGEST_TEXT
        start, end = max(floor, data.rfind(b"\0", floor, place) + 1), data.find(b"\0", place, ceiling)
        end = ceiling if end < 0 else end
        yield data[start:end]
