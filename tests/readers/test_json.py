import json

import pytest

from sweep.errors import UserError
from sweep.ops.one_line import format_entry
from sweep.readers.formats.superbench import entry_of
from tests.readers.samples import COUNTED, LAYER, SUPERBENCH_LAYER, frontend_graph, superbench

TWO = [superbench(), superbench(name="cudnnConvolutionBackwardFilter", algo=3)]
BOTH = [f"fwd {SUPERBENCH_LAYER} plan=algo1", f"wgrad {SUPERBENCH_LAYER} plan=algo3"]
METRIC = (
    "cudnn-function/name_cudnnconvolutionforward_algo_1_arraylength_2_convtype_0_dilationa_[1_1]"
    "_filterdims_[16_8_3_5]_filterstridea_[2_2]_inputdims_[2_8_10_12]_inputstride_[960_120_12_1]_inputtype_2"
    "_mode_1_outputdims_[2_16_5_6]_outputstride_[480_30_6_1]_pada_[1_2]_tensorop_true_time"
)
METRICS = json.dumps({"node": "a", f"{METRIC}:0": 1.5, f"{METRIC}:1": 1.6}) + "\n"
ROW = {"function": "fwd", "input": [1, 2, 8], "filter": [4, 2, 3]}
SMALL = "fwd input=1x2x8 filter=4x2x3 dtype=fp32"


def test_superbenchs_input_is_dy_for_backward_data():
    forward = superbench()
    sides = ("input", "output"), ("output", "input")
    swapped = {a + part: forward[b + part] for a, b in sides for part in ("Dims", "Stride")}
    entry = entry_of(superbench(name="cudnnConvolutionBackwardData", tensorOp=False, **swapped))
    assert format_entry(entry) == f"dgrad {SUPERBENCH_LAYER} tensor_op=default plan=algo1"


def test_superbenchs_filter_is_channels_first_whatever_its_input():
    case = entry_of(superbench(inputStride=[960, 1, 96, 8], mode=0, convType=2)).case
    assert (case.layout, case.input_stride) == ("channels_first", (960, 1, 96, 8))
    assert (case.mode, case.compute_type) == ("convolution", "fp16")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"inputType": 5}, "inputType"),
        ({"outputDims": [2, 16, 5, 5]}, "the output is"),
        ({"arrayLength": 3}, "arrayLength"),
        ({"name": "cudnnPoolingForward"}, "unknown function"),
        ({"algo": -1}, "algo"),
    ],
)
def test_a_wrong_superbench_field_is_named(changes, cause):
    with pytest.raises(UserError, match=cause):
        entry_of(superbench(**changes))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(TWO),
        json.dumps({"cases": TWO}, indent=1),
        "\n".join(map(json.dumps, TWO)),
        "".join(f"{{ {{\"a\": 1\nrun --config_json '{json.dumps(config)}' &\n" for config in TWO),
    ],
)
def test_objects_are_found_however_they_are_arranged(read, text):
    assert read(text) == BOTH


def test_a_document_larger_than_the_buffer_loses_nothing(scan):
    configs = [superbench(algo=number, note="x" * 3000) for number in range(400)]
    text = json.dumps({"cases": [*configs, superbench(mode=7)]}, indent=1)
    [line], [message] = scan(text)
    assert line.count("algo") == 400
    assert f"line {text[: text.rindex('{')].count(chr(10)) + 1}:" in message


@pytest.mark.parametrize("broken", [json.dumps(superbench())[:90], json.dumps(frontend_graph())[:400]])
def test_a_broken_object_is_named_once_and_the_next_is_still_read(scan, broken):
    lines, [message] = scan(f"{json.dumps(TWO[0])}\n\n{broken}\n{json.dumps(TWO[1])}\n")
    assert lines == BOTH
    assert "line 3: JSON skipped" in message


def test_a_listing_in_json_reads_back_with_its_pins(read):
    row = {"case_spec": f"fwd {LAYER}", "calls": 3, "pins": ["eng2"], "tensor_op": None}
    assert read(json.dumps(row)) == read(json.dumps(row, indent=1)) == [f"fwd {LAYER} plan=eng2 calls=3"]


def test_an_object_may_have_the_keys_of_a_matrix(read):
    row = {"function": ["dgrad"], "input": [1, 2, 8], "filter": [4, 2, 3], "engine": 7, "url": "x"}
    assert read(json.dumps(row)) == ["dgrad input=1x2x8 filter=4x2x3 dtype=fp32 plan=eng7"]


def test_a_frontend_graph_may_name_its_tensors_by_uid(read):
    dgrad = frontend_graph("CONV_DGRAD", {"DY": 3, "W": 2}, {"DX": 1})
    wgrad = frontend_graph("CONV_WGRAD", {"DY": 3, "X": 1}, {"DW": 2})
    wgrad["tensors"] = list(wgrad["tensors"].values())
    text = f"FAILURE ; cudnn_frontend_json={json.dumps(dgrad)} ; line=1\n{json.dumps(wgrad, indent=4)}"
    assert read(text) == [f"dgrad {LAYER} calls=1", f"wgrad {LAYER} calls=1"]


def test_a_frontend_graph_keeps_its_mode_and_uneven_padding(read):
    graph = frontend_graph()
    graph["nodes"][0] |= {"post_padding": [0, 1], "math_mode": "CONVOLUTION"}
    assert read(json.dumps(graph)) == [COUNTED.replace("stride=2", "pad_post=0x1 stride=2 mode=convolution")]


def fused(mode):
    graph = frontend_graph(outputs={"Y": "sum"})
    graph["tensors"]["b"] = {"dim": [1, 16, 1, 1], "stride": [16, 1, 16, 16]}
    graph["nodes"] += [
        {
            "tag": "POINTWISE",
            "mode": "ADD",
            "inputs": {"IN_0": "b", "IN_1": "sum"},
            "outputs": {"OUT_0": "t"},
        },
        {"tag": "POINTWISE", "mode": mode, "inputs": {"IN_0": "t"}, "outputs": {"OUT_0": "y"}},
    ]
    return json.dumps(graph)


def test_a_frontend_fusion_is_kept_or_named(read, refusal):
    assert read(fused("RELU_FWD")) == [f"fwd {LAYER} fusion=bias_relu calls=1"]
    assert "fuses ELU_FWD" in refusal(fused("ELU_FWD"))


@pytest.mark.parametrize("text", [METRICS * 2, f"node,{METRIC}\na,1.5\n"])
def test_superbenchs_results_name_their_cases(read, text):
    assert read(text) == BOTH[:1]


def test_superbenchs_name_is_no_label_and_a_key_that_it_lacks_is_told(scan):
    lines, [message] = scan(json.dumps(superbench(model="net", layer="stem", count=2, groupCount=2)))
    assert lines == [f"{BOTH[0]} calls=2 name=net/stem"]
    assert "the key 'groupCount' is ignored" in message


def test_an_object_may_be_a_named_transposed_layer(read):
    row = ROW | {"filter": [2, 4, 3], "stride": 2, "transposed": True, "output_padding": 1, "name": "net/up"}
    assert read(json.dumps(row)) == ["dgrad input=1x4x18 filter=2x4x3 stride=2 dtype=fp32 name=net/up"]


@pytest.mark.parametrize(
    ("document", "told"),
    [
        (ROW | {"dilate": 2}, "the key 'dilate' is ignored"),
        (ROW | {"notes": {"stride": 2}}, "the key 'notes' is ignored"),
        ({"dtype": "fp16", "layers": [ROW, ROW]}, "'dtype' is ignored outside a case"),
        ([ROW, {"input": [1, 2, 8], "filtr": [4, 2, 3]}], "it has input, but no filter"),
        ([ROW, ROW | {"pad": 0, "padding": 1}], "pad is given twice"),
    ],
)
def test_a_key_that_could_change_the_case_is_told(scan, document, told):
    lines, [message] = scan(json.dumps(document))
    assert lines == [SMALL]
    assert told in message


def test_layers_belong_to_the_model_around_them(read):
    models = [{"model": model, "layers": [ROW | {"name": "stem"}]} for model in "ab"]
    assert read(json.dumps([*models, ROW | {"layer": 3}], indent=1)) == [
        f"{SMALL} name=a/stem,b/stem,cases/3"
    ]


def test_a_count_in_front_of_a_line_multiplies_its_calls(read, read_counted):
    assert read_counted(f"      3 {json.dumps(ROW)}\n") == [f"{SMALL} calls=3"]
    assert read_counted(f"2 {SMALL} calls=3 name=a*1,b*2\n") == [f"{SMALL} calls=6 name=a*2,b*4"]
    assert read(f"    72  {SMALL}\n1234567890123456  {SMALL}\n") == [SMALL]
