"""The traits of single cases, in the words that reports use for groups of them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sweep.cases.case import Case


def traits_of_each(cases: Sequence[Case]) -> list[set[str]]:
    rows = [{"case_spec": case.spec, "dtype": case.dtype, **case.columns()} for case in cases]
    found = [{f"{key}={row[key]}" for key in ("dtype", "layout") if key in row} for row in rows]
    for operation in {case.operation for case in cases}:
        places = [place for place, case in enumerate(cases) if case.operation is operation]
        columns = {name: [rows[place][name] for place in places] for name in operation.trait_columns}
        for trait, marks in operation.traits(pa.table(columns)):
            for marked in np.flatnonzero(np.asarray(marks)):
                found[places[marked]].add(trait)
    return found
