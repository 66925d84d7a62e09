"""Which key of a case a table's column, or a JSON object's key, stands for."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from sweep.cases.entry import PIN_KEYS
from sweep.ops.attention.operation import ATTENTION
from sweep.ops.conv.fields import PARSERS

AXES = {"d": "t", "h": "r", "w": "s"}
"""Each spatial axis of the input, with DeepBench's name for the filter's."""
WINDOW = {"pad": 0, "stride": 1, "dilation": 1, "output_padding": 0}
"""The keys that may have a column for each axis, with their defaults."""
FORMAT_KEYS = ("filter_format", "input_format", "output_format")
NAME_KEYS = ("model", "name", "layer", "names", "name_calls")
KEYS = (
    *(*PARSERS, *PIN_KEYS, "calls", "batch", "case_spec", "pins"),
    *(*"nck", *AXES, *AXES.values(), *(f"{key}_{axis}" for key in WINDOW for axis in AXES)),
)
_SPELLINGS = {
    "input": "input_dims",
    "filter": "filter_dims",
    "pad": "padding",
    "stride": "strides",
    "dtype": "data_type",
    "groups": "g",
    "batch": "batch_size",
    "stride_h": "hstride",
    "stride_w": "wstride",
}
_ATTENTION_SPELLINGS = {
    "q": "q_dims",
    "kv": "kv_dims",
    "bias": "bias_dims",
    "window": "window_size",
    "causal": "causal is_causal",
    "dropout": "dropout_p",
}
_SYNONYMS = {
    "input": "input_shape",
    "filter": "filter_shape weight_shape weight_dims",
    "n": "mb minibatch",
    "c": "channels in_channels input_channels in_c c_in ic",
    "k": "out_channels output_channels out_c c_out oc filters num_filter num_filters",
    "d": "in_d",
    "h": "height in_h ih input_h input_height in_height ifmap_height",
    "w": "width in_w iw input_w input_width in_width ifmap_width",
    "t": "kd fil_d filter_d kernel_d kernel_depth",
    "r": "kh fil_h filter_h filter_height kernel_h kernel_height",
    "s": "kw fil_w filter_w filter_width kernel_w kernel_width",
    "kernel_size": "kernel_size filter_size kernel",
    **{f"pad_{axis}": f"padding_{axis}" for axis in AXES},
    **{f"stride_{axis}": f"conv_stride_{axis}" for axis in AXES},
    "precision": "precision",
    "dtype": "input_dtype in_dtype",
    "out_dtype": "output_dtype output_data_type result_dtype",
    "activation": "activation activation_function act",
    "has_bias": "bias has_bias use_bias",
    "dilation": "dilations dilation_rate",
    "groups": "group_count num_groups",
    "transposed": "is_transposed transpose",
    "output_padding": "output_pad",
    "layout": "memory_format data_format tensor_format",
    "input_format": "input_format input_layout in_layout",
    "filter_format": "filter_format filter_layout fil_layout weight_format weight_layout",
    "output_format": "output_format output_layout out_layout",
    "output": "output output_dims output_shape",
    "output_h": "p out_h oh output_h output_height",
    "output_w": "q out_w ow output_w output_width",
    "layer_type": "op op_type operation type layer_type kind",
    "calls": "count counts call_count num_calls n_calls number_of_calls of_calls occurrences",
    "model": "model model_name network net",
    "layer": "layer layer_name",
    "name": "name",
    "names": "names",
    "name_calls": "name_calls",
}
"""Other programs' words. Each gives way to the key's own column, and then to the words before it."""
_STANDS_FOR = {"batch": "n", "resolution": "hw", "kernel_size": "rs"}


def folded(name: str) -> str:
    """`S(filter_W)` and `Channels (C)` are the letter."""
    letter = re.fullmatch(r"([a-z])\s*\(.*\)|[a-z ]+\(([nckhwrs])\)", name.strip().lower())
    return letter[1] or letter[2] if letter else re.sub(r"[\s_#-]", "", name).lower()


def _by_folded(spellings: Mapping[str, str]) -> dict[str, str]:
    return {folded(word): key for key, words in spellings.items() for word in words.split()}


_PLAIN = {folded(key): key for key in KEYS} | _by_folded(_SPELLINGS)
_WITH_ATTENTION = _PLAIN | {folded(key): key for key in ATTENTION.fields} | _by_folded(_ATTENTION_SPELLINGS)
_BY_SYNONYM = _by_folded(_SYNONYMS)


def _keys(names: list[str], known: Mapping[str, str]) -> tuple[str | None, ...]:
    keys = [known.get(name) for name in names]
    for synonym, key in _BY_SYNONYM.items():
        if synonym in names and key not in keys and not keys[place := names.index(synonym)]:
            keys[place] = key
    return tuple(keys)


@lru_cache(256)
def keys_of(names: tuple[str, ...]) -> tuple[str | None, ...]:
    """Tables of convolutions have columns such as `q` and `bias` too, so those count only for attention."""
    words = list(map(folded, names))
    if "casespec" in words:  # in the result of a query, a count is of rows
        return _keys([word if _BY_SYNONYM.get(word) != "calls" else "" for word in words], _WITH_ATTENTION)
    plain, wider = _keys(words, _PLAIN), _keys(words, _WITH_ATTENTION)
    is_of_both = "qdims" in words or "kv" in wider
    return plain if (describe_cases(plain) and not is_of_both) or not describe_cases(wider) else wider


def describe_cases(keys: Iterable[str | None]) -> bool:
    """Whether these columns are enough for a case."""
    have = set(keys)
    if "q" in have and have & {"kv", "function"}:
        return True
    sizes = have.union(*(_STANDS_FOR[key] for key in _STANDS_FOR if key in have)) & set("nckhwrs")
    return "case_spec" in have or {"input", "filter"} <= have or len(sizes) >= 5


def given_twice(keys: tuple[str | None, ...]) -> str | None:
    return next((key for key in keys if key and keys.count(key) > 1), None)
