"""What a kernel's symbol tells: a name to show, and the part that the kernel plays in a plan."""

import functools
import re
import zlib
from collections import Counter
from collections.abc import Iterable

from sweep.wording import one_line

_HELPERS = {
    "transpose": r"transpose|n(chw|hwc)(to|2)|tensortransform|reorder|rearrange|flip_filter|im2col",
    "padding": r"addpadding|slicec",
    "conversion": r"convert",
    "reduction": r"split_k$|reducesplitk|reduction|reduce_|contract_dbias|fmha_dbias|bias_diff",
    "set-up": r"^init_|memset|settensor|offsets|precompute_|valid_masks|helper|setup|setscale|dot_do_o",
    "pointwise": r"op_generic_tensor|op_tensor|^scal(e|_)|scatterbias",
}
_CONVOLUTION = re.compile(r"conv(?!ert)|fprop|[dw]grad|winograd|fft|mult_and_sum_complex", re.IGNORECASE)
_TYPES = {
    "a": "int8", "b": "bool", "c": "char", "d": "double", "f": "float", "h": "uint8", "i": "int",
    "j": "uint", "l": "long", "m": "ulong", "s": "short", "t": "ushort", "x": "int64", "y": "uint64",
}  # fmt: skip
_LENGTH = re.compile(r"L?([1-9][0-9]{0,3})")
_NUMBER = re.compile(r"L(?:[a-z]|([1-9][0-9]?))")
_VALUE = re.compile(r"(n?)([0-9]+)E")
_EARLIER = re.compile(r"S([0-9A-Z]?)_")
_WRAPPED = re.compile(r"Kernel2?INS_[0-9]+[a-z]+6kernel")


def readable(symbol: str) -> str:
    """Without namespaces and parameters. Template arguments too long to show are given as a checksum."""
    return _parsed(symbol)[1]


@functools.lru_cache(maxsize=1 << 14)
def helper_kind(symbol: str) -> str | None:
    """For a kernel that only prepares or finishes another's work: `transpose`, `reduction` and the like."""
    name = _parsed(symbol)[0]
    if "xmma_" in name or name.startswith("cudnn_generated"):  # These spell out their fused steps.
        name = "split_k" if name.endswith("_split_k") else "helper" if name.endswith("_helper") else ""
    return next((kind for kind, words in _HELPERS.items() if re.search(words, name.lower())), None)


def is_helper(symbol: str) -> bool:
    return helper_kind(symbol) is not None


def is_convolution(symbol: str) -> bool:
    """By its name. cuDNN also holds kernels for pooling, normalisation and attention."""
    is_other = is_helper(symbol) or re.search("fmha|sdpa|dropout|batchnorm", symbol)
    return not is_other and bool(_CONVOLUTION.search(symbol))


def main_kernels(symbols: Iterable[str]) -> tuple[str, ...]:
    """Those that are no helpers, each once and in order; all of them, where a plan has only helpers."""
    distinct = tuple(dict.fromkeys(symbols))
    return tuple(symbol for symbol in distinct if not is_helper(symbol)) or distinct


def listed(names: Iterable[str], most: int = 3) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most:,} more" if len(every) > most else "")


def launch_lines(symbols: Iterable[str]) -> list[str]:
    """Each kernel once, in the order of first launches, with its part and how often a call launches it."""
    lines = []
    for symbol, number in Counter(symbols).items():
        remarks = ", ".join(filter(None, [helper_kind(symbol), f"{number:,} launches" * (number > 1)]))
        lines.append(readable(symbol) + f" ({remarks})" * bool(remarks))
    return lines


@functools.lru_cache(maxsize=1 << 14)
def _parsed(symbol: str) -> tuple[str, str]:
    """The bare name, and the name with its template arguments."""
    names, rest = _names(re.sub(r"^_ZN?", "", symbol)) if symbol.startswith("_Z") else ([], "")
    if not names:
        name = one_line(re.sub(r"(_execute)?(_kernel)*__5x_\w+$", "", symbol).replace("_execute_", "_"), 200)
        return name, name
    name = one_line("::".join(names[-2:]) if names[-1] == "kernel" else names[-1], 200)
    if not rest.startswith("I"):
        return name, name
    arguments = _arguments(rest[1:], names)
    if arguments and name in ("Kernel", "Kernel2"):  # CUTLASS launches everything through these.
        return arguments[0], arguments[0]
    if arguments:
        return name, f"{name}<{one_line(','.join(arguments), 200)}>"
    if (wrapped := _WRAPPED.search(symbol)) and (inner := _names(symbol[wrapped.end() :])[0]):
        name = one_line(inner[0], 200)
    return name, f"{name}<#{zlib.crc32(symbol.encode(errors='replace')):08x}>"


def _names(text: str) -> tuple[list[str], str]:
    names = []
    while length := _LENGTH.match(text):
        end = length.end() + int(length[1])
        names.append(text[length.end() : end])
        text = text[end:]
    return names, text


def _arguments(text: str, names: list[str]) -> list[str] | None:
    """None unless they are all plain types and numbers. `S_`, `S0_`... repeat the names met so far."""
    arguments, met = [], list(names)
    while not text.startswith("E"):
        if number := _NUMBER.match(text):
            end = number.end() + int(number[1] or 0)
            met += [text[number.end() : end]] if number[1] else []
            if not (value := _VALUE.match(text, end)):
                return None
            argument, end = ("-" if value[1] else "") + value[2], value.end()
        elif length := _LENGTH.match(text):
            end = length.end() + int(length[1])
            met.append(argument := one_line(text[length.end() : end]).removeprefix("__nv_").lstrip("_"))
        elif (earlier := _EARLIER.match(text)) and (place := int(earlier[1] or "-1", 36) + 1) < len(met):
            argument, end = met[place], earlier.end()
        elif text[:1] in _TYPES:
            argument, end = _TYPES[text[0]], 1
        else:
            return None
        arguments.append(argument)
        text = text[end:]
    return arguments
