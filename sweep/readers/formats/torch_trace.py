"""Read the trace that torch.profiler exports."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any, TextIO

import ijson

from sweep.cases.tensor import Dims
from sweep.errors import UserError
from sweep.readers.aten import operators
from sweep.readers.aten.convolution import ConvCall, ConvLayer
from sweep.readers.aten.operators import ConvBackward, ConvFused, Operator
from sweep.readers.aten.recorded_inputs import RecordedInputs
from sweep.readers.aten.tally import Tally
from sweep.readers.aten.timeline import Moment, Timeline
from sweep.readers.records import Item, Remark
from sweep.readers.text_file import start_of
from sweep.wording import count, one_line

_START = re.compile(r'(?s)\s*\{.*"(?:traceEvents|deviceProperties|distributedInfo)"\s*:')
_MODULE = "nn.Module: "
_QUANTIZED = ("quantized::conv1d", "quantized::conv1d_relu", "quantized::conv2d", "quantized::conv2d_relu")


def is_trace(start: str) -> bool:
    return _START.match(start) is not None


def read_trace(text: TextIO) -> Iterator[Item]:
    trace, events = _Trace(lists_gpu='"computeMajor"' in start_of(text)), 0
    for event in _events(text):
        if isinstance(event, Remark):
            trace.forget_open_convolution()
            yield Remark(
                None, f"the trace is cut off or damaged after {count(events, 'event')}{event.cause}", lost=1
            )
        elif isinstance(event, dict):
            events += 1
            trace.add(event)
    yield from trace.items()


def _events(text: TextIO) -> Iterator[object]:
    # Not `text.buffer`: the parser stops at a byte order mark, and at a kernel's name that is not UTF-8.
    stream = SimpleNamespace(read=lambda size: text.read(size).encode())
    try:
        yield from ijson.items(stream, "traceEvents.item", buf_size=8192)
    except Exception as error:  # The parser and each decompressor have their own.
        cause = one_line(str(error).partition("\n")[0], 100)
        yield Remark(None, f" ({cause}), so calls may be missing. Export it again, with fewer steps")


def _time(event: Mapping[str, Any], key: str) -> float:
    try:
        return float(event[key])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UserError(f'its "{key}" is missing or no number') from None


def _start(event: Mapping[str, Any]) -> Moment:
    return Moment(sys.intern(f"{event.get('pid')} {event.get('tid')}"), _time(event, "ts"))


class _Trace:
    """Keeps a few numbers for each call and each module, and nothing of the other events."""

    def __init__(self, lists_gpu: bool) -> None:
        self._lists_gpu = lists_gpu
        self._has_operators = self._used_cpu = self._used_cudnn = False
        self._graph_launches = 0
        self._tally, self._timeline = Tally(), Timeline()
        self._skipped = Counter[str]()
        self._convolutions = Counter[ConvLayer]()
        """Forward calls, on any backend."""
        self._open_convolution: ConvLayer | None = None
        self._distinct: dict[tuple[Operator, Dims | None], tuple[Operator, Dims | None]] = {}
        self._calls: list[tuple[Operator, Dims | None]] = []
        self._moments: list[Moment] = []

    def add(self, event: Mapping[str, Any]) -> None:
        name, args = str(event.get("name")), event.get("args")
        try:
            if name.startswith("aten::"):
                self._has_operators = True
                self._add_operator(name, event, args if isinstance(args, dict) else {})
            elif name in _QUANTIZED and self._lists_gpu:
                self._tally.uncovered["quantized convolution, whose filter is not in the trace"] += 1
            elif name.startswith(_MODULE):
                self._timeline.add_module(_start(event), _time(event, "dur"), name.removeprefix(_MODULE))
            elif name in operators.NODES and isinstance(args, dict):
                self._timeline.add_node(_start(event), _time(event, "dur"), str(args.get("Sequence number")))
            elif name.startswith(("cudaGraphLaunch", "cuGraphLaunch")):
                self._graph_launches += 1
        except UserError as error:
            self._skipped[str(error)] += 1

    def forget_open_convolution(self) -> None:
        """Where a trace is cut off, the event that names the last convolution's backend may be lost."""
        if self._open_convolution:
            self._convolutions -= Counter([self._open_convolution])

    def _add_operator(self, name: str, event: Mapping[str, Any], args: Mapping[str, Any]) -> None:
        family = name.removesuffix("_backward")
        is_cudnn = "cudnn" in name and name not in operators.NO_WORK
        self._used_cudnn |= is_cudnn
        self._used_cpu |= name in operators.ON_CPU
        if name in operators.WITH_SEQUENCE_NUMBER and "Sequence number" in args:
            dims = RecordedInputs(args).tensor(0).dims
            self._timeline.add_forward(_start(event), str(args["Sequence number"]), dims)
        if name in operators.COVERED:
            inputs, start = RecordedInputs(args), _start(event)
            call = operators.COVERED[name](inputs), operators.forward_dims(name, inputs)
            self._calls.append(self._distinct.setdefault(call, call))
            self._moments.append(start)
        elif name == "aten::_convolution":
            self._open_convolution = operators.any_convolution(RecordedInputs(args))
            self._convolutions[self._open_convolution] += 1
        elif name in operators.CUMULATIVE_LENGTHS:
            if RecordedInputs(args).optional_tensor(operators.CUMULATIVE_LENGTHS[name]):
                self._tally.uncovered["attention over sequences whose lengths are not in the trace"] += 1
        elif family in operators.OTHER_ATTENTION:
            self._tally.elsewhere[operators.OTHER_ATTENTION[family]] += 1
        elif is_cudnn:
            self._tally.uncovered[operators.UNCOVERED.get(family) or one_line(name, 80)] += 1

    def items(self) -> Iterator[Item]:
        if self._used_cpu and not self._used_cudnn:
            yield Remark(
                None,
                "the model ran on a CPU, or with cuDNN turned off. Trace it on an NVIDIA GPU, or use "
                "sweep.capture, which needs none",
            )
            return
        for cause, events in self._skipped.items():
            yield Remark(None, f"{count(events, 'event')} skipped: {cause}", lost=events)
        if self._graph_launches:
            yield Remark(
                None,
                f"a CUDA graph was launched {count(self._graph_launches, 'time')}, and a trace does not show "
                "the operators in one. Trace a step without CUDA graphs",
                lost=self._graph_launches,
            )
        self._count_calls()
        found = list(self._tally.items())
        yield from found
        if not self._has_operators:
            yield Remark(None, "the trace has no PyTorch operators. Record it with ProfilerActivity.CPU too")
        elif not (found or self._skipped):
            yield Remark(None, "the trace has no convolution or attention that ran through cuDNN")

    def _count_calls(self) -> None:
        """A backward convolution goes where its forward one went. Without that one, the rules decide."""
        tally = self._tally
        tf32 = {call.layer: call.allow_tf32 for call, _ in self._distinct if isinstance(call, ConvCall)}
        usual_tf32 = any(tf32.values()) or not tf32
        may_use_cudnn = self._used_cudnn or (self._lists_gpu and not self._convolutions)
        for layer, calls in self._convolutions.items():
            if layer not in tf32:
                tally.elsewhere[layer.why_not_cudnn() or "convolution"] += calls
        names = self._timeline.layers(self._moments, [dims for _, dims in self._calls])
        for index in sorted(range(len(names)), key=lambda index: self._moments[index].time):
            call, name = self._calls[index][0], names[index]
            if isinstance(call, ConvFused):
                call = ConvCall(call.layer, "fwd", usual_tf32, call.steps)
            if not isinstance(call, ConvBackward):
                tally.calls[call, name] += 1
                continue
            layer = call.layer
            is_expected = may_use_cudnn and layer not in self._convolutions and not layer.why_not_cudnn()
            for function in call.functions:
                if layer in tf32 or is_expected:
                    tally.calls[ConvCall(layer, function, tf32.get(layer, usual_tf32)), name] += 1
                else:
                    tally.elsewhere[layer.why_not_cudnn() or "convolution"] += 1
