"""A proposed entry for the catalogue, in the form of its file."""

import json
import os
import re
from collections.abc import Iterable

from sweep.analysis.faults.evidence import FAILS, FAILS_ON_OTHERS, PASSES, Evidence
from sweep.analysis.faults.grouping import Fault, symptom_in
from sweep.analysis.faults.run_cases import ANY_ENGINE
from sweep.analysis.faults.signature import kernel_stem
from sweep.analysis.versions import is_version, version_order
from sweep.cases.entry import UNPINNED
from sweep.cases.plan import NO_PLAN
from sweep.catalogue.fault import FUSED, OR
from sweep.ops.one_line import parse_case
from sweep.report.faults.words import title
from sweep.rows.kernel_names import main_kernels
from sweep.rows.status import Status
from sweep.wording import one_line

SHORTEST_STEM, MOST_WORDS = 12, 20
_HEAD = "# Proposed by `faults --investigate`. Review the id, title, needs and workaround before you add it."


def entry_of(name: str, fault: Fault, evidence: Evidence) -> str | None:
    """None where it failed on no release of cuDNN."""
    seen = _versions(evidence, FAILS, FAILS_ON_OTHERS)
    if not seen:
        return None
    statuses = {evidence.status, *(row["status"] for row in fault.findings)}
    messages = {symptom_in(row): row["message"] or "" for row in fault.findings}.values()
    values: dict[str, object] = {
        "title": title(fault),
        "case": evidence.case,
        "plan": evidence.plan,
        "needs": _needs(fault, evidence),
        "statuses": sorted(statuses),
        "message": "|".join(dict.fromkeys(map(_pattern, [evidence.message, *messages]))),
        "kernel": _kernel_pattern({*fault.signature.kernels, *main_kernels(evidence.kernels)}),
        "symptom": one_line(evidence.message, 300),
        "shows": "sometimes" if evidence.status in (Status.FLAKY, Status.NONDETERMINISTIC) else None,
        "seen_on": {version: _plans(fault, evidence, version) for version in seen},
        "absent_on": [version for version in _versions(evidence, PASSES) if version not in seen],
        "other_case_on": [version for version in seen if version not in _versions(evidence, FAILS)],
        "gpu": evidence.gpu_name,
        "exposure": evidence.known_exposure,
        "workaround": "None has been tried.",
        "confirmed": "The script of `repro --emit`." if evidence.is_confirmed else "Not confirmed.",
    }
    return (
        "\n".join([_HEAD, f"[{name}]", *(f"{key} = {_toml(each)}" for key, each in values.items() if each)])
        + "\n"
    )


def _versions(evidence: Evidence, *results: str) -> list[str]:
    labels = (label for label, result in evidence.versions.items() if result in results and is_version(label))
    return sorted({label.partition("#")[0] for label in labels}, key=version_order)


def _needs(fault: Fault, evidence: Evidence) -> list[str]:
    """An entry must have a condition, and one that is too narrow hides no other fault."""
    needs, cases = list(evidence.condition), {evidence.case, *(row["case_spec"] for row in fault.findings)}
    types = sorted({parse_case(case).dtype for case in cases})
    is_8_bit = all(dtype.startswith(("fp8", "int8")) for dtype in types)  # These have engines of their own.
    if not needs or (is_8_bit and not any(need.startswith("dtype=") for need in needs)):
        needs.append(OR.join(f"dtype={dtype}" for dtype in types))
    return needs


def _plans(fault: Fault, evidence: Evidence, version: str) -> list[str]:
    if evidence.plan == NO_PLAN:
        return [NO_PLAN]
    seen = [(row["case_spec"], row["plan"]) for row in fault.findings if row["cudnn_version"] == version]
    if not seen and ANY_ENGINE in fault.signature.engines:
        return [UNPINNED]
    return sorted(
        {
            NO_PLAN
            if plan == NO_PLAN
            else FUSED * (" fusion=" in case) + "_".join([plan.partition("_")[0], *fault.signature.knobs])
            for case, plan in seen or [(evidence.case, evidence.plan)]
        }
    )


def _pattern(message: str) -> str:
    """The start of the message's first clause, with any position and any numbers."""
    clause = re.split(r"[,;\n]", re.sub(r"\[[\d, ]*\]", "[]", message))[0]
    wild = (
        r"\[.*?\]"
        if word == "[]"
        else r"-?\d\S*"
        if re.fullmatch(r"-?\d[\d.e+-]*", word)
        else re.escape(word)
        for word in clause.split()[:MOST_WORDS]
    )
    return " ".join(wild) or "^"


def _kernel_pattern(symbols: Iterable[str]) -> str | None:
    """What the kernels' names share, up to their tile sizes and template arguments."""
    stems = [kernel_stem(symbol) for symbol in symbols]
    stem = os.path.commonprefix(stems)  # noqa: RUF071
    return re.escape(stem) if len(stem) >= SHORTEST_STEM and all(stem in each for each in symbols) else None


def _toml(value: object) -> str:
    """JSON's strings and lists are TOML's, except that TOML forbids a bare DEL."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + " }"
    if isinstance(value, str) and "\\" in value and "'" not in value and value.isprintable():
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
