import pytest

from sweep.analysis.compare.rows import compare_rows
from sweep.analysis.compare.stored import compare_stored
from sweep.rows.kernel_names import readable
from tests.made_rows import made_row, made_table, write_run
from tests.real_kernels import AMPERE, CUTLASS, HOPPER, PADDING, SPLIT_K, TO_NCHW, TO_NHWC

BASE, NEW = "9.14.0", "9.19.0"
A, B = readable(AMPERE), readable(CUTLASS)
CHANGES = [
    ([TO_NHWC, AMPERE], [TO_NHWC, AMPERE], "same", f"the same kernel: {A}"),
    ([AMPERE], [CUTLASS], "other_kernel", f"another kernel: {A} -> {B}"),
    (
        [AMPERE],
        [TO_NHWC, TO_NHWC, AMPERE],
        "added_helper",
        f"the same kernel: {A}; added 2 transpose kernels ({readable(TO_NHWC)})",
    ),
    (
        [AMPERE, SPLIT_K],
        [AMPERE],
        "removed_helper",
        f"the same kernel: {A}; removed 1 reduction kernel ({readable(SPLIT_K)})",
    ),
    (
        [AMPERE, TO_NCHW],
        [PADDING, AMPERE],
        "other_helper",
        f"the same kernel: {A}; added 1 padding kernel ({readable(PADDING)}); "
        f"removed 1 transpose kernel ({readable(TO_NCHW)})",
    ),
    ([AMPERE], [AMPERE] * 4, "other_count", f"the same kernel, launched 4 times instead of 1: {A}"),
    ([CUTLASS], [CUTLASS, AMPERE], "other_kernel", f"another kernel: none -> {A}, beside {B}"),
    ([CUTLASS], [CUTLASS + "i"], "same", f"the same kernel: {B}"),  # A parameter more.
    (None, [HOPPER], None, None),
    ([HOPPER], None, None, None),
    ([], [], None, None),
]


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_slower_pair_says_how_its_kernels_differ(tmp_path, is_stored):
    base = [made_row(n, BASE, kernels=each[0]) for n, each in enumerate(CHANGES)]
    new = [made_row(n, NEW, kernels=each[1], time_us=150 + n) for n, each in enumerate(CHANGES)]
    if is_stored:
        comparison = compare_stored(write_run(tmp_path, "night", base + new), "night", None)
    else:
        comparison = compare_rows(made_table(base), made_table(new))
    rows = comparison.table.sort_by("new_time_us").to_pylist()
    assert [(row["kernel_change"], row["kernel_detail"]) for row in rows] == [each[2:] for each in CHANGES]


def test_a_pair_of_the_same_speed_has_the_change_without_the_names():
    sides = ([made_row(0, label, kernels=[kernel])] for label, kernel in ((BASE, AMPERE), (NEW, HOPPER)))
    [row] = compare_rows(*map(made_table, sides)).table.to_pylist()
    assert (row["verdict"], row["kernel_change"], row["kernel_detail"]) == ("same", "other_kernel", None)
