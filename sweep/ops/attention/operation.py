"""Attention as an operation."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from sweep.cases.operation import Operation
from sweep.ops.attention import hunting, shrinking
from sweep.ops.attention.case import FUNCTIONS, Attention
from sweep.ops.attention.fields import PARSERS, build_case
from sweep.ops.attention.fuzz import draw_fields
from sweep.ops.attention.torch_script import torch_values
from sweep.rows.columns import BOOLEAN, CASE_COLUMNS, INTEGER, INTEGERS, REAL, TEXT

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import ArrayLike

    from sweep.backends.cudnn.handles import Handles
    from sweep.backends.protocol import Problem
    from sweep.measure.checks.passes import Pass


class AttentionOperation(Operation[Attention]):
    name, functions, fields, shape_keys = "attention", FUNCTIONS, PARSERS, ("q", "kv")
    axes = (
        *("batch", "q_len", "kv_len", "kv_heads", "head_size", "d_v", "function", "mask", "window", "bias"),
        *(
            "bias_grad",
            "lengths",
            "q_lengths",
            "packed",
            "scale",
            "stats",
            "deterministic",
            "dtype",
            "layout",
        ),
    )
    per_axis = ("bias", "lengths", "q_lengths")
    columns: ClassVar = {
        "q_dims": (INTEGERS, "attention's queries: batch, heads, length, head size"),
        "kv_dims": (INTEGERS, "its keys, likewise"),
        "d_v": (INTEGER, "the head size of its values"),
        "mask": (TEXT, "`none`, `causal` or `causal_bottom_right`"),
        "window_size": (INTEGER, "the case's `window`, which is a reserved word in SQL"),
        "bias_dims": (INTEGERS, "the additive bias, with 1 where it broadcasts"),
        "bias_grad": (BOOLEAN, "whether the gradient of the bias is computed"),
        "lengths": (INTEGERS, "the real number of keys in each sequence"),
        "q_lengths": (INTEGERS, "the real number of queries in each sequence"),
        "packed": (TEXT, "whether sequences are stored without padding: `false`, `true` or `gaps`"),
        "scale": (REAL, "the factor of the scores, where it is not the default"),
        "stats": (BOOLEAN, "whether the softmax's statistics are written or read"),
        "deterministic": (BOOLEAN, "whether the backward pass is asked to be deterministic"),
        "layout": CASE_COLUMNS["layout"],
    }
    trait_columns = tuple(columns)
    uses_frontend = True
    script_package = "sweep.ops.attention"
    workarounds = (
        "PyTorch: torch.backends.cuda.enable_cudnn_sdp(False), or sdpa_kernel with other backends",
        "TransformerEngine: NVTE_FUSED_ATTN=0",
        'JAX: implementation="xla" in jax.nn.dot_product_attention',
        'cudnn-frontend: graph.deselect_engines(["eng2"]) with the failing engine, if another one passes',
        "Anywhere: pad the length and mask the padding, if the fault needs a certain length (`shrink` tells)",
        "Anywhere: stay on the last good cuDNN (`bisect` finds it)",
    )

    build = staticmethod(build_case)
    draw = staticmethod(draw_fields)
    vary = staticmethod(hunting.varied_fields)
    ways = staticmethod(hunting.ways_of)
    counts = staticmethod(shrinking.counts_of)
    with_counts = staticmethod(shrinking.case_of)
    moves = staticmethod(shrinking.moves_of)
    variations = staticmethod(shrinking.variations_of)
    needs = staticmethod(shrinking.needs_of)
    torch_values = staticmethod(torch_values)

    def value_of(self, case: Attention, key: str, fields: Mapping[str, Any]) -> Any:
        if key in self.per_axis:  # as it was written: `ragged`, or with letters
            return fields.get(key, ())
        dims = dict(zip(("batch", "kv_heads", "kv_len", "head_size"), case.kv, strict=True), q_len=case.q[2])
        return dims[key] if key in dims else getattr(case, key, None)

    def passes(self, case: Attention, seed: int) -> Sequence["Pass"]:
        from sweep.ops.attention.checks.passes import SHIFTS, AttentionPass

        return [AttentionPass(case, seed, name) for name in SHIFTS]

    def cpu_problem(self, case: Attention) -> "Problem":
        from sweep.ops.attention.cpu import CpuAttentionProblem

        return CpuAttentionProblem(case)

    def cudnn_problem(self, case: Attention, handles: "Handles", api: str) -> "Problem":
        from sweep.ops.attention.cudnn.problem import AttentionProblem

        return AttentionProblem(case, handles, api)

    def traits(self, cases: "pa.Table") -> Iterable[tuple[str, "ArrayLike"]]:
        from sweep.ops.attention.traits import traits_of

        return traits_of(cases)

    def script_values(self, case: Attention) -> dict[str, Any]:
        from sweep.ops.attention.script import script_values

        return script_values(case)


ATTENTION = AttentionOperation()
