"""The door from Hydra: a command line becomes a request, and all bad input is refused here."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import yaml

from sweep.cases.axes import key_name, known_keys, within
from sweep.cases.conf_folder import SHIPPED
from sweep.cases.entry import Entry
from sweep.cases.expansion import Expansion, expand, merged_note
from sweep.cases.matrix import MATRIX_KEYS, MAX_ENTRIES, parse_matrix
from sweep.cases.readers.errata import read_errata
from sweep.cases.readers.files import read_cases
from sweep.cases.text import parse_entry
from sweep.cases.values import unknown
from sweep.cases.workload import Workload
from sweep.cli.composition import Composed, compose_config, defaults
from sweep.cli.overrides import CommandLine, Override, absolute, parse_command_line
from sweep.cli.setting_values import cudnn_names, settings_of, text, texts
from sweep.cluster.settings import Settings
from sweep.errors import UserError

__all__ = ["Expansion", "Request", "read_request", "settings_of"]

ERRATA_VARIABLE = "CUDNN_ERRATA_JSON_FILE"


@dataclass(frozen=True)
class Request:
    settings: Settings
    matrix_name: str
    """A matrix file's name, `case`, `cases`, or `custom` where the `dims` came from elsewhere."""
    config: dict[str, Any]
    """Resolved plain data, with absolute paths and the errata file's rules. `settings_of` reads it back."""
    given: frozenset[str]
    """The top-level keys that the command line set."""
    show: str | None = None
    """Text to print instead of running."""
    folders: tuple[Path, ...] = (SHIPPED,)

    def expand(self) -> Expansion:
        """Call it once: `cases=-` reads standard input."""
        matrix, notes, unread = self.config["matrix"], list[str](), 0
        if self.config["case"] or self.config["cases"]:
            workload = Workload(self._listed(notes))
            unread = len(notes)
            notes += merged_note(workload)
            if not matrix:
                return Expansion(workload, notes, unread)
            matrix = matrix | {"dims": list(islice(workload.lines(), MAX_ENTRIES + 1))}
        with within(f"matrix {self.matrix_name}"):
            expansion = expand(parse_matrix(matrix, self.settings.options.seed, self.folders))
        return Expansion(expansion.workload, notes + expansion.notes, unread + expansion.unread)

    def _listed(self, notes: list[str]) -> Iterator[Entry]:
        for line in self.config["case"] or ():
            with within(f"case {line[:200]!r}"):
                entry = parse_entry(line)
            yield entry
        for source in self.config["cases"] or ():
            yield from read_cases(source, notes.append)


def read_request(argv: list[str]) -> Request:
    line = parse_command_line(argv)
    composed = _checked(compose_config(line))
    if _name_of(composed) is None:
        line_with_smoke = replace(line, overrides=(*line.overrides, Override("matrix", "smoke")))
        composed = _checked(compose_config(line_with_smoke))
    given = frozenset(key_name(override.top_key) for override in line.overrides)
    config = _portable(composed.config, errata_from_environment="errata" not in given)
    rules = read_errata(config["errata"]) if config["errata"] else ()
    stored = config | {"errata_rules": json.loads(json.dumps([asdict(rule) for rule in rules]))}
    show = _shown(line, config, composed.hydra) if line.show else None
    name = _name_of(composed) or "smoke"
    return Request(settings_of(stored), name, stored, given, show, (*line.folders, SHIPPED))


def _checked(composed: Composed) -> Composed:
    config, known = dict(composed.config), defaults()
    for key in (key for key in config if key not in known):
        if key in MATRIX_KEYS:
            raise UserError(f"{key} is a key of the matrix: write matrix.{key}")
        raise unknown("setting", key, known)
    with within("ray"):
        config["ray"] = known["ray"] | known_keys(
            config["ray"] or {}, known["ray"], "ray.address=auto", unset=True
        )
    with within(f"matrix {composed.matrix_name or ''}".strip()):
        config["matrix"] = known_keys(config["matrix"] or {}, MATRIX_KEYS, "dims: [resnet50]", unset=True)
    return replace(composed, config=config)


def _name_of(composed: Composed) -> str | None:
    """Where the cases come from; None if nothing says."""
    config = composed.config
    listed = next((key for key in ("cases", "case") if config[key] is not None), None)
    has_shapes = config["matrix"].keys() & {"dims", "fuzz"}
    if listed and (composed.matrix_name or has_shapes):
        raise UserError(
            f"{listed}= and a matrix both say what to run: leave one out. Axes such as matrix.dtype=bf16 "
            f"apply to {listed}=, and a matrix's dims may name a file or a one-line case"
        )
    return listed or composed.matrix_name or ("custom" if has_shapes else None)


def _portable(config: dict[str, Any], errata_from_environment: bool) -> dict[str, Any]:
    """The config as it holds in any working directory, with lists where a key takes one."""
    config = dict(config)
    if config["errata"] is None and errata_from_environment:
        config["errata"] = os.environ.get(ERRATA_VARIABLE) or None
    if config["errata"] is not None:
        config["errata"] = absolute(text("errata", config["errata"]))
    results = text("results", Settings.results if config["results"] is None else config["results"])
    config["results"] = results if "://" in results else absolute(results)
    if config["case"] is not None:
        config["case"] = list(texts("case", config["case"]))
    if config["cases"] is not None:
        config["cases"] = [
            name if name == "-" else absolute(name) for name in texts("cases", config["cases"])
        ]
    if config["cudnn"] is not None:
        local = config["ray"]["address"] is None
        config["cudnn"] = [
            name for item in texts("cudnn", config["cudnn"]) for name in cudnn_names(item, local)
        ]
    return config


def _shown(line: CommandLine, config: dict[str, Any], hydra: dict[str, Any]) -> str:
    shown: Any = ({} if line.show == "job" else {"hydra": hydra}) | ({} if line.show == "hydra" else config)
    for key in line.package.split(".") if line.package else ():
        if not isinstance(shown, dict) or key not in shown:
            raise UserError(f"--package: the config has no {line.package}")
        shown = shown[key]
    dumped: str = yaml.safe_dump(shown, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return dumped.removesuffix("\n...\n").rstrip("\n")
