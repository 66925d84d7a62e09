"""Read the command line of a sweep: Hydra's flags, and `KEY=VALUE` words whose text stays as typed."""

import argparse
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from sweep.errors import UserError
from sweep.jobs.config_values import absolute
from sweep.matrix.yaml_file import parse_yaml, plain_scalar

TEXT_LISTS = ("cudnn", "api", "plans", "case", "cases")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


@dataclass(frozen=True)
class Override:
    key: str
    text: str | None
    """None for `~key`, which removes the key."""

    @property
    def top_key(self) -> str:
        return self.key.partition(".")[0]

    @property
    def value(self) -> Any:
        """Hydra's quotes, lists and mappings are understood, but none is needed for odd characters."""
        text = self.text
        if text is None or re.fullmatch(_QUOTED, text):
            return text and _unquoted(text)
        if self.key in TEXT_LISTS and text.startswith("[") and text.endswith("]"):
            items = re.findall(rf"\s*({_QUOTED}|[^,]+?)\s*(?:,|$)", text[1:-1])
            return [_unquoted(item) for item in items if item.strip()]
        if self.top_key == "matrix" or self.key == "ray":
            if re.fullmatch(r"[^\[{(]+,[^(]*", text) and self.key not in ("matrix", "matrix.dims"):
                text = f"[{text}]"
            if text.startswith(("[", "{")):
                # Hydra writes {dtype:bf16}, where YAML needs a space after the colon.
                spaced = re.sub(r"([{,]\s*\w+):(?=\S)", r"\1: ", text) if "{" in text else text
                return parse_yaml(spaced, self.key)
        if not text:
            raise UserError(f"{self.key}= has no value; {self.key}=null leaves it unset")
        return text if text == "~" else plain_scalar(text)


@dataclass(frozen=True)
class CommandLine:
    overrides: tuple[Override, ...]
    folders: tuple[Path, ...]
    """The user's configuration folders."""
    config_name: str
    show: str | None
    """`job`, `hydra` or `all`."""
    package: str | None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see `python -m sweep --help`")


def parse_command_line(argv: list[str]) -> CommandLine:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--config-dir", "-cd", "--config-path", "-cp", action="append", default=[])
    parser.add_argument("--config-name", "-cn", default="config")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--package", "-p")
    parser.add_argument("--resolve", action="store_true")  # what `--cfg` shows is always resolved
    parser.add_argument("--multirun", "-m", action="store_true")
    flags, unknown = parser.parse_known_intermixed_args(argv)
    if unknown:
        example = "Settings are KEY=VALUE, as in time_limit=10m or results=DIR"
        parser.error(f"unrecognized arguments: {' '.join(unknown)}. {example}")
    if flags.multirun:
        raise UserError("--multirun is not needed: give lists, as in 'cudnn=[9.14.0,9.19.0]'")
    folders, overrides = tuple(map(_folder, flags.config_dir)), tuple(map(_override, flags.words))
    return CommandLine(overrides, folders, flags.config_name, flags.cfg, flags.package)


def _folder(text: str) -> Path:
    if not os.path.isdir(path := absolute(text)):  # noqa: PTH112
        raise UserError(f"--config-dir: {text} is not a folder")
    return Path(path)


def _override(word: str) -> Override:
    match = re.fullmatch(r"(\+{0,2}|~)([\w/-]+(?:\.[\w-]+)*)(?:=(.*))?", word, re.DOTALL)
    if not match or (match[1] != "~" and match[3] is None):
        raise UserError(
            f"{word!r} is not KEY=VALUE. Put a value that has spaces in quotes, "
            "and several values in a list: 'cases=[a.log,b.log]'"
        )
    return Override(match[2], None if match[1] == "~" else match[3])


def _unquoted(text: str) -> str:
    return text[1:-1].replace("\\" + text[0], text[0]) if re.fullmatch(_QUOTED, text) else text
