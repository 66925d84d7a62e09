import pytest

from tests.readers.samples import COUNTED, LAYER, XLA

X, W, Y = "f16[2,10,12,8]{3,2,1,0}", "f16[3,5,4,16]{2,1,0,3}", "f16[2,5,6,16]{3,2,1,0}"


def call(target, result, *operands, config=""):
    return (
        f"%c = ({result}, u8[0]{{0}}) custom-call({', '.join(operands)}), "
        "window={size=3x5 stride=2x2 pad=1_1x2_2}, dim_labels=b01f_01io->b01f, feature_group_count=2, "
        f'custom_call_target="__cudnn$conv{target}", backend_config={config}\n'
    )


def test_backward_calls_take_their_operands_in_their_own_order(read):
    text = call("BackwardInput", X, Y, W) + call("BackwardFilter", W, X, Y)
    assert read(text) == [f"dgrad {LAYER} calls=1", f"wgrad {LAYER} calls=1"]


def test_memory_order_comes_from_the_layouts_not_the_labels(read):
    text = call("Forward", Y, X, W).replace("{3,2,1,0}", "{2,1,3,0}").replace("{2,1,0,3}", "{1,0,2,3}")
    assert read(text) == [COUNTED.replace(" layout=channels_last", "")]


def test_a_pointwise_filter_takes_the_layout_of_its_input(read):
    text = (
        "(f32[1,4,4,6]{3,2,1,0}, u8[0]{0}) custom-call(f32[1,4,4,3]{3,2,1,0}, f32[6,3,1,1]{3,2,1,0}), "
        'window={size=1x1}, dim_labels=b01f_oi01->b01f, custom_call_target="__cudnn$convForward", '
        "operand_precision={highest,highest}"
    )
    assert read(text) == [
        "fwd input=1x3x4x4 filter=6x3x1x1 dtype=fp32 tensor_op=false layout=channels_last calls=1"
    ]


def test_uneven_padding_and_a_reversed_filter_are_kept(read):
    text = XLA.replace("pad=1_1x2_2", "pad=0_1x1_2 rhs_reversal=1x1")
    assert read(text) == [
        COUNTED.replace("pad=1x2 stride=2", "pad=0x1 pad_post=1x2 stride=2 mode=convolution")
    ]


@pytest.mark.parametrize(
    ("sides", "config", "fusion"),
    [
        (["f16[16]{0}"], '{"activation_mode":"kNone","side_input_scale":0}', "bias"),
        (["f16[16]{0}"], r'"{\"activation_mode\":\"2\"}"', "bias_relu"),
        (["f16[16]{0}", Y], '{"activation_mode":"kRelu","side_input_scale":1}', "bias_add_relu"),
    ],
)
def test_fusion_is_kept(read, sides, config, fusion):
    text = call("BiasActivationForward", Y, X, W, *sides, config=config)
    assert read(text) == [f"fwd {LAYER} fusion={fusion} calls=1"]


def test_two_calls_on_a_line_are_both_read(read):
    assert read(XLA.replace("\n", "\\n") * 2) == [f"fwd {LAYER} calls=2"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (call("Forward", Y, "%x", "%w"), "by name only"),
        (call("Sideways", Y, X, W), "convSideways"),
        (call("BiasActivationForward", Y, X, W, "f16[16]{0}", config='{"activation_mode":"kElu"}'), "kElu"),
        (XLA.replace("stride=2x2", "lhs_dilate=2x2"), "lhs_dilate"),
        (XLA.replace("{2,1,0,3}", "{3,2,1,0}"), "filter is packed"),
        (XLA.replace("f16", "s4"), "'s4'"),
        (XLA.partition("dim_labels")[2], "on one line"),
    ],
)
def test_a_call_that_cannot_be_a_case_says_why(refusal, text, cause):
    assert cause in refusal(text)
