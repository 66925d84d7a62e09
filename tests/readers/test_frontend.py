import json
import struct

import pytest

from tests.readers.damage import share_that_gives_cases, with_another_value
from tests.readers.samples import COUNTED, LAYER, frontend_graph

FORWARD = "sdpa_fwd q=2x4x32x64 kv=2x2x96x64 dtype=bf16"


def bits(number):
    return struct.pack(">f", number).hex().upper()


def with_relu(**limits):
    graph = frontend_graph(outputs={"Y": "sum"})
    graph["tensors"]["b"] = {"dim": [1, 16, 1, 1], "stride": [16, 1, 16, 16]}
    add = {"mode": "ADD", "inputs": {"IN_0": "sum", "IN_1": "b"}, "outputs": {"OUT_0": "t"}}
    relu = {"mode": "RELU_FWD", "inputs": {"IN_0": "t"}, "outputs": {"OUT_0": "y"}, "axis": None}
    graph["nodes"] += [{"tag": "POINTWISE"} | node for node in (add, relu | limits)]
    return json.dumps(graph)


def sdpa(tag="SDPA", inputs=(), outputs=(), **settings):
    shapes = {
        1: ([2, 4, 32, 64], [8192, 2048, 64, 1]),
        2: ([2, 2, 96, 64], [12288, 6144, 64, 1]),
        3: ([2, 2, 64, 96], [12288, 6144, 1, 64]),
        4: ([1, 4, 32, 96], [12288, 3072, 96, 1]),
        5: ([1, 1, 1, 1], [1, 1, 1, 1]),
    }
    tensors = [{"uid": uid, "dim": dims, "stride": strides} for uid, (dims, strides) in shapes.items()]
    tensors[-1]["pass_by_value"] = {"index": 3, "value": bits(0.25)}
    node = {
        "tag": tag,
        "inputs": {"Q": 1, "K": 2, "V": 2, **dict(inputs)},
        "outputs": {"O": 1, **dict(outputs)},
    }
    plain = {"alibi_mask": False, "attn_scale_value": bits(0.125), "left_bound": None, "right_bound": None}
    return {"context": {"io_data_type": "BFLOAT16"}, "nodes": [node | plain | settings], "tensors": tensors}


def test_a_relus_limits_are_floats_written_as_hex(read, refusal):
    plain = with_relu(relu_lower_clip=bits(0), relu_upper_clip="7F7FFFFF", relu_lower_clip_slope=bits(0))
    assert read(plain) == [f"fwd {LAYER} fusion=bias_relu calls=1"]
    assert read(with_relu(relu_upper_clip=bits(6))) == [f"fwd {LAYER} fusion=bias_relu6 calls=1"]
    assert "relu_upper_clip must be a number" in refusal(with_relu(relu_upper_clip="six"))


@pytest.mark.parametrize(
    ("graph", "case"),
    [
        (sdpa(), f"{FORWARD} stats=false"),
        (sdpa(inputs={"K": 3}, outputs={"Stats": 5}), FORWARD),
        (sdpa(attn_scale_value=None), f"{FORWARD} scale=1.0 stats=false"),
        (sdpa(inputs={"Attn_scale": 5}, attn_scale_value=None), f"{FORWARD} scale=0.25 stats=false"),
        (sdpa("SDPA_FWD", causal_mask=True), f"{FORWARD} mask=causal stats=false"),
        (
            sdpa(right_bound=0, left_bound=8, diagonal_alignment="BOTTOM_RIGHT"),
            f"{FORWARD} mask=causal_bottom_right window=8 stats=false",
        ),
        (
            sdpa("SDPA_BWD", {"Bias": 4, "V": 3}, {"dBias": 4}, is_deterministic_algorithm=True),
            FORWARD.replace("fwd", "bwd") + " bias=1x4x32x96 bias_grad=true deterministic=true",
        ),
    ],
)
def test_an_sdpa_node_gives_attention(read, graph, case):
    assert read(json.dumps(graph)) == [f"{case} calls=1"]


def test_packed_sequences_are_kept_at_full_length(scan):
    graph = sdpa(outputs={"Stats": 5}, padding_mask=True)
    graph["tensors"][0] |= {"stride": [8192, 64, 256, 1], "ragged_offset_uid": 9}
    graph["tensors"][1] |= {"stride": [12288, 64, 128, 1], "ragged_offset_uid": 9}
    lines, [message] = scan(json.dumps(graph))
    assert lines == [f"{FORWARD} layout=bshd lengths=96x96 packed=true calls=1"]
    assert "every sequence at full length" in message


@pytest.mark.parametrize(
    ("graph", "what"),
    [
        (sdpa(dropout_probability=bits(0.1)), "attention with dropout"),
        (sdpa(alibi_mask=True), "attention with ALiBi"),
        (sdpa(inputs={"Page_table_K": 5}), "attention with a paged cache"),
        (sdpa(right_bound=3), "attention with a mask that is not causal, a window or padding"),
        (sdpa("SDPA_FP8_FWD"), "attention in fp8"),
        (sdpa("MATMUL"), "a graph of MATMUL"),
    ],
)
def test_other_graphs_are_counted(refusal, graph, what):
    assert refusal(json.dumps(graph)) == f"not covered: 1 call of {what} in cases"


def test_a_setting_that_is_not_known_is_named_unless_it_is_off(scan):
    graph = frontend_graph()
    graph["nodes"][0] |= {"groups": 2, "is_new": False}
    lines, [message] = scan(json.dumps(graph))
    assert lines == [COUNTED]
    assert message.endswith("not known here: 'groups'")


def test_a_damaged_sdpa_node_gives_a_case_or_an_error(tmp_path):
    graph = sdpa("SDPA_BWD", {"Bias": 4, "Attn_scale": 5}, attn_scale_value=None, right_bound=0, left_bound=4)
    assert (
        0.1 < share_that_gives_cases(tmp_path / "json", lambda rng: with_another_value(graph, rng), 400) < 1
    )
