import pytest


@pytest.mark.parametrize(
    ("descriptor", "shape"),
    [
        ("ic3ih9oc4kh3", "input=2x3x9x9 filter=4x3x3x3"),
        ("mb1ic3iw9oc4kw3dw1", "input=1x3x9 filter=4x3x3 dilation=2"),
        ("ic3id9oc4od9kd3", "input=2x3x9x9x9 filter=4x3x3x3x3 pad=1"),
        ("ic3ih8oc4oh4kh3sh2ph1", "input=2x3x8x8 filter=4x3x3x3 pad=1 stride=2"),
        ("ic3ih8oc4oh4kh3sh2ph0", "input=2x3x8x8 filter=4x3x3x3 pad_post=1 stride=2"),
        ("ic3ih8oc4oh4kh1sh2", "input=2x3x8x8 filter=4x3x1x1 stride=2"),
    ],
)
def test_what_a_descriptor_leaves_out_follows_benchdnns_rules(read, descriptor, shape):
    assert read(descriptor) == [f"fwd {shape} dtype=fp32 calls=1"]


def test_a_name_counts_repeats_and_a_comment_is_no_case(read):
    text = 'ic3iw9oc4kw3n"net:layer #1*12" # ic5iw9oc4kw3\n# ic6iw9oc4kw3\n'
    assert read(text) == ["fwd input=2x3x9 filter=4x3x3 dtype=fp32 calls=12 name=net/layer%20%231"]


def test_options_are_crossed_and_last_until_a_reset(read):
    text = (
        "--conv --dir=BWD_D,BWD_W --dt=bf16 --mb=5\nic3iw9oc4kw3\n"
        "--reset --dir=FWD_B --attr-post-ops=sum+relu ic3iw9oc4kw3\n--pool ic3iw9ow7kw3\n"
    )
    assert read(text) == [
        "dgrad input=5x3x9 filter=4x3x3 dtype=bf16 calls=1",
        "wgrad input=5x3x9 filter=4x3x3 dtype=bf16 calls=1",
        "fwd input=2x3x9 filter=4x3x3 dtype=fp32 fusion=bias_add_relu calls=1",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("--stag=aBx16b ic3iw9oc4kw3", "aBx16b"),
        ("--dt=s4 ic3iw9oc4kw3", "'s4'"),
        ("--attr-post-ops=mish ic3iw9oc4kw3", "mish"),
        ("--deconv ic3iw9oc4kw3", "deconvolution"),
        ("ic3iw9oc4ow2kw3", "the output is"),
        ("ic3iw9oc4", "kw is missing"),
        ("--strides=27x9x1 ic3iw9oc4kw3", "SRC:WEI:DST"),
        ("--strides=9x1:: ic3iw9oc4kw3", "2 strides for a tensor of 3 dims"),
        ("--strides=:1x4x12: ic3iw9oc4kw3", "filter is packed"),
        ("--attr-acc-mode=s16 ic3iw9oc4kw3", "--attr-acc-mode=s16"),
        ("ic3ih9oc4kh3sw2", "iw is missing"),
        ("--batch=shapes_vgg", "not followed"),
    ],
)
def test_what_cannot_be_a_case_says_why(refusal, text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("--dir=FWD_I --bia-dt=f32 --attr-post-ops=eltwise_relu {}", "fp32 fusion=bias_relu calls=1"),
        ("--strides=54x1x6:: {}", "fp32 layout=channels_last input_stride=54x1x6 calls=1"),
        ("--strides=:9x1x3:56x1x8 {}", "fp32 layout=channels_last output_stride=56x1x8 calls=1"),
        (
            "--stag=axb --wtag=oiw {}",
            "fp32 layout=channels_first input_stride=27x1x3 output_stride=28x1x4 calls=1",
        ),
        ("--cfg=f16f16f16 --attr-acc-mode=f16 {}", "fp16 compute_type=fp16 calls=1"),
        ("Run `./benchdnn --conv --mode=P --engine=gpu --alg=auto {}` twice", "fp32 calls=1"),
        ("docker run --rm image ./benchdnn --attr-scales= --attr-fpmath=tf32 {}", "fp32 calls=1"),
        ("./benchdnn --pool ic3iw9ow7kw3\n./benchdnn {}", "fp32 calls=1"),
        ("--attr-scales=dst:common:2\n--reset {}", "fp32 calls=1"),
    ],
)
def test_options_that_shape_a_case_are_kept(read, text, rest):
    assert read(text.format("ic3iw9oc4kw3")) == [f"fwd input=2x3x9 filter=4x3x3 dtype={rest}"]


def test_a_count_in_front_multiplies_the_calls_of_a_name(read_counted):
    assert read_counted('      3 --conv ic3iw9oc4kw3n"up*2"') == [
        "fwd input=2x3x9 filter=4x3x3 dtype=fp32 calls=6 name=cases/up"
    ]


def test_a_list_may_go_on_after_a_backslash(read):
    assert read("--dt=f16,\\\n     bf16\nic3iw9oc4kw3\n") == [
        f"fwd input=2x3x9 filter=4x3x3 dtype={dtype} calls=1" for dtype in ("fp16", "bf16")
    ]


@pytest.mark.parametrize(
    "option", ["--attr-dropout=0.5", "--attr-fpmath=bf16", "--match=.*kw5.*", "--new", "--wtag=xba"]
)
def test_an_option_that_no_case_has_is_told(scan, option):
    lines, [message] = scan(f"{option}\nic3iw9oc4kw3\n")
    assert lines == ["fwd input=2x3x9 filter=4x3x3 dtype=fp32 calls=1"]
    assert option in message


def test_a_bias_of_another_type_is_told(scan):
    lines, [message] = scan("--dt=bf16 --bia-dt=f32 ic3iw9oc4kw3")
    assert lines == ["fwd input=2x3x9 filter=4x3x3 dtype=bf16 fusion=bias calls=1"]
    assert "with a bias in bf16, not fp32" in message
