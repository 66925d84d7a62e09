"""Turn the plain data of a config into `Settings`."""

import json
import math
import os
import re
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import asdict
from decimal import Decimal
from typing import Any, TypeVar

from sweep.cases.plan import APIS, PlanName, parse_plan
from sweep.cases.values import as_list, flag, integer, unknown
from sweep.cluster import ray_job
from sweep.cluster.settings import Settings
from sweep.errors import UserError, within
from sweep.matrix.matrix import MAX_SEED
from sweep.measure.options import HUNT, SELECTIONS, Options
from sweep.ops.conv.errata import Rule
from sweep.readers.errata import read_errata
from sweep.store.run_id import check_run_id

T = TypeVar("T")

_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_AMOUNT = r"[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20}"
_MAX_SECONDS = 366 * 86400
_MOST_LANES = 16
_CUDNN_NAME = re.compile(r"wheel|system|latest|[0-9]+(\.[0-9]+){0,3}", re.IGNORECASE)


def settings_of(config: Mapping[str, Any]) -> Settings:
    """Reads no file, so that the config stored with a run still gives its settings anywhere."""

    def read(key: str, parse: Callable[[str, Any], T], *, default: Any = None) -> T:
        return default if config.get(key) is None else parse(key, config[key])

    backend, cudnn = read("backend", backend_name), read("cudnn", texts, default=())
    if backend == "cpu" and cudnn:
        raise UserError("cudnn= has no meaning with backend=cpu: leave one of them out")
    options = Options(
        seed=read("seed", lambda key, value: integer(key, value, 0, MAX_SEED), default=Options.seed),
        plans=read("plans", _plans, default=Options.plans),
        knob_samples=read("knob_samples", _count, default=Options.knob_samples),
        deterministic=read("deterministic", lambda key, value: flag(key)(value), default=False),
        errata=tuple(map(_rule, config.get("errata_rules") or ())),
        max_workspace=read("max_workspace", _bytes),
        timeout_s=read("timeout_s", _duration, default=Options.timeout_s),
        plan_budget_s=read("plan_budget_s", _duration, default=Options.plan_budget_s),
        warm_up=read("warm_up", integer),
        num_test=read("num_test", _count),
        num_in_step=read("num_in_step", _count),
    )
    address = (config.get("ray") or {}).get("address")
    return Settings(
        backend=backend,
        cudnn=cudnn,
        apis=read("api", _apis, default=Settings.apis),
        options=options,
        results=read("results", text, default=Settings.results),
        run_id=read("run_id", lambda key, value: check_run_id(text(key, value))),
        resume=read("resume", text),
        tag=read("tag", text),
        against=read("against", text),
        workers=read("workers", _count),
        lanes=read("lanes", lambda key, value: integer(key, value, 1, _MOST_LANES)),
        gpu=read("gpu", text),
        time_limit_s=read("time_limit", _duration),
        gpu_wait_s=read("gpu_wait_s", seconds_of, default=Settings.gpu_wait_s),
        ray_address=ray_job.default_address() if address is None else text("ray.address", address),
    )


def is_hunt_of(config: Mapping[str, Any]) -> bool:
    return config.get("plans") is not None and _plans("plans", config["plans"]) == HUNT


def free_dims_of(config: Mapping[str, Any]) -> dict[str, int]:
    """From `batch=8,length=128`, `{batch:8,length:128}` or a mapping in a config file."""
    given = config.get("free_dims") or {}
    if not isinstance(given, Mapping):
        pairs = [
            re.fullmatch(r"(.+)[=:](.+)", each) for each in text("free_dims", given).strip("{}").split(",")
        ]
        if not all(pairs):
            raise UserError(
                f"free_dims takes names with sizes, as in free_dims=batch:8,length:128, not {given!r}"
            )
        given = {pair[1].strip(): pair[2] for pair in pairs if pair}
    return {str(name): integer(f"the free dim {name}", size) for name, size in given.items()}


def absolute(path: str) -> str:
    """Shells leave the `~` of `key=[~/a,~/b]` alone. Unlike pathlib's, these calls never raise."""
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111


def text(key: str, value: object) -> str:
    if value is None or isinstance(value, list | dict) or not str(value).strip():
        raise UserError(f"{key} takes one piece of text, not {reprlib.repr(value)}")
    if re.search("[\0\ud800-\udfff]", str(value)):
        raise UserError(f"{key} is not UTF-8 text: {value!a}")
    return str(value).lower() if isinstance(value, bool) else str(value)


def texts(key: str, value: object) -> tuple[str, ...]:
    if value == []:
        raise UserError(f"{key} is an empty list: give it a value, or leave it out")
    return tuple(text(key, item) for item in as_list(value))


def _words(key: str, value: object) -> list[str]:
    return list(dict.fromkeys(word.strip().lower() for word in ",".join(texts(key, value)).split(",")))


def _count(key: str, value: object) -> int:
    return integer(key, value, 1)


def backend_name(key: str, value: object) -> str:
    name = text(key, value)
    if name.lower() in ("cudnn", "cpu"):
        return name.lower()
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
        raise unknown(key, name, ("cudnn", "cpu", "module:Class"))
    return name


def cudnn_names(item: str, local: bool) -> list[str]:
    """The libraries that one value of `cudnn=` names, with a folder made absolute."""
    names = [name.strip().lower() for name in item.split(",")]
    if all(map(_CUDNN_NAME.fullmatch, names)):
        return names
    # On a cluster the folder need only be on the nodes.
    if local and not os.path.exists(absolute(item)):  # noqa: PTH110
        raise UserError(
            f"cudnn: {item!r} is no folder, nor wheel, system, latest or a release such as 9.19.0"
        )
    return [absolute(item)]


def _apis(key: str, value: object) -> tuple[str, ...]:
    for word in (words := _words(key, value)):
        if word not in APIS:
            raise unknown(key, word, APIS)
    return tuple(words)


def _plans(key: str, value: object) -> str | tuple[PlanName, ...]:
    words = _words(key, value)
    if len(words) == 1 and words[0] in SELECTIONS:
        return words[0]
    with within(f"{key} takes one of {', '.join(SELECTIONS)}, or plan names"):
        return tuple(dict.fromkeys(map(parse_plan, words)))


def _bytes(key: str, value: object) -> int | None:
    written = text(key, value).strip().lower()
    if written in ("none", "unlimited"):
        return None
    if not (match := re.fullmatch(rf"({_AMOUNT}) ?(?:([kmgt])(i?))?b?", written)):
        raise UserError(f"{key} takes a size such as 8GiB, 500MB or 0, or none, not {reprlib.repr(value)}")
    base: int = 1024 if match[3] else 1000
    return int(Decimal(match[1]) * base ** " kmgt".index(match[2] or " "))


def seconds_of(key: str, value: object) -> float:
    written = text(key, value).replace(" ", "").lower()
    part = rf"({_AMOUNT})(ms|sec|s|min|m|h|d)"
    if re.fullmatch(f"(?:{part})+", written):
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(part, written))
    else:
        seconds = float(written) if re.fullmatch(rf"(?:{_AMOUNT})(e[+-]?[0-9]+)?", written) else math.inf
    if seconds > _MAX_SECONDS:
        raise UserError(f"{key} takes seconds or a time such as 90s or 1h30m, up to a year, not {value!r}")
    return seconds


def _duration(key: str, value: object) -> float:
    if not (seconds := seconds_of(key, value)):
        raise UserError(f"{key} must be above 0")
    return seconds


def errata_of_environment() -> str | None:
    return os.environ.get("CUDNN_ERRATA_JSON_FILE") or None


def stored_rules(errata: str | None) -> list[dict[str, Any]]:
    """The rules of a file, as a config's `errata_rules`."""
    return [json.loads(json.dumps(asdict(rule))) for rule in (read_errata(errata) if errata else ())]


def _rule(stored: Mapping[str, Any]) -> Rule:
    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value

    return Rule(**{key: frozen(value) for key, value in stored.items()})
