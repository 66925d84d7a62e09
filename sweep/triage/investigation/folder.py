"""Write a fault's folder: its script, the draft of its report, and a proposed entry for the catalogue."""

from pathlib import Path

from sweep.analysis.faults.evidence import Evidence
from sweep.analysis.faults.grouping import Fault
from sweep.errors import CannotRun
from sweep.report.faults.draft import SCRIPT, draft_of
from sweep.report.faults.entry import entry_of


def write_folder(folder: Path, fault: Fault, evidence: Evidence) -> None:
    files = {
        SCRIPT: evidence.script,
        "report.md": draft_of(fault, evidence),
        "entry.toml": entry_of(folder.name, fault, evidence),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            if text:
                (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise CannotRun(f"cannot write in {folder}: {error.strerror}") from error
