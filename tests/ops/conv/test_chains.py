"""Cases with 8-bit types, any chain of steps, alpha and beta."""

import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.backends.host_memory import to_bits, to_values
from sweep.cases.case import ImpossibleCase
from sweep.errors import UserError
from sweep.measure.checks.check_data import CheckData
from sweep.measure.devices.host import HostDevice
from sweep.measure.devices.memory import Memory
from sweep.measure.devices.sources import generate
from sweep.ops.conv.checks.passes import passes_of
from sweep.ops.conv.checks.reference import pieces_of, reference
from sweep.ops.conv.fields import PARSERS
from sweep.ops.conv.fusion import STEPS, steps_of
from sweep.ops.conv.shrinking import case_of, counts_of, variations_of
from sweep.ops.one_line import parse_case
from sweep.ops.registry import respelled
from tests.measure.planted import measured
from tests.ops.conv.drawn import drawn_chains, scipy_forward
from tests.triage.test_search import shrunk

SHAPE = "fwd input=2x32x6x6 filter=32x32x3x3"
BY_SCIPY = {
    "relu": lambda v: np.maximum(v, 0),
    "relu6": lambda v: np.minimum(np.maximum(v, 0), 6),
    "leakyrelu": lambda v: np.where(v > 0, v, v / 8),
    "sigmoid": scipy.special.expit,
    "tanh": np.tanh,
    "silu": lambda v: v * scipy.special.expit(v),
    "gelu": lambda v: v * scipy.special.ndtr(v),
}


def inputs_of(case, rules):
    def values(role, source):
        tensor = case.operands[role]
        return to_values(to_bits(generate(source, tensor.size), tensor.dtype), tensor.dtype).reshape(
            tensor.dims
        )

    return {role: values(role, source) for role, source in rules.sources.items()}


def results_of(case, rules):
    return reference(rules.pieces("y", 2**40)[0], inputs_of(case, rules))


@pytest.mark.parametrize(
    ("more", "spec"),
    [
        ("dtype=s8 out_dtype=int8 compute_type=int32 alpha=1.0 beta=-0", "dtype=int8"),
        ("fusion=BiasReLU6SiLU", "dtype=fp32 fusion=bias_relu6_silu"),
        ("dtype=float8_e4m3fn out_dtype=half", "dtype=fp8_e4m3 out_dtype=fp16"),
        ("dtype=int8 layout=NCHW32 fusion=Bias+ReLU", "dtype=int8 layout=channels_by_32 fusion=bias_relu"),
        (
            "beta=1 alpha=0.10000000149 fusion=scale_leaky_relu",
            "dtype=fp32 fusion=scale_leakyrelu alpha=0.1 beta=1",
        ),
    ],
)
def test_a_case_has_one_text_form(more, spec):
    assert parse_case(f"{SHAPE} {more}").spec == f"{SHAPE} {spec}"


@pytest.mark.parametrize(
    ("more", "error", "message"),
    [
        ("fusion=bias_rleu", UserError, "unknown step 'rleu'.*relu"),
        ("fusion=bias_none", UserError, "unknown step 'none'"),
        (f"fusion={'relu_' * 8}relu", UserError, "9 steps, and the most is 8"),
        ("alpha=0", UserError, "alpha 0 is too close to 0"),
        ("dtype=int8 alpha=1e-6", ImpossibleCase, "rounds nearly every sum"),
        ("alpha=2 data=normal:0:1e-200", ImpossibleCase, "too far from 1"),
        ("dtype=fp64 data=normal:0:1e200", ImpossibleCase, "too far from 1"),
        ("beta=nan", UserError, "beta takes a number"),
        ("alpha=1/128", UserError, "alpha takes a number in decimals"),
        ("fusion=bias_hardswish", UserError, "unlike 'bias_hardswish'"),
        ("dtype=int32", UserError, "unknown dtype"),
        ("dtype=fp16 out_dtype=int32", ImpossibleCase, "for dtype int8"),
        ("dtype=fp8_e5m2 compute_type=fp16", ImpossibleCase, "is summed in fp32"),
        ("dtype=fp64 out_dtype=fp32", ImpossibleCase, "fp64 goes with no other"),
        ("dtype=fp16 layout=channels_by_4", ImpossibleCase, "of int8"),
        ("dtype=int8 layout=channels_by_4 packing=padded_rows", ImpossibleCase, "has no gaps"),
    ],
)
def test_what_is_no_case_is_refused_with_the_cause(more, error, message):
    with pytest.raises(error, match=message):
        parse_case(f"{SHAPE} {more}")


def test_a_filter_on_rows_takes_any_spelling_of_a_fusion():
    assert respelled("fusion", "Bias-Swish") == "bias_silu"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(["fusion", "alpha", "beta"]),
    st.one_of(st.text(max_size=12), st.floats(), st.lists(st.sampled_from([*STEPS, ""])).map("_".join)),
)
def test_a_value_is_refused_or_reads_back_as_itself(key, value):
    try:
        read = PARSERS[key](value)
    except UserError:
        return
    assert PARSERS[key](str(read)) == read


def test_a_line_and_its_counts_give_the_case_back_and_its_variations_keep_their_types_fitting():
    for case in drawn_chains(300):
        assert parse_case(case.spec) == case == case_of(case, counts_of(case))
        assert all(each.changes for each in variations_of(case, "graph"))


def test_the_reference_agrees_with_scipy():
    for case in (each for each in drawn_chains(80, seed=1) if each.function == "fwd" and each.flops < 3e5):
        rules = passes_of(case, 0)[-1]
        inputs, (alpha, beta) = inputs_of(case, rules), case.factors
        wanted = alpha * scipy_forward(case, inputs["x"], inputs["w"]) + beta * inputs.get("prior", 0)
        sides = (values for role, values in inputs.items() if role not in ("x", "w"))
        for step in steps_of(case.fusion):
            combine = np.multiply if step == "scale" else np.add
            wanted = BY_SCIPY[step](wanted) if step in BY_SCIPY else combine(wanted, next(sides))
        limits = {"int8": (-128, 127), "fp8_e4m3": (-448, 448), "fp8_e5m2": (-57344, 57344)}
        wanted = wanted.clip(*limits.get(case.out_dtype, (-np.inf, np.inf)))
        got = reference(pieces_of(case, 2**40)[0], inputs)
        np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-9, err_msg=case.spec)


@pytest.mark.parametrize("most_elements", [2**40, 200])
def test_each_device_computes_that_reference_whole_and_in_pieces(device, most_elements):
    memory = Memory(device)
    for case in (each for each in drawn_chains(45, seed=2) if each.flops < 2e5):
        for rules in passes_of(case, 0)[::2]:
            with memory.scope():
                buffers = {role: memory.buffer(case.tensors[role]) for role in rules.sources}
                for role, buffer in buffers.items():
                    device.write(buffer, rules.sources[role])
                result = np.full(case.tensors[case.result_role].dims, np.nan)
                for piece in rules.pieces(case.result_role, most_elements):
                    dense, into = piece.expected, memory.take(piece.expected_bytes)
                    device.reference(piece, {role: each.address for role, each in buffers.items()}, into)
                    part = np.ndarray(
                        dense.dims, "f8", device.read(into, 8 * dense.size), 0, np.multiply(dense.strides, 8)
                    )
                    result[*map(slice, piece.corner, np.add(piece.corner, dense.dims))] = part
            wanted = results_of(case, rules).reshape(result.shape)
            np.testing.assert_allclose(result, wanted, rtol=1e-9, atol=1e-9, err_msg=case.spec)


def test_correct_engines_pass_with_no_wider_bound():
    for case in drawn_chains(120, seed=3):
        for outcome in measured(case.spec, plans="engines", num_test=1):
            assert (outcome.status, outcome.message) == ("passed", None), case.spec
            assert "inexact" not in outcome.plan.notes


@pytest.mark.parametrize("dtype", ["int8", "fp8_e4m3", "fp8_e5m2"])
@pytest.mark.parametrize(
    "more", ["", "fusion=scale_bias_relu", "fusion=scale_bias_silu_scale", "alpha=0.002"]
)
@pytest.mark.parametrize("channels", [4, 512])
def test_an_8_bit_result_saturates_in_part_on_data_that_uses_every_tap(dtype, more, channels):
    case = parse_case(f"fwd input=2x{channels}x6x6 filter=32x{channels}x3x3 dtype={dtype} {more}")
    _, dense, _ = passes_of(case, 0)
    results, inputs = results_of(case, dense), inputs_of(case, dense)
    assert inputs["x"].all() and inputs["w"].all()
    largest = {"int8": 127, "fp8_e4m3": 448, "fp8_e5m2": 57344}[dtype]
    assert 0.02 < np.mean(results == largest) < 0.45


@pytest.mark.parametrize("fusion", ["bias_relu6", "bias_sigmoid", "tanh", "scale_bias_gelu"])
def test_the_values_lie_around_an_activations_bend_however_long_the_sum(fusion):
    case = parse_case(f"fwd input=1x2048x4x4 filter=32x2048x3x3 dtype=fp16 fusion={fusion}")
    for rules in passes_of(case, 0):
        results = results_of(case, rules)
        assert np.mean((results > 0.05) & (results < 0.95 * max(1, results.max()))) > 0.15


def test_the_data_is_the_same_in_a_vectorised_layout():
    def input_hash(layout):
        case, memory = parse_case(f"{SHAPE} dtype=int8 layout={layout}"), Memory(device := HostDevice())
        return CheckData(device, memory, case, passes_of(case, 0)[-1], {}).input_hash

    assert input_hash("channels_last") == input_hash("channels_by_4") == input_hash("channels_by_32")


@pytest.mark.parametrize(
    ("fails", "smallest"),
    [
        (lambda case: True, "input=1x32x1 filter=32x32x1 dtype=int8 layout=channels_by_32"),
        (
            lambda case: case.beta and "silu" in case.fusion and "scale" in case.fusion,
            "input=1x32x1 filter=32x32x1 dtype=int8 layout=channels_by_32 fusion=silu_scale beta=2",
        ),
    ],
)
def test_shrinking_drops_the_steps_and_factors_that_do_not_matter(fails, smallest):
    line = "fwd input=4x96x9 filter=160x96x3 dtype=s8 layout=nchw32 fusion=add_silu_scale alpha=0.5 beta=2"
    assert shrunk(line, fails).spec == f"fwd {smallest}"
