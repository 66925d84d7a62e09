"""The column `kernels` with each distinct list held once. In full it would outweigh all the other columns."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.analysis.arrays import ABSENT, among, numbered, replaced
from sweep.analysis.speed import Ints
from sweep.rows.status import NOT_RUN

_BETWEEN = "\0"
_PLACE = ("cudnn_label", "gpu_name")
CHECKED_COLUMNS = (*_PLACE, "status", "kernels")


@dataclass(frozen=True)
class KernelLists:
    lists: list[tuple[str, ...]]
    codes: Ints
    """Each row's place in `lists`, or `ABSENT` where it names no kernel."""


def with_packed_kernels(rows: pa.Table) -> pa.Table:
    return replaced(rows, "kernels", _packed(rows["kernels"])) if "kernels" in rows.column_names else rows


def kernel_lists(column: pa.ChunkedArray) -> KernelLists:
    """The column may be packed or not."""
    packed = _packed(column).combine_chunks()
    used, codes = np.unique(np.asarray(packed.indices.fill_null(ABSENT)), return_inverse=True)
    texts = packed.dictionary.take(used[used != ABSENT]).to_pylist()
    return KernelLists([tuple(text.split(_BETWEEN)) for text in texts], codes - int(ABSENT in used))


def unpacked(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.split_pattern(_packed(column).cast(pa.string()), _BETWEEN)


def checked_kernels(rows: pa.Table) -> dict[tuple[str, str], set[str]]:
    """By version and GPU model, those of the plans that passed or are findings."""
    if rows["kernels"].null_count == len(rows):
        return {}
    kernels, found = kernel_lists(rows["kernels"]), dict[tuple[str, str], set[str]]()
    ran = np.flatnonzero(~among(rows["status"], NOT_RUN) & (kernels.codes != ABSENT))
    keys = numbered([rows], *_PLACE) * len(kernels.lists) + kernels.codes
    firsts = ran[np.unique(keys[ran], return_index=True)[1]]
    labels, gpus = (rows[name].take(firsts).to_pylist() for name in _PLACE)
    for label, gpu_name, code in zip(labels, gpus, kernels.codes[firsts].tolist(), strict=True):
        found.setdefault((label, gpu_name), set()).update(kernels.lists[code])
    return found


def _packed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        return column
    texts = pc.binary_join(column, _BETWEEN)
    is_empty = pc.equal(texts, "")
    return (pc.if_else(is_empty, None, texts) if pc.any(is_empty).as_py() else texts).dictionary_encode()
