"""Read the `ConvolutionParams` that PyTorch prints with a cuDNN error."""

import re
from typing import Any

from sweep.cases.entry import Entry
from sweep.cases.values import integers
from sweep.errors import UserError
from sweep.ops.conv.case import FUNCTIONS, Convolution
from sweep.ops.conv.imported.operands import Operand, alignment_of, convolution, filter_layout, operand
from sweep.readers.formats.case_lines import is_exported
from sweep.readers.formats.pytorch_snippet import Snippets
from sweep.readers.records import Found, Reader, Reading, attempt

_START = re.compile(r"ConvolutionParams(?:\s|\\n)*(?:[\"',]*$|memory_format|data_type)")
_KEYS = (
    *("memory_format", "data_type", "padding", "stride", "dilation", "groups", "deterministic", "allow_tf32"),
    *("type", "nbDims", "dimA", "strideA", "tensor_format"),
)
_SETTING = re.compile(r"(?<!\S)([a-zA-Z]\w*) = \S")
_INDENTED_SETTING = re.compile(r"(?:^\s+|\s\s)[a-zA-Z]\w* = \S")
_PART = re.compile(
    rf"\b(?:{'|'.join(_KEYS)}) = "
    r"|\b(?:input|output|weight|grad_\w+): (?:\w+Descriptor|0x|0\b)|[Pp]ointer addresses:| algorithm: "
)
_SECTION = re.compile(r"\b(input|output|weight): (?:Tensor|Filter)Descriptor")
_PASSES = {
    "fwd": r"Forward algorithm",
    "dgrad": r"Backward data algorithm|grad_input:",
    "wgrad": r"Backward filter algorithm|grad_weight:",
}
_PATIENCE = 10
"""Lines of other text after which a dump is taken to be over."""
_MAX_LINES = 100


def _value(text: str, section: str, key: str) -> str:
    match = re.search(rf"\b{key} = (\[[^\]\n]*\]|\d[\d, ]*|\w+)", text)
    if not match:
        raise UserError(f"{section} has no {key}")
    return match[1].strip(", ")


def _tensor(name: str, text: str, layout: str | None = None) -> Operand:
    strides = layout or _value(text, name, "strideA")
    return operand(name, _value(text, name, "dimA"), strides, _value(text, name, "type"))


def _read(dump: str) -> Reading:
    params, *parts = _SECTION.split(dump)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    for name in ("input", "output", "weight"):
        if name not in sections:
            raise UserError(f"the descriptor of its {name} is missing")
    layout = filter_layout(_value(sections["weight"], "weight", "tensor_format"))
    x, y = _tensor("input", sections["input"]), _tensor("output", sections["output"])
    w = _tensor("weight", sections["weight"], layout)
    # These always have three entries, whatever the number of spatial dims.
    window: dict[str, Any] = {
        field: integers(key, _value(params, "it", key))[: len(x.dims) - 2]
        for field, key in (("pad", "padding"), ("stride", "stride"), ("dilation", "dilation"))
    }
    addresses = re.findall(r"\b(?:grad_)?(?:input|output|weight): (0x[0-9a-f]+)", dump)
    functions = [function for function, trailer in _PASSES.items() if re.search(trailer, dump)]
    settings = _SETTING.findall(dump.partition("ointer addresses:")[0])
    unknown = ", ".join(key for key in dict.fromkeys(settings) if key not in _KEYS)
    entries = [
        convolution(
            x,
            w,
            y,
            function=function,
            layout=layout,
            groups=_value(params, "it", "groups"),
            tensor_op=not (x.dtype == "fp32" and re.search(r"allow_tf32 = (?:false|0)", params)),
            alignment=alignment_of(int(address, 16) for address in addresses),
            calls=1,
            **window,
        )
        for function in functions or FUNCTIONS
    ]
    return (
        [*entries, f"kept without {unknown}, and the case is wrong if that matters"] if unknown else entries
    )


class PytorchReader(Reader):
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._start = self._foreign = 0
        self._snippets = Snippets()

    def feed(self, number: int, line: str) -> Found | None:
        if "torch." in line and not is_exported(line):
            self._snippets.feed(number, line)
        if "ConvolutionParams" in line and (start := _START.search(line)) and not _is_listed_case(line):
            found = self._close()
            self._lines, self._start, self._foreign = [line[start.start() :]], number, 0
            return found
        if not self._lines:
            return None
        is_part = _PART.search(line) or (not self._foreign and _INDENTED_SETTING.search(line))
        if self._foreign < _PATIENCE and is_part:
            self._lines.append(line)
            return self._close() if " algorithm: " in line or len(self._lines) > _MAX_LINES else ()
        self._foreign += 1
        return None

    def finish(self) -> Found:
        return [*self._close(), *self._snippets.without_a_dump()]

    def why_empty(self) -> str | None:
        return f"the ConvolutionParams of line {self._start} have no values" if self._start else None

    def _close(self) -> Found:
        # An exception's repr, as in a notebook, has its line ends escaped.
        dump, self._lines = "".join(self._lines).replace("\\n", "\n"), []
        found = attempt(self._start, "ConvolutionParams", _read, dump) if _PART.search(dump) else ()
        if found and isinstance(found[0], Entry) and isinstance(case := found[0].case, Convolution):
            self._snippets.dumped.add((case.input, case.filter))
        return found


def _is_listed_case(line: str) -> bool:
    """Its layer may have any name."""
    return " name=" in line or is_exported(line)
