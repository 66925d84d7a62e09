"""Read a MIOpenDriver command, as `MIOPEN_ENABLE_LOGGING_CMD=1` prints them."""

import re
from collections.abc import Iterator

from sweep.cases.tensor import Dims
from sweep.cases.values import integer
from sweep.errors import UserError
from sweep.ops.conv.case import output_dims
from sweep.ops.conv.fields import PARSERS
from sweep.ops.conv.imported.operands import convolution, operand
from sweep.readers.formats.case_lines import is_exported
from sweep.readers.formats.counts import repeated, split_count
from sweep.readers.formats.miopen_flags import LONG_NAMES, read_flags, require_expressible, unkept
from sweep.readers.records import Found, Item, Reader, Reading, Remark, attempt

_COMMAND = re.compile(r"(?:MIOpenDriver(?:\.exe)?\s+|^\s*)((?:conv|CBAInfer)\w*)\s+(-.*)")
_DTYPES = {
    **{"conv": "fp32", "convfp16": "fp16", "convbfp16": "bf16", "convfp64": "fp64"},
    **{"convint8": "int8", "convfp8": "fp8_e4m3", "convbfp8": "fp8_e5m2"},
}
_START = re.compile(r"""\S*MIOpen|["']?conv|\w+=""")
_SEPARATOR = re.compile(r"&&|\|\||;")
_MOST_COMMENTS = 10_000
_PASSES = {1: "fwd", 2: "dgrad", 4: "wgrad"}
_TRANSPOSED = {1: "dgrad", 2: "fwd", 4: "wgrad"}


def _read(command: str, flags: dict[str, str], is_search: bool) -> Reading:
    if command not in _DTYPES:
        raise UserError(f"{command} has no case; the subcommands that do are {', '.join(_DTYPES)}")
    require_expressible(flags)

    def number(name: str, low: int = 1) -> int:
        return integer(f"--{name}", flags[name], low)

    def per_axis(name: str, low: int = 1) -> Dims:
        axes = "dhw"[-integer("--spatial_dim", flags["spatial_dim"], 2, 3) :]
        return tuple(number(f"{name}_{axis}", low) for axis in axes)

    if flags["mode"] not in ("conv", "trans"):
        raise UserError(f"--mode takes conv or trans, not {flags['mode']!r}")
    transposed, groups = flags["mode"] == "trans", max(1, number("group_count", 0))
    n, c, k = number("batchsize"), number("in_channels"), number("out_channels")
    if c % groups or k % groups:
        raise UserError(f"--group_count {groups} does not divide the channels {c} and {k}")
    size, taps, stride, dilation = map(per_axis, ("in", "fil", "conv_stride", "dilation"))
    pad, roles = per_axis("pad", 0), ["in", "fil", "out"]
    if transposed:  # its forward pass is the dgrad of the convolution that leads from its output to its input
        axes = zip(size, taps, pad, stride, dilation, per_axis("trans_output_pad", 0), strict=True)
        grown = ((i - 1) * s - 2 * p + d * (f - 1) + 1 + extra for i, f, p, s, d, extra in axes)
        shapes = [(n, k, *grown), (c, k // groups, *taps), (n, c, *size)]
        roles.reverse()
    else:
        if max(dilation) == 1 or max(taps) == 1:  # otherwise the driver ignores the padding mode
            pad = _padding(flags["pad_mode"], pad, size, taps, stride)
        shapes = [(n, c, *size), (k, c // groups, *taps)]
        shapes.append(output_dims(shapes[0], shapes[1], pad, pad, stride, dilation))
    mask = integer("--forw", flags["forw"], 0, 7) or 7
    types = dict.fromkeys(roles, _DTYPES[command])
    if command == "convint8":
        if not mask & 1:
            raise UserError("convint8 has only a forward pass, and --forw leaves that out")
        mask, types["out"] = 1, "int32"
    x, w, y = (
        operand(f"the {role} tensor", dims, PARSERS["layout"](flags[f"{role}_layout"]), types[role])
        for role, dims in zip(roles, shapes, strict=True)
    )
    fields = {"pad": pad, "stride": stride, "dilation": dilation} | ({} if is_search else {"calls": 1})
    return [
        convolution(x, w, y, derived=True, function=function, **fields)
        for bit, function in (_TRANSPOSED if transposed else _PASSES).items()
        if mask & bit
    ]


def _padding(mode: str, given: Dims, size: Dims, taps: Dims, stride: Dims) -> Dims:
    if mode == "same":
        return tuple(max(f - (i % s or s), 0) // 2 for i, f, s in zip(size, taps, stride, strict=True))
    if mode not in ("default", "valid"):
        raise UserError(f"--pad_mode takes default, same or valid, not {mode!r}")
    return given if mode == "default" else (0,) * len(given)


class MiopenReader(Reader):
    def __init__(self) -> None:
        self._open: tuple[int, str] | None = None
        """A command whose last line ended in a backslash."""
        self._told: set[str] = set()
        self._commented: list[tuple[int, str]] = []
        self._has_only_comments = True
        self._why_empty: str | None = None

    def feed(self, number: int, line: str) -> Found | None:
        if self._open:
            number, line = self._open[0], f"{self._open[1]} {line}"
        elif line.lstrip().startswith("#"):
            if len(self._commented) <= _MOST_COMMENTS and _is_command(text := line.lstrip("# \t")):
                self._commented.append((number, text))
                self._why_empty = "its MIOpenDriver commands are all commented out with #"
            return None
        else:
            self._has_only_comments = False
            if not _is_command(line):
                if "MIOpenDriver " in line:
                    self._why_empty = self._why_empty or "none of its MIOpenDriver commands is a convolution"
                return None
        self._open = number, line.rstrip().removesuffix("\\")
        return () if line.rstrip().endswith("\\") else self._close()

    def finish(self) -> Found:
        if not (self._has_only_comments and 0 < len(self._commented) <= _MOST_COMMENTS):
            return self._close()
        note = "the file has nothing but comments, so the MIOpenDriver commands in them are read"
        found = [item for number, text in self._commented for item in self._commands(number, text)]
        return [*found, Remark(self._commented[0][0], note, is_harmless=True)]

    def why_empty(self) -> str | None:
        return self._why_empty

    def _close(self) -> Found:
        command, self._open = self._open, None
        return list(self._commands(*command)) if command else ()

    def _commands(self, number: int, line: str) -> Iterator[Item]:
        count, line = split_count(line, _START)
        is_search = "LogCmdFind" in line
        for match in filter(None, map(_COMMAND.search, _SEPARATOR.split(line))):
            flags = read_flags(match[2])
            found = attempt(number, "MIOpenDriver command", _read, match[1], flags, is_search)
            yield from repeated(number, found, None if is_search else count)
            for flag, sentence, is_harmless in unkept(flags) if match[1] in _DTYPES else ():
                if flag not in self._told:
                    self._told.add(flag)
                    yield Remark(number, sentence, is_harmless)


def _is_command(line: str) -> bool:
    """Lists of problems often leave out the program's name. Then the flags have to tell."""
    if not ("conv" in line or "CBAInfer" in line) or is_exported(line):
        return False
    match = _COMMAND.search(split_count(line, _START)[1].replace("\\", "-"))
    return bool(match and ("MIOpenDriver" in line or len(LONG_NAMES.keys() & match[2].split()) >= 5))
