"""What the words of a case, a plan and a message mean, for a reader who has never used this tool."""

import re
from collections.abc import Iterator

from sweep.analysis.faults.evidence import Evidence
from sweep.analysis.faults.grouping import Fault
from sweep.cases.plan import NO_PLAN, parse_plan
from sweep.report.ci.markdown import code_span, escaped

_SCORES = "the first feature of each query and key is set so that"
_TERMS = {
    "integer data": "the inputs are small whole numbers, mostly -1, 0 and 1, so that the sums are exact",
    "dense integer data": "the inputs are small whole numbers, with as few zeros as exact sums allow",
    "real-valued data": "the inputs are random, from the case's `data` distribution or else standard normal",
    "full-range data": "the inputs are random, and stretched over the range of int8",
    "scores far below zero": f"{_SCORES} every score before the softmax is near -128",
    "scores far above zero": f"{_SCORES} every score before the softmax is near +128",
    "one dominant key": f"{_SCORES} one key of each head scores about 30 more than the others",
    "ordinary data": "the inputs are random, and the scores before the softmax are near 0",
    "unwritten": "the element still has the bytes that it had before the call",
}
_CONVOLUTION = (
    "Dims are N, C and the spatial axes. `input` is x and `filter` is w of the forward convolution, whose "
    "output is y. `fwd` writes y, `dgrad` the gradient of x, and `wgrad` that of w. `pad_post` is the "
    "padding after the data, where it differs from `pad`."
)
_ATTENTION = (
    "Dims are batch, heads, length and head size. Keys and values have those of `kv`, or else of `q`."
)


def case_terms(fault: Fault, evidence: Evidence) -> Iterator[str]:
    """In Markdown, as are the others."""
    yield f"It runs through the {escaped(evidence.api)} API."
    yield _ATTENTION if " q=" in evidence.case else _CONVOLUTION
    if evidence.plan == NO_PLAN:
        return
    plan = parse_plan(evidence.plan)
    what = f"algorithm {plan.algo}" if plan.engine is None else f"the engine with global index {plan.engine}"
    yield f"{code_span(evidence.plan.partition('_')[0])} is {what}."
    names = {  # A plan that killed its process has not named its knobs.
        number: name
        for row in fault.findings
        for (number, _), (name, _) in zip(row["knob_numbers"] or (), row["knobs"] or (), strict=False)
    }
    for number, value in plan.knobs:
        name = f" ({code_span(names[number])})" if number in names else ""
        yield f"`k{number}={value}` sets knob {number} of `cudnnBackendKnobType_t`{name} to {value}."


def message_terms(text: str) -> Iterator[str]:
    for term, meaning in _TERMS.items():
        if re.search(f"(on|is) {term}", text):
            yield f'"{term.capitalize()}" means that {meaning}.'
    if re.search(r"\] is \S+, not ", text):
        yield '"[index] is A, not B" gives a wrong element: A is its value, and B that of the reference.'
