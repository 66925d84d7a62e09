"""The catalogue against a GPU. With `-s` it prints what each case gave, from which an entry can be mended."""

import time

import pyarrow as pa
import pytest

import sweep
from sweep.analysis.known_faults import known_faults_of
from sweep.catalogue.fault import Shows
from sweep.catalogue.reading import catalogue
from sweep.rows.kernel_names import main_kernels, readable
from sweep.rows.status import FINDINGS
from sweep.store.schema import SCHEMA

pytestmark = pytest.mark.gpu

VERSIONS = ("9.14.0", "9.19.0")


@pytest.fixture(scope="module")
def rows(swept):
    start = time.monotonic()
    found = swept("known", "+matrix=known_faults", f"cudnn=[{','.join(VERSIONS)}]")
    print(f"The sweep took {time.monotonic() - start:.0f} s")
    for row, fault in zip(found, known_faults_of(pa.Table.from_pylist(found, SCHEMA)), strict=True):
        row["known_as"] = fault and fault.id
    for row in sorted(found, key=lambda row: (row["names"], row["case_id"], row["cudnn_label"])):
        known = "itself" if row["known_as"] in row["names"] else row["known_as"] or "-"
        words = (row["cudnn_label"], f"{row['status']:14}", f"{known:7}", row["plan"], row["exposure"])
        kernels = map(readable, main_kernels(row["kernels"] or ()))
        print(f"{row['names'][0]:31}", row["case_id"][:4], *words, *kernels)
        if row["status"] in FINDINGS and known != "itself":
            print("   ", row["message"])
    return found


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("fault", catalogue(), ids=lambda fault: fault.id)
def test_a_fault_shows_where_the_catalogue_says(rows, fault, version):
    own = [row for row in rows if fault.id in row["names"] and row["cudnn_label"] == version]
    assert len(own) == len(fault.swept_cases)
    if version in fault.other_case_on or version not in (*fault.seen_on, *fault.absent_on):
        pytest.skip(f"the catalogue does not say; it gave {[row['status'] for row in own]}")
    for row in own:
        is_right = row["status"] == "passed"
        if version in fault.absent_on:
            # The case may set off another fault there.
            assert is_right or row["known_as"] not in (None, fault.id), row["message"]
        elif fault.shows is Shows.NEVER:
            assert is_right, row["message"]
        else:
            is_missed = is_right and fault.shows is Shows.SOMETIMES
            assert row["known_as"] == fault.id or is_missed, (row["status"], row["message"], row["kernels"])


def test_compare_tells_a_fault_that_came_from_one_that_went_or_stayed(rows, results):
    verdicts = {
        row["case_spec"]: row["verdict"] for row in sweep.compare("known", results=results).to_pylist()
    }
    expected = {
        "wgrad-70-unwritten-workspace": "broke",
        "fwd-71-strided-crash": "fixed",
        "wgrad-69-wide-padding": "still_failing",
    }
    assert {each.id: verdicts[each.cases[-1]] for each in catalogue() if each.id in expected} == expected
