"""A report for a CI system: JUnit XML, with a test case an entry."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TextIO
from xml.etree.ElementTree import Element, ParseError, SubElement, iterparse, tostring
from xml.sax.saxutils import quoteattr

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import ABSENT, among, count_values, numbered, texts
from sweep.analysis.verdict import Scope
from sweep.report.commands import Results
from sweep.report.content.entries import commands_of, tone
from sweep.report.content.known_words import known_text
from sweep.report.content.model_words import TONES, layers_of, summary_of, titles_of
from sweep.report.content.names import some_names
from sweep.report.content.report import Report
from sweep.wording import one_line, times

_BATCH_ROWS = 8192
# XML has no way to hold these, not even as character references.
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(report: Report, out: TextIO) -> None:
    """Written as it goes: a tree of a million test cases would take gigabytes."""
    problems = [*report.incomplete, *([] if report.checked else ["No plan ran, so nothing was checked."])]
    entries = report.entries.append_column("tag", _tags(report)).append_column(
        "which", _which(report.entries)
    )
    tags, answer = count_values(entries["tag"]), report.answer
    summaries = [*_models(report), *_lacking(report)]
    tags.update(outcome.tag for case in summaries for outcome in case if outcome.tag != "system-out")
    tests = len(report.entries) + len(problems) + len(summaries)
    totals = f'tests="{tests}" failures="{tags["failure"]}" errors="{len(problems)}"'
    name = quoteattr(_legal(report.title))
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    out.write(f'<testsuites name="cudnn-sweep" {totals}>\n')
    out.write(f'<testsuite name={name} {totals} skipped="{tags["skipped"]}">\n')
    properties = Element("properties")
    told = {"impact": answer.impact, "headline": answer.headline, "caveats": ", and ".join(answer.caveats)}
    told["incomplete"] = " ".join(report.incomplete)
    answers = report.models.answers
    told |= {
        f"model {title}": summary_of(one) for title, one in zip(titles_of(answers), answers, strict=True)
    }
    for key, value in told.items():
        SubElement(properties, "property", name=key, value=value)
    _write(properties, out)
    for number, problem in enumerate(problems, 1):
        _write(_problem(problem, number), out)
    for element in chain(summaries, _cases(entries, report.results)):
        _write(element, out)
    said = Element("system-out")
    stacks = (f"{side} ran with {text}" for side, text in report.stacks if text)
    left_out = (f"Not covered: {line}" for line in report.not_covered)
    kernels = (f"Checked with {line}" for line in report.kernels)
    said.text = "\n".join([answer.impact, answer.headline, *stacks, *kernels, *report.warnings, *left_out])
    _write(said, out)
    out.write("</testsuite>\n</testsuites>\n")


def read_properties(path: Path) -> dict[str, str]:
    """The answer at the head of a file that `write_junit` wrote; empty if there is no such file."""
    with suppress(OSError, ParseError), path.open("rb") as file:
        for _, element in iterparse(file):
            if element.tag == "properties":
                return {each.attrib["name"]: each.attrib["value"] for each in element}
    return {}


def _tags(report: Report) -> pa.Array:
    """Null for a test that passes. What is bad and does not fail the job is skipped."""
    doubtful = [outcome for outcome in report.outcomes if tone(outcome) in ("bad", "warn")]
    skipped = np.where(among(report.entries["outcome"], doubtful), 1, ABSENT)
    return texts(["failure", "skipped"], np.where(report.failing, 0, skipped))


def _problem(text: str, number: int) -> Element:
    """An incomplete run must not show as green."""
    case = Element("testcase", classname="sweep", name=f"the results are complete ({number})")
    SubElement(case, "error", type="incomplete", message=text)
    return case


def _models(report: Report) -> Iterator[Element]:
    """A test for each, which passes only on evidence."""
    for title, answer in zip(titles_of(report.models.answers), report.models.answers, strict=True):
        case, summary = Element("testcase", classname="models", name=title), summary_of(answer)
        text = summary + (f"\nIn {layers}" if (layers := layers_of(answer)) else "")
        if TONES.get(answer.verdict) == "bad":
            SubElement(case, "failure", type=str(answer.verdict), message=summary).text = text
        elif answer.verdict not in TONES:
            SubElement(case, "skipped", message=summary)
        else:
            SubElement(case, "system-out").text = text
        yield case


def _lacking(report: Report) -> Iterator[Element]:
    for wanted in report.lacking.to_pylist():
        case = Element("testcase", classname="lacking", name=wanted["case_spec"])
        SubElement(case, "skipped", message=f"no result{_in(wanted['names'])}")
        yield case


def _in(names: list[str] | None) -> str:
    return f" in {some_names(names)}" if names else ""


def _cases(entries: pa.Table, results: Results) -> Iterator[Element]:
    for batch in entries.to_batches(_BATCH_ROWS):
        yield from map(_case, batch.to_pylist(), commands_of(pa.table(batch), results))


def _which(entries: pa.Table) -> pa.ChunkedArray:
    """What tells the tests of one case apart.

    CI systems follow a test by its name, so where its scope is enough the name holds neither the
    version nor the heuristic's pick. A case with several pins has several default entries.
    """
    key = numbered([entries], "case_id", "api", "gpu_name", "cudnn_label", "scope")
    _, place, sizes = np.unique(key, return_inverse=True, return_counts=True)
    by_plan = (sizes[place] > 1) | among(entries["scope"], [Scope.PLAN])
    plans = entries["plan"]
    plans = pc.coalesce(plans, entries["base_plan"]) if plans.null_count else plans
    which = pc.if_else(by_plan, plans, entries["scope"])
    if len(pc.unique(entries["cudnn_label"])) > 1:
        return pc.binary_join_element_wise(which, entries["cudnn_label"], ", ")
    return which


def _case(entry: dict[str, Any], command: str) -> Element:
    suite = ".".join(entry[name].replace(".", "_") for name in ("gpu_name", "api", "function"))
    case = Element("testcase", classname=suite, name=f"{entry['case_spec']} [{entry['which']}]")
    if tag := entry["tag"]:
        ratio = f" {times(entry['ratio'])}" if entry.get("ratio") else ""
        message = f"{entry['outcome']}{ratio}{_in(entry['names'])}: exposure {entry['exposure']}"
        message += f"; known fault {entry['known_fault']}" if entry["known_fault"] else ""
        message += f"; {entry['detail']}" if entry["detail"] else ""
        outcome = SubElement(case, tag, message=one_line(message, 300))
        if tag == "failure":
            outcome.set("type", entry["outcome"])
            lines = message, known_text(entry["known_fault"]), entry["kernel_detail"], command
            outcome.text = "\n".join(filter(None, lines))
    return case


def _write(element: Element, out: TextIO) -> None:
    out.write(_legal(tostring(element, encoding="unicode")) + "\n")


def _legal(text: str) -> str:
    return _ILLEGAL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
