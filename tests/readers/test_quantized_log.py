"""8-bit types, fused steps, alpha and beta in cuDNN's log."""

import lzma
import re
from pathlib import Path

import pytest

from sweep.ops.conv.fusion import operations_of, steps_of
from sweep.ops.one_line import parse_case
from tests.ops.conv.drawn import drawn_chains
from tests.readers import samples as s
from tests.readers.damage import share_that_gives_cases, with_other_words
from tests.readers.samples import LAYER, execution, graph_conv, graph_pointwise, legacy_call

RECORDED = lzma.decompress((Path(__file__).parent / "recorded/quantized.log.xz").read_bytes()).decode()
"""The distinct executions that cuDNN 9.19 logged for a sweep through both APIs, on a Hopper GPU."""
RAN = "input=2x64x14x14 filter=64x64x3x3 pad=1"
CONV = graph_conv(virtual="true")
BIAS = s.graph_tensor("bDesc", "[1,16,1,1]", "[16,1,16,16]", 10)
RESIDUAL = s.graph_tensor("bDesc", s.Y, s.Y_LAST, 11)
SCALAR = s.graph_tensor("bDesc", "[1,1,1,1]", "[1,1,1,1]", 12, alignment=4)
TYPES = {"fp16": "HALF", "bf16": "BFLOAT16", "fp32": "FLOAT", "fp64": "DOUBLE"}
MODES = {
    "relu": ("RELU_FWD", {}),
    "relu6": ("RELU_FWD", {"ReluUpperClip": 6}),
    "leakyrelu": ("RELU_FWD", {"ReluUpperClip": "1.79769e+308", "ReluLowerClipSlope": 0.01}),
    "silu": ("SWISH_FWD", {}),
}


def cases_of(lines):
    return {parse_case(line) for line in lines}


def weighted(operation, alpha1=1, alpha2=1):
    for name, value in (("alpha1", alpha1), ("alpha2", alpha2)):
        operation = operation.replace(f"{name}: type=int; val=1;", f"{name}: type=int; val={value};")
    return operation


def chain(*operations):
    """Each is a mode, and then perhaps its second input, its settings and its weights."""
    texts = []
    for place, (mode, *rest) in enumerate(operations):
        side, settings, weights = (*rest, *("", {}, ())[len(rest) :])
        virtual = str(place < len(operations) - 1).lower()
        text = graph_pointwise(mode, 3 if place == 0 else 99 + place, 100 + place, side, virtual, **settings)
        texts.append(weighted(text, *weights))
    return execution(CONV, *texts)


def fused_call(mode="RELU", alpha1=1, alpha2=0, bias="HALF"):
    sides = s.legacy_tensor("zDesc", s.Y, strideA=s.Y_LAST)
    sides += s.legacy_tensor("biasDesc", "[1,16,1,1]", strideA="[16,1,1,1]").replace("HALF", bias)
    activation = s.block("activationDesc", "a", s.values(coef=6, mode=f"CUDNN_ACTIVATION_{mode} (1)"))
    return legacy_call(
        "BiasActivationForward", more=s.values(alpha1=alpha1, alpha2=alpha2) + sides + activation
    )


def test_a_real_log_reads_back_as_the_cases_that_ran(read):
    ran = [
        f"fwd {RAN} dtype=int8 layout=channels_last out_dtype=int32",
        *(
            f"fwd {RAN} dtype=int8 layout=channels_{layout} fusion={fusion} alpha=0.25 beta=0.5"
            for layout in ("last", "by_4", "by_32")
            for fusion in ("none", "bias_relu")
        ),
        *(
            f"fwd {RAN} dtype=int8 layout=channels_by_4 {rest}"
            for rest in ("", "alpha=0.25", "alpha=0.002", "out_dtype=fp32", "fusion=bias")
        ),
        *(
            f"fwd {RAN} dtype=int8 layout=channels_by_4 fusion={rest}"
            for rest in ("bias_relu alpha=0.25", "add_bias_relu", "add_bias_relu alpha=0.002")
        ),
        *(
            f"fwd {RAN} dtype={dtype} layout=channels_last fusion=scale_bias_{activation}_scale"
            for dtype, activation in (("int8", "silu"), ("int8", "relu6"), ("fp8_e4m3", "relu"))
        ),
        *(
            f"fwd {RAN} dtype={dtype} layout=channels_last fusion={fusion}"
            for dtype in ("fp32", "bf16")
            for fusion in ("none", "bias_relu6", "bias_leakyrelu", "bias_silu", "bias_gelu")
        ),
        *(f"fwd {RAN} dtype=fp16 fusion={fusion}" for fusion in ("none", "bias_relu6")),
        *(
            f"{function} {RAN} {rest}"
            for function in ("fwd", "dgrad", "wgrad")
            for rest in ("dtype=fp32 alpha=-0.3 beta=0.5", "dtype=fp16 layout=nhwc alpha=0.5 beta=1")
        ),
        *(f"fwd {RAN} dtype=fp16 layout=nhwc alpha=0.5 beta=2 fusion={f}" for f in ("none", "bias_relu")),
        "fwd input=8x64x56x56 filter=64x64x3x3 pad=1 dtype=fp16 layout=channels_last",
    ]
    assert cases_of(read(RECORDED)) == cases_of(ran)


def logged(case):
    """As the graph API would log it."""

    def type_name(dtype):
        return f"CUDNN_DATA_{TYPES.get(dtype, dtype.upper())} (0)"

    def listed(values):
        return str(list(values)).replace(" ", "")

    uids = {}

    def tensor(name, role):
        found, lanes = case.operands.get(role, case.operands["y"]), case.lanes(role)
        dims = found.dims[0], found.dims[1] // lanes, *found.dims[2:]
        fields = s.values(
            type=type_name(found.dtype),
            dimA=listed(dims),
            strideA=listed(step // lanes for step in found.strides),
            **({"vectCount": lanes, "vectDim": 1} if lanes > 1 else {}),
            uid=uids.setdefault(role, len(uids)),
            isVirtual=str(role not in case.operands).lower(),
        )
        return s.block(name, "CUDNN_BACKEND_TENSOR_DESCRIPTOR", fields)

    first, *steps = operations_of(case.fusion)
    window = {
        "lowerPadA": case.pad,
        "upperPadA": case.pad_post,
        "strideA": case.stride,
        "dilationA": case.dilation,
    }
    conv = s.values(computeType=type_name(case.compute_type), mode="CUDNN_CROSS_CORRELATION (1)")
    kind = {"fwd": "FORWARD", "dgrad": "BACKWARD_DATA", "wgrad": "BACKWARD_FILTER"}[case.function]
    operations = [
        s.block(
            "operation",
            f"CUDNN_BACKEND_OPERATION_CONVOLUTION_{kind}_DESCRIPTOR",
            *map(tensor, ("xDesc", "wDesc", "yDesc"), (*first.inputs, first.output)),
            s.block("convDesc", "c", conv, s.values(**{key: listed(v) for key, v in window.items()})),
            s.values(alpha=case.alpha, beta=case.beta),
        )
    ]
    for node in steps:
        mode, settings = MODES.get(node.kind, (node.kind.upper() + "_FWD" * (not node.side), {}))
        parts = map(tensor, ("yDesc", "xDesc", "bDesc"), (node.output, *node.inputs))
        how = s.block("pwDesc", "p", s.values(mode=f"CUDNN_POINTWISE_{mode}", **settings))
        operations.append(s.block("operation", "CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR", how, *parts))
    return execution(*operations)


def test_drawn_cases_read_back_from_their_logs(read):
    checked = 0
    for case in drawn_chains(150):
        looks_like_bias = set(case.output[2:]) == {1} and case.output[0] == 1
        if looks_like_bias or steps_of(case.fusion)[:2] == ("add", "bias"):
            continue
        [found] = cases_of(read(logged(case)))
        same = ("function", "dtype", "out_dtype", "fusion", "alpha", "beta", "pad", "stride")
        assert [getattr(found, key) for key in same] == [getattr(case, key) for key in same]
        for role in "xwy":
            ours, theirs = (each.tensors[role] for each in (found, case))
            assert ours.dims == theirs.dims
            assert all(
                n == 1 or a == b for n, a, b in zip(ours.dims, ours.strides, theirs.strides, strict=True)
            )
        checked += 1
    assert checked > 120


@pytest.mark.parametrize(
    ("log", "rest"),
    [
        (chain(("ADD", RESIDUAL), ("ADD", BIAS), ("RELU_FWD",)), "fusion=bias_add_relu"),
        (chain(("ADD", RESIDUAL), ("ADD", BIAS), ("TANH_FWD",)), "fusion=add_bias_tanh"),
        (chain(("ADD", RESIDUAL, {}, (0.5, 1)), ("ADD", BIAS)), "fusion=add_bias alpha=0.5"),
        (chain(("ADD", RESIDUAL, {}, (0.5, 2)), ("ADD", BIAS)), "fusion=bias alpha=0.5 beta=2"),
        (chain(("ADD", RESIDUAL, {}, (1, 0)), ("ADD", BIAS), ("RELU_FWD",)), "fusion=bias_relu"),
        (chain(("ADD", BIAS), ("ADD", RESIDUAL, {}, (1, 3))), "fusion=bias beta=3"),
        (chain(("RELU_FWD",), ("IDENTITY",), ("ADD", RESIDUAL)), "fusion=relu_add"),
        (fused_call("CLIPPED_RELU"), "fusion=bias_relu6"),
        (fused_call("SIGMOID", alpha2=1), "fusion=add_bias_sigmoid"),
        (fused_call(alpha1=0.5, alpha2=1), "fusion=add_bias_relu alpha=0.5"),
        (fused_call(alpha2=-2), "fusion=bias_relu beta=-2"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_weights_become_alpha_and_beta_and_steps_keep_their_order(read, log, rest):
    assert cases_of(read(log)) == {parse_case(f"fwd {LAYER} {rest}")}


def test_the_weights_follow_their_inputs_whichever_is_the_convolutions(read):
    add = weighted(graph_pointwise("ADD", 3, 4, RESIDUAL, "false"), 2, 0.5)
    swapped = add.replace("xDesc", "_").replace("bDesc", "xDesc").replace("_:", "bDesc:")
    assert cases_of(read(execution(CONV, swapped))) == {parse_case(f"fwd {LAYER} alpha=0.5 beta=2")}


AMAX = s.block(
    "operation",
    "CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR",
    s.block("reductionDesc", "r", s.values(mode="CUDNN_REDUCE_TENSOR_AMAX (4)")),
    SCALAR.replace("bDesc", "yDesc"),
)
E4M3 = execution(graph_conv()).replace("HALF", "FP8_E4M3")


@pytest.mark.parametrize(
    ("log", "changes", "told"),
    [
        (chain(("MUL", SCALAR)), "fusion=scale", "a scale for each channel, not one for the whole tensor"),
        (chain(("DIV", BIAS)), "fusion=scale", "not one that divides"),
        (chain(("ADD", BIAS.replace("HALF", "FLOAT"))), "fusion=bias", "a bias in fp16, not fp32"),
        (chain(("ADD", BIAS, {}, (1, 2))), "fusion=bias", "the weight 2 of its bias"),
        (chain(("RELU_FWD",), ("ADD", RESIDUAL, {}, (1, 2))), "fusion=relu_add", "weight 2 of its residual"),
        (chain(("RELU_FWD",), ("ADD", BIAS, {}, (2, 1))), "fusion=relu_bias", "weight 2 before"),
        (chain(("GELU_APPROX_TANH_FWD",)), "fusion=gelu", "not its approximation by tanh"),
        (chain(("RELU_FWD", "", {"ReluUpperClip": 20})), "fusion=relu6", "not a clip to 0 and 20"),
        (execution(graph_conv(), AMAX), "", "without its amax output"),
        (fused_call(alpha1="0.000000"), "fusion=bias_relu", "without its alpha of 0"),
        (fused_call(bias="FLOAT"), "fusion=bias_relu", "a bias in fp16, not fp32"),
        (E4M3.replace("E4M3", "E5M2", 1), "dtype=e5m2 out_dtype=e4m3", "though one is fp8_e4m3"),
        (E4M3.replace("DATA_FLOAT", "DATA_FAST_FLOAT_FOR_FP8"), "dtype=e4m3", "not FAST_FLOAT_FOR_FP8"),
        (legacy_call().replace("HALF", "UINT8").replace("FLOAT", "INT32"), "dtype=int8", "not uint8"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_the_nearest_case_is_kept_and_the_difference_told_once(scan, log, changes, told):
    lines, [message] = scan(log * 2)
    layer = LAYER.replace("dtype=fp16", "") if "dtype" in changes else LAYER
    assert cases_of(lines) == {parse_case(f"fwd {layer} {changes}")}
    assert "calls=2" in lines[0] and told in message


def recorded(*marks):
    return next(text for text in re.split(r"(?m)^(?=I! )", RECORDED) if all(mark in text for mark in marks))


def test_a_filter_that_was_reordered_is_told(scan):
    log = recorded("INT8x32", "ConvolutionForward").replace(
        "reorderType: type=int; val=0", "reorderType: type=int; val=1"
    )
    [line], [message] = scan(log)
    assert "channels_by_32" in line and "reordered beforehand" in message


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (chain(("MUL", RESIDUAL)), "not one value for each channel"),
        (chain(("ADD", RESIDUAL.replace(s.Y_LAST, "[480,30,6,1]"))), "nor laid out like"),
        (chain(*[("TANH_FWD",)] * 9), "the most is 8"),
        (execution(graph_conv("BACKWARD_DATA"), graph_pointwise("TANH_FWD", 1, 4)), "a backward convolution"),
        (
            re.sub(r"(vectCount: .*val=)4", r"\g<1>8", recorded("vectCount")),
            "vectors of 8",
        ),
        (re.sub(r"(vectDim: .*val=)1", r"\g<1>2", recorded("vectCount")), "another axis"),
        (
            recorded("INT8x4", "ConvolutionForward")
            .replace("INT8x4", "INT8", 1)
            .replace("[2,16,", "[2,64,", 1),
            "channels in a vector",
        ),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_what_has_no_nearest_case_says_why(refusal, log, cause):
    assert cause in refusal(log)


@pytest.mark.parametrize("marks", [("vectCount", "RELU_FWD"), ("INT8x32", "BiasAct"), ("POINTWISE_MUL",)])
def test_a_damaged_record_gives_a_case_or_an_error(tmp_path, marks):
    text = recorded(*marks)
    assert 0.1 < share_that_gives_cases(tmp_path / "log", lambda rng: with_other_words(text, rng), 120) < 1
