from dataclasses import replace

import numpy as np
import pytest
import scipy.stats

from sweep.backends.host_memory import to_bits
from sweep.measure.devices.memory import Memory
from sweep.measure.devices.sources import generate, hash_of
from sweep.ops.conv.checks.reference import pieces_of, reference
from sweep.ops.registry import make_case
from tests.ops.conv.drawn import drawn_cases, source_of

SHAPE = {"input": "2x8x9x9", "filter": "4x8x3x3"}


@pytest.mark.parametrize(
    ("data", "law"), [("normal:1:3", scipy.stats.norm(1, 3)), ("uniform:-2:5", scipy.stats.uniform(-2, 7))]
)
def test_real_values_follow_their_distribution(data, law):
    case = make_case(**SHAPE, data=data)
    values = generate(source_of(case, 0, "x", exact=False), 200_000)
    assert scipy.stats.kstest(values, law.cdf).pvalue > 0.01
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.01
    assert np.abs(values).max() <= case.data.largest


def test_bernoulli_values_are_one_with_the_given_chance():
    values = generate(source_of(make_case(**SHAPE, data="bernoulli:0.2"), 0, "x", exact=False), 100_000)
    assert set(values) == {0, 1}
    assert values.mean() == pytest.approx(0.2, abs=0.005)


def test_the_key_depends_on_seed_problem_and_role_alone():
    case = make_case(**SHAPE)
    source = source_of(case, 0, "x", exact=False)
    elsewhere = make_case(**SHAPE, layout="nhwc", packing="padded_rows", alignment=4, tensor_op=False)
    assert source_of(elsewhere, 0, "x", exact=False) == source
    others = [(case, 1, "x"), (case, 0, "w"), (make_case(**SHAPE, pad=1), 0, "x")]
    assert len({source.key, *(source_of(*other, exact=False).key for other in others)}) == 4


@pytest.mark.parametrize("exact", [True, False])
def test_each_device_generates_the_same_bits_in_any_layout(device, exact):
    memory = Memory(device)
    for case in drawn_cases(40, seed=2):
        with memory.scope():
            buffer = memory.buffer(case.tensors["x"])
            source = source_of(case, 7, "x", exact)
            wanted = hash_of(to_bits(generate(source, buffer.tensor.size), case.dtype))
            assert device.write(buffer, source)() == wanted, case.spec
            audit = device.audit(buffer, source)()
            assert (audit.hash, audit.stray) == (wanted, None), case.spec


def test_no_sum_has_more_terms_than_the_reduction_length():
    for case in drawn_cases(200, seed=3):
        case = replace(case, fusion="none")
        ones = {
            role: np.ones(tensor.dims) for role, tensor in case.tensors.items() if role != case.result_role
        }
        assert reference(pieces_of(case, 2**40)[0], ones).max() <= case.reduction_length, case.spec
