"""Read the catalogue, and refuse an entry that contradicts itself."""

import functools
import re
import reprlib
import tomllib
from collections import Counter
from collections.abc import Callable
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from sweep.cases.entry import UNPINNED
from sweep.cases.plan import NO_PLAN, parse_plan
from sweep.cases.values import known_keys, unknown
from sweep.catalogue.fault import FUSED, LEGACY, OR, KnownFault, Shows, split_ranges
from sweep.catalogue.traits import traits_of_each
from sweep.errors import UserError, within
from sweep.ops.one_line import parse_case
from sweep.rows.exposure import Exposure
from sweep.rows.status import FINDINGS

SHIPPED = Path(__file__).with_name("faults.toml")

Reader = Callable[[object], Any]


@functools.cache
def catalogue() -> tuple[KnownFault, ...]:
    with within(str(SHIPPED)):
        return parse_catalogue(SHIPPED.read_text(encoding="utf-8"))


@functools.cache
def fault_ids() -> frozenset[str]:
    """Without checking the entries, which is too slow for every report of a model."""
    return frozenset(tomllib.loads(SHIPPED.read_text(encoding="utf-8")))


def parse_catalogue(text: str) -> tuple[KnownFault, ...]:
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"not TOML: {error}") from None
    faults = []
    for name, table in tables.items():
        with within(f"[{name}]"):
            faults.append(_fault(name, table))
    for case, number in Counter(case for each in faults for case in each.cases).items():
        if number > 1:  # A row has the names of its case, whatever its plan.
            raise UserError(f"{case} is listed twice, and each fault needs cases of its own")
    return tuple(faults)


def _fault(name: str, table: object) -> KnownFault:
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
        raise UserError("an id is lower-case words joined by hyphens, such as wgrad-20-unequal-padding")
    values = known_keys(table, _READERS, 'title = "..."')
    required = [each.name for each in fields(KnownFault) if each.default is MISSING and each.name != "id"]
    if missing := [key for key in required if key not in values]:
        raise UserError(f"it lacks {', '.join(missing)}")
    for key, value in values.items():
        with within(key):
            values[key] = _READERS[key](value)
    fault = KnownFault(name, **values)
    _require_consistent(fault)
    return fault


def _require_consistent(fault: KnownFault) -> None:
    if both := fault.seen_on.keys() & fault.absent_on:
        raise UserError(f"{min(both)} is in both seen_on and absent_on")
    if not set(fault.other_case_on) < fault.seen_on.keys():
        raise UserError("other_case_on takes versions of seen_on, and must leave one for the case itself")
    cases = [parse_case(case) for case in fault.cases]
    if cases[-1].function != fault.function:
        raise UserError(f"shrunk_from is no case of {fault.function}")
    for case, traits in zip(cases, traits_of_each(cases), strict=True):
        if not fault.holds_for(traits):
            unmet = [need for need in fault.needs if traits.isdisjoint(need.split(OR))]
            why = f"lacks {unmet[0]!r}" if unmet else f"has {min(traits & set(fault.unless))!r}"
            raise UserError(f"{case.spec} {why}, against the condition. It has: {'; '.join(sorted(traits))}")


def _text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise UserError(f"expected text in quotes, not {reprlib.repr(value)}")
    return " ".join(value.split())


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise UserError(f"expected true or false, not {reprlib.repr(value)}")
    return value


def _pattern(value: object) -> str:
    try:
        return re.compile(_text(value)).pattern
    except (re.error, OverflowError) as error:
        raise UserError(f"not a regular expression: {error}") from None


def _version(value: object) -> str:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3}){2}", text := _text(value)):
        raise UserError(f"a version has three numbers, such as 9.19.0, unlike {reprlib.repr(value)}")
    return text


def _case(value: object) -> str:
    if (spec := parse_case(_text(value)).spec) != value:
        raise UserError(f"write it as `list` prints it, with no pin or name: {spec}")
    return spec


def _plan_or(*words: str) -> Reader:
    return lambda value: value if value in words else str(parse_plan(_text(value)))


def _one_of(what: str, members: Any) -> Reader:
    known = {str(each): each for each in sorted(members)}

    def read(value: object) -> Any:
        if _text(value) not in known:
            raise unknown(what, value, known)
        return known[_text(value)]

    return read


def _list_of(reader: Reader) -> Reader:
    def read(value: object) -> tuple[Any, ...]:
        if not isinstance(value, list) or not value:
            raise UserError(f"expected a list of one or more values, not {reprlib.repr(value)}")
        return tuple(map(reader, value))

    return read


def _seen_on(value: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, dict) or not value:
        raise UserError(
            f'expected plans by version, as in {{"9.19.0" = ["eng70"]}}, not {reprlib.repr(value)}'
        )
    return {_version(version): _list_of(_seen_plan)(plans) for version, plans in value.items()}


def _seen_plan(value: object) -> str:
    if (text := _text(value)) in (UNPINNED, LEGACY, NO_PLAN):
        return text
    plan, ranges = split_ranges(text.removeprefix(FUSED))
    parse_plan(plan + "".join(f"_{knob}={bound}" for knob, bound in ranges.items()))  # It checks the knobs.
    bounds = "".join(f"_{knob}>{bound}" for knob, bound in ranges.items())
    return f"{FUSED * text.startswith(FUSED)}{parse_plan(plan)}{bounds}"


_READERS: dict[str, Reader] = {
    **dict.fromkeys(("title", "symptom", "gpu", "workaround", "confirmed", "notes"), _text),
    **dict.fromkeys(("case", "shrunk_from"), _case),
    **dict.fromkeys(("needs", "unless"), _list_of(_text)),
    **dict.fromkeys(("message", "kernel"), _pattern),
    **dict.fromkeys(("absent_on", "other_case_on"), _list_of(_version)),
    "plan": _plan_or(UNPINNED, NO_PLAN),
    **dict.fromkeys(("established", "sweeps_both"), _flag),
    "statuses": _list_of(_one_of("status of a finding", FINDINGS)),
    "seen_on": _seen_on,
    "exposure": _one_of("exposure", Exposure),
    "shows": _one_of("value", Shows),
}
