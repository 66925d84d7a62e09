"""Keep tables that may not fit in memory, to read them back later in any order."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence

import pyarrow as pa

from sweep.errors import CannotRun

MEMORY_BYTES = 16 * 2**20
"""More than this goes to a temporary file. It has no name, so not even a kill leaves it behind."""


class Spool:
    def __init__(self, schema: pa.Schema) -> None:
        self.schema = schema
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[int, int]] = []

    def append(self, table: pa.Table | pa.RecordBatch) -> int:
        """The number by which `read` finds it."""
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_stream(sink, self.schema, options=options) as writer:
            writer.write(table)
        try:
            start = self._file.seek(0, os.SEEK_END)
            self._places.append((start, self._file.write(sink.getvalue())))
            self._file.flush()
        except OSError as error:
            raise CannotRun(
                f"cannot keep the rows in a temporary file: {error.strerror}. "
                "Set TMPDIR to a folder with more room, or ask for fewer rows"
            ) from error
        return len(self._places) - 1

    def read(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        start, size = self._places[number]
        self._file.seek(start)
        fields = None if columns is None else [self.schema.get_field_index(name) for name in columns]
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        return pa.ipc.open_stream(self._file.read(size), options=options).read_all()

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.read, range(len(self._places)))
