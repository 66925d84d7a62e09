"""How many kernels each version checked on each GPU model, and of how many."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa

from sweep.analysis.kernel_lists import checked_kernels
from sweep.errors import CannotRun
from sweep.report.content.kernel_words import checked_text
from sweep.store.manifest import ENVIRONMENT, NoManifest, load_json
from sweep.store.store import Store

Worker = Mapping[str, Any]
_LIBRARY = ("cudnn_version", "cuda_version", "compute_capability", "cudnn_path")


def workers_of(store: Store, run_ids: Iterable[str]) -> tuple[Worker, ...]:
    """Those that say which library they loaded, and for which architecture."""
    workers = []
    for run_id in run_ids:
        with suppress(NoManifest, CannotRun), store.volume.trying_to(f"read the run {run_id}"):
            listed = load_json(store.volume, run_id, ENVIRONMENT).get("workers")
            workers += listed if isinstance(listed, list) else []
    whole = (each for each in workers if isinstance(each, dict))
    return tuple(each for each in whole if all(isinstance(each.get(key), str) for key in _LIBRARY))


def kernel_counts(sides: Iterable[pa.Table], workers: Sequence[Worker]) -> Iterator[str]:
    """A sentence for each version and GPU model whose rows name kernels."""
    for rows in sides:
        for (label, gpu_name), checked in checked_kernels(rows).items():
            yield f"{label} on {gpu_name}: {checked_text(checked, _held(label, gpu_name, workers))}"


def _held(label: str, gpu_name: str, workers: Sequence[Worker]) -> frozenset[str] | None:
    from sweep.backends.cudnn.kernel_list import held_kernels  # Slow to import, and older runs do without.

    for worker in workers:
        is_of_rows = (worker["cudnn_version"], worker.get("gpu_name")) == (label.partition("#")[0], gpu_name)
        if is_of_rows and (held := held_kernels(*(worker[key] for key in _LIBRARY))):
            return held
    return None
