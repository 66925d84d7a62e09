"""Turn a command line into a request, refusing all bad input."""

from dataclasses import replace
from typing import Any

import yaml

from sweep.cases.values import key_name, known_keys, unknown
from sweep.cli.config.composition import Composed, compose_config, defaults
from sweep.cli.config.overrides import CommandLine, Override, parse_command_line
from sweep.cluster import ray_job
from sweep.cluster.settings import Settings
from sweep.errors import UserError, within
from sweep.jobs.config_values import (
    absolute,
    cudnn_names,
    errata_of_environment,
    is_hunt_of,
    settings_of,
    stored_rules,
    text,
    texts,
)
from sweep.jobs.request import Request
from sweep.matrix.conf_folder import SHIPPED
from sweep.matrix.matrix import MATRIX_KEYS
from sweep.measure.options import HUNT


def read_request(argv: list[str]) -> Request:
    line = parse_command_line(argv)
    composed = _checked(compose_config(line))
    is_hunt = is_hunt_of(composed.config)
    if _name_of(composed) is None and not is_hunt:
        line_with_smoke = replace(line, overrides=(*line.overrides, Override("matrix", "smoke")))
        composed = _checked(compose_config(line_with_smoke))
    given = frozenset(key_name(override.top_key) for override in line.overrides)
    config = _portable(composed.config, errata_from_environment="errata" not in given)
    if is_hunt:  # However it was typed: readers of the run know a hunt by this word.
        config["plans"] = HUNT
    stored = config | {"errata_rules": stored_rules(config["errata"])}
    show = _shown(line, config, composed.hydra) if line.show else None
    name = _name_of(composed) or (HUNT if is_hunt else "smoke")
    if not _name_of(composed) and is_hunt and (axes := [key for key, v in config["matrix"].items() if v]):
        raise UserError(f"a hunt chooses its own cases, so matrix.{axes[0]} cannot narrow it")
    if is_hunt and config["against"] is not None:
        raise UserError("a hunt times few plans, and other ones each time: leave against= out")
    return Request(settings_of(stored), name, stored, given, show, (*line.folders, SHIPPED))


def _checked(composed: Composed) -> Composed:
    config, known = dict(composed.config), defaults()
    for key in (key for key in config if key not in known):
        if key in MATRIX_KEYS:
            raise UserError(f"{key} is a key of the matrix: write matrix.{key}")
        raise unknown("setting", key, known)
    with within("ray"):
        given = known_keys(config["ray"] or {}, known["ray"], "ray.address=auto", unset=True)
        config["ray"] = known["ray"] | given
    with within(f"matrix {composed.matrix_name or ''}".strip()):
        config["matrix"] = known_keys(config["matrix"] or {}, MATRIX_KEYS, "dims: [resnet50]", unset=True)
    return replace(composed, config=config)


def _name_of(composed: Composed) -> str | None:
    """Where the cases come from; None if nothing says."""
    config = composed.config
    listed = next((key for key in ("cases", "case") if config[key] is not None), None)
    has_shapes = config["matrix"].keys() & {"dims", "fuzz", "union"}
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
        config["errata"] = errata_of_environment()
    if config["errata"] is not None:
        config["errata"] = absolute(text("errata", config["errata"]))
    results = text("results", Settings.results if config["results"] is None else config["results"])
    config["results"] = results if "://" in results else absolute(results)
    if config["case"] is not None:
        config["case"] = list(texts("case", config["case"]))
    if config["cases"] is not None:
        names = texts("cases", config["cases"])
        config["cases"] = [name if name == "-" else absolute(name) for name in names]
    if config["cudnn"] is not None:
        local = (config["ray"]["address"] or ray_job.default_address()) is None
        items = texts("cudnn", config["cudnn"])
        config["cudnn"] = [name for item in items for name in cudnn_names(item, local)]
    return config


def _shown(line: CommandLine, config: dict[str, Any], hydra: dict[str, Any]) -> str:
    shown: Any = ({} if line.show == "job" else {"hydra": hydra}) | ({} if line.show == "hydra" else config)
    for key in line.package.split(".") if line.package else ():
        if not isinstance(shown, dict) or key not in shown:
            raise UserError(f"--package: the config has no {line.package}")
        shown = shown[key]
    dumped: str = yaml.safe_dump(shown, sort_keys=False, default_flow_style=None, allow_unicode=True)
    return dumped.removesuffix("\n...\n").rstrip("\n")
