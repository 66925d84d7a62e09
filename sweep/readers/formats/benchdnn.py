"""Read the convolution descriptors of oneDNN's benchdnn, with the options that stand before them."""

import itertools
import math
import re

from sweep.readers.formats.benchdnn_problem import DEFAULTS, read_problem
from sweep.readers.formats.case_lines import is_exported
from sweep.readers.formats.counts import repeated, split_count
from sweep.readers.records import Found, Item, Reader, Remark, attempt, said_once
from sweep.wording import one_line

_HINT = re.compile(r"[io]c\d|benchdnn")
_OPTIONS_FIRST = re.compile(r"\s*(?:\d+\s+)?--")
_DESCRIPTOR = re.compile(r"(?:(?:g|mb|[io]c|[iokspd][dhw])-?\d+_?){3}")
_START = re.compile(rf"\S*benchdnn|--|{_DESCRIPTOR.pattern}")
_COMMAND = re.compile(r"benchdnn(?:\.exe)? |REPRO:")
_WORD = re.compile(r'(?:[^\s"#`]|"[^"]*"|")+|#')
_OPTION = re.compile(r"--([a-z][\w-]*)(?:=(.*))?")
_LIST_GOES_ON = re.compile(r"(?<=[,+]) ?\\\s*$")
_OLD_NAMES = {"cfg": "dt", "bia_dt": "bia-dt"}
_DRIVERS = frozenset(
    word
    for words in (
        "conv deconv pool ip bnorm gnorm lnorm lrn resampling rnn matmul brgemm binary concat eltwise prelu",
        "reduction reorder shuffle softmax sum zeropad graph",
    )
    for word in words.split()
)
_HARMLESS = frozenset(
    word
    for words in (
        "alg impl skip-impl global-impl global-skip-impl check-ref-impl allow-unimpl allow-enum-tags-only",
        "mode mode-modifier engine verbose canonical summary perf-template mem-check memory-kind stream-kind",
        "cpu-isa-hints ctx-init ctx-exe execution-mode num-streams cold-cache fast-ref fast-ref-gpu",
        "max-ms-per-prb fix-times-per-prb repeats-per-prb buffer-prefix",
        "attr-scratchpad attr-deterministic attr-same-pd-check",
    )
    for word in words.split()
)
"""They say how oneDNN runs, checks or times a problem, and not what the problem is."""
_PLAIN_VALUES = {"attr-fpmath": ("strict", "tf32"), "start": ("0",), "match": (".*",)}
_MAX_COMBINATIONS = 1000


class BenchdnnReader(Reader):
    def __init__(self) -> None:
        self._reset()
        self._driver = "conv"
        self._unfinished = ""
        self._said: set[str] = set()
        self._why_empty: str | None = None

    def _reset(self) -> None:
        self._options = dict(DEFAULTS)
        self._untold: dict[str, str] = {}
        """Options in force that no case has, until a descriptor shows that the text is benchdnn's."""

    def feed(self, number: int, line: str) -> Found | None:
        if self._unfinished:
            line, self._unfinished = self._unfinished + line.lstrip(), ""
        if not (_HINT.search(line) or ("--" in line and _OPTIONS_FIRST.match(line))) or is_exported(line):
            return None
        if goes_on := _LIST_GOES_ON.search(line):
            self._unfinished = line[: goes_on.start()]
            return None
        count, line = split_count(line, _START)
        found: list[Item] = []
        words = _WORD.findall(line)
        if "#" in words:
            if any(map(_DESCRIPTOR.match, words[words.index("#") :])):
                self._why_empty = "its benchdnn descriptors are all commented out with #"
            words = words[: words.index("#")]
        for word in words:
            if option := _OPTION.fullmatch(word):
                found += self._set(number, option[1], (option[2] or "").strip("'\""))
            elif _DESCRIPTOR.match(word := word.strip("'\"") if word[0] in "'\"" else word):
                found += self._cases(number, word)
            elif _COMMAND.search(f"{word} "):  # a command starts afresh; a batch file's lines do not
                self._reset()
                self._driver = "conv"
        return repeated(number, found, count) or None

    def why_empty(self) -> str | None:
        return self._why_empty

    def _set(self, number: int, key: str, value: str) -> Found:
        key = _OLD_NAMES.get(key, key)
        if key == "reset":
            self._reset()
        elif key in _DRIVERS:
            self._driver = key
        elif key == "batch" and re.search(r"[a-zA-Z]", value):
            return [Remark(number, f"benchdnn's --batch={value} is not followed: name that file too", lost=1)]
        elif key in DEFAULTS:
            self._options[key] = value
        elif set(value.split(",")) <= {"", *_PLAIN_VALUES.get(key, ())} and (value or "attr-" in key):
            self._untold.pop(key, None)
        elif key not in _HARMLESS:
            self._untold[key] = one_line(f"--{key}={value}".rstrip("="), 80)
        if key in ("conv", "attr-post-ops", "stag"):
            self._why_empty = self._why_empty or "it has benchdnn's options, but no convolution's descriptor"
        return ()

    def _cases(self, number: int, descriptor: str) -> Found:
        if not self._driver.endswith("conv"):
            self._why_empty = f"its benchdnn problems are for --{self._driver}, and are no convolutions"
            return ()
        lists = [
            dict.fromkeys(item or DEFAULTS[key] for item in value.split(","))
            for key, value in self._options.items()
        ]
        if math.prod(map(len, lists)) > _MAX_COMBINATIONS:
            cause = f"over {_MAX_COMBINATIONS:,} combinations of options"
            return [Remark(number, f"benchdnn descriptor skipped: {cause}", lost=1)]
        found: list[Item] = []
        for values in itertools.product(*lists):
            options = dict(zip(self._options, values, strict=True))
            read = attempt(number, "benchdnn descriptor", read_problem, descriptor, self._driver, options)
            found += said_once(read, self._said)
        for option in self._untold.values():
            found.append(Remark(number, f"benchdnn's {option} is ignored: the cases run without it"))
        self._untold = {}
        return found
