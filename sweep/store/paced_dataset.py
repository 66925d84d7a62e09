"""A dataset that is read only as fast as its rows are used.

PyArrow's own scanner runs ahead of a slow reader by more than a gigabyte, and has no setting for that.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from sweep.store import scan
from sweep.store.listing import RowFile
from sweep.store.parquet import BATCH_ROWS
from sweep.store.schema import SCHEMA
from sweep.store.volume import Volume

CELLS_AT_ONCE = 2_000_000
"""Row groups are read together, for fewer round trips, until their rows times columns come to this."""


class PacedDataset(ds.FileSystemDataset):  # type: ignore[misc]
    def __init__(self, volume: Volume, fragments: Mapping[RowFile, ds.Fragment]) -> None:
        super().__init__(list(fragments.values()), SCHEMA, scan.file_format(volume), volume.filesystem)
        self._volume = volume
        self._files = {fragment.path: file for file, fragment in fragments.items()}
        self.suspects: list[RowFile] = []
        """The files that were being read when a scan failed."""

    def scanner(self, columns: list[str] | None = None, filter: ds.Expression | None = None) -> Any:
        """DuckDB calls this for each scan of the table, and then `to_reader`."""
        schema = scan.no_rows(columns, filter).schema
        return _Scanner(pa.RecordBatchReader.from_batches(schema, self._batches(columns, filter)))

    def _batches(self, columns: list[str] | None, filter: ds.Expression | None) -> Iterator[pa.RecordBatch]:
        files: list[RowFile] = []
        groups: list[ds.Fragment] = []
        cells = 0

        def read() -> list[pa.RecordBatch]:
            dataset = scan.dataset_of(self._volume, groups)
            # Each of Arrow's threads would keep the memory that it has freed.
            return list(
                dataset.to_table(columns=columns, filter=filter, use_threads=False).to_batches(BATCH_ROWS)
            )

        try:
            for fragment in self.get_fragments(filter):
                files.append(file := self._files[fragment.path])
                for group in fragment.row_groups:
                    groups.append(fragment.subset(row_group_ids=[group.id]))
                    cells += group.num_rows * len(columns or SCHEMA)
                    if cells >= CELLS_AT_ONCE:
                        yield from read()
                        files, groups, cells = [file], [], 0
            yield from read()
        except Exception:
            self.suspects += files
            raise


@dataclass(frozen=True)
class _Scanner:
    reader: pa.RecordBatchReader

    def to_reader(self) -> pa.RecordBatchReader:
        return self.reader
