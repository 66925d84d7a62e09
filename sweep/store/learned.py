"""What hunts have learned. It lies apart from their runs, so that `prune` leaves it.

Each hunt writes a file with all that it knows, and removes the files that it started from.
"""

import secrets

import pyarrow as pa
import pyarrow.parquet as pq

from sweep.store.store import Store

LEARNED = "_learned"
SCHEMA = pa.schema(dict.fromkeys(("gpu_name", "version", "subject", "way", "line"), pa.string()))
"""`jobs/hunt/knowledge.py` gives the last three."""


class LearnedFiles:
    def __init__(self, store: Store) -> None:
        self._store, self._volume = store, store.volume
        self._replaced: list[str] = []

    def read(self) -> pa.Table:
        """A damaged file is left out, with a warning."""
        volume, tables = self._volume, [SCHEMA.empty_table()]
        with volume.trying_to("read what earlier hunts learned"):
            names = [name for name in sorted(volume.entries(LEARNED)) if name.endswith(".parquet")]
            for path in (f"{LEARNED}/{name}" for name in names):
                try:
                    content = pa.py_buffer(volume.read(path))
                except FileNotFoundError:  # Another hunt has just replaced it.
                    continue
                try:
                    table = pq.read_table(content, page_checksum_verification=True)
                    tables.append(table.select(SCHEMA.names).cast(SCHEMA).drop_null())
                    self._replaced.append(path)
                except (pa.ArrowException, OSError, KeyError) as error:
                    self._store.warn(
                        f"{volume.show(path)} is damaged ({error}). Hunts do without it; delete it"
                    )
        return pa.concat_tables(tables)

    def write(self, learned: pa.Table) -> None:
        """It must hold all that `read` gave."""
        volume, path = self._volume, f"{LEARNED}/{secrets.token_hex(8)}.parquet"
        with volume.trying_to("keep what the hunt learned"):
            volume.make_folder(LEARNED)
            with volume.create(path) as sink:
                pq.write_table(learned, sink, compression="zstd", write_page_checksum=True)
            for old in self._replaced:
                volume.delete(old)
        self._replaced = [path]
