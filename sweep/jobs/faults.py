"""Group a stored run's findings into faults, tell new from known, and investigate the new ones."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from sweep.analysis.compare.sides import ChosenRun, choose
from sweep.analysis.faults.evidence import Evidence, Investigated
from sweep.analysis.faults.grouping import Fault, group_faults
from sweep.analysis.faults.records import remember, remembered
from sweep.analysis.faults.resemblance import resemblance
from sweep.analysis.faults.run_cases import CONTRAST_COLUMNS, SITE_COLUMNS
from sweep.analysis.faults.run_faults import RunFault, RunFaults, recognised
from sweep.analysis.known_faults import KNOWN_FAULT_COLUMNS, known_faults_of
from sweep.analysis.versions import is_version
from sweep.errors import CannotRun, UserError
from sweep.jobs.config_values import settings_of
from sweep.jobs.row_target import config_of_row
from sweep.ops.one_line import parse_case
from sweep.rows.row import Row
from sweep.rows.status import FINDINGS, Status
from sweep.store.manifest import RunInfo
from sweep.store.store import Store
from sweep.triage import stored_row
from sweep.triage.investigation.assignment import STEPS, Assignment, starting_row, stored_evidence
from sweep.triage.investigation.folder import write_folder
from sweep.triage.investigation.isolated import investigated
from sweep.triage.target import Target
from sweep.wording import duration
from sweep.workers.gpus import lacks_gpu, local_gpus

FOLDER, TIME_LIMIT_S = Path("faults"), 600.0
LEAST_SHARE_S, LEAST_START_S = 45.0, 5.0
"""With a smaller share each, no fault would be finished. With less than the second left, none is begun."""

Open = list[tuple[RunFault, Investigated | None]]
"""Faults that the catalogue lacks, each with the record that holds its name."""


def find_faults(
    store: Store,
    run: str,
    *,
    investigate: bool = False,
    folder: Path = FOLDER,
    time_limit_s: float = TIME_LIMIT_S,
    tell: Callable[[str], object] = lambda _: None,
) -> RunFaults:
    """`run` is a run id or a tag, with `:VERSION` if need be. `tell` is given lines of progress.

    Only `investigate` writes: a folder for each new fault under `folder`, and records in the store.
    """
    deadline, choice = time.monotonic() + time_limit_s, choose(store.runs(), run)
    known, others = _grouped(store, choice)
    found = recognised(choice.run.run_id, others, remembered(store))
    new: Open = [(replace(f, resembles=resemblance(f.fault.findings)), r) for f, r in found if f.is_new]
    faults = (
        _investigate(store, choice.run, new, folder, deadline, tell) if investigate else [f for f, _ in new]
    )
    faults.sort(key=lambda each: bool(each.evidence and each.evidence.did_not_repeat))
    known += [each for each, _ in found if not each.is_new]
    faults += sorted(known, key=lambda each: each.fault.harm)
    is_unfinished = bool(store.check_whole(choice.run)) or choice.run.is_unfinished
    version = None if choice.labels == choice.run.labels else choice.labels[0]
    own_folder = None if folder == FOLDER else folder
    return RunFaults(choice.run.run_id, store.location, tuple(faults), is_unfinished, version, own_folder)


def _grouped(store: Store, choice: ChosenRun) -> tuple[list[RunFault], list[Fault]]:
    """The catalogue's faults, and the others."""
    run_ids, chosen = [choice.run.run_id], pc.field("cudnn_label").isin(choice.labels)
    failed = pc.field("status").isin([str(status) for status in FINDINGS])
    columns = (*stored_row.COLUMNS, *KNOWN_FAULT_COLUMNS, *SITE_COLUMNS, "knobs", "knob_numbers")
    table = store.read(run_ids, columns, chosen & failed)
    if not len(table):
        return [], []
    rows = store.read(
        run_ids, CONTRAST_COLUMNS, chosen & (failed | (pc.field("status") == str(Status.PASSED)))
    )
    findings = [
        row | {"entry": entry} for row, entry in zip(table.to_pylist(), known_faults_of(table), strict=True)
    ]
    faults = group_faults(findings, rows, [row["entry"] for row in findings])
    known = [RunFault(entry.id, fault, entry) for fault in faults if (entry := fault.findings[0]["entry"])]
    return known, [fault for fault in faults if not fault.findings[0]["entry"]]


def _investigate(
    store: Store, run: RunInfo, new: Open, folder: Path, deadline: float, tell: Callable[[str], object]
) -> list[RunFault]:
    """Faults that have had a turn wait for the others, so that one that never ends starves none."""
    waiting = [pair for pair in new if not (pair[0].evidence and pair[0].evidence.is_complete)]
    waiting.sort(key=lambda pair: bool(pair[1] and pair[1].has_had_turn))
    written: dict[str, RunFault] = {}

    def write(each: RunFault, evidence: Evidence) -> None:
        written[each.name] = replace(each, evidence=evidence, folder=folder / each.name)
        write_folder(folder / each.name, written[each.name], evidence)

    for each, _ in new:
        if each.evidence and each.evidence.is_complete:
            write(each, each.evidence)
    for place, (each, record) in enumerate(waiting):
        try:
            assignment = _assignment(run, each.fault, each.evidence)
        except UserError as error:
            store.warn(f"the fault {each.name} cannot be investigated: {error}")
            continue
        left_s, grown = deadline - time.monotonic(), assignment.evidence
        obstacle = _obstacle(assignment.target, left_s)
        if grown is not each.evidence:
            grown = replace(grown, left=dict.fromkeys(STEPS, obstacle or "it was interrupted"))
        is_poorer = record and record.evidence.is_repeated and not grown.is_repeated
        if not (is_poorer and (folder / each.name).exists()):
            write(each, grown)  # Before any time is spent, in case it cannot be.
        run_ids = tuple(dict.fromkeys([*(record.run_ids if record else ()), run.run_id]))
        kept = Investigated(each.name, run_ids, each.fault.signature, grown, run.run_id)
        if not record:
            _hold_name(store, kept)
        if not obstacle:
            share_s = max(LEAST_SHARE_S, left_s / (len(waiting) - place))
            share_s = min(left_s, share_s + assignment.hang_wait_s)
            tell(f"Investigating {each.name}, {place + 1} of {len(waiting)}, for up to {duration(share_s)}")
            grown = investigated(assignment, share_s)
            remember(store, replace(kept, evidence=grown))
            write(each, grown)
    return [written.get(each.name, each) for each, _ in new]


def _hold_name(store: Store, record: Investigated) -> None:
    """So that a fault with a folder keeps it, even if its turn never comes or is interrupted."""
    try:
        remember(store, replace(record, has_had_turn=False))
    except CannotRun as error:
        store.warn(str(error))


def _obstacle(target: Target, left_s: float) -> str | None:
    try:
        if lacks_gpu(target.backend):
            return "this machine has no visible NVIDIA GPU"
    except UserError as error:
        return str(error)
    return "the time ran out before its turn" if left_s < LEAST_START_S else None


def _assignment(run: RunInfo, fault: Fault, earlier: Evidence | None) -> Assignment:
    row = starting_row(fault, next((gpu.name for gpu in local_gpus()), None))
    target, label = _target(run, row), row["cudnn_label"]
    evidence = stored_evidence(fault, target, row)
    if (
        earlier
        and earlier.is_repeated
        and (earlier.plan, earlier.library) == (evidence.plan, evidence.library)
    ):
        target, evidence = replace(target, case=parse_case(earlier.case)), earlier
    others = {
        other: config_of_row(run, row | {"cudnn_label": other, "cudnn_version": other.partition("#")[0]})[
            "cudnn"
        ]
        for other in run.labels
        if other != label and is_version(other)
    }
    return Assignment(fault.signature, target, label, others, evidence)


def _target(run: RunInfo, row: Row) -> Target:
    settings, stored = settings_of(config_of_row(run, row)), stored_row.sighting_of(row)
    case, library = parse_case(row["case_spec"]), next(iter(settings.cudnn), None)
    return Target(
        case, row["api"], stored.outcome.plan, settings.backend or "cudnn", library, settings.options, stored
    )
