"""Read row files through PyArrow's datasets, which fill in absent columns and push filters down."""

from collections.abc import Callable, Sequence

import pyarrow as pa
import pyarrow.dataset as ds

from sweep.store.derived import field
from sweep.store.listing import RowFile
from sweep.store.parquet import Damaged, noticing_damage, require_known_format
from sweep.store.schema import SCHEMA
from sweep.store.volume import Bucket, Volume


def file_format(volume: Volume) -> ds.ParquetFileFormat:
    # Buffering ahead saves a server's round trips, and on a disk only costs memory.
    options = ds.ParquetFragmentScanOptions(
        page_checksum_verification=True, pre_buffer=isinstance(volume, Bucket)
    )
    return ds.ParquetFileFormat(default_fragment_scan_options=options)


def open_fragment(volume: Volume, file: RowFile) -> ds.Fragment:
    """Reads the footer alone. The folder gives `run_id`, so a run can be renamed or copied."""
    with noticing_damage(volume, file):
        fragment = file_format(volume).make_fragment(
            volume.full(file.path), volume.filesystem, ds.field("run_id") == file.run_id, file_size=file.size
        )
        require_known_format(volume, file, fragment.physical_schema)
    return fragment


def dataset_of(volume: Volume, fragments: Sequence[ds.Fragment]) -> ds.Dataset:
    return ds.FileSystemDataset(fragments, SCHEMA, file_format(volume), volume.filesystem)


def read_files(
    volume: Volume, files: Sequence[RowFile], columns: list[str] | None, filter: ds.Expression | None
) -> tuple[list[pa.Table], list[Damaged]]:
    projection = {name: field(name) for name in (SCHEMA.names if columns is None else columns)}
    return read_each(
        volume, files, lambda file: [file.to_table(columns=projection, filter=filter, batch_readahead=2)]
    )


def read_each(
    volume: Volume, files: Sequence[RowFile], read: Callable[[ds.Dataset], list[pa.Table]]
) -> tuple[list[pa.Table], list[Damaged]]:
    """One file at a time, so that a damaged one costs only its own rows."""
    tables, damage = list[pa.Table](), []
    for file in files:
        try:
            dataset = dataset_of(volume, [open_fragment(volume, file)])
            with noticing_damage(volume, file):
                tables += read(dataset)
        except Damaged as error:
            damage.append(error)
    return tables, damage


def no_rows(columns: list[str] | None, filter: ds.Expression | None) -> pa.Table:
    """Raises for a filter that fits no row, which would later look like damage in every file."""
    return ds.InMemoryDataset([], schema=SCHEMA).to_table(columns=columns, filter=filter)
