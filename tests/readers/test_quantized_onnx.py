"""Quantized convolutions in ONNX files, and the activations that are fused into them."""

import random

import pytest

from sweep.ops.one_line import parse_case
from tests.readers.test_onnx import load, model  # noqa: F401

LAYER = "fwd input=2x4x8x8 filter=4x4x3x3 pad=1"
PADS = "<pads=[1,1,1,1]>"
DEQUANTIZED = (
    f"a = DequantizeLinear(x, one, zero)  f = DequantizeLinear<axis=0>(w, each)  c = Conv{PADS}(a, f, b)"
)
QUANTIZED = "y = QuantizeLinear(r, each, zeros)"
LINEAR = f"QLinearConv{PADS}({{}}, one, zero, w, each, zeros, one, zero{{}})"


def graph(nodes, x="int8", w="int8", zero=0):
    constants = (
        f"float one = {{0.5}}, float[4] each = {{1,2,3,4}}, {x} zero = {{{zero}}}, "
        f"{w}[4] zeros = {{0,0,0,0}}, float low = {{0}}, float high = {{6}}"
    )
    return f"({x}[2,4,8,8] x, {w}[4,4,3,3] w, float[4] b, int32[4] i) => (y) <{constants}> {{ {nodes} }}"


@pytest.mark.parametrize(
    ("text", "rest", "told"),
    [
        (graph(f"y = ConvInteger{PADS}(x, w, zero)"), "out_dtype=int32", []),
        (
            graph(f"y = ConvInteger{PADS}(x, w, zero)", "uint8", zero=128),
            "out_dtype=int32",
            ["uint8", "zero points"],
        ),
        (graph("y = " + LINEAR.format("x", "")), "fusion=scale", []),
        (graph("y = " + LINEAR.format("x", ", i")), "fusion=bias_scale", ["a bias in fp32, not int32"]),
        (graph(f"{DEQUANTIZED}  y = Relu(c)"), "out_dtype=fp32 fusion=scale_bias", []),
        (
            graph(f"{DEQUANTIZED}  y = QuantizeLinear(c, one, zero)"),
            "fusion=scale_bias_scale",
            ["whole tensor"],
        ),
        (graph(f"{DEQUANTIZED}  r = Clip(c, low, high)  {QUANTIZED}"), "fusion=scale_bias_relu6_scale", []),
        (graph(f"{DEQUANTIZED}  r = LeakyRelu(c)  {QUANTIZED}"), "fusion=scale_bias_leakyrelu_scale", []),
        (
            graph(f"{DEQUANTIZED}  s = Sigmoid(c)  r = Mul(c, s)  {QUANTIZED}"),
            "fusion=scale_bias_silu_scale",
            [],
        ),
        (
            graph(f'{DEQUANTIZED}  r = Gelu<approximate="tanh">(c)  {QUANTIZED}'),
            "fusion=scale_bias_gelu_scale",
            ["by tanh"],
        ),
        (
            graph(f"{DEQUANTIZED}  s = Add(a, c)  r = Relu(s)  {QUANTIZED}"),
            "fusion=scale_bias_add_relu_scale",
            ["no scale of its own"],
        ),
        (
            graph(f"{DEQUANTIZED}  r = Relu(c)  t = Tanh(r)  {QUANTIZED}"),
            "out_dtype=fp32 fusion=scale_bias",
            [],
        ),
        (graph(f"{DEQUANTIZED}  r = HardSwish(c)  {QUANTIZED}"), "out_dtype=fp32 fusion=scale_bias", []),
    ],
    ids=lambda value: value if len(value) < 60 and isinstance(value, str) else "",
)
def test_each_form_of_int8(load, text, rest, told):  # noqa: F811
    [case], notes = load(text)
    assert parse_case(case) == parse_case(f"{LAYER} dtype=int8 layout=channels_last {rest}")
    assert len(notes.splitlines()) == len(told) and all(phrase in notes for phrase in told)


def test_fp8_between_quantizers(load):  # noqa: F811
    [case], notes = load(graph(f"{DEQUANTIZED}  r = Relu(c)  {QUANTIZED}", "float8e4m3fn", "float8e4m3fn"))
    assert parse_case(case) == parse_case(f"{LAYER} dtype=e4m3 layout=nhwc fusion=scale_bias_relu_scale")
    assert not notes


def test_shapes_are_followed_through_the_runtimes_quantized_operators(load):  # noqa: F811
    nodes = (
        "s = com.microsoft.QLinearAdd(x, one, zero, x, one, zero, one, zero) "
        "t = com.microsoft.QLinearConcat<axis=2>(one, zero, s, one, zero, x, one, zero) "
        "p = com.microsoft.QLinearGlobalAveragePool(t, one, zero, one, zero) "
        f"u = {LINEAR.format('t', '')}  y = {LINEAR.format('p', '')}"
    )
    cases, _ = load(graph(nodes))
    assert [parse_case(case).input for case in cases] == [(2, 4, 16, 8), (2, 4, 1, 1)]


@pytest.mark.parametrize(
    ("text", "what"),
    [
        (graph(f"{DEQUANTIZED}  y = Relu(c)".replace("axis=0", "axis=1")), "scales differ within a sum"),
        (graph(f"{DEQUANTIZED}  y = Relu(c)", "int16"), "in a type that is not"),
        (graph(f"{DEQUANTIZED}  y = Relu(c)", "float8e5m2"), "of fp8_e5m2 with a filter in int8"),
        (graph(f"{DEQUANTIZED}  y = Relu(c)".replace("Conv", "ConvTranspose")), "quantized ConvTranspose"),
    ],
)
def test_other_quantized_layers_are_counted(load, text, what):  # noqa: F811
    cases, notes = load(text)
    assert not cases and "not covered: 1 call of" in notes and what in notes


@pytest.mark.parametrize(
    ("attributes", "fusion", "told"),
    [
        ('activation="Clip", activation_params=[0.0, 6.0]', "bias_relu6", ""),
        ('activation="LeakyRelu", activation_params=[0.1]', "bias_leakyrelu", ""),
        ('activation="Tanh"', "bias_tanh", ""),
        ('activation="HardSigmoid"', "bias", "without the fused HardSigmoid"),
    ],
)
def test_the_runtimes_fused_activations(load, attributes, fusion, told):  # noqa: F811
    nodes = f"y = com.microsoft.FusedConv<pads=[1,1,1,1], {attributes}>(x, w, b)"
    [case], notes = load(graph(nodes, "float", "float"))
    assert parse_case(case) == parse_case(f"{LAYER} fusion={fusion}")
    assert told in notes and bool(told) == bool(notes)


def test_a_damaged_quantized_model_gives_cases_or_an_error(load):  # noqa: F811
    nodes = (
        f"{DEQUANTIZED}  s = Add(a, c)  r = Clip(s, low, high)  {QUANTIZED}  z = {LINEAR.format('y', ', i')}"
    )
    whole, rng, outcomes = model(graph(nodes)), random.Random(0), set()
    names = ["", "x", "w", "b", "i", "one", "each", "zero", "zeros", "low", "a", "c", "s"]
    for _ in range(200):
        damaged = type(whole).FromString(whole.SerializeToString())
        node = rng.choice(damaged.graph.node)
        change = rng.random()
        if change < 0.7:
            node.input[rng.randrange(len(node.input))] = rng.choice(names)
        elif change < 0.8:
            del node.output[:]
        else:
            node.op_type = rng.choice([each.op_type for each in whole.graph.node] + ["Sigmoid", "Swish"])
        cases, notes = load(damaged)
        assert cases or notes
        outcomes.add(len(list(map(parse_case, cases))))
    assert outcomes >= {0, 1, 2}
