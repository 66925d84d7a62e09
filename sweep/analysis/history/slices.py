"""Take points run by run, and give them back case by case, with few in memory at a time."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.speed import Ints
from sweep.store.spool import Spool

SLICE_POINTS = 150_000
BUCKETS = 256
"""Cases are dealt into this many. A slice is one bucket or more, so past 38 million points it grows."""


class Slices:
    """Each slice has all the points of its cases."""

    def __init__(self, runs: Iterable[pa.Table]) -> None:
        self._spool: Spool | None = None
        self._pieces: list[list[int]] = [[] for _ in range(BUCKETS)]
        self._sizes = np.zeros(BUCKETS, dtype=np.int64)
        self._held: list[pa.Table] = []
        for points in runs:
            self._held.append(points)
            if sum(map(len, self._held)) > SLICE_POINTS:
                self._spill()
        if self._spool and self._held:
            self._spill()

    def read(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        if self._spool is None:
            yield from [pa.concat_tables(self._held)] if self._held else []
            return
        for buckets in self._groups():
            pieces = (
                self._spool.read(piece, columns) for bucket in buckets for piece in self._pieces[bucket]
            )
            yield pa.concat_tables(pieces).combine_chunks()

    def _groups(self) -> Iterator[list[int]]:
        group: list[int] = []
        for bucket in np.flatnonzero(self._sizes).tolist():
            if group and self._sizes[[*group, bucket]].sum() > SLICE_POINTS:
                yield group
                group = []
            group.append(bucket)
        yield group

    def _spill(self) -> None:
        points, self._held = pa.concat_tables(self._held), []
        self._spool = self._spool or Spool(points.schema)
        buckets = _buckets(points["case_id"])
        sizes = np.bincount(buckets, minlength=BUCKETS)
        points, starts = points.take(np.argsort(buckets, kind="stable")), np.cumsum(sizes) - sizes
        for bucket in np.flatnonzero(sizes):
            self._pieces[bucket].append(self._spool.append(points.slice(starts[bucket], sizes[bucket])))
        self._sizes += sizes


def _buckets(case_ids: pa.ChunkedArray) -> Ints:
    distinct = pc.unique(case_ids)
    buckets = np.array([zlib.crc32(str(case_id).encode()) % BUCKETS for case_id in distinct.to_pylist()])
    return buckets[np.asarray(pc.index_in(case_ids, distinct), dtype=np.int64)]
