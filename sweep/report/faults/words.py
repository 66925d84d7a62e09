"""Sentences about a fault that the terminal, Markdown and the draft share."""

from collections import Counter

from sweep.analysis.faults.evidence import Evidence, pinned_line
from sweep.analysis.faults.grouping import Fault
from sweep.analysis.faults.run_cases import ANY_ENGINE
from sweep.analysis.faults.run_faults import RunFault, RunFaults
from sweep.analysis.versions import version_order
from sweep.cases.plan import APIS, NO_PLAN
from sweep.report.commands import verb_command
from sweep.rows.exposure import Exposure
from sweep.rows.kernel_names import listed, readable
from sweep.wording import count, counts, one_line

LONGEST_MESSAGE = 200
Fact = tuple[str, str, bool]
"""A label, a text, and whether that is code, which must be shown as it is."""


def headline(found: RunFaults) -> str:
    unfinished = " The run is unfinished, so there may be more." * found.is_unfinished
    if not found.faults:
        return f"The run {found.source} has no findings.{unfinished}"
    findings, new = sum(len(each.fault.findings) for each in found.faults), len(found.new)
    are = f"{count(findings, 'finding')} of {found.source} {'is' if findings == 1 else 'are'}"
    kinds = f"{new or 'none'} new, {len(found.faults) - new or 'none'} known"
    return f"The {are} {count(len(found.faults), 'fault')}: {kinds}.{unfinished}"


def title(fault: Fault) -> str:
    signature = fault.signature
    engines = ", ".join(engine for engine in signature.engines if engine not in (ANY_ENGINE, NO_PLAN))
    return f"{signature.function} {engines}".strip() + f": {'; '.join(signature.symptoms)}"


def extent(fault: Fault) -> str:
    labels = sorted({row["cudnn_label"] for row in fault.findings}, key=version_order)
    statuses = counts(dict(Counter(row["status"] for row in fault.findings).most_common()))
    return f"{statuses} in {count(len(fault.signature.case_ids), 'case')} on {', '.join(labels)}"


def known_as(known: RunFault) -> str:
    return "in the catalogue" if known.entry else f"investigated in the run {known.investigated_in}"


def condition_text(fault: Fault) -> str:
    """What the run's own rows show."""
    if not fault.passed:
        return "not known, since no other case passed there"
    passed = count(fault.passed, "case")
    if not fault.signature.condition:
        return f"none that sets them apart from the {passed} that passed"
    traits = ", ".join(fault.signature.condition)
    alike = f"{fault.passed_alike:,}" if fault.passed_alike else "none"
    return f"{traits}; true of {alike} of the {passed} that passed"


def exposure_text(evidence: Evidence) -> str:
    """It speaks only of plans that were run."""
    if not evidence.known_exposure:
        return _unknown_exposure(evidence.plan)
    rank = f"the heuristic lists a failing plan at rank {evidence.exposed_rank}"
    text = {
        str(Exposure.DEFAULT): "default: a framework runs a failing plan",
        str(Exposure.AUTOTUNE): f"autotune: {rank}, so an autotuner may pick it",
    }.get(evidence.exposure, "forced: no failing plan was found in the heuristic's lists")
    if not evidence.nearby_asked:
        return text
    asked = count(evidence.nearby_asked, "nearby case")
    ran = f"listed plans of that engine were run on {evidence.nearby_run or 'none'} of them"
    return f"{text}. The heuristic was asked about {asked}, and {ran}"


def _unknown_exposure(plan: str) -> str:
    return "not known, since " + ("the finding names no plan" if plan == NO_PLAN else "it did not fail again")


def confirmation_text(evidence: Evidence) -> str:
    if evidence.is_confirmed:
        return f"yes, by the stand-alone script: {evidence.script_failure}"
    if evidence.did_not_repeat:
        return "no, and it did not fail again in a fresh process"
    return "no" + ", though it failed again in a fresh process" * evidence.is_repeated


def versions_text(evidence: Evidence) -> str:
    return "; ".join(
        f"{label}: {evidence.versions[label]}" for label in sorted(evidence.versions, key=version_order)
    )


def left_lines(evidence: Evidence) -> list[str]:
    """Steps that are left for one reason share a line."""
    reasons = dict.fromkeys(evidence.left.values())
    return [
        f"{', '.join(step for step, own in evidence.left.items() if own == why)}: {why}" for why in reasons
    ]


def facts(new: RunFault) -> list[Fact]:
    fault, evidence, row = new.fault, new.evidence, new.fault.findings[0]
    found = [("findings", extent(fault), False), ("condition", condition_text(fault), False)]
    if kernels := fault.signature.kernels:
        found.append(("kernels", listed(map(readable, kernels), 1), False))
    if new.first_seen:
        found.append(("first seen", f"in the run {new.first_seen}", False))
    if evidence and evidence.resembles:
        found.append(("resembles", f"{evidence.resembles}, whose entry fits the smaller case", False))
    elif new.resembles:
        found.append(("resembles", new.resembles, False))
    if new.evidence_from:
        found.append(("evidence", f"the lines below are from the run {new.evidence_from}", False))
    if evidence is None:
        found.append(("case", pinned_line(row["case_spec"], row["plan"]), True))
        found.append(("seen", one_line(row["message"] or row["status"], LONGEST_MESSAGE), False))
        return [*found, ("exposure", fault.known_exposure or _unknown_exposure(row["plan"]), False)]
    found += [
        ("smallest" if evidence.is_minimal else "case", evidence.line, True),
        ("seen", one_line(evidence.message, LONGEST_MESSAGE), False),
        ("confirmed", confirmation_text(evidence), False),
        ("exposure", exposure_text(evidence), False),
        ("versions", versions_text(evidence), False),
    ]
    found += [("not done", line, False) for line in left_lines(evidence)]
    return found + [("folder", str(new.folder), True)] * bool(new.folder)


def next_step(found: RunFaults) -> tuple[str, str] | None:
    """A sentence and the command that it leads to, while that command can add something."""
    open_faults = [each for each in found.new if _has_work_left(each)]
    if not open_faults:
        return None
    folder = next((each.folder.parent for each in open_faults if each.folder), found.folder)
    flags = ["--folder", str(folder.absolute())] if folder else []
    command = verb_command("faults", found.source, "--investigate", *flags, results=found.results)
    faults = count(len(open_faults), "new fault")
    if not any(_may_have_script(each) for each in open_faults):
        return f"To repeat and shrink {faults}, which no script can confirm:", command
    return f"To finish the work on {faults}, on a machine with the GPU:", command


def _may_have_script(new: RunFault) -> bool:
    if new.evidence:
        return new.evidence.script is not None
    return any(row["api"] in APIS and row["plan"] != NO_PLAN for row in new.fault.findings)


def _has_work_left(new: RunFault) -> bool:
    if not (evidence := new.evidence):
        return True
    if _may_have_script(new):
        return not evidence.is_complete
    return not evidence.did_not_repeat and bool(evidence.left.keys() - {"script"})
