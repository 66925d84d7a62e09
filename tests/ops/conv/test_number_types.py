import numpy as np
import pytest

from sweep.backends.host_memory import to_bits, to_values
from sweep.cases.dtypes import DTYPES
from sweep.cases.tensor import Tensor
from sweep.measure.devices.memory import Memory
from sweep.measure.devices.sources import Source, SourceKind, generate, whole_source
from tests.optional import needs

EIGHT_BITS = ("int8", "fp8_e4m3", "fp8_e5m2")


def borders(dtype):
    """Every value, every tie between two, what lies just beside a tie, and values beyond the range."""
    values = np.unique(to_values(np.arange(256, dtype=np.uint8), dtype))
    values = values[np.isfinite(values)]
    ties = (values[1:] + values[:-1]) / 2
    return np.concatenate([values, ties, ties * (1 + 2**-12), ties * (1 - 2**-12), [1e6, -1e6]])


@pytest.mark.parametrize(("dtype", "name"), [("fp8_e4m3", "float8_e4m3fn"), ("fp8_e5m2", "float8_e5m2")])
def test_fp8_has_the_values_and_the_rounding_of_pytorchs(dtype, name):
    torch = needs("torch")
    patterns, theirs = np.arange(256, dtype=np.uint8), getattr(torch, name)
    np.testing.assert_array_equal(to_values(patterns, dtype), torch.tensor(patterns).view(theirs).double())
    saturated = torch.tensor(borders(dtype)).clamp(DTYPES[dtype].lowest, DTYPES[dtype].largest)
    np.testing.assert_array_equal(to_bits(borders(dtype), dtype), saturated.to(theirs).view(torch.uint8))


def test_integers_round_ties_to_even_and_saturate():
    values = np.array([0.5, 1.5, -2.5, 126.6, 300, -128.4, -3e9, 3e9])
    assert to_values(to_bits(values, "int8"), "int8").tolist() == [0, 2, -2, 127, 127, -128, -128, 127]
    assert to_values(to_bits(values[-2:], "int32"), "int32").tolist() == [-(2**31), 2**31 - 1]


@pytest.mark.parametrize("dtype", [*EIGHT_BITS, "int32"])
@pytest.mark.parametrize("factor", [2.0**-18, 2.0**-11, 0.5, 128.0, 2.0**23])
def test_each_device_rounds_as_the_host_does(device, dtype, factor):
    whole = whole_source(3, -600, 600)
    source = Source(whole.key, SourceKind.WHOLE, whole.offset, whole.scale, factor)
    buffer = (memory := Memory(device)).buffer(tensor := Tensor((4000,), (1,), dtype))
    with memory.scope():
        device.write(buffer, source)
        written = device.read(buffer.address, tensor.size * tensor.element_size)
    assert written == to_bits(generate(source, tensor.size), dtype).tobytes()
