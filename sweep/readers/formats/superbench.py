"""Read a case of SuperBench's cuDNN benchmark."""

import re
import reprlib
from collections.abc import Iterator, Mapping

from sweep.cases.entry import Entry
from sweep.cases.values import integer
from sweep.errors import UserError
from sweep.ops.conv.fields import PARSERS
from sweep.ops.conv.imported.operands import convolution, operand
from sweep.readers.records import required

_DATA_TYPES = {
    0: "fp32",
    1: "fp64",
    2: "fp16",
    3: "int8",
    4: "int32",
    9: "bf16",
    12: "fp8_e4m3",
    13: "fp8_e5m2",
}
"""By their number in `cudnnDataType_t`."""
KEYS = (
    *("name", "algo", "arrayLength", "convType", "inputType", "mode", "tensorOp", "filterDims"),
    *("inputDims", "inputStride", "outputDims", "outputStride", "padA", "filterStrideA", "dilationA"),
)
_BY_LOWER_CASE = {key.lower(): key for key in KEYS}
_SETTING = re.compile(r"([a-z]+)_(\[[0-9_]*\]|[a-z0-9]+)")
_METRIC = re.compile(r"\bname_cudnnconvolution[\w\[\]]*")


def configs_in_metrics(line: str) -> Iterator[dict[str, object]]:
    """SuperBench's results name each metric after its case: `name_cudnnconvolutionforward_algo_1_...`."""
    for metric in dict.fromkeys(_METRIC.findall(line)):
        settings = _SETTING.findall(metric.removesuffix("_time"))
        yield {_BY_LOWER_CASE.get(key, key): value.replace("_", ",") for key, value in settings}


def entry_of(config: Mapping[str, object]) -> Entry:
    """The case of one JSON object, pinned to its `algo`."""
    function = PARSERS["function"](required(config, "name"))
    dtype = _data_type(config, "inputType")
    source, result = (
        operand(side, required(config, f"{side}Dims"), required(config, f"{side}Stride"), dtype)
        for side in ("input", "output")
    )
    # SuperBench's `input` is whatever the function reads, which for backward data is dy.
    x, y = (result, source) if function == "dgrad" else (source, result)
    rank = len(x.dims) - 2
    if integer("arrayLength", config.get("arrayLength", rank)) != rank:
        raise UserError(f"arrayLength is {config['arrayLength']}, but the input has {rank} spatial dims")
    return convolution(
        x,
        operand("filter", required(config, "filterDims"), "channels_first", dtype),
        y,
        function=function,
        layout="channels_first",
        pad=required(config, "padA"),
        stride=required(config, "filterStrideA"),
        dilation=required(config, "dilationA"),
        mode="cross_correlation" if integer("mode", required(config, "mode"), high=1) else "convolution",
        compute_type=_data_type(config, "convType"),
        # SuperBench's `false` leaves cuDNN's default math on, which allows TF32.
        tensor_op=PARSERS["tensor_op"](required(config, "tensorOp")) or None,
        algo=[config["algo"]] if "algo" in config else [],
    )


def _data_type(config: Mapping[str, object], key: str) -> str:
    number = integer(key, required(config, key))
    if number not in _DATA_TYPES:
        known = ", ".join(f"{code} ({name})" for code, name in _DATA_TYPES.items())
        raise UserError(f"{key} takes {known}, not {reprlib.repr(number)}")
    return _DATA_TYPES[number]
