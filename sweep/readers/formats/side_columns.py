"""Columns beside a case's own keys: labels, counts, and other programs' words for a type or a mask."""

import re
from collections.abc import Collection, Mapping

from sweep.cases.dtypes import SPELLINGS
from sweep.cases.entry import calls_of
from sweep.cases.values import Choice, flag
from sweep.errors import UserError
from sweep.ops.attention.operation import ATTENTION
from sweep.ops.conv.fields import PARSERS
from sweep.readers.formats.column_names import NAME_KEYS, folded
from sweep.readers.formats.row_names import names_in

Row = Mapping[str, object]

_BORROWED = ("calls", "layout", "transposed")
_DTYPE, _CAUSAL = Choice("precision", SPELLINGS), flag("is_causal")
_FACTORS = frozenset({"alpha", "beta"})
_DECIMAL_COMMA = re.compile(r"(?![+-]?[1-9][0-9]{0,2},[0-9]{3}$)[+-]?[0-9]+,[0-9]+([eE][+-]?[0-9]+)?")
_PLAIN_FP8 = ("fp8", "float8")
_NARROW_TYPE = re.compile(r"(torch\.)?(q?u?int[0-9]|(fp|float)[48]|e[45]m[23])", re.IGNORECASE)
_OTHER_LAYER = re.compile(
    r"(?:\w+(?:\.|::))*(?:\w*pool(?:ing)?|\w*norm(?:alization)?|bn|linear|fc|gemm|matmul|embedding|dropout"
    r"|\w*(?:relu6?|gelu|silu|swish|sigmoid|tanh)|softmax|activation|upsample|flatten|identity|add|concat"
    r"|lstm|gru|rnn)_?(?:[123]d)?",
    re.IGNORECASE,
)


def doubtful_keys(columns: Mapping[str, str]) -> set[str]:
    """Those whose column may mean something else: `transpose` of a GEMM, or a `resolution` of 1080p."""
    keys = {key for key, name in columns.items() if key in _BORROWED and folded(name) != key}
    keys |= columns.keys() & _FACTORS
    return keys | ({"resolution"} if columns.keys() & {"input", "w"} else set())


def with_decimal_points(row: Row) -> Row:
    """Spreadsheets in many languages write `0,25`. A `1,000` may mean 1000, and stays a fault."""
    commas = (key for key in _FACTORS if _DECIMAL_COMMA.fullmatch(str(row.get(key))))
    return {**row, **{key: str(row[key]).replace(",", ".") for key in commas}}


def without_faulty(row: Row, doubtful: Collection[str]) -> tuple[Row, dict[str, str]]:
    """The row without the labels and `doubtful` values that cannot be read, and the fault of each."""
    faults = {}
    for key, value in row.items():
        try:
            if key in NAME_KEYS:
                names_in({key: value} | ({"names": row.get("names", [])} if key == "name_calls" else {}), 0)
            elif key in doubtful:
                calls_of(row) if key == "calls" else PARSERS[key](value)
        except UserError as error:
            faults[key] = str(error).rstrip(".")
    return {key: value for key, value in row.items() if key not in faults}, faults


def calls_or_one(row: Row) -> int:
    """For a row that gives no case."""
    try:
        return calls_of(row) or 1
    except UserError:
        return 1


def other_layer(row: Row) -> str | None:
    """The row's type, if that is plainly no convolution or attention."""
    kind = str(row.get("layer_type", ""))[:80]
    is_ours = re.search("conv|att|sdpa" + "|softmax" * ("q" in row), kind.lower().replace("flatten", ""))
    return kind if not is_ours and _OTHER_LAYER.fullmatch(kind.replace(" ", "_")) else None


def in_own_keys(row: Row) -> tuple[Row, dict[str, object]]:
    """With `precision` as `dtype` and `causal` as `mask`. Also gives those that were not taken."""
    own = dict(row)
    unused: dict[str, object] = {}
    if (precision := own.pop("precision", None)) is not None:
        if str(precision).lower() in _PLAIN_FP8:
            precision = own["dtype"] if str(_dtype_of(own.get("dtype"))).startswith("fp8") else "fp8_e4m3"
        if not (dtype := _dtype_of(precision)):  # such as `highest` or `mixed`
            unused["precision"] = None
        elif _dtype_of(own.setdefault("dtype", precision)) != dtype:
            unused["precision"] = own["dtype"]
    if "causal" in own and "q" in own:
        is_causal = _CAUSAL(own.pop("causal"))
        mask = ATTENTION.fields["mask"](own.setdefault("mask", "causal" if is_causal else "none"))
        if is_causal != (mask != "none"):
            unused["causal"] = f"mask={mask}"
    elif "causal" in own:
        unused["causal"] = None
    return own, unused


def _dtype_of(word: object) -> str | None:
    try:
        return _DTYPE(word)
    except UserError:
        return str(word) if _NARROW_TYPE.match(str(word)) else None
