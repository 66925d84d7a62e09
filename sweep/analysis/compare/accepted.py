"""Read the file in which the user accepts known findings."""

import json
import math
import os
import re
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from sweep.analysis.row_filter import parse_condition
from sweep.analysis.verdict import REGRESSIONS, Verdict
from sweep.analysis.versions import is_version, names_version
from sweep.cases.names import model_of
from sweep.cases.values import unknown
from sweep.errors import UserError, within
from sweep.ops.registry import operation_named, respelled
from sweep.readers.text_file import read_text
from sweep.rows.exposure import Exposure
from sweep.rows.status import Status
from sweep.wording import one_line

KEYS = (
    "case_id",
    "model",
    "name",
    "plan",
    "engine",
    "op",
    "function",
    "dtype",
    "out_dtype",
    "fusion",
    "layout",
    "api",
    "gpu",
    "cudnn",
    "status",
    "verdict",
    "exposure",
)
LIMITS = ("expires", "max_ratio")
EXAMPLE = "case_id=3f9a1c plan=eng72   or   engine=69 function=wgrad cudnn=9.19"

_COLUMN = {"plan": "new_plan", "gpu": "gpu_name", "cudnn": "new_label", "status": "new_status"}
_OF_NAMES = ("model", "name")
_COLUMN |= {
    "op": "function",
    "out_dtype": "case_spec",
    "fusion": "case_spec",
    **dict.fromkeys(_OF_NAMES, "names"),
}
MATCHED_COLUMNS = tuple(dict.fromkeys(_COLUMN.get(key, key) for key in KEYS))
_FROM_JSON = ("case_id", "plan", "api", "gpu", "verdict")
SHORTEST_ID = 4
_LONGEST_COMMENT = 300
_MOST_BYTES = 256 << 20


@dataclass(frozen=True)
class Acceptance:
    wanted: Mapping[str, str]
    """Some of `KEYS`, in lower case unless they are names. A finding must fit them all."""
    origin: str
    comment: str = ""
    expires: date | None = None
    """The last day on which it holds."""
    max_ratio: float | None = None
    """With it, `wanted` has the verdict `slower`."""

    @property
    def cited(self) -> str:
        return f"{self.origin} ({self.comment})" if self.comment else self.origin

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and today > self.expires

    def fits(self, finding: Mapping[str, Any]) -> bool:
        return all(
            _fits(key, wanted, str(finding[_COLUMN.get(key, key)]).lower())
            for key, wanted in self.wanted.items()
            if key not in _OF_NAMES
        ) and (not self._patterns or bool(self.models_among(finding["names"])))

    def models_among(self, names: Sequence[str] | None) -> set[str]:
        """The models of a case for which the line speaks."""
        return {model_of(name) for name in names or () if all(one.fullmatch(name) for one in self._patterns)}

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        conditions = (parse_condition(f"{key}={self.wanted[key]}") for key in _OF_NAMES if key in self.wanted)
        return [re.compile(str(one.name_pattern)) for one in conditions]

    def allows(self, ratio: float) -> bool:
        return self.max_ratio is None or ratio <= self.max_ratio


def _fits(key: str, wanted: str, found: str) -> bool:
    match key:
        case "case_id":
            return found.startswith(wanted)
        case "op":
            return found in operation_named(wanted).functions
        case "out_dtype" | "fusion":
            own = dict(word.partition("=")[::2] for word in found.split())
            return wanted == own.get(key, own["dtype"] if key == "out_dtype" else "none")
        case "gpu":
            return wanted in found
        case "cudnn":
            return names_version(wanted, found)
        case "plan":
            return wanted in (found, found.partition("_k")[0])
    return wanted == found


def read_accepted(path: str | os.PathLike[str]) -> tuple[Acceptance, ...]:
    """One acceptance a line: `KEY=VALUE` words, or a line of `compare --format json`.

    A line without a comment of its own takes the one above it, unless an empty line comes between.
    """
    name, accepted, above, was_comment = os.fspath(path), [], "", False
    for number, line in enumerate(map(str.strip, read_text(name, _MOST_BYTES).split("\n")), start=1):
        origin = f"{name}:{number}"
        if not line:
            above = ""
        elif line.startswith("#"):
            above = one_line(f"{above if was_comment else ''} {line.lstrip('#')}", _LONGEST_COMMENT)
        else:
            with within(origin):
                words, comment = _from_json(line) if line.startswith("{") else _from_words(line)
                if words:
                    accepted.append(_acceptance(words, origin, one_line(comment, _LONGEST_COMMENT) or above))
        was_comment = line.startswith("#")
    return tuple(accepted)


def _from_words(line: str) -> tuple[dict[str, str], str]:
    text, *comment = re.split(r"\s#+", line, maxsplit=1)
    words: dict[str, str] = {}
    for word in text.split():
        key, _, value = word.lower().partition("=")
        if key not in (*KEYS, *LIMITS) or not value:
            raise UserError(
                f"{reprlib.repr(word)} is not KEY=VALUE with a key of {', '.join([*KEYS, *LIMITS])}. "
                f"A line looks like: {EXAMPLE}"
            )
        if key in words:
            raise UserError(f"{key} is given twice; write a line for each")
        words[key] = word.partition("=")[2] if key in _OF_NAMES else value
    return words, "".join(comment)


def _from_json(line: str) -> tuple[dict[str, str], str]:
    """No words for a line that is no finding, so that the whole output of `compare` may be saved."""
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise UserError(f"this is no line of JSON ({error})") from None
    if not row.get("case_id") or not row.get("verdict"):
        raise UserError("a line of JSON needs the case_id and verdict that `compare` prints")
    if row["verdict"] not in REGRESSIONS:
        return {}, ""
    values = {key: value for key in _FROM_JSON if (value := row.get(_COLUMN.get(key, key)))}
    values |= {key: row[key] for key in LIMITS if row.get(key) is not None}
    words = {key: " ".join(str(value).lower().split()) for key, value in values.items()}
    return words, str(row.get("comment") or "")


def _acceptance(words: dict[str, str], origin: str, comment: str) -> Acceptance:
    wanted = {key: word for key, word in words.items() if key in KEYS}
    expires = _day(words["expires"]) if "expires" in words else None
    max_ratio = _ratio(words["max_ratio"]) if "max_ratio" in words else None
    if max_ratio and wanted.setdefault("verdict", Verdict.SLOWER) != Verdict.SLOWER:
        raise UserError("max_ratio limits a slowdown, so the line's verdict can only be slower")
    if not wanted:
        raise UserError(f"this line would accept every regression; say which, as in: {EXAMPLE}")
    return Acceptance(_checked(wanted), origin, comment, expires, max_ratio)


def _day(word: str) -> date:
    with suppress(ValueError):
        return date.fromisoformat(word)
    raise UserError(f"expires must be a date as YEAR-MM-DD, such as 2027-03-31, not {reprlib.repr(word)}")


def _ratio(word: str) -> float:
    with suppress(ValueError):
        if 1 < float(word) < math.inf:
            return float(word)
    raise UserError(
        f"max_ratio must be a number above 1, such as 1.2 for 20% slower, not {reprlib.repr(word)}"
    )


def _checked(wanted: dict[str, str]) -> dict[str, str]:
    if "case_id" in wanted and len(wanted["case_id"]) < SHORTEST_ID:
        raise UserError(f"give at least {SHORTEST_ID} characters of the case_id")
    if "verdict" in wanted and wanted["verdict"] not in REGRESSIONS:
        raise UserError(f"only these verdicts can be accepted: {', '.join(REGRESSIONS)}")
    if "cudnn" in wanted and not is_version(wanted["cudnn"]):
        raise UserError("cudnn must be a version, such as 9.19 or 9.19.0")
    for key, known in (("status", list(map(str, Status))), ("exposure", list(map(str, Exposure)))):
        if key in wanted and wanted[key] not in known:
            raise unknown(key, wanted[key], known)
    for key in wanted.keys() & _OF_NAMES:  # Here, an error can name the line.
        parse_condition(f"{key}={wanted[key]}")
    if "op" in wanted:
        operation_named(wanted["op"])
    return {key: word if key in _OF_NAMES else respelled(key, word) for key, word in wanted.items()}
