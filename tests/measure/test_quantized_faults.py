"""Faults that are particular to 8-bit types, scales, alpha and beta, planted in an engine on each device."""

from dataclasses import replace

import numpy as np
import pytest

from sweep.backends.host_memory import bits_at, store_values, to_bits, to_values
from sweep.backends.protocol import PlainExecutable
from sweep.measure.checks.check_data import workspace_for
from sweep.measure.checks.judging import judged
from sweep.measure.context import DeviceContext
from sweep.measure.devices.host import HostDevice
from sweep.measure.devices.memory import Memory
from sweep.measure.options import Options
from sweep.ops.conv.cpu.problem import IM2COL, CpuProblem, read, write
from sweep.ops.one_line import parse_case
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status
from tests.measure.planted import Engine, measured

SHAPE = "fwd input=1x16x10x10 filter=8x16x3x3 layout=channels_last"
"""As many channels as the result has rows and columns, so that a scale fits the wrong axis too."""


def computed(case, at):
    return np.array(CpuProblem(case).build(IM2COL).compute(at))


def right(case, at):
    write(case, at, computed(case, at))


def rounding(rounded):
    return lambda case, at: write(case, at, rounded(computed(case, at)))


def cut_to_fp8(values):
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.trunc(fraction * 16) / 16, exponent)


def wraps_round(case, at):
    bits_at(at["y"], case.tensors["y"])[...] = np.rint(computed(case, at)).astype(np.int64).astype(np.uint8)


def overflows(case, at):
    values, largest = computed(case, at), {"fp8_e4m3": 464, "fp8_e5m2": 61440}[case.out_dtype]
    beyond = {"fp8_e4m3": 127, "fp8_e5m2": 124}[case.out_dtype] + 128 * (values < 0)
    bits_at(at["y"], case.tensors["y"])[...] = np.where(
        abs(values) > largest, beyond, to_bits(values, case.out_dtype)
    )


def scales_the_columns(case, at):
    plain = computed(replace(case, fusion="none"), at)
    write(case, at, plain * read(case, at, "scale").reshape(1, 1, 1, -1))


def ignoring(**plain):
    return lambda case, at: write(case, at, computed(replace(case, **plain), at))


def skips_what_is_minus_one(case, at):
    values, stored = np.rint(computed(case, at)), bits_at(at["y"], case.tensors["y"])
    stored[values != -1] = to_bits(values, case.out_dtype)[values != -1]


def drops_one_tap(case, at):
    weights = bits_at(at["w"], case.tensors["w"])
    kept, weights[3, 5, 1, 1] = weights[3, 5, 1, 1], 0
    right(case, at)
    weights[3, 5, 1, 1] = kept


def with_scale(changed):
    def engine(case, at):
        kept = read(case, at, "scale")
        store_values(at["scale"], case.tensors["scale"], changed(kept))
        right(case, at)

    return engine


def sums_in_16_bits(case, at):
    write(case, at, computed(case, at).astype(np.int64).astype(np.int16))


def judge(device, line, engine):
    """The engine works on a copy in the host's memory. All checks are the device's."""
    case, context = parse_case(line), DeviceContext(None, device, Memory(device), Options())

    def launch(addresses):
        sizes = {role: tensor.span * tensor.element_size for role, tensor in case.tensors.items()}
        copies = {
            role: np.frombuffer(device.read(addresses[role], size), np.uint8).copy()
            for role, size in sizes.items()
        }
        engine(case, {role: copy.ctypes.data for role, copy in copies.items()})
        device.upload(addresses["y"], copies["y"].tobytes())
        device.synchronize()

    plan, outcome = PlainExecutable(0, lambda at, _: lambda: launch(at)), Outcome(None, Status.PASSED)
    for data in context.check_data(case):
        outcome = judged(outcome, data.check(plan, workspace_for(plan, context.memory), ()), data, False)
        if outcome.is_finding:
            break
    return outcome


@pytest.mark.parametrize(
    ("more", "fault", "said"),
    [
        ("dtype=int8 fusion=scale", rounding(np.trunc), "integer data"),
        ("dtype=int8 alpha=0.002", rounding(np.floor), "integer data"),
        ("dtype=int8 fusion=scale_bias_silu_scale", rounding(np.trunc), "integer data"),
        ("dtype=int8 alpha=0.5", rounding(lambda v: np.trunc(v + np.copysign(0.5, v))), "integer data"),
        ("dtype=int8 fusion=bias", rounding(lambda v: np.floor(v + 0.5)), "integer data"),
        ("dtype=fp8_e4m3", rounding(cut_to_fp8), "integer data"),
        ("dtype=int8", wraps_round, "dense integer data"),
        ("dtype=int8 fusion=scale_bias_relu", wraps_round, "dense integer data"),
        ("dtype=int8", rounding(lambda v: v.clip(-127, 127)), "is -127, not -128"),
        ("dtype=fp8_e4m3", overflows, "dense integer data"),
        ("dtype=fp8_e5m2", overflows, "dense integer data"),
        ("dtype=int8 fusion=scale", scales_the_columns, "integer data"),
        ("dtype=fp8_e4m3 fusion=scale", scales_the_columns, "integer data"),
        ("dtype=bf16 fusion=scale", scales_the_columns, "integer data"),
        ("dtype=int8 fusion=scale_bias_relu", with_scale(abs), "full-range data"),
        ("dtype=fp16 fusion=scale", with_scale(abs), "real-valued data"),
        (
            "dtype=int8 fusion=scale",
            with_scale(lambda v: to_values(to_bits(v, "bf16"), "bf16")),
            "full-range data",
        ),
        ("dtype=int8 alpha=0.0005 fusion=bias_relu", wraps_round, "dense integer data"),
        ("dtype=int8 beta=0.5", ignoring(beta=0.0), "integer data"),
        ("dtype=bf16 beta=0.001 alpha=30", ignoring(beta=0.0), "integer data"),
        ("dtype=fp32 beta=1 fusion=bias_tanh", ignoring(beta=0.0), "integer data"),
        ("dtype=fp16 alpha=0.9", ignoring(alpha=1.0), "integer data"),
        ("dtype=fp16 fusion=bias_gelu", ignoring(fusion="bias_silu"), "integer data"),
        ("dtype=fp16 fusion=relu6", ignoring(fusion="relu"), "integer data"),
        ("dtype=int8", skips_what_is_minus_one, "is unwritten, not -1"),
        ("dtype=int8 out_dtype=int32", skips_what_is_minus_one, "is unwritten, not -1"),
        ("dtype=fp8_e5m2", drops_one_tap, "integer data"),
        ("dtype=int8 out_dtype=int32 data=uniform", sums_in_16_bits, "full-range data"),
    ],
)
def test_a_planted_fault_fails_where_the_right_engine_passes(device, more, fault, said):
    outcome = judge(device, f"{SHAPE} {more}", fault)
    assert outcome.status == "wrong" and said in outcome.message
    assert judge(device, f"{SHAPE} {more}", right).status == "passed"


def test_a_plan_that_adds_to_its_result_is_timed_and_not_called_nondeterministic():
    [outcome] = measured(f"{SHAPE} dtype=fp16 beta=1")
    assert outcome.status == "passed" and len(outcome.timing.rounds_us) > 1


def test_a_beta_that_is_ignored_only_in_later_launches_is_seen():
    launches = []

    def run(call):
        launches.append(call)
        (right if len(launches) < 5 else ignoring(beta=0.0))(call.case, call.addresses)

    [outcome] = measured(f"{SHAPE} beta=1", Engine(run), num_test=2)
    assert outcome.is_finding


@pytest.mark.parametrize(
    "line",
    [
        "input=1x256x9x9 filter=16x256x5x5 pad=2 dtype=fp32 alpha=0.3",
        "input=1x256x9x9 filter=16x256x5x5 pad=2 dtype=fp16 beta=0.3",
        "input=1x512x7x7 filter=32x512x3x3 pad=1 dtype=bf16 alpha=0.3",
        "input=1x512x7x7 filter=32x512x3x3 pad=1 dtype=fp8_e4m3 out_dtype=bf16 beta=0.3",
    ],
)
def test_the_fractions_of_an_alpha_or_a_beta_do_not_excuse_missing_terms(line):
    def lacks_a_few_taps(case, at):
        bits_at(at["w"], case.tensors["w"])[:, -4:, 1, 1] = 0
        right(case, at)

    assert judge(HostDevice(), f"fwd {line}", lacks_a_few_taps).status == "wrong"
