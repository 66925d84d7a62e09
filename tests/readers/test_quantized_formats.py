"""8-bit types, fused steps, alpha and beta in the formats other than cuDNN's log and ONNX."""

import json

import pytest

from sweep.ops.one_line import parse_case
from tests.readers import samples as s
from tests.readers.damage import share_that_gives_cases, with_another_value, with_other_words
from tests.readers.test_frontend import bits
from tests.readers.test_torch_trace import trace
from tests.readers.test_xla import W, X, Y, call

LAYER = s.LAYER.replace(" dtype=fp16", "")
SMALL = "input=2x8x9 filter=4x8x3"
F8 = [text.replace("f16", "f8e4m3fn") for text in (Y, X, W)]
VECTORS = (
    "(s8[2,1,8,8,32]{4,3,2,1,0}, u8[0]{0}) custom-call(s8[2,2,10,10,32]{4,3,2,1,0}, "
    "s8[32,2,3,3,32]{4,3,2,1,0}, f32[32]{0}), window={size=3x3}, dim_labels=bf01?_oi01?->bf01?, "
    'custom_call_target="__cudnn$convBiasActivationForward", backend_config={"activation_mode":"kRelu",'
    '"conv_result_scale":0.25,"reordered_int8_nchw_vect":false}\n'
)
BY_32 = "fwd input=2x64x10x10 filter=32x64x3x3 dtype=int8 layout=channels_by_32 fusion=bias_relu alpha=0.25"


@pytest.fixture
def check(scan):
    """That a text gives these cases, and one message with each of the phrases."""

    def check(text, cases, *told):
        lines, messages = scan(text)
        expected = [cases] if isinstance(cases, str) else cases
        assert list(map(parse_case, lines)) == list(map(parse_case, expected))
        assert len(messages) == len(told), messages
        assert all(any(phrase in message for message in messages) for phrase in told), messages

    return check


def fused_xla(*sides, **config):
    return call("BiasActivationForward", Y, X, W, "f16[16]{0}", *sides, config=json.dumps(config))


def xla_graph(nodes, *operands):
    return call(
        "ForwardGraph", *F8, *operands, config=json.dumps({"serialized_graph": f"1:[f32]conv();{nodes}"})
    )


@pytest.mark.parametrize(
    ("text", "rest", "told"),
    [
        (
            call("Forward", Y.replace("f16", "f32"), *(t.replace("f16", "s8") for t in (X, W))),
            "dtype=int8 out_dtype=fp32",
            [],
        ),
        (fused_xla(activation_mode="kRelu6"), "dtype=fp16 fusion=bias_relu6", []),
        (fused_xla(activation_mode="5"), "dtype=fp16 fusion=bias_tanh", []),
        (fused_xla(activation_mode="kSigmoid"), "dtype=fp16 fusion=bias_sigmoid", []),
        (fused_xla(activation_mode="kGeluExact"), "dtype=fp16 fusion=bias_gelu", []),
        (
            fused_xla(activation_mode="kLeakyRelu", leakyrelu_alpha=0.2),
            "dtype=fp16 fusion=bias_leakyrelu",
            [],
        ),
        (fused_xla(activation_mode="kReluX"), "dtype=fp16 fusion=bias_relu6", ["kReluX"]),
        (
            fused_xla(Y, conv_result_scale=2, side_input_scale=0.5),
            "dtype=fp16 fusion=bias alpha=2 beta=0.5",
            [],
        ),
        (fused_xla(Y, conv_result_scale=2, side_input_scale=1), "dtype=fp16 fusion=add_bias alpha=2", []),
        (fused_xla(Y, side_input_scale=0), "dtype=fp16 fusion=bias", []),
        (xla_graph(""), "dtype=e4m3", []),
        (xla_graph("2:[f32]add(1);3:[f8e4m3fn]relu(2);", F8[0]), "dtype=e4m3 fusion=add_relu", []),
        (
            xla_graph("2:[f32]scale(1);3:[f32]amax(2);4:[f8e4m3fn]invscale(2);", "f32[]", "f32[]"),
            "dtype=e4m3 fusion=scale_scale",
            ["whole tensor", "amax"],
        ),
        (xla_graph("2:[f32]relu(1);3:[f32]min(2);", "f32[]"), "dtype=e4m3 fusion=relu6", ["as relu and min"]),
        (
            xla_graph("2:[f32]min(1);3:[f32]scale(2);4:[f32]max(3,1);5:[f32]relu(4);", "f32[]", "f32[]"),
            "dtype=e4m3 fusion=leakyrelu_relu",
            ["as one step"],
        ),
    ],
    ids=lambda value: value if len(value) < 60 and isinstance(value, str) else "",
)
def test_xla(check, text, rest, told):
    check(text, f"fwd {LAYER} {rest}", *told)


def test_xlas_question_mark_is_the_axis_within_a_vector(check):
    check(VECTORS, BY_32)
    check(VECTORS.replace("false", "true"), BY_32, "reordered beforehand")


def test_xlas_graph_may_be_in_an_escaped_config(check):
    config = json.dumps(json.dumps({"serialized_graph": "1:[f32]conv();2:[f8e4m3fn]relu(1);"}))
    check(call("ForwardGraph", *F8, config=config), f"fwd {LAYER} dtype=e4m3 fusion=relu")


def frontend(*nodes, **context):
    graph = s.frontend_graph(outputs={"Y": "t0"})
    graph["context"] |= context
    graph["tensors"] |= {
        "channels": {"dim": [1, 16, 1, 1], "stride": [16, 1, 16, 16], "data_type": "FLOAT"},
        "scalar": {"dim": [1] * 4, "stride": [1] * 4, "data_type": "FLOAT", "alignment": 4},
    }
    for place, (mode, side, settings) in enumerate(nodes):
        ports = {"inputs": {"IN_0": f"t{place}"} | ({"IN_1": side} if side else {})}
        ports["outputs"] = {"OUT_0": f"t{place + 1}" if place + 1 < len(nodes) else "y"}
        graph["nodes"].append({"tag": "POINTWISE", "mode": mode, **ports, **settings})
    return graph


INT8_GRAPH = frontend(
    ("MUL", "channels", {}),
    ("ADD", "channels", {}),
    ("RELU_FWD", None, {"relu_lower_clip_slope": bits(0.1)}),
    ("SWISH_FWD", None, {"swish_beta": bits(1)}),
    io_data_type="INT8",
    compute_data_type="INT32",
)


def test_frontend_graphs(check):
    check(json.dumps(INT8_GRAPH), f"fwd {LAYER} dtype=int8 fusion=scale_bias_leakyrelu_silu")
    graph = frontend(("MUL", "scalar", {}), ("SWISH_FWD", None, {"swish_beta": 2}), io_data_type="FP8_E5M2")
    graph["nodes"].append({"tag": "REDUCTION", "mode": "AMAX", "inputs": {"X": "t1"}, "outputs": {"Y": "m"}})
    check(json.dumps(graph), f"fwd {LAYER} dtype=e5m2 fusion=scale_silu", "whole tensor", "beta 2", "amax")


def test_frontend_int8_with_channels_first_may_have_been_vectors(check):
    text = json.dumps(s.frontend_graph()).replace("HALF", "INT8")
    for last, first in (
        (s.X_LAST, [960, 120, 12, 1]),
        (s.W_LAST, [60, 15, 5, 1]),
        (s.Y_LAST, [480, 30, 6, 1]),
    ):
        text = text.replace(last.replace(",", ", "), str(first))
    check(text, f"fwd {LAYER.replace('last', 'first')} dtype=int8 compute_type=fp32", "in vectors")


def test_miopens_int8_is_forward_only_and_gives_int32(check):
    check(
        s.MIOPEN.replace("convfp16", "convint8").replace("-F 1", "-F 0"),
        f"fwd {LAYER} dtype=int8 out_dtype=int32",
    )


@pytest.mark.parametrize(("command", "dtype"), [("convfp8", "e4m3"), ("convbfp8", "e5m2")])
def test_miopens_fp8(check, command, dtype):
    check(s.MIOPEN.replace("convfp16", command).replace("-F 1", "-F 4"), f"wgrad {LAYER} dtype={dtype}")


def test_superbenchs_int8(check):
    layer = s.SUPERBENCH_LAYER.replace("fp16", "int8")
    check(json.dumps(s.superbench(inputType=3, convType=4)), f"fwd {layer}")


INT8 = "dtype=int8 layout=channels_last"


@pytest.mark.parametrize(
    ("options", "rest", "told"),
    [
        ("--dt=s8:s8:s32", f"{INT8} out_dtype=int32", []),
        ("--cfg=u8s8u8", INT8, ["not uint8"]),
        ("--dt=f8_e5m2:f8_e4m3:f16 --stag=abx", "dtype=e5m2 out_dtype=fp16", ["one is fp8_e4m3"]),
        ("--dt=s8 --stag=aBx4b", "dtype=int8 layout=channels_by_4", []),
        ("--dt=s8:s8:f32 --stag=nCw4c", "dtype=int8 layout=channels_by_4 out_dtype=fp32", []),
        ("--dt=s8 --dir=FWD_B --attr-post-ops=sum:0.5+relu", f"{INT8} fusion=bias_relu beta=0.5", []),
        ("--dt=s8 --bia-dt=s32", f"{INT8} fusion=bias", ["a bias in fp32, not int32"]),
        ("--dt=s8 --attr-scales=src:common:0.25*+wei:per_oc", f"{INT8} fusion=scale alpha=0.25", []),
        ("--dt=s8 --attr-scales=wei:common:0.5+dst:common:4", f"{INT8} alpha=0.125", []),
        (
            "--dt=s8 --dir=FWD_B --attr-scales=dst:common:2+wei:per_oc --attr-post-ops=swish:1",
            f"{INT8} fusion=scale_bias_silu_scale",
            ["whole tensor"],
        ),
        ("--dt=s8 --dir=FWD_B --attr-oscale=per_oc:2.25", f"{INT8} fusion=bias_scale", []),
        ("--dt=s8 --attr-zero-points=src:common:1", INT8, ["zero points"]),
        ("--attr-post-ops=relu:0.1+sum+logistic+tanh_dst", "fusion=leakyrelu_add_sigmoid_tanh", []),
        ("--attr-post-ops=clip:0:6+gelu_erf+mul:f32:per_oc+add:f32:2", "fusion=relu6_gelu_scale_bias", []),
        ("--attr-post-ops=linear:2+add:f32:per_tensor", "fusion=add alpha=2", []),
        ("--attr-post-ops='sum:0;relu'", "fusion=relu", []),
        ("--attr-post-ops=gelu_tanh", "fusion=gelu", ["by tanh"]),
        ("--attr-post-ops=relu+sum:2", "fusion=relu_add", ["weight 2 of its residual"]),
    ],
)
def test_benchdnn(check, options, rest, told):
    check(f"{options} ic8iw9oc4kw3 ic8iw9oc4kw3", f"fwd {SMALL} {rest}", *told)


def test_benchdnns_types_are_by_tensor_whatever_the_direction(check):
    check("--dir=BWD_D --dt=f32:bf16:bf16 ic8iw9oc4kw3", f"dgrad {SMALL} dtype=bf16 out_dtype=fp32")


def table(header, cells):
    return f"input,filter,{header}\n2x8x9,4x8x3,{cells}\n"


@pytest.mark.parametrize(
    ("header", "cells", "rest", "told"),
    [
        (
            "precision,Output dtype,alpha,beta",
            "INT8,int32,0.5,1",
            "dtype=int8 out_dtype=int32 alpha=0.5 beta=1",
            [],
        ),
        ("precision,out_dtype", "FP8,bf16", "dtype=fp8_e4m3 out_dtype=bf16", []),
        ("precision,dtype", "fp8,e5m2", "dtype=fp8_e5m2", []),
        ("activation", "nn.SiLU()", "fusion=silu", []),
        ("activation,bias", "Leaky_ReLU,True", "fusion=bias_leakyrelu", []),
        ("activation,fusion", "relu6,scale_bias", "fusion=scale_bias_relu6", []),
        ("activation,fusion", "relu,relu_scale", "fusion=relu_scale", []),
        ("activation,fusion", "gelu,bias_relu", "fusion=bias_relu", ["'activation' is ignored"]),
        ("activation,alpha", "leaky_relu,0.2", "fusion=leakyrelu", ["'alpha' is ignored"]),
        ("activation,bias", "linear,true", "", []),
        ("alpha,beta", '"0,125","-1,5E-01"', "alpha=0.125 beta=-0.15", []),
        ("alpha", '"1,000"', "", ["kept without its alpha"]),
        ("alpha", "n/a", "", ["kept without its alpha"]),
        ("dtype,input_format", "int8,NCHW4", "dtype=int8 layout=channels_by_4", []),
    ],
)
def test_tables(check, header, cells, rest, told):
    check(table(f"function,{header}", f"fwd,{cells}"), f"fwd {SMALL} {rest}", *told)


def test_a_rows_activation_is_fused_into_its_forward_pass_only(check):
    check(table("act", "relu"), [f"fwd {SMALL} fusion=relu", f"dgrad {SMALL}", f"wgrad {SMALL}"])


def test_idle_columns_of_convolutions_pass_in_silence_in_a_row_of_attention(read):
    assert len(read("function,q,alpha,beta,activation\nsdpa_fwd,1x2x16x8,1,0,none\n")) == 1


@pytest.mark.parametrize(
    ("operator", "alpha", "rest"),
    [
        ("relu", None, "fusion=bias_relu"),
        ("add_relu", "", "fusion=bias_add_relu"),
        ("add_relu", "0.5", "fusion=bias_relu beta=0.5"),
    ],
)
def test_pytorchs_fused_operators_in_a_trace(check, operator, alpha, rest):
    tensors = [(s.X, s.X_LAST), (s.W, s.W_LAST), *([] if alpha is None else [(s.Y, s.Y_LAST)])]
    others = [*([] if alpha is None else [alpha]), "", "[2, 2]", "[1, 2]", "[1, 1]", "2"]
    args = {
        "Input Dims": [json.loads(dims) for dims, _ in tensors] + [[]] * len(others),
        "Input Strides": [json.loads(strides) for _, strides in tensors] + [[]] * len(others),
        "Input type": ["c10::Half"] * len(tensors) + ["Scalar"] * len(others),
        "Concrete Inputs": [""] * len(tensors) + others,
    }
    event = {"name": f"aten::cudnn_convolution_{operator}", "ts": 1, "args": args}
    check(
        trace([event, {"name": "quantized::conv2d_relu"}]), f"fwd {s.LAYER} {rest}", "quantized convolution"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (xla_graph("2:[f32]elu(1);"), "it fuses elu"),
        (xla_graph("2:[f32]scale(1);"), "fewer operands"),
        (xla_graph("", "f32[]"), "more operands"),
        (xla_graph("2:[f32]relu(1);3:[f32]add(2,1);"), "not one chain"),
        (xla_graph("nonsense"), "not a list of nodes"),
        (VECTORS.replace("{4,3,2,1,0}", "{3,2,4,1,0}"), "do not lie together"),
        (VECTORS.replace("{4,3,2,1,0}", "{4,1,3,2,0}"), "lie channels first"),
        (json.dumps(frontend(("ELU_FWD", None, {}))), "it fuses ELU_FWD"),
        (s.MIOPEN.replace("convfp16", "convint8").replace("-F 1", "-F 2"), "only a forward pass"),
        ("--dt=f32:s8:f32 ic8iw9oc4kw3", "fp32, int8 and fp32"),
        ("--attr-scales=src:per_oc ic8iw9oc4kw3", "the scale of src"),
        ("--attr-post-ops=mul:f32:per_tensor ic8iw9oc4kw3", "mul with the mask per_tensor"),
        (table("dtype,input_format,filter_format", "int8,nchw4,nchw"), "vectors of channels"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_what_has_no_nearest_case_says_why(refusal, text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        VECTORS,
        xla_graph(
            "2:[f32]scale(1);3:[f32]amax(2);4:[f32]add(2);5:[f32]relu(4);6:[f32]min(5);",
            "f32[]",
            F8[0],
            "f32[]",
        ),
        "--dt=u8:s8:s8 --stag=aBx4b --bia-dt=f32 --attr-scales=src:common:0.5+wei:per_oc:f32+dst:common:2 "
        "--attr-oscale=common:2 --attr-post-ops=sum:0.5:1:s8+clip:0:6:2+add:f32:2 ic8iw9oc4kw3",
        table(
            "precision,output_dtype,alpha,beta,activation,bias,input_format", "int8,s8,0.5,1,relu6,1,nchw4"
        ),
    ],
    ids=["vectors", "graph", "benchdnn", "table"],
)
def test_damaged_text_gives_a_case_or_an_error(tmp_path, text):
    assert 0.1 < share_that_gives_cases(tmp_path / "text", lambda rng: with_other_words(text, rng), 300) < 1


def test_a_damaged_frontend_graph_gives_a_case_or_an_error(tmp_path):
    assert (
        0.1
        < share_that_gives_cases(tmp_path / "json", lambda rng: with_another_value(INT8_GRAPH, rng), 300)
        < 1
    )
