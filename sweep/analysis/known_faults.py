"""Tell which findings are faults of the catalogue. A doubtful one stays new, so that no fault is missed."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import pyarrow as pa

from sweep.analysis.versions import names_version, version_order
from sweep.cases.entry import UNPINNED
from sweep.cases.plan import NO_PLAN
from sweep.catalogue.fault import FUSED, LEGACY, KnownFault, split_ranges
from sweep.catalogue.reading import catalogue, fault_ids
from sweep.catalogue.traits import traits_of_each
from sweep.errors import UserError
from sweep.ops.one_line import parse_case
from sweep.rows.exposure import Exposure
from sweep.rows.row import Row

__all__ = ["KNOWN_FAULT_COLUMNS", "KnownFault", "fault_ids_among", "known_faults_of"]

KNOWN_FAULT_COLUMNS = (
    "case_spec",
    "cudnn_label",
    "gpu_name",
    "plan",
    "exposure",
    "status",
    "message",
    "kernels",
)


def known_faults_of(
    findings: pa.Table, faults: Sequence[KnownFault] | None = None
) -> list[KnownFault | None]:
    """For each row, the entry of the catalogue that it shows. docs/faults.md gives the rules."""
    rows = findings.select(KNOWN_FAULT_COLUMNS).to_pylist()
    faults = catalogue() if faults is None and rows else faults or ()
    alike = [list(_explanations(row, faults)) for row in rows]
    traits = traits_by_spec({row["case_spec"] for row, some in zip(rows, alike, strict=True) if some})
    return [
        next((each[0] for each in some if all(one.holds_for(traits[row["case_spec"]]) for one in each)), None)
        if row["case_spec"] in traits
        else None
        for row, some in zip(rows, alike, strict=True)
    ]


def fault_ids_among(names: Sequence[str]) -> set[str]:
    """The `known_faults` matrix names its cases after their faults, which are no models."""
    return {name for name in names if name in fault_ids()}


def _explanations(row: Row, faults: Sequence[KnownFault]) -> Iterator[tuple[KnownFault, ...]]:
    """One fault that gives the whole message, or two that each spoil some of the outputs."""

    def giving(*parts: str) -> list[KnownFault]:
        message = "; ".join(parts)
        return [each for each in faults if has_symptom(row, message, each) and _is_in_place(row, each)]

    parts = (row["message"] or "").split("; ")
    yield from ((each,) for each in giving(*parts))
    for cut in range(1, len(parts)):
        yield from ((a, b) for a in giving(*parts[:cut]) for b in giving(*parts[cut:]) if a is not b)


def traits_by_spec(specs: set[str]) -> dict[str, set[str]]:
    cases = {}
    for spec in specs:
        with suppress(UserError):  # A later release may have stored a key that this one lacks.
            cases[spec] = parse_case(spec)
    return dict(zip(cases, traits_of_each(list(cases.values())), strict=True))


def has_symptom(row: Row, message: str, fault: KnownFault) -> bool:
    is_alike = row["status"] in fault.statuses and row["case_spec"].startswith(f"{fault.function} ")
    return is_alike and re.search(fault.message, message) is not None


def _is_in_place(row: Row, fault: KnownFault) -> bool:
    """Whether the same code ran. An engine's number says so only on a version and GPU of the entry."""
    label, kernels = row["cudnn_label"], row["kernels"]
    if not version_order(label)[0] or _should_be_right(fault, label):
        return False
    has_kernel = any(re.search(fault.kernel, name) for name in kernels) if fault.kernel and kernels else None
    if has_kernel is False:
        return False
    for version, plans in fault.seen_on.items():
        if names_version(version, label) and fault.was_seen_on_gpu(row["gpu_name"]):
            return is_among(row, plans)
    return has_kernel or (row["case_spec"] in fault.cases and _is_plan(row, fault.plan))


def _should_be_right(fault: KnownFault, label: str) -> bool:
    """On a version without the fault, or after one that ended it."""
    listed = (*fault.seen_on, *fault.absent_on)
    so_far = sorted((v for v in listed if version_order(v) <= version_order(label)), key=version_order)
    if not so_far or so_far[-1] in fault.seen_on:
        return False
    return names_version(so_far[-1], label) or any(version in fault.seen_on for version in so_far)


def is_among(row: Row, plans: Sequence[str]) -> bool:
    """`plans` are written as in `seen_on`."""
    return any(_is_in_graph(row, plan) and _is_plan(row, plan.removeprefix(FUSED)) for plan in plans)


def _is_in_graph(row: Row, wanted: str) -> bool:
    return wanted in (UNPINNED, LEGACY, NO_PLAN) or wanted.startswith(FUSED) == (
        " fusion=" in row["case_spec"]
    )


def _is_plan(row: Row, wanted: str) -> bool:
    if wanted == UNPINNED:
        return bool(row["exposure"] == Exposure.DEFAULT)
    if wanted == LEGACY:
        return bool(row["plan"].startswith("algo"))
    (exact, ranges), parts = split_ranges(wanted), row["plan"].split("_")
    values = {knob: value for knob, _, value in (part.partition("=") for part in parts)}
    is_above = all(int(values.get(knob, bound)) > bound for knob, bound in ranges.items())
    return is_above and set(exact.split("_")) <= set(parts)
