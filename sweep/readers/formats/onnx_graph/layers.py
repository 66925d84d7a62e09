"""The cases of an ONNX file's layers, and an account of the layers that give none."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sweep.cases.entry import Entry
from sweep.errors import UserError
from sweep.readers.formats.onnx_graph.attention import AS_BF16
from sweep.readers.formats.onnx_graph.attention_ops import ATTENTION_OPS, read_attention_op
from sweep.readers.formats.onnx_graph.attention_pattern import SOFTMAXES, path_to_scores, path_to_values
from sweep.readers.formats.onnx_graph.constants import Constants
from sweep.readers.formats.onnx_graph.convolution import ATTRIBUTES, read_convolution
from sweep.readers.formats.onnx_graph.free_dims import FreeDims
from sweep.readers.formats.onnx_graph.graph import Node, NoSuchCase
from sweep.readers.formats.onnx_graph.layer_names import layer_name
from sweep.readers.formats.onnx_graph.model_file import load_model
from sweep.readers.formats.onnx_graph.shapes import Shapes
from sweep.readers.formats.onnx_graph.walk import Walk
from sweep.readers.formats.onnx_graph.written_attention import read_written
from sweep.readers.records import Item, Reading, Remark, Uncovered, in_layer
from sweep.wording import count, one_line

_UNCOVERED = {
    "QAttention|QOrderedAttention": "quantized attention",
    "BatchNormalization": "batch normalization",
    "InstanceNormalization": "instance normalization",
    "LRN": "local response normalization",
    "(QLinear)?(Global)?(Max|Average)Pool": "pooling",
    "RNN|GRU|.*LSTM": "recurrent layers",
}
_OTHER_LAYERS = re.compile(r"Conv(?!ert)|Attention|^EPContext$")
"""An EPContext node holds a whole compiled model."""
_NAMES_SHOWN = 3
_SKIPPED = "skipped: "


def read_layers(path: str, given: Mapping[str, int]) -> list[Item]:
    free_dims, constants, trusted = FreeDims(given), Constants(str(Path(path).parent)), set[str]()
    nodes = Walk(load_model(path), Shapes(constants, free_dims, trusted)).nodes
    items: list[Item] = []
    layers_by_sentence = defaultdict[str, list[str]](list)
    lost = Counter[str]()
    for node in nodes:
        if not (calls := node.place.calls):
            continue
        for found in _attempt(node, constants):
            if isinstance(found, Entry):
                items.append(in_layer(replace(found, calls=calls), layer_name(node)))
                if node.place.doubt:
                    layers_by_sentence[node.place.doubt].append(layer_name(node))
            elif isinstance(found, Uncovered):
                items.append(replace(found, calls=calls))
            else:
                layers_by_sentence[found].append(layer_name(node))
                lost[found] += calls * found.startswith(_SKIPPED)
    items += [_remark(sentence, layers, lost[sentence]) for sentence, layers in layers_by_sentence.items()]
    if not items:
        return [Remark(None, f"it has no convolution or attention among its {count(len(nodes), 'node')}")]
    if trusted:
        unknown = one_line(", ".join(sorted(trusted)), 300)
        items.append(
            Remark(None, f"the shapes after unknown operators are as it declares them: {unknown}", True)
        )
    if unused := [name for name in given if name not in free_dims.used]:
        items.append(Remark(None, f"it has no free dim named {', '.join(unused)}", is_harmless=True))
    return items


def _remark(sentence: str, layers: list[str], lost: int) -> Remark:
    names = ", ".join(layers[:_NAMES_SHOWN]) + ", …" * (len(layers) > _NAMES_SHOWN)
    text = f"{count(len(layers), 'layer')} ({one_line(names, 300)}) {one_line(sentence)}"
    return Remark(None, text, is_harmless=sentence == AS_BF16, lost=lost)


def _attempt(node: Node, constants: Constants) -> Reading:
    try:
        return _read(node, constants)
    except NoSuchCase as error:
        return [Uncovered(str(error))]
    except UserError as error:
        return [f"{_SKIPPED}{error}"]


def _read(node: Node, constants: Constants) -> Reading:
    if node.op in ATTRIBUTES:
        return read_convolution(node, constants)
    if node.op in ATTENTION_OPS:
        return read_attention_op(node, constants).read(constants)
    if node.op in SOFTMAXES and (after := path_to_values(node)) and (before := path_to_scores(node)):
        return read_written(before, after, constants).read(constants)
    for pattern, what in _UNCOVERED.items():
        if re.fullmatch(pattern, node.proto.op_type):
            return [Uncovered(what)]
    return [Uncovered(one_line(node.op, 100))] if _OTHER_LAYERS.search(node.proto.op_type) else []
