import itertools

import pytest

from sweep.errors import UserError
from sweep.ops.conv.fusion import PLAIN_FUSIONS, FusionNode, operations_of, ordered
from sweep.ops.one_line import parse_case

Y = (2, 4, 7, 7)
GIVEN = {"x": (2, 8, 9, 9), "w": (4, 8, 3, 3), "bias": (1, 4, 1, 1), "residual": Y, "y": Y}


def test_operations_run_in_order_of_dependency_however_they_are_listed():
    for listed in itertools.permutations(operations_of("bias_add_relu")):
        assert [(op.kind, op.inputs[-1]) for op in ordered(listed, GIVEN)] == [
            ("conv", "w"),
            ("add", "bias"),
            ("add", "residual"),
            ("relu", "after_add"),
        ]


@pytest.mark.parametrize("fusion", PLAIN_FUSIONS)
def test_a_fused_case_has_exactly_the_tensors_that_its_graph_reads(fusion):
    case = parse_case(f"fwd input=2x8x9x9 filter=4x8x3x3 fusion={fusion}")
    read = {name for op in case.operations for name in op.inputs} - {op.output for op in case.operations}
    assert {role: t.dims for role, t in case.tensors.items()} == {role: GIVEN[role] for role in {*read, "y"}}
    assert case.operations[-1].output == "y"


@pytest.mark.parametrize(
    ("operations", "message"),
    [
        ([FusionNode("relu", ("a",), "y"), FusionNode("relu", ("y",), "a")], "cycle"),
        (
            [FusionNode("conv", ("x", "w"), "y"), FusionNode("relu", ("residual",), "y")],
            "two operations write y",
        ),
        ([FusionNode("relu", ("ghost",), "y")], "nothing provides ghost"),
    ],
)
def test_a_malformed_graph_is_refused(operations, message):
    with pytest.raises(UserError, match=message):
        ordered(operations, GIVEN)


@pytest.mark.parametrize("bias", [(1, 3, 1, 1), (4,)])
def test_an_operand_must_broadcast_to_the_output(bias):
    with pytest.raises(UserError, match="does not broadcast"):
        ordered(operations_of("bias"), GIVEN | {"bias": bias})
