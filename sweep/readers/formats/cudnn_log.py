"""Pick what was executed out of cuDNN's API log."""

import re
from dataclasses import replace
from functools import lru_cache

from sweep.cases.entry import Entry
from sweep.readers.formats.cudnn_attention import attention_call, is_attention
from sweep.readers.formats.cudnn_calls import graph_call, legacy_call
from sweep.readers.formats.cudnn_graph import Graph
from sweep.readers.formats.cudnn_other_work import work_of_call, work_of_graph
from sweep.readers.formats.cudnn_record import parse_record
from sweep.readers.formats.not_covered import or_uncovered
from sweep.readers.records import (
    Found,
    Item,
    Reader,
    Reading,
    Remark,
    Uncovered,
    attempt,
    in_layer,
    said_once,
)

_HEADER = re.compile(r"(?:([IWE])! )?CuDNN \(v[^)]{0,30}\) function (\w+)\(\) called")
_UNMARKED_FIELD = re.compile(r"(\W*)(\w[\w=]*: (?:type|location)=.*)", re.DOTALL)
_GRAPH_CALL = "cudnnBackendExecute"
_GRAPH_AS_JSON = "cudnnBackendExecuteGraphVisualize"
"""Follows an execution of attention. Only this record has the axes of the masks, and what is packed."""
_EXECUTIONS = (
    _GRAPH_CALL,
    _GRAPH_AS_JSON,
    "cudnnConvolutionForward",
    "cudnnConvolutionBackwardData",
    "cudnnConvolutionBackwardFilter",
    "cudnnConvolutionBiasActivationForward",
)
"""Other records also print convolutions: ones that never ran, or one of these calls a second time."""
_ECHO = re.compile(r"^ *(?:status: |operation: type=internalType)", re.MULTILINE)
_OPERATION = re.compile(r"CUDNN_BACKEND_OPERATION_(\w+)_DESCRIPTOR")
_HIGH_ADDRESS = re.compile(r"=0x[0-9a-f]+(?=[0-9a-f]{2})")
_FIRST_ADDRESSES = re.compile(r"Uid=[1-4]: location=dev; addr=(\w+);")
_MAX_RECORD_LINES = 20_000


def _as_models(reading: Reading) -> Reading:
    return [in_layer(item) if isinstance(item, Entry) else item for item in reading]


# Both are cached, since a model repeats a few hundred records at every step.
@lru_cache(maxsize=2048)
def _read_convolution(name: str, body: str) -> Reading:
    if _ECHO.search(body):
        return []
    record = parse_record(body)
    reading = (
        or_uncovered(graph_call, record) if name == _GRAPH_CALL else or_uncovered(legacy_call, name, record)
    )
    return _as_models(reading)


@lru_cache(maxsize=512)
def _read_attention(body: str) -> Reading:
    return _as_models(or_uncovered(attention_call, Graph(body)))


def _operations(body: str) -> set[str]:
    return set(_OPERATION.findall(body))


def _holds_attention(body: str) -> bool:
    return is_attention(_operations(body) | ({"EXP"} if "CUDNN_POINTWISE_EXP" in body else set()))


def _is_warm_up(body: str) -> bool:
    """XLA runs each attention plan once as it loads it, with all the tensors at one address."""
    addresses = _FIRST_ADDRESSES.findall(body)
    return len(addresses) == 4 and len(set(addresses)) == 1


class CudnnLogReader(Reader):
    def __init__(self) -> None:
        self._in_log = False
        self._is_unmarked = False
        """A program that takes the log through a callback gets its lines without the `i!`."""
        self._name = ""
        """The call whose record is being gathered, if it is an execution."""
        self._start = 0
        self._body: list[str] = []
        self._awaiting_json = 0
        """Executions of attention whose second record has not come."""
        self._is_warming_up = False
        self._said: set[str] = set()

    def feed(self, number: int, line: str) -> Found | None:
        # A launcher may put a prefix before every line, so the marks are not looked for at its start.
        if self._in_log and "i! " in line:
            return self._gather(line.partition("i!")[2]) if self._name else ()
        if "CuDNN (v" in line and (header := _HEADER.search(line)):
            found = self._close()
            self._in_log, self._is_unmarked = True, not header[1]
            if header[1] in ("I", None) and (header[2] in _EXECUTIONS or work_of_call(header[2])):
                self._name, self._start = header[2], number
            return found
        if self._is_unmarked and (field := _UNMARKED_FIELD.match(line)):
            return self._gather(" " * len(field[1]) + field[2]) if self._name else ()
        return None

    def finish(self) -> Found:
        found = list(self._close())
        if self._awaiting_json > 0:
            found.append(Uncovered("attention that the log does not describe in full", self._awaiting_json))
        return found

    def why_empty(self) -> str | None:
        if not self._in_log:
            return None
        return (
            "it is a cuDNN log in which nothing was executed. Set CUDNN_LOGLEVEL_DBG=3 before the program "
            "starts, and let it run a whole step"
        )

    def _gather(self, text: str) -> Found:
        if text.startswith(" Time:") or len(self._body) > _MAX_RECORD_LINES:
            return self._close()
        self._body.append(text)
        return ()

    def _close(self) -> Found:
        if not self._name:
            return ()
        name, body = self._name, "".join(self._body)
        self._name, self._body = "", []
        if self._is_unmarked and not body:  # a warning or an error, whose header looks like a call's
            return ()
        if name == _GRAPH_AS_JSON:
            return self._attention(body) if _holds_attention(body) else ()
        if "_OPERATION_CONV" in body if name == _GRAPH_CALL else name in _EXECUTIONS:
            # Only an address's last byte matters. Dropping the rest makes repeated calls equal.
            found = attempt(self._start, name, _read_convolution, name, _HIGH_ADDRESS.sub("=0x1", body))
            return said_once(found, self._said)
        return () if _ECHO.search(body[:200]) else self._other_call(name, body)

    def _other_call(self, name: str, body: str) -> Found:
        if what := work_of_call(name):
            return [Uncovered(what)]
        if _holds_attention(body):
            self._awaiting_json += 1
            self._is_warming_up = _is_warm_up(body)
            return ()
        if kinds := _operations(body):
            return [Uncovered(work_of_graph(kinds))]
        cause = "it shows no operations: the record is cut short, or its plan was deserialized"
        return [Remark(self._start, f"{name} skipped: {cause}", lost=1)]

    def _attention(self, body: str) -> Found:
        """What a case leaves out is said once, however often it was called."""
        self._awaiting_json = max(0, self._awaiting_json - 1)
        is_warm_up, self._is_warming_up = self._is_warming_up, False
        found: list[Item] = []
        for item in attempt(self._start, "attention", _read_attention, body):
            if isinstance(item, Remark):
                if item.cause not in self._said:
                    self._said.add(item.cause)
                    found.append(item)
            elif not is_warm_up:
                found.append(item)
            elif isinstance(item, Entry):
                found.append(in_layer(replace(item, calls=None)))
        return found
