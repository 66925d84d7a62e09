from collections import Counter
from functools import cache

import pytest

from sweep.cases.dtypes import WIDE_FLOATS
from sweep.catalogue.reading import catalogue
from sweep.cli.config.reading import read_request
from sweep.matrix.conf_folder import SHIPPED, named_files

FILES = named_files([SHIPPED], "matrix")
COUNTS = {
    "smoke": 75,
    "superbench": 18,
    "deepbench": 540,
    "full": 11_046,
    "edge": 1235,
    "fuzz": 600,
    "large": 20,
    "fused": 679,
    "quantized": 418,
    "reported": 27,
    "known_faults": sum(len(fault.swept_cases) for fault in catalogue()),
    "attention": 1012,
    "attention_fuzz": 300,
    "upgrade": 13_075,
}


@cache
def entries(name):
    return list(read_request([f"+matrix={name}"]).expand().cases)


def cases(name):
    return [entry.case for entry in entries(name)]


def largest_bytes(case):
    return max(tensor.span * tensor.element_size for tensor in case.tensors.values())


@pytest.mark.parametrize("name", FILES)
def test_a_matrix_has_the_cases_that_the_manual_counts(name):
    assert len(entries(name)) == COUNTS[name]
    assert f"| `{name}` | {COUNTS[name]:,} |" in (SHIPPED.parent / "docs/matrices.md").read_text()


def test_smoke_is_tiny_and_has_some_of_everything():
    found = cases("smoke")
    assert max(case.flops for case in found) < 1e6
    assert {case.dtype for case in found} == set(WIDE_FLOATS)
    assert {len(case.pad) for case in found} == {1, 2, 3}
    for trait in (
        lambda c: c.mode,
        lambda c: c.layout,
        lambda c: c.groups > 1,
        lambda c: max(c.dilation) > 1,
        lambda c: c.pad == c.pad_post,
    ):
        assert len(set(map(trait, found))) == 2


def test_superbench_pins_one_algorithm_a_case_and_is_in_forward_terms():
    assert all([plan.api for plan in entry.pinned_plans] == ["legacy"] for entry in entries("superbench"))
    assert Counter((c.dtype, c.tensor_op) for c in cases("superbench")) == {
        ("fp16", True): 9,
        ("fp32", None): 9,
    }
    assert set(Counter((c.input, c.filter) for c in cases("superbench")).values()) == {6}


def test_deepbench_pairs_each_type_with_its_usual_layout():
    assert Counter((c.dtype, c.layout) for c in cases("deepbench")) == {
        ("fp16", "channels_last"): 270,
        ("fp32", "channels_first"): 270,
    }


def test_full_holds_deepbench_and_nothing_huge():
    assert set(cases("deepbench")) < set(cases("full"))
    assert max(map(largest_bytes, cases("full"))) < 320e6
    assert sum(case.flops > 100e9 for case in cases("full")) < 50


def test_large_passes_both_32_bit_limits_and_fits_a_gpu():
    assert all(2**31 < largest_bytes(case) < 20e9 for case in cases("large"))
    for role in "xwy":
        assert any(case.tensors[role].size > 2**31 for case in cases("large"))


def test_known_faults_keeps_the_ids_and_pins_of_its_first_release():
    assert {(entry.case.id, *entry.pins) for entry in entries("known_faults")} > {
        ("5d301a4896cc5eaa", "eng72"),
        ("8edb392289112665", "eng78"),
        ("a414145366da92ca", "eng70"),
        ("e919466ce9211c8f", "eng71"),
        ("b6ed7909dd2d321c", "eng69"),
    }


def test_known_faults_names_each_case_after_its_fault_and_has_no_large_one():
    named = [(entry.case.spec, name) for entry in entries("known_faults") for name, _ in entry.names]
    assert sorted(named) == sorted((case, fault.id) for fault in catalogue() for case in fault.swept_cases)
    assert max(map(largest_bytes, cases("known_faults"))) < 32e6


def test_known_faults_ends_with_the_cases_that_kill_their_worker():
    kills = {fault.id: fault.statuses[0] in ("crashed", "timeout") for fault in catalogue()}
    order = [kills[name] for entry in entries("known_faults") for name, _ in entry.names]
    assert (order, set(order)) == (sorted(order), {False, True})


def test_an_axis_applies_to_the_known_faults_that_can_take_it():
    expansion = read_request(["+matrix=known_faults", "matrix.dtype=bf16"]).expand()
    assert {entry.case.dtype for entry in expansion.cases} == {"bf16"}
    assert any("impossible in fwd-int8-to-int32" in note for note in expansion.notes)
