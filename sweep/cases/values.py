"""Values of a case's fields as people write them (`FP16`, `NHWC`, `3x3`), read into one spelling."""

import math
import re
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from sweep.cases.tensor import FULL_ALIGNMENT, MAX_EXTENT, Dims
from sweep.errors import UserError
from sweep.wording import suggestion

_CANONICAL = re.compile(r"[0-9]{1,15}(x[0-9]{1,15})*")
_POINT_OR_THOUSANDS = re.compile(r"\s*[+-]?[1-9][0-9]{0,2}\.000\s*")
_OUR_WORDS = {"padding": "pad", "precision": "dtype", "is_causal": "mask", "causal": "mask"}
"""For other programs' words, whose closest spelling is another key or none."""


def _folded(text: object) -> str:
    return re.sub(r"^(torch|np|numpy|jnp|tf)\.|[\s_+-]", "", str(text).strip().lower())


def unknown(what: str, value: object, known: Iterable[str]) -> UserError:
    """The error for a name that is not among the `known` ones."""
    names = list(known)
    typed = str(value)[:80].lower()
    hint = suggestion(_OUR_WORDS[typed] if _OUR_WORDS.get(typed) in names else typed, names, most=1)
    return UserError(f"unknown {what} {reprlib.repr(value)}; choose from {', '.join(names)}. {hint}".rstrip())


class Choice:
    """Reads one of a few names. `spellings` has each name's other spellings, separated by spaces."""

    def __init__(self, key: str, spellings: Mapping[str, str]) -> None:
        self._key, self.names = key, spellings.keys()
        self._table = {
            _folded(word): name for name, more in spellings.items() for word in (name, *more.split())
        }

    def __call__(self, value: object) -> str:
        if isinstance(value, str) and value in self.names:
            return value
        try:
            return self._table[_folded(value)]
        except KeyError:
            raise unknown(self._key, value, self.names) from None


YES_NO = {"true": "yes on 1", "false": "no off 0"}


def flag(key: str) -> Callable[[object], bool]:
    choice = Choice(key, YES_NO)
    return lambda value: choice(value) == "true"


def integer(key: str, value: object, low: int = 0, high: int = MAX_EXTENT) -> int:
    if isinstance(value, str) and re.fullmatch(r"[+-]?[0-9]{1,20}(\.0*)?", value.strip()):
        if "." in value and _POINT_OR_THOUSANDS.fullmatch(value):
            whole, thousands = value.strip().partition(".")[0], value.strip().replace(".", "")
            raise UserError(
                f"{key} is {value.strip()}, which may mean {whole} or {thousands}: write one of those"
            )
        value = int(value.partition(".")[0])
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int) or isinstance(value, bool) or not low <= value <= high:
        raise UserError(f"{key} takes whole numbers from {low} to {high}, not {reprlib.repr(value)}")
    return value


def integers(key: str, value: object, low: int = 0, high: int = MAX_EXTENT) -> Dims:
    """Read `3`, `[3, 3]`, `3x3` or `(3, 3)`."""
    if isinstance(value, str):
        if _CANONICAL.fullmatch(value):  # workers read millions of lines that we wrote ourselves
            numbers = tuple(map(int, value.split("x")))
            if low <= min(numbers) and max(numbers) <= high:
                return numbers
        value = re.split(r"\s*[xX×,;]\s*|\s+", value.strip().strip("[]()").strip())
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(integer(key, item, low, high) for item in items)


def real(key: str, value: object, largest: float) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(str(value))
    except ValueError:
        raise UserError(
            f"{key} takes a number in decimals, such as 0.125, not {reprlib.repr(value)}"
        ) from None
    if not abs(number) <= largest:
        raise UserError(f"{key} takes a number from {-largest:g} to {largest:g}, not {reprlib.repr(value)}")
    return number + 0.0  # Turns -0.0 into 0.0, so that equal values have one text form.


def parse_alignment(value: object) -> int:
    alignment = integer("alignment", value, 1)
    if alignment & (alignment - 1):
        raise UserError(f"alignment is in bytes and must be a power of two, not {alignment}")
    return min(alignment, FULL_ALIGNMENT)


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def key_name(key: object) -> str:
    """`Tensor Op` and `tensor-op` are `tensor_op`."""
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


def known_keys(value: object, known: Collection[str], example: str, unset: bool = False) -> dict[str, Any]:
    """A mapping whose keys are all known. With `unset`, a key with no value counts as left out."""
    if not isinstance(value, Mapping):
        raise UserError(f"expected keys with values, such as {example}, not {reprlib.repr(value)}")
    result = {}
    for key, item in value.items():
        if (name := key_name(key)) not in known:
            raise unknown("key", key, known)
        if name in result:
            raise UserError(f"{name} is given twice")
        if item is None and not unset:
            raise UserError(f"{name} has no value: give it one, or leave it out")
        result[name] = item
    return {key: item for key, item in result.items() if item is not None}
