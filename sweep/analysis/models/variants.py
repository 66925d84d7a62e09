"""A model's layers, where a run may have each of them in several layouts or types."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sweep.analysis.models.named_cases import shares
from sweep.cases.names import model_of
from sweep.ops.registry import by_function

_VARIED = re.compile(r" (?:dtype|out_dtype|layout)=\S+")
_RESULT_TYPE = re.compile(r" out_dtype=(\S+)")


@dataclass(frozen=True)
class Layer:
    """One function of one layer. Where a source names only the model, all its layers of one shape."""

    name: str
    calls: int
    """0 where they were not counted."""
    shape: str
    """Its one-line case, without the layout and the type."""

    @property
    def title(self) -> str:
        return f"{self.name} {self.shape.partition(' ')[0]}" if "/" in self.name else self.shape


@dataclass(frozen=True)
class Variant:
    """A whole model in one layout and type."""

    model: str
    title: str
    """Such as `bf16 channels_last`. Empty where the run has the model in only one form."""
    cases: dict[Layer, str | None]
    """Each layer's case id, or None where the run lacks the layer in this form."""


def variants_of(cases: pa.Table) -> dict[str, list[Variant]]:
    """By model.

    Two cases are forms of one layer if they have the same name and calls, and differ only in layout or
    type. A model that does run one shape in two types mostly does so in two layers, or unequally often.
    """
    models = defaultdict[str, defaultdict[Layer, list[dict[str, Any]]]](lambda: defaultdict(list))
    for case in cases.to_pylist():
        shape = _VARIED.sub("", case["case_spec"])
        case["dtype"] = " to ".join([case["dtype"], *_RESULT_TYPE.findall(case["case_spec"])])
        for name, calls in shares(case):
            models[model_of(name)][Layer(name, calls, shape)].append(case)
    return {model: list(_variants(model, models[model])) for model in sorted(models)}


def _variants(model: str, layers: dict[Layer, list[dict[str, Any]]]) -> Iterator[Variant]:
    forms = {layer: _forms(cases) for layer, cases in layers.items()}
    axes = defaultdict[str, set[str]](set)
    for form, _ in itertools.chain(*forms.values()):
        for axis, value in form.items():
            axes[axis].add(value)
    names = sorted(axes)
    for values in itertools.product(*(sorted(axes[name]) for name in names)):
        choice = dict(zip(names, values, strict=True)).items()
        ids = {
            layer: next((id for form, id in some if form.items() <= choice), None)
            for layer, some in forms.items()
        }
        if not axes or any(id and len(forms[layer]) > 1 for layer, id in ids.items()):
            yield Variant(model, " ".join(values), ids)


def _forms(cases: list[dict[str, Any]]) -> list[tuple[dict[str, str], str]]:
    """Each case's id, after what tells it from the others. Each operation has layouts of its own."""
    operation = by_function().get(cases[0]["function"])
    axes = {"dtype": "dtype", "layout": f"layout of {operation and operation.name}"}
    varying = [column for column in axes if len({case[column] for case in cases}) > 1]
    return [({axes[column]: case[column] for column in varying}, case["case_id"]) for case in cases]
