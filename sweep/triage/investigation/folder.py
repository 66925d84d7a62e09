"""Write a fault's folder: its script, the draft of its report, and a proposed entry for the catalogue."""

from pathlib import Path

from sweep.analysis.faults.evidence import Evidence
from sweep.analysis.faults.run_faults import RunFault
from sweep.errors import CannotRun
from sweep.report.faults.draft import SCRIPT, draft_of
from sweep.report.faults.entry import entry_of


def write_folder(folder: Path, found: RunFault, evidence: Evidence) -> None:
    files = {
        SCRIPT: evidence.script,
        "report.md": draft_of(found.fault, evidence, found.resembles),
        "entry.toml": entry_of(folder.name, found.fault, evidence),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            if text:
                (folder / name).write_text(text, encoding="utf-8")
            else:  # An earlier run may have left one, for another case.
                (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise CannotRun(f"cannot write in {folder}: {error.strerror}") from error
