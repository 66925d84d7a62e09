"""What to say of a column or a JSON key that no case took. Only harmless ones pass in silence."""

import difflib
import re
import reprlib
from collections.abc import Iterable

from sweep.readers.formats.column_names import folded
from sweep.rows.columns import SHARED_COLUMNS

_HARMLESS_ENDINGS = frozenset(
    word
    for words in (
        "note comment remark description label tag title set suite category source origin url link file",
        "id idx index no number row unnamed owner author date timestamp version commit",
        "gpu device host node status result error verdict passed expected symptom reason",
        "time latency duration runtime elapsed ms msec us µs usec ns sec second speedup throughput bandwidth",
        "flop gflop tflop mflop mac gmac byte kb mb gb kib mib gib workspace percent share utilization",
    )
    for word in words.split()
)
"""The last word of a name says what the column holds: `fwd_time`, but not `time_steps`."""
_OF_A_CASE = re.compile(r"format|layout|type|align|elem|pad|stride|dilat|group|channel|filter|batch|head")
"""Whatever the last word: `format_tag`, `alignment_bytes`, `group number`."""
_OURS = frozenset(folded(name) for group in SHARED_COLUMNS.values() for name in group)
_OFF = r"none|false|no|off|0|-"
_HARMLESS_VALUES = {
    "bias|hasbias|usebias": rf"true|yes|on|1|{_OFF}",  # frameworks add it in a kernel of its own
    "paddingmode|padmode": "zeros?|constant|default",
    "activation(function)?|act|relu|causal|iscausal|depthwise": rf"linear|identity|{_OFF}",
    "alpha": r"1(\.0*)?",
    "beta": r"0(\.0*)?",
    r"(num|n)?param(eter)?s?(count)?": r"[0-9.,]+ ?[kmb]?",
    "numtest|warmup|numinstep|randomseed|iters|iterations": "[0-9]+",
}
_MAY_MEAN = {
    "function": "direction dir op operation pass",
    "layout": "format channelslast",
    "dtype": "type inputtype",
    "out_dtype": "outputtype outtype",
    "calls": "count counts repeat repeats frequency freq times",
    "fusion": "relu",
    "mask": "causal iscausal",
    "groups": "group depthwise",
}


def is_harmless(name: str, value: object) -> bool:
    if isinstance(value, dict):
        return not value
    words, key = re.findall(r"[A-Z]?[a-zµ]+|[A-Z]+", name.replace("FLOP", "flop")), folded(name)
    if not key or key in _OURS:
        return True
    last = words[-1].lower() if words else ""
    if {last, last.removesuffix("s")} & _HARMLESS_ENDINGS and not _OF_A_CASE.search(key):
        return True
    return any(
        re.fullmatch(names, key) and re.fullmatch(values, str(value).lower())
        for names, values in _HARMLESS_VALUES.items()
    )


def hint(name: str, known: Iterable[str]) -> str:
    """`known` are the keys that the record lacks."""
    keys = list(known)
    meant = [key for key, words in _MAY_MEAN.items() if folded(name) in words.split() and key in keys]
    close = meant or difflib.get_close_matches(name.lower()[:80], keys, n=1, cutoff=0.75)
    return f". Did you mean {close[0]}?" if close else ", and the case is wrong if it matters"


def ignored(noun: str, name: str, rest: str) -> str:
    return f"the {noun} {reprlib.repr(name)} is ignored{rest}"
