"""What a sweep is asked to do."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from sweep.cases.entry import Entry
from sweep.cluster.settings import Settings
from sweep.errors import within
from sweep.jobs.config_values import free_dims_of
from sweep.matrix.case_set import CaseSet
from sweep.matrix.conf_folder import SHIPPED
from sweep.matrix.expansion import Expansion, expand, merged_note
from sweep.matrix.matrix import MAX_ENTRIES, parse_matrix
from sweep.matrix.pace import Pace
from sweep.measure.options import HUNT
from sweep.ops.one_line import parse_entry
from sweep.readers.importer import Importer


@dataclass(frozen=True)
class Request:
    settings: Settings
    matrix_name: str
    """A matrix file's name, `case`, `cases`, or `custom` where the `dims` came from elsewhere."""
    config: dict[str, Any]
    """Resolved plain data, with absolute paths and the errata file's rules. `settings_of` reads it back."""
    given: frozenset[str]
    """The top-level keys that the command line set."""
    show: str | None = None
    """Text to print instead of running."""
    folders: tuple[Path, ...] = (SHIPPED,)

    def expand(self, pace: Pace | None = None) -> Expansion:
        """Call it once: `cases=-` reads standard input."""
        matrix, importer = self.config["matrix"], Importer(free_dims_of(self.config))
        pace = pace or Pace()
        if self.config["case"] or self.config["cases"] or (self.matrix_name == HUNT and not matrix):
            cases = CaseSet(pace.watch(self._listed(importer), "records read"))
            if not matrix:
                return Expansion(cases, importer.all_notes() + merged_note(cases), importer)
            importer.notes += merged_note(cases)
            matrix = matrix | {"dims": list(islice(cases.lines(), MAX_ENTRIES + 1))}
        with within(f"matrix {self.matrix_name}"):
            return expand(parse_matrix(matrix, self.settings.options.seed, self.folders, importer, pace))

    def _listed(self, importer: Importer) -> Iterator[Entry]:
        for line in self.config["case"] or ():
            with within(f"case {line[:200]!r}"):
                entry = parse_entry(line)
            yield entry
        yield from importer.read(self.config["cases"] or ())
