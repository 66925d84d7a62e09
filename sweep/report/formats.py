"""Each format of a report, and how it reaches a file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from sweep.errors import CannotRun
from sweep.report.ci.junit import write_junit
from sweep.report.ci.markdown import write_markdown
from sweep.report.content.entries import commands_of
from sweep.report.content.report import Report
from sweep.report.html.page import write_page
from sweep.report.tables import write_table
from sweep.rows.columns import CASE_SUMMARY

_OF_OUTCOME = ("plan", "scope", "status", "detail", "time_us", "tflops")
_ROW_COLUMNS = ("run_id", "cudnn_label", *CASE_SUMMARY, *_OF_OUTCOME, "exposure", "names", "known_fault")


def write_csv(report: Report, out: TextIO) -> None:
    """A comparison has the columns of `compare`; a run, those of its rows. Each line ends in its command."""
    entries = report.entries
    if report.comparison:
        table = report.comparison.table.take(entries["place"])
    else:
        table = entries.select(_ROW_COLUMNS).rename_columns({"detail": "message"})
    commands = pa.array(commands_of(entries, report.results), pa.string())
    write_table(table.append_column("command", commands), "csv", out)


WRITERS: dict[str, Callable[[Report, TextIO], None]] = {
    "html": write_page,
    "markdown": write_markdown,
    "junit": write_junit,
    "csv": write_csv,
}


def save(report: Report, format: str, path: Path) -> None:
    """A file that is there stays as it was until the new one is whole."""
    # A pipe or a device cannot be replaced, and a link must keep pointing at the report.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.resolve()
    draft = target if in_place else target.with_name(f".report-{os.getpid()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as out:
                WRITERS[format](report, out)
            if not in_place:
                draft.replace(target)
        finally:
            if not in_place:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise CannotRun(f"cannot write {path}: {error.strerror or error}") from error
