import pytest

from sweep.rows.kernel_names import helper_kind, is_convolution, main_kernels, readable
from tests import real_kernels as real


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        (real.TO_NHWC, "nchwToNhwcKernel<half,half,float,0,1,0>"),
        (real.DIRECT, "conv2d_grouped_direct_kernel<0,1,0,0,0,0,2,3,int,float,half,half,half,float,half>"),
        (real.CUTLASS, "cutlass_tensorop_h16816fprop_optimized_128x128_32x4_nhwc_align8"),
        (real.AMPERE, real.AMPERE.removesuffix("_execute_kernel__5x_cudnn")),
        ("my_kernel", "my_kernel"),
    ],
)
def test_a_name_loses_its_namespaces_and_parameters(symbol: str, name: str) -> None:
    assert readable(symbol) == name


def test_long_template_arguments_still_tell_kernels_apart() -> None:
    name, other = readable(real.REDUCE), readable(real.REDUCE.replace("Li4E", "Li8E"))
    assert name.startswith("ReduceSplitK<#") and len(name) < 30 and name != other


@pytest.mark.parametrize(
    "symbol", ["_Z", "_ZN99x", "_Z1fI", "_Z1fILi", "_Z1fIS9_E", "a\x1b[2J\nb", "_Z3a\nbv"]
)
def test_any_text_gives_a_printable_name(symbol: str) -> None:
    assert readable(symbol) and readable(symbol).isprintable()


def test_helpers_are_told_from_the_kernels_that_compute() -> None:
    helpers = [real.TO_NCHW, real.PADDING, real.SPLIT_K, real.REDUCE]
    convolutions = [real.HOPPER, real.AMPERE, real.CUTLASS, real.DIRECT]
    assert list(map(helper_kind, helpers)) == ["transpose", "padding", "reduction", "reduction"]
    assert list(filter(is_convolution, [*helpers, *convolutions, real.POOLING])) == convolutions
    assert main_kernels([real.TO_NHWC, real.AMPERE, real.AMPERE, real.SPLIT_K]) == (real.AMPERE,)
    assert main_kernels([real.TO_NHWC, real.TO_NHWC]) == (real.TO_NHWC,)
