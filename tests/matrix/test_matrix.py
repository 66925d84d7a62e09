import pytest

from sweep.errors import UserError
from sweep.matrix.conf_folder import SHIPPED
from sweep.matrix.expansion import expand
from sweep.matrix.matrix import parse_matrix

SHAPE = {"input": [2, 8, 9, 9], "filter": [4, 8, 3, 3]}
LINE = "input=2x8x9x9 filter=4x8x3x3"


def expanded(seed=0, folders=(SHIPPED,), **keys):
    return expand(parse_matrix({"dims": [SHAPE]} | keys, seed, folders))


def cases(**keys):
    return [entry.case for entry in expanded(**keys).cases]


def lines(**keys):
    return list(expanded(**keys).cases.lines())


def test_dims_alone_run_the_three_functions_with_the_defaults():
    assert lines() == [f"{function} {LINE} dtype=fp32" for function in ("fwd", "dgrad", "wgrad")]


def test_axes_multiply():
    found = cases(
        batch=[1, 3],
        stride=[1, 2, [1, 2]],
        dtype=["fp16", "bf16"],
        tensor_op=[True, False, "default"],
        layout=["NCHW", "NHWC"],
        packing=["packed", "padded_rows"],
        data=["normal", {"uniform": {"min": 0}}],
    )
    assert len({case.id for case in found}) == 3 * 2 * 3 * 2 * 3 * 2 * 2 * 2
    assert {case.stride for case in found} == {(1, 1), (2, 2), (1, 2)}


def test_an_axis_replaces_the_shapes_own_value():
    own = SHAPE | {"pad": [1, 0], "pad_post": 2, "stride": [1, 2], "dtype": "bf16", "function": "fwd"}
    assert lines(dims=own) == [f"fwd {LINE} pad=1x0 pad_post=2 stride=1x2 dtype=bf16"]
    assert lines(dims=own, batch=5, pad=1, stride=1, dtype="fp16", function="dgrad") == [
        "dgrad input=5x8x9x9 filter=4x8x3x3 pad=1 dtype=fp16"
    ]


def test_a_group_has_axes_and_rules_of_its_own_under_those_of_the_matrix():
    group = {"dims": [SHAPE], "batch": [1, 4, 5], "dtype": "fp16", "exclude": {"batch": 5}}
    found = cases(dims=[group, SHAPE | {"batch": 5}], function="fwd", dtype="bf16")
    assert [(case.input[0], case.dtype) for case in found] == [(1, "bf16"), (4, "bf16"), (5, "bf16")]


def test_an_entry_with_strides_is_not_crossed_with_layout_or_packing():
    entry = SHAPE | {"input_stride": [1296, 162, 18, 1]}
    expansion = expanded(dims=entry, function="fwd", layout=["nchw", "nhwc"], packing="channel_slice")
    [case] = (entry.case for entry in expansion.cases)
    assert (case.input_stride, case.output_stride) == ((1296, 162, 18, 1), (196, 49, 7, 1))
    assert "not crossed with layout" in expansion.notes[0]


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ({"dtype": "half", "function": "fwd"}, 10),
        ({"function": ["dgrad", "wgrad"]}, 4),
        ({"stride": 2}, 6),
        ({"stride": "2x1"}, 12),
        ({"layout": "channels_first", "packing": "packed", "groups": 1, "dtype": "fp32"}, 6),
        ({"filter": [4, 8, 3, 3], "stride": 1}, 6),
        ({"tensor_op": "default"}, 12),
    ],
)
def test_a_rule_excludes_what_matches_all_its_keys(rule, left):
    assert len(cases(dtype=["fp16", "fp32"], stride=[1, 2], exclude=[rule])) == left


def test_combinations_that_are_no_convolution_are_dropped_and_counted():
    expansion = expanded(dilation=[1, 5], fusion=["none", "bias"])
    assert len(expansion.cases) == 4
    assert expansion.notes[0].startswith("dropped 8 impossible combinations (the first: ")


def test_an_axis_may_make_a_convolution_of_a_shape_that_is_none_by_itself():
    assert [c.pad for c in cases(dims=SHAPE | {"input": [2, 8, 1, 1]}, pad=[0, 1])] == [(1, 1)] * 3


def test_equal_cases_run_once_with_their_pins_united_and_calls_added():
    dims = [SHAPE | {"algo": 1, "calls": 2}, SHAPE | {"engine": [3, 4], "calls": 5}, f"fwd {LINE}"]
    expansion = expanded(dims=dims, function="fwd")
    assert list(expansion.cases.lines()) == [f"fwd {LINE} dtype=fp32 plan=algo1,default,eng3,eng4 calls=7"]
    assert expansion.notes == ["merged 2 duplicates"]


def test_pins_and_calls_stay_with_the_function_that_they_were_given_for():
    assert lines(dims=f"fwd {LINE} algo=6", function=["fwd", "wgrad"]) == [
        f"fwd {LINE} dtype=fp32 plan=algo6"
    ]
    assert lines(dims=f"fwd {LINE} calls=3", function="wgrad") == [f"wgrad {LINE} dtype=fp32"]


def test_a_sample_has_that_many_distinct_cases_in_the_matrixs_order():
    keys = {"dims": [SHAPE, SHAPE], "batch": list(range(1, 11)), "dilation": [1, 2, 9]}
    everything, sample = lines(**keys), lines(**keys, sample=40)
    assert len(sample) == 40
    assert set(sample) < set(everything)
    assert sample == lines(**keys, sample=40) != lines(**keys, sample=40, seed=1)
    assert sorted(lines(**keys, sample=61)) == sorted(everything)
    keys["dims"] = [SHAPE]
    sample = lines(**keys, sample=20)
    assert sample == [line for line in everything if line in sample]


def test_a_sampled_case_keeps_the_pins_of_all_its_twins():
    [entry] = expanded(dims=[SHAPE | {"algo": 1}, SHAPE | {"algo": 2}], sample=1).cases
    assert entry.pins == {"algo1", "algo2"}


def test_a_vast_matrix_is_refused_but_can_be_sampled():
    vast = {key: list(range(1, 1001)) for key in ("batch", "pad", "stride")}
    with pytest.raises(UserError, match=r"3,000,000,000 combinations.*ten million"):
        expanded(**vast)
    assert len(cases(**vast, sample=25)) == 25


def test_dims_may_name_sets_and_files(tmp_path):
    (tmp_path / "shapes").mkdir()
    (tmp_path / "shapes/mine.yaml").write_text("- {input: 1x2x5, filter: 2x2x3}\n- layers.txt")
    (tmp_path / "shapes/layers.txt").write_text(f"wgrad {LINE} dtype=bf16\nfwd input=1x1 filter=1x1\n")
    expansion = expanded(dims="mine", folders=[tmp_path], layout="nhwc")
    assert len(expansion.cases) == 4
    assert list(expansion.cases.lines())[-1].startswith(f"wgrad {LINE} dtype=bf16 layout=channels_last")
    assert "line 2" in expansion.notes[0]


def test_sets_that_include_themselves_or_multiply_are_refused(tmp_path):
    (sets := tmp_path / "shapes").mkdir()
    (sets / "loop.yaml").write_text("[loop]")
    (sets / "s0.yaml").write_text(f"[fwd {LINE}]")
    for level in range(9):
        (sets / f"s{level + 1}.yaml").write_text(f"[{f's{level},' * 9}]")
    with pytest.raises(UserError, match="loop includes itself"):
        expanded(dims="loop", folders=[tmp_path])
    with pytest.raises(UserError, match="more than 200,000 dims entries"):
        expanded(dims="s9", folders=[tmp_path])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"dims": None}, "dims is missing"),
        ({"dims": []}, "dims is empty"),
        ({"dims": [[2, 8, 9, 9]]}, "dims entry 1: expected keys"),
        ({"dims": "resnet5"}, "Did you mean resnet50"),
        ({"dims": [SHAPE, SHAPE | {"dilation": 5}]}, r"dims entry 2: filter \[4, 8, 3, 3\].*output is empty"),
        ({"dims": [SHAPE, SHAPE | {"filter": [4, 3, 3, 3]}], "pad": [0, 1]}, "dims entry 2: filter"),
        ({"dims": SHAPE | {"padding": 1}}, "dims entry 1: unknown key 'padding'"),
        ({"dtypes": "fp16"}, "Did you mean dtype"),
        ({"dtype": ["fp16", "int4"]}, "unknown dtype 'int4'"),
        ({"dtype": []}, "dtype is an empty list"),
        ({"stride": 0}, "stride takes"),
        ({"sample": 0}, "sample takes"),
        ({"fuzz": {"seed": 1}}, "fuzz: count takes"),
        ({"exclude": [{"dtype": "bf16", "tensor_op": None}]}, "exclude: tensor_op has no value"),
        ({"dims": SHAPE | {"pad": None}}, "dims entry 1: pad has no value"),
        ({"exclude": [{}]}, "exclude: an empty rule"),
        ({"exclude": [{"dtype": "fp8"}]}, "exclude: unknown dtype"),
        ({"exclude": {"dtype": "fp32"}}, "no case is left: excluded 3"),
        ({"dilation": 7}, "no case is left: dropped 3"),
    ],
)
def test_a_bad_matrix_names_the_key_or_the_dims(keys, message):
    with pytest.raises(UserError, match=message):
        expanded(**keys)
