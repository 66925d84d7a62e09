"""The passes of a convolution: small integers, whose sums are exact, and then real values."""

from collections.abc import Sequence

from sweep.cases.dtypes import DTYPES
from sweep.measure.checks.passes import Allowance, Pass
from sweep.measure.devices.device import Piece, Tolerance
from sweep.measure.devices.sources import whole_source
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.checks import bounds
from sweep.ops.conv.checks.data import Kind, PassData
from sweep.ops.conv.checks.reference import pieces_of


class ConvPass(Pass):
    def __init__(self, case: Convolution, seed: int, kind: Kind) -> None:
        self._case, self._data, stored = case, PassData(case, seed, kind), DTYPES[case.out_dtype]
        self.name = "full-range data" if kind is Kind.REAL and case.dtype == "int8" else kind.value
        self.sources = {role: self._data.sources[role] for role in case.tensors if role != case.result_role}
        self.rounds = stored.saturates and self._data.is_exact
        """Whether the reference is rounded to the result's type, which tells how a plan rounds a tie."""
        if (
            stored.is_integer and kind is Kind.SPARSE
        ):  # Poison is -1, and this data stays far from the lowest.
            self.blanks = {case.result_role: whole_source(0, int(stored.lowest), int(stored.lowest))}

    def pieces(self, role: str, most_elements: int) -> Sequence[Piece]:
        return pieces_of(self._case, most_elements, self.rounds)

    def tolerance(self, role: str, notes: tuple[str, ...]) -> Tolerance:
        return bounds.tolerance(self._data, notes)

    def allowances(self, role: str, notes: tuple[str, ...]) -> list[Allowance]:
        is_due = self._data.kind is Kind.SPARSE and not bounds.is_transform(notes)
        return bounds.noise_allowances(self._data) if is_due else []


def passes_of(case: Convolution, seed: int) -> list[ConvPass]:
    """fp8 needs dense integers because its real values are summed coarsely; an 8-bit result, to saturate."""
    needs_dense = case.dtype.startswith("fp8") or DTYPES[case.out_dtype].size == 1
    return [ConvPass(case, seed, kind) for kind in Kind if kind is not Kind.DENSE or needs_dense]
