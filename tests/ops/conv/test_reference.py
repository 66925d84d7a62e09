import numpy as np
import pytest

from sweep.backends.host_memory import to_bits, to_values
from sweep.measure.checks.check_data import addresses_of
from sweep.measure.devices.memory import Memory
from sweep.measure.devices.sources import generate
from sweep.ops.conv.checks.data import Kind
from sweep.ops.conv.checks.passes import ConvPass
from sweep.ops.conv.checks.reference import pieces_of, reference
from sweep.ops.registry import make_case
from tests.ops.conv.drawn import drawn_cases, scipy_forward, source_of

MANY_TILES = [
    make_case(function=function, input="2x34x13x12", filter="140x17x4x4", pad=1, layout=layout)
    for function in ("fwd", "dgrad", "wgrad")
    for layout in ("channels_first", "channels_last")
]


def operands_of(case):
    def values(role, tensor):
        drawn = generate(source_of(case, 0, role, exact=False), tensor.size)
        return to_values(to_bits(drawn, case.dtype), case.dtype).reshape(tensor.dims)

    return {role: values(role, tensor) for role, tensor in case.tensors.items()}


def whole_reference(case):
    operands = operands_of(case)
    del operands[case.result_role]
    return reference(pieces_of(case, 2**40)[0], operands)


@pytest.mark.parametrize("case", drawn_cases(60), ids=lambda case: case.id)
def test_the_reference_agrees_with_scipy(case):
    given, result = operands_of(case), whole_reference(case)
    if case.function == "fwd":
        wanted = scipy_forward(case, given["x"], given["w"]) + given.get("bias", 0) + given.get("residual", 0)
        np.testing.assert_allclose(result, wanted.clip(0) if "relu" in case.fusion else wanted, atol=1e-10)
    else:
        # A gradient is the adjoint of the forward map: <gradient, probe> = <dy, forward(probe)>.
        probe = np.random.default_rng(0).normal(size=result.shape)
        tensors = given | {case.result_role: probe}
        wanted = np.vdot(given["y"], scipy_forward(case, tensors["x"], tensors["w"]))
        assert np.vdot(result, probe) == pytest.approx(wanted, abs=1e-8)


@pytest.mark.parametrize("most_elements", [2**40, 300])
def test_each_device_computes_that_reference_whole_and_in_pieces(device, most_elements):
    memory = Memory(device)
    for case in drawn_cases(60, seed=1) + (MANY_TILES if most_elements > 300 else []):
        with memory.scope():
            roles = case.tensors.keys() - {case.result_role}
            buffers = {role: memory.buffer(case.tensors[role]) for role in roles}
            for role, buffer in buffers.items():
                device.write(buffer, source_of(case, 0, role, exact=False))
            result = np.full(case.tensors[case.result_role].dims, np.nan)
            for piece in ConvPass(case, 0, Kind.REAL).pieces(case.result_role, most_elements):
                dense, into = piece.expected, memory.take(8 * piece.expected.size)
                device.reference(piece, addresses_of(buffers), into)
                part = np.ndarray(
                    dense.dims, "f8", device.read(into, 8 * dense.size), 0, np.multiply(dense.strides, 8)
                )
                corner = piece.corner
                result[*map(slice, corner, np.add(corner, dense.dims))] = part
            np.testing.assert_allclose(result, whole_reference(case), atol=1e-10, err_msg=case.spec)
