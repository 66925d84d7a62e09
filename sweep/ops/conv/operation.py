"""Convolution as an operation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from sweep.cases.operation import Operation
from sweep.ops.conv import shrinking
from sweep.ops.conv.case import FUNCTIONS, Convolution
from sweep.ops.conv.cudnn.problem import cudnn_problem, script_values
from sweep.ops.conv.fields import PARSERS, build_case
from sweep.ops.conv.fuzz import draw_fields
from sweep.ops.conv.varying import varied_fields
from sweep.ops.conv.ways import kind_of, ways_of
from sweep.rows.columns import BOOLEAN, CASE_COLUMNS, INTEGER, INTEGERS, REAL, TEXT

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import ArrayLike

    from sweep.backends.protocol import Problem
    from sweep.measure.checks.passes import Pass


_WINDOW = ("stride", "pad", "pad_post", "dilation")


class ConvOperation(Operation[Convolution]):
    name, functions, fields, shape_keys = "conv", FUNCTIONS, PARSERS, ("input", "filter")
    # Cases that differ only in how they lie in memory are neighbours.
    axes = (
        *("batch", "resolution", "stride", "pad", "dilation", "mode", "function", "fusion", "data"),
        *(
            "alpha",
            "beta",
            "dtype",
            "out_dtype",
            "compute_type",
            "tensor_op",
            "layout",
            "packing",
            "alignment",
        ),
    )
    per_axis = (*_WINDOW, "resolution", "output_padding")
    composed_names = ("fusion",)
    replaces: ClassVar = {"pad": "pad_post"}
    columns: ClassVar = {
        "input_dims": (INTEGERS, "N, C, spatial; in forward terms, like all dims"),
        "filter_dims": (INTEGERS, "K, C/groups, spatial"),
        "output_dims": (INTEGERS, "N, K, spatial"),
        "input_stride": (INTEGERS, "memory strides of the input, in elements"),
        "output_stride": (INTEGERS, "memory strides of the output, in elements"),
        "pad": (INTEGERS, "padding before each spatial axis"),
        "pad_post": (INTEGERS, "padding after each spatial axis"),
        "stride": (INTEGERS, "the filter's step"),
        "dilation": (INTEGERS, "distance between filter taps; 1 is dense"),
        "groups": (INTEGER, "number of groups"),
        "mode": (TEXT, "`cross_correlation` or `convolution`"),
        "dtype": CASE_COLUMNS["dtype"],
        "compute_type": (TEXT, "type of the accumulator"),
        "tensor_op": (BOOLEAN, "whether tensor cores are permitted; null for `default`"),
        "layout": CASE_COLUMNS["layout"],
        "alignment": (INTEGER, "alignment of the tensors' addresses, in bytes"),
        "fusion": (TEXT, "operations after the convolution, or `none`"),
        "data": (TEXT, "distribution of the real-valued data"),
        "out_dtype": (TEXT, "type of the result"),
        "alpha": (REAL, "the factor of the convolution"),
        "beta": (REAL, "the factor of what the result held before"),
    }
    trait_columns = (
        *("case_spec", "compute_type", "mode", "fusion", "groups", "tensor_op", "alignment"),
        *("input_dims", "filter_dims", *_WINDOW),
    )
    script_package = "sweep.ops.conv"

    build = staticmethod(build_case)
    draw = staticmethod(draw_fields)
    vary = staticmethod(varied_fields)
    kind_of = staticmethod(kind_of)
    ways = staticmethod(ways_of)
    cudnn_problem = staticmethod(cudnn_problem)
    script_values = staticmethod(script_values)
    counts = staticmethod(shrinking.counts_of)
    with_counts = staticmethod(shrinking.case_of)
    moves = staticmethod(shrinking.moves_of)
    variations = staticmethod(shrinking.variations_of)
    needs = staticmethod(shrinking.needs_of)

    def fixed_axes(self, fields: Mapping[str, Any]) -> tuple[str, ...]:
        has_strides = fields.keys() & {"input_stride", "output_stride"}
        return ("layout", "packing", "resolution") if has_strides else ()

    def value_of(self, case: Convolution, key: str, fields: Mapping[str, Any]) -> Any:
        unstored = {
            "packing": "packed",
            "transposed": False,
            "output_padding": (0,),
            "resolution": case.input[2:],
        }
        unstored = {name: fields.get(name, usual) for name, usual in unstored.items()} | {
            "batch": case.input[0]
        }
        if key == "pad" and isinstance(fields.get(key), str):
            return fields[key]
        return unstored[key] if key in unstored else getattr(case, key)

    def passes(self, case: Convolution, seed: int) -> Sequence["Pass"]:
        from sweep.ops.conv.checks.passes import passes_of

        return passes_of(case, seed)

    def cpu_problem(self, case: Convolution) -> "Problem":
        from sweep.ops.conv.cpu.problem import CpuProblem

        return CpuProblem(case)

    def traits(self, cases: "pa.Table") -> Iterable[tuple[str, "ArrayLike"]]:
        from sweep.ops.conv.traits import traits_of

        return traits_of(cases)


CONV = ConvOperation()
