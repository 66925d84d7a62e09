"""Traces that are incomplete, damaged or of another kind. They start from a real one."""

import copy
import gzip
import json
import lzma
import random
from pathlib import Path

import pytest

from sweep.errors import UserError
from sweep.ops.one_line import parse_entry
from sweep.readers.importer import Importer

RECORDED = Path(__file__).parents[1] / "models/recorded/transformer.json.xz"
REAL = json.loads(lzma.decompress(RECORDED.read_bytes()))
EVENTS = [
    e for e in REAL["traceEvents"] if any(w in e["name"].lower() for w in ("conv", "attention", "nn.mod"))
]
CONV = "input=2x80x1x384 filter=256x80x1x3 pad=0x1 stride=1x2"


def trace(events=EVENTS):
    return json.dumps({"deviceProperties": REAL["deviceProperties"], "traceEvents": events})


def without(column):
    return [e | {"args": {key: value for key, value in e["args"].items() if key != column}} for e in EVENTS]


@pytest.fixture
def cause(tmp_path):
    """Why a trace gives no case."""

    def cause(text):
        (path := tmp_path / "trace.json").write_text(text)
        with pytest.raises(UserError, match="no case could be read") as error:
            list(Importer().read([str(path)]))
        return str(error.value)

    return cause


@pytest.mark.parametrize(
    "save",
    [lambda t: gzip.compress(t.encode()), lambda t: t.encode("utf-16"), lambda t: t.encode("utf-8-sig")],
)
def test_a_trace_may_be_compressed_or_saved_in_another_encoding(read, save):
    assert len(read(trace())) == 8
    assert read(save(trace())) == read(trace())


def test_a_name_that_is_not_utf8_does_no_harm(read):
    assert read(trace([{"name": "@"}, *EVENTS]).encode().replace(b"@", b"\xff")) == read(trace())


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_events_does_not_matter(read, seed):
    assert read(trace(random.Random(seed).sample(EVENTS, len(EVENTS)))) == read(trace())


def test_a_trace_without_shapes_says_how_to_record_them(cause):
    assert "no shapes. Record it with torch.profiler.profile(record_shapes=True)" in cause(
        trace(without("Input Dims"))
    )


def test_a_trace_without_strides_is_not_given_a_layout(cause):
    assert 'no "Input Strides". Record it with a newer PyTorch' in cause(trace(without("Input Strides")))


def test_a_trace_without_operators_says_which_activity_is_missing(cause):
    kernels = [event for event in REAL["traceEvents"] if event.get("cat") == "kernel"]
    assert "ProfilerActivity.CPU" in cause(trace(kernels))


def test_a_trace_of_other_work_says_so(cause):
    assert "no convolution or attention" in cause(trace([{"name": "aten::mm"}]))
    flash = {"name": "aten::_scaled_dot_product_flash_attention"}
    assert "does not send these to cuDNN: 1 call of FlashAttention" in cause(trace([flash]))


def test_a_trace_taken_on_a_cpu_points_to_capture(cause, tmp_path):
    torch = pytest.importorskip("torch")
    with torch.profiler.profile(record_shapes=True) as profiler:
        torch.nn.Conv2d(4, 4, 3)(torch.randn(2, 4, 8, 8)).sum().backward()
    profiler.export_chrome_trace(str(path := tmp_path / "cpu.json"))
    assert "ran on a CPU" in (message := cause(path.read_text())) and "sweep.capture" in message


def test_a_cut_off_trace_keeps_the_calls_before_the_cut(scan):
    text = trace()
    lines, [note, lost] = scan(text[: text.index('"aten::cudnn_convolution"')])
    assert lost == "not covered: 1 call of layers that could not be read in cases"
    assert [line.split()[0] for line in lines] == ["sdpa_bwd"] * 3 + ["wgrad"]
    assert "the trace is cut off or damaged after" in note


def test_a_backward_convolution_follows_its_forward_one(scan):
    lines, [note] = scan(trace([event for event in EVENTS if event["name"] != "aten::cudnn_convolution"]))
    assert len(lines) == 6 and note.endswith("does not send these to cuDNN: 2 calls of convolution")


def test_forbidding_tf32_holds_for_the_backward_pass_too(read):
    events = json.loads(json.dumps(EVENTS).replace("c10::BFloat16", "float"))
    events = [event for event in events if "conv" in event["name"]]
    next(e for e in events if e["name"] == "aten::cudnn_convolution")["args"]["Concrete Inputs"][8] = "False"
    assert read(trace(events)) == [
        f"{function} {CONV} dtype=fp32 tensor_op=false calls=1 name=cases" for function in ("fwd", "wgrad")
    ]


def test_operators_outside_autograd_and_modules_as_compiled_code_calls_them_are_read(read):
    events = [event for event in without("Sequence number") if event["name"].startswith("aten::")]
    assert read(trace(events)) == [line.partition("name=")[0] + "name=cases" for line in read(trace())]


def test_cuda_graphs_and_unknown_operators_of_cudnn_are_not_passed_over(scan):
    _, notes = scan(trace([*EVENTS, {"name": "cudaGraphLaunch"}, {"name": "aten::cudnn_something_new"}]))
    assert "a CUDA graph was launched 1 time" in notes[0]
    assert notes[1:] == [
        "not covered: 1 call of aten::cudnn_something_new in cases",
        "not covered: 1 call of layers that could not be read in cases",
    ]


JUNK = [None, True, 0, -1, 2**70, 1.5, "", "x", "nan", "[]", "[0]", "[9, 9, 9]", [], [[]], [0], [1] * 9, {}]


def test_a_damaged_trace_gives_valid_cases_or_a_cause(scan):
    rng, notes = random.Random(15), set()
    for _ in range(150):
        events = copy.deepcopy([e for e in EVENTS if rng.random() < 0.4])
        for event in events:
            holder, key = event, rng.choice([*event, *["args"] * 20])
            while holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.85:
                holder = holder[key]
                key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            holder[key] = rng.choice(JUNK)
        lines, messages = scan(trace(events))
        assert lines or messages
        assert all(parse_entry(line).calls for line in lines)
        notes.update(messages)
    assert len(notes) > 20
