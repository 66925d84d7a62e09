"""Mark the rows that are faults of the catalogue."""

import numpy as np
import pyarrow as pa

from sweep.analysis.arrays import ABSENT, among, indices, replaced
from sweep.analysis.kernel_lists import unpacked
from sweep.analysis.known_faults import KNOWN_FAULT_COLUMNS, known_faults_of
from sweep.rows.status import FINDINGS

_BATCH_ROWS = 10_000


def known_fault_ids(rows: pa.Table) -> pa.Array:
    """Null for a row that is no finding, or a new one. Only findings go through Python."""
    marks, ids = among(rows["status"], FINDINGS), list[str | None]()
    findings = rows.select(KNOWN_FAULT_COLUMNS).filter(marks)
    for start in range(0, len(findings), _BATCH_ROWS):
        some = findings.slice(start, _BATCH_ROWS)
        faults = known_faults_of(replaced(some, "kernels", unpacked(some["kernels"])))
        ids += [fault.id if fault else None for fault in faults]
    return pa.array(ids, pa.string()).take(indices(np.where(marks, np.cumsum(marks) - 1, ABSENT)))
