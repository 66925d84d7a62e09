"""Each device's audit and comparison, on bytes that the test has tampered with."""

import struct

import numpy as np
import pytest

from sweep.cases.tensor import Tensor
from sweep.measure.devices.device import Tolerance
from sweep.measure.devices.memory import Memory
from sweep.ops.attention.checks.passes import AttentionPass
from sweep.ops.conv.checks.data import Kind
from sweep.ops.conv.checks.passes import ConvPass
from sweep.ops.one_line import parse_case
from sweep.ops.registry import make_case
from tests.ops.conv.drawn import source_of

CASE = make_case(input="2x3x40x5", filter="3x3x1x1", packing="padded_rows")


def put(device, address, data):
    if hasattr(device, "upload"):
        device.upload(address, data)
    else:
        import ctypes

        ctypes.memmove(address, data, len(data))


@pytest.mark.parametrize("element", [-64, -1, 5, 12, CASE.tensors["x"].span, CASE.tensors["x"].span + 63])
def test_a_write_to_a_guard_or_a_gap_is_found(device, element):
    memory = Memory(device)
    buffer = memory.buffer(CASE.tensors["x"])
    digest = device.write(buffer, source_of(CASE, 0, "x", exact=False))()
    put(device, buffer.address + 4 * element, bytes(4))
    audit = device.audit(buffer)()
    assert (audit.stray, audit.hash) == (4 * element, digest)


def test_a_changed_input_changes_the_hash_and_is_located(device):
    memory, source = Memory(device), source_of(CASE, 0, "x", exact=False)
    buffer = memory.buffer(CASE.tensors["x"])
    digest = device.write(buffer, source)()
    put(device, buffer.address + 4 * 14, bytes(4))
    assert device.audit(buffer)().hash != digest
    assert device.audit(buffer, source)().stray == 4 * 14


@pytest.mark.parametrize(
    ("size", "offset", "stray"), [(100, 99, None), (100, 100, 100), (100, -1, -1), (0, 0, 0)]
)
def test_a_workspace_may_be_written_only_inside(device, size, offset, stray):
    memory = Memory(device)
    buffer = memory.buffer(Tensor((size,), (1,)))
    device.poison(buffer.start, buffer.total_bytes)
    put(device, buffer.address + offset, b"\0")
    assert device.audit(buffer)().stray == stray


def compared(device, got, wanted):
    case = make_case(input=[1, 1, len(got)], filter="1x1x1", dtype="fp16")
    [piece] = ConvPass(case, 0, Kind.REAL).pieces("y", 2**20)
    memory = Memory(device)
    result, expected = memory.take(2 * len(got)), memory.take(8 * len(got))
    put(device, result, struct.pack(f"{len(got)}e", *got))
    put(device, expected, struct.pack(f"{len(got)}d", *wanted))
    return device.compare(piece, result, expected, Tolerance(0.125, 0.5, 0.0))()


def test_errors_are_counted_against_the_bound(device):
    errors = compared(device, [4] * 3000 + [4.75, 7, 2], [4] * 3003)
    assert (errors.beyond, errors.fractions, errors.first, errors.worst) == (2, 1, 3001, 3.0)
    assert errors.squares == 0.25**2 + 2.5**2 + 1.5**2


def test_nan_never_passes_and_infinity_only_where_the_type_overflows(device):
    inf = float("inf")
    errors = compared(device, [inf, -inf, float("nan"), inf, -inf], [1e6, -1e6, 1, 100, 1e6])
    assert (errors.beyond, errors.first, errors.worst) == (3, 2, inf)


def test_rows_are_judged_apart_and_alike_on_each_device(device):
    """Row 0 is sound, 1 is a little off throughout, 2 has one far element, and 3 promises nothing."""
    got, variances = np.zeros((1, 1, 4, 64)), np.ones((1, 1, 4, 64))
    got[0, 0, 0], got[0, 0, 1, 5:], got[0, 0, 2, 9], got[0, 0, 3] = 0.9, 1.5, 6, np.nan
    variances[0, 0, 3] = 0
    [piece] = AttentionPass(parse_case("sdpa_fwd q=1x1x4x64 dtype=fp16"), 0, "ordinary data").pieces("o", 0)
    memory = Memory(device)
    result, expected = memory.take(512), memory.take(piece.expected_bytes)
    device.upload(result, got.astype(np.float16).tobytes())
    device.upload(expected, np.stack([np.zeros_like(got), variances]).tobytes())
    errors = device.compare(piece, result, expected, Tolerance(0, 4, 1))()
    assert (errors.beyond, errors.first, errors.worst) == (59 + 1, 64 + 5, 1.5)
