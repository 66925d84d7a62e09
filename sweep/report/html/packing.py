"""A report's entries as the page's script reads them: columns of JSON, gzipped, in base64.

Base64 holds no character that could end the element around it, whatever the rows say.
"""

import base64
import gzip
import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.harm import exposure_codes
from sweep.analysis.speed import CONFIDENCE
from sweep.cases.dtypes import DTYPES
from sweep.report.content.entries import commands_of, tone
from sweep.report.content.report import Report
from sweep.report.html.links import named_cards, row_suffixes
from sweep.report.html.properties import properties_of
from sweep.rows.columns import CASE_SUMMARY

MOST_ROWS = 250_000
"""The worst come first. More would cost a browser's tab gigabytes."""
_LONGEST_TEXT = 4000

_TEXTS = ("scope", *CASE_SUMMARY, "cudnn_label", "base_plan", "plan", "base_status", "status", "detail")
_NUMBERS = ("base_time_us", "time_us", "ratio", "ratio_low", "ratio_high", "tflops")


def packed(report: Report) -> str:
    entries = report.entries.slice(0, MOST_ROWS)
    present = entries.column_names
    texts = {name: _coded(entries[name]) for name in _TEXTS if name in present}
    texts["kernels"] = _coded(entries["kernel_detail"])
    texts["known_fault"] = _coded(entries["known_fault"])
    texts["outcome"] = _coded(entries["outcome"], list(report.outcomes))
    texts["exposure"] = _coded(entries["exposure"], _most_exposed_first(entries["exposure"]))
    texts["names"] = _coded(pc.binary_join(entries["names"], "\n"), longest=None)
    properties = {name: _coded(column) for name, column in properties_of(entries, report.rows).items()}
    traits = properties.pop("traits")
    group = np.zeros(len(report.entries), dtype=np.int64)
    cards = {name: card for some in named_cards(report.sections).values() for name, card in some.items()}
    for number, card in enumerate(cards.values(), start=1):
        group[card.members] = number
    data = {
        "texts": texts | properties | {"traits": traits, "suffix": _coded(row_suffixes(entries))},
        "properties": list(properties),
        "searched": [*texts, *(name for name, column in properties.items() if _are_words(column["values"]))],
        "numbers": {name: _rounded(entries[name]) for name in _NUMBERS if name in present},
        "commands": commands_of(entries, report.results),
        "group": group[:MOST_ROWS].tolist(),
        "groups": [{"name": name, "title": card.title} for name, card in cards.items()],
        "confidence": f"{CONFIDENCE:.0%}",
        "tones": {outcome: tone(outcome) for outcome in report.outcomes},
    }
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=5, mtime=0)).decode()


def _coded(
    column: pa.ChunkedArray, order: list[str] | None = None, longest: int | None = _LONGEST_TEXT
) -> dict[str, Any]:
    """The distinct values in order, and each row's place among them: the script sorts by that place."""
    column = pc.utf8_slice_codeunits(column.fill_null(""), 0, longest) if longest else column.fill_null("")
    values = pa.array(order, pa.string()) if order else pc.unique(column).sort()
    return {"values": values.to_pylist(), "codes": pc.index_in(column, values).to_pylist()}


def _most_exposed_first(exposures: pa.ChunkedArray) -> list[str]:
    present = pc.unique(exposures.fill_null(""))
    return list(present.take(np.argsort(exposure_codes(present), kind="stable")).to_pylist())


def _are_words(values: list[str]) -> bool:
    """Whether a search finds them without their key. A bare `fp32` must not find every fp32 accumulator."""
    return any(re.search("[a-z]{2}", value) and value not in (*DTYPES, "true", "false") for value in values)


def _rounded(column: pa.ChunkedArray) -> list[float | None]:
    """To five significant digits, which keeps the file small. JSON has no infinity."""
    finite = pc.if_else(pc.is_finite(column), column, None)
    return [None if value is None else float(f"{value:.5g}") for value in finite.to_pylist()]
