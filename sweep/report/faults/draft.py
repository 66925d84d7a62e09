"""The draft of a report to NVIDIA."""

from collections.abc import Iterable, Iterator

from sweep.analysis.faults.evidence import Evidence
from sweep.analysis.faults.grouping import Fault
from sweep.analysis.versions import version_order
from sweep.report.ci.markdown import code_span, escaped
from sweep.report.faults.terms import case_terms, message_terms
from sweep.report.faults.words import exposure_text, left_lines, title
from sweep.rows.exposure import Exposure
from sweep.rows.kernel_names import readable
from sweep.wording import count, one_line

SCRIPT = "repro.py"
MOST_KERNELS, LONGEST_MESSAGE = 8, 1000


def draft_of(fault: Fault, evidence: Evidence, resembles: str | None = None) -> str:
    return "\n\n".join(filter(None, _blocks(fault, evidence, resembles))) + "\n"


def _blocks(fault: Fault, evidence: Evidence, resembles: str | None) -> Iterator[str]:
    yield f"# {escaped(f'{evidence.library}, {title(fault)}')}"
    if evidence.script_failure:
        yield (
            f"**Confirmed** by the attached stand-alone script, `{SCRIPT}`. "
            f"On {escaped(evidence.library)} it ended with: {code_span(evidence.script_failure)}"
        )
    else:
        yield "> **Unconfirmed.** Only cudnn-sweep has shown this. Do not send it yet."
    yield "\n".join(f"> - Not done: {escaped(line)}" for line in left_lines(evidence))
    if evidence.resembles:
        yield f"> This case fits the known fault {code_span(evidence.resembles)}."
    elif resembles:
        yield f"> This resembles the known fault {escaped(resembles)}."
    yield "## Stack"
    yield escaped(", ".join(filter(None, [evidence.library, evidence.gpu_name, evidence.stack])) + ".")
    yield "## Smallest case" if evidence.is_minimal else "## Case"
    yield code_span(evidence.line)
    yield _list(case_terms(fault, evidence))
    yield "## What is seen"
    yield code_span(one_line(f"{evidence.status}: {evidence.message}", LONGEST_MESSAGE))
    yield _list(message_terms(f"{title(fault)} {evidence.message}"))
    yield (
        "The reference is computed in fp64. The result, the workspace and a guard band around every tensor "
        "start as `0xFF` bytes, so a NaN can come from memory that was read before it was written."
    )
    yield from _kernels(fault, evidence)
    yield "## Condition"
    yield _list(_condition(fault, evidence))
    yield "## Versions"
    labels = sorted(evidence.versions, key=version_order)
    yield _list(escaped(f"{label}: {evidence.versions[label]}") for label in labels)
    yield "## Exposure"
    yield escaped(exposure_text(evidence) + ".")
    if evidence.known_exposure not in (None, Exposure.FORCED):
        yield f"That plan and its case: {code_span(evidence.exposed_case)}"
    if evidence.script:
        yield "## How to run it"
        yield f"```\npython {SCRIPT} /path/to/cudnn/lib\n```"
        yield "The first lines of the script say which packages it needs. It exits 0 if the result is right."


def _kernels(fault: Fault, evidence: Evidence) -> Iterator[str]:
    others = [kernel for kernel in fault.signature.kernels if kernel not in evidence.kernels]
    yield "## Kernels"
    yield (
        "The plan launches, in order:" if evidence.kernels else "The kernels of this case were not recorded."
    )
    yield _list(map(_kernel, evidence.kernels))
    if others:
        yield f"Failing plans of other cases ran {count(len(others), 'further kernel')}:"
        yield _list([*map(_kernel, others[:MOST_KERNELS]), *["and more"] * (len(others) > MOST_KERNELS)])


def _kernel(symbol: str) -> str:
    return (
        code_span(symbol)
        if readable(symbol) == symbol
        else f"{code_span(readable(symbol))}: {code_span(symbol)}"
    )


def _condition(fault: Fault, evidence: Evidence) -> Iterator[str]:
    if evidence.is_minimal:
        needs = ", ".join(evidence.needs) or "nothing beyond the plainest case"
        yield f"No single step to a smaller case fails this way. What remains: {escaped(needs)}."
    if evidence.axes:
        yield f"With one axis changed at a time: {escaped('; '.join(evidence.axes))}."
    failed = count(len(fault.signature.case_ids), "case")
    yield f"In our search, {failed} failed this way and {fault.passed:,} passed."
    if traits := ", ".join(map(code_span, fault.signature.condition)):
        alike = f"{fault.passed_alike:,}" if fault.passed_alike else "none"
        yield f"Every failing case has {traits}. That is true of {alike} of those that passed."
    elif not evidence.is_minimal:
        yield "What sets it off is not known."


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
