"""A run's faults for a terminal, as Markdown and as JSON."""

import json
from dataclasses import asdict

from sweep.analysis.faults.run_faults import RunFault, RunFaults
from sweep.report.ci.markdown import code_span, escaped
from sweep.report.faults.words import extent, facts, headline, known_as, next_step, title
from sweep.wording import count, printable

MOST_IN_MARKDOWN = 20
"""So that it fits in a comment."""


def faults_text(found: RunFaults) -> str:
    lines = [headline(found)]
    for new in found.new:
        lines += ["", f"new    {new.name}  {title(new.fault)}"]
        lines += [f"       {label:<10} {text}" for label, text, _ in facts(new)]
    known = [each for each in found.faults if not each.is_new]
    lines += [""] * bool(known)
    lines += [f"known  {each.name}, {known_as(each)}: {extent(each.fault)}" for each in known]
    if step := next_step(found):
        lines += ["", " ".join(step)]
    return "\n".join(map(printable, lines))


def faults_markdown(found: RunFaults) -> str:
    """Its headings are of the third level, so that it can be a part of a larger page."""
    blocks = [f"**{escaped(headline(found))}**"]
    for new in found.new[:MOST_IN_MARKDOWN]:
        items = [("name", new.name, True), *facts(new)]
        blocks.append(f"### New: {escaped(title(new.fault))}")
        blocks.append(
            "\n".join(
                f"- {label}: {(code_span if is_code else escaped)(text)}" for label, text, is_code in items
            )
        )
    if more := found.new[MOST_IN_MARKDOWN:]:
        blocks.append(f"And {count(len(more), 'more new fault')}.")
    if known := [each for each in found.faults if not each.is_new]:
        lines = (
            f"- {code_span(each.name)}, {escaped(f'{known_as(each)}: {extent(each.fault)}')}"
            for each in known
        )
        blocks += ["### Known", "\n".join(lines)]
    if step := next_step(found):
        blocks.append(f"{step[0]} {code_span(step[1])}")
    return "\n\n".join(blocks) + "\n"


def faults_json(found: RunFaults) -> str:
    """One object a line."""
    return "".join(json.dumps({"run_id": found.run_id, **_values(each)}) + "\n" for each in found.faults)


def _values(each: RunFault) -> dict[str, object]:
    fault, evidence = each.fault, each.evidence
    told = evidence and asdict(evidence) | {"exposure": evidence.known_exposure}
    told = told and {key: value for key, value in told.items() if key != "script"}
    return {
        "name": each.name,
        "is_new": each.is_new,
        "in_catalogue": each.entry is not None,
        "investigated_in": each.investigated_in,
        "first_seen": each.first_seen,
        "evidence_from": each.evidence_from,
        "resembles": each.resembles,
        **{key: value for key, value in asdict(fault.signature).items() if key != "traits"},
        "findings": len(fault.findings),
        "passed": fault.passed,
        "passed_alike": fault.passed_alike,
        "exposure": (evidence or fault).known_exposure,
        "is_confirmed": bool(each.entry or (evidence and evidence.is_confirmed)),
        "evidence": told,
        "folder": each.folder and str(each.folder),
    }
