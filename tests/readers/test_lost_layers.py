"""Layers that give no case are counted for their model, so that it cannot pass without them."""

import gzip
import json
import lzma
from pathlib import Path

import pytest

from sweep.readers.importer import Importer
from sweep.readers.text_file import open_text

GOOD = "fwd input=1x2x8x8 filter=4x2x3x3"
BAD = f"{GOOD} dtype=int4"
LOST = "layers that could not be read in "


def lost(folder, **files):
    for name, content in files.items():
        (folder / name.replace("_", ".")).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    importer = Importer()
    assert list(importer.read([str(folder)]))
    return {what.removeprefix(LOST): n for what, n in importer.uncovered.items() if what.startswith(LOST)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{GOOD} name=a/x\n{GOOD} name=b/x\n{BAD} calls=8 name=b/y\n", {"b": 8}),
        (f"{GOOD} name=/x\n{BAD} name=/y\n", {"net": 1}),
        (f"{BAD}\n{GOOD} name=a/x\n", {"a": 1}),
        (f"{GOOD}\n{BAD}\n", {}),
        ("model,input,filter,calls\na,1x2x8,4x2x3,1\nb,1x2x8,4x3x3,5\n,1x2x8,4x3x3,x\n", {"b": 5, "net": 1}),
        ("layer,input,filter\nx,1x2x8,4x2x3\ny,1x2x8\n", {"net": 1}),
        ("layer,input,filter,mystery\nx,1x2x8,4x2x3,7\ntotal,,,\n", {}),
        ("layer,q,kv,dropout_p\nx,1x1x9x8,,0.0\ny,1x1x9x8,,0.1\n", {"net": 1}),
    ],
)
def test_a_skipped_record_counts_for_its_model(tmp_path, text, expected):
    assert lost(tmp_path, net_txt=text) == expected


def test_a_file_that_gave_nothing_counts_unless_it_is_foreign_or_has_no_layers(tmp_path):
    module = "HloModule jit_add, is_scheduled=true\n\nENTRY %main () -> f32[] {\n}\n"
    assert lost(tmp_path, a_txt=GOOD, b_txt=BAD, readme="hello", add_txt=module) == {"b": 1}


def test_a_skipped_call_of_a_trace_counts(tmp_path):
    with open_text(str(Path(__file__).parents[1] / "models/recorded/unet.json.xz")) as text:
        trace = json.load(text)
    call = next(event for event in trace["traceEvents"] if event.get("name") == "aten::cudnn_convolution")
    call["args"]["Input Dims"][1][1] += 4
    assert set(lost(tmp_path, unet_json=json.dumps(trace))) == {"unet"}


@pytest.mark.parametrize(("ending", "pack"), [("", bytes), ("_gz", gzip.compress), ("_xz", lzma.compress)])
def test_a_skipped_node_counts_and_an_onnx_file_may_be_compressed(tmp_path, ending, pack):
    model = pytest.importorskip("onnx.parser").parse_model(
        '<ir_version: 10, opset_import: ["": 23]> main (float[1,2,8,8] x, float[4,2,3,3] w) => (y, z)'
        "{ y = Conv(x, w)  z = Conv<mystery=1>(x, w) }"
    )
    assert lost(tmp_path, **{f"m_onnx{ending}": pack(model.SerializeToString())}) == {"m": 1}
