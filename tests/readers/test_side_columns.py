import pytest

from sweep.errors import UserError
from sweep.ops.one_line import parse_entry

SMALL = "fwd input=1x2x8x8 filter=4x2x3x3 dtype=fp32"
ATTENTION = parse_entry("sdpa_fwd q=1x2x16x8").case.spec


def conv(header, *rows):
    return f"function,input,filter,{header}\n" + "".join(f"fwd,1x2x8x8,4x2x3x3,{row}\n" for row in rows)


def test_a_row_with_an_empty_label_belongs_to_the_files_model(read):
    assert read(conv("layer", "conv1", "")) == [f"{SMALL} name=cases/conv1,cases"]


@pytest.mark.parametrize(
    ("header", "cells", "rest"),
    [
        ("is_causal", "True", "mask=causal"),
        ("causal,dropout_p", "0,0.0", ""),
        ("causal,mask", "yes,bottom_right", "mask=causal_bottom_right"),
        ("precision", "float16", "dtype=fp16"),
    ],
)
def test_usual_columns_of_attention_are_taken(read, header, cells, rest):
    expected = parse_entry(f"sdpa_fwd q=1x2x16x8 {rest}").case.spec
    assert read(f"function,q,{header}\nsdpa_fwd,1x2x16x8,{cells}\n") == [expected]


def test_dropout_and_narrow_types_are_refused_under_their_other_names(refusal):
    assert "dropout is not supported" in refusal("function,q,dropout_p\nsdpa_fwd,1x2x16x8,0.1\n")
    assert "unknown dtype 'int4'" in refusal(conv("precision", "int4"))


def test_a_causal_column_that_contradicts_the_mask_is_told(scan):
    lines, [message] = scan("function,q,mask,is_causal\nsdpa_fwd,1x2x16x8,none,true\n")
    assert lines == [ATTENTION] and "gives mask=none" in message


def test_a_layer_of_another_kind_gives_no_case(scan):
    lines, messages = scan(conv("op,precision", "MaxPool2d,fp32", "nn.Linear,fp32", "Conv2d,bf16"))
    assert lines == [SMALL.replace("fp32", "bf16")]
    assert messages == [f"not covered: 1 call of {kind} in cases" for kind in ("MaxPool2d", "nn.Linear")]


@pytest.mark.parametrize(
    ("header", "cell", "told"),
    [
        ("count", "0", "kept without its calls"),
        ("count", "1.5", "kept without its calls"),
        ("transpose", "NT", "kept without its transposed"),
        ("data_format", "NC/32HW32", "kept without its layout"),
        ("resolution", "1080p", "kept without its resolution"),
        ("precision", "highest", "'precision' is ignored"),
        ("causal", "true", "'causal' is ignored"),
    ],
)
def test_a_column_that_means_something_else_does_not_cost_the_case(scan, header, cell, told):
    lines, [message] = scan(conv(header, cell, cell))
    assert lines == [SMALL] and told in message


def test_a_label_that_is_no_text_does_not_cost_the_case(scan):
    text = '{"function": "fwd", "input": [1,2,8,8], "filter": [4,2,3,3], "model": "m", "name": {"a": 1}}'
    lines, [message] = scan(text)
    assert lines == [f"{SMALL} name=m"] and "name takes text" in message


def test_one_column_for_depth_does_not_make_a_layer_3d(read, scan):
    table = "function,n,c,h,w,k,r,s,{}\nfwd,1,2,8,8,4,3,3,{}\n"
    assert read(table.format("kd", 1)) == read(table.format("in_d", 1)) == [SMALL]
    lines, [message] = scan(table.format("kd", 3))
    assert lines == [SMALL] and "'kd' is ignored" in message


def test_a_resolution_that_differs_from_the_input_is_told(read, scan):
    assert read(conv("resolution", "8")) == [SMALL]
    lines, [message] = scan(conv("resolution", "224"))
    assert lines == [SMALL.replace("8x8", "224x224")] and "replaces the input's size of 8x8" in message


def test_numbers_in_front_of_lines_are_told_once(read_counted):
    assert read_counted(f"1 {SMALL}\n2 {SMALL}\n3 {SMALL}\n") == [f"{SMALL} calls=6"]


def test_padding_is_taken_for_pad():
    with pytest.raises(UserError, match=r"Did you mean pad\?"):
        parse_entry(f"{SMALL} padding=1")
