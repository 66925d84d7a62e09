"""What tells one fault from another: where it is, what it shows, and what its cases share."""

import re
from dataclasses import dataclass

from sweep.analysis.faults.symptom import NAMED_STATUS, kind_of
from sweep.rows.kernel_names import readable

SAME_CASES = 0.5
"""Two groups with this share of their cases in common have one cause, whatever their conditions say."""
_NO_ENGINE = re.compile("any engine|none")
_FILLERS = re.compile(r"\b(into|the|of|and|with|numbers|elements)\b|CUDNN_STATUS_")


def slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))


def kernel_stem(symbol: str) -> str:
    """Its name, up to its tile sizes and template arguments."""
    return re.split("<|_knob|_tilesize", readable(symbol))[0]


@dataclass(frozen=True)
class Signature:
    function: str
    engines: tuple[str, ...]
    """Such as `eng70`, `fused eng2`, `fp8 eng4`, `algo1` or `none`. The commonest come first, as below."""
    kernels: tuple[str, ...]
    """The symbols of the failing plans' main kernels, where the rows have them."""
    symptoms: tuple[str, ...]
    condition: tuple[str, ...]
    """Traits that set its cases apart from those that passed. Empty where the rows show none."""
    traits: tuple[str, ...]
    """Every trait that nearly all its cases have, and the knob settings of all its plans."""
    case_ids: tuple[str, ...]

    @property
    def name(self) -> str:
        """Of nothing that more findings would change, such as a count or a case. It can name a file."""
        engine = min(self.engines, key=lambda each: (not each.startswith("eng"), len(each), each))
        kind = min(map(kind_of, self.symptoms), key=lambda each: (not each.startswith("wrong"), each))
        return slug(f"{self.function} {_NO_ENGINE.sub('', engine)} {_FILLERS.sub('', kind)}")

    @property
    def knobs(self) -> tuple[str, ...]:
        """The settings in its condition, such as `k3=1`."""
        return tuple(trait for trait in self.condition if re.fullmatch(r"k\d+=-?\d+", trait))

    def shares_kernel(self, other: "Signature") -> bool:
        return not set(self.kernels).isdisjoint(other.kernels)

    def shares_source(self, other: "Signature") -> bool:
        """Whether two of their kernels differ only in tile, type, architecture or fused steps."""
        ours, theirs = (
            {re.sub(r"_sm\d+|_pointwise", "", kernel_stem(each)) for each in side.kernels}
            for side in (self, other)
        )
        return not ours.isdisjoint(theirs)

    def shares_refusal(self, other: "Signature") -> bool:
        """Whether both end in the same status before a kernel runs, as from a check that they share."""
        shared = set(self.symptoms) & set(other.symptoms)
        return not (self.kernels or other.kernels) and any(each.startswith(NAMED_STATUS) for each in shared)

    def shares_kind(self, other: "Signature") -> bool:
        return not set(map(kind_of, self.symptoms)).isdisjoint(map(kind_of, other.symptoms))

    def shares_engine(self, other: "Signature") -> bool:
        return self.function == other.function and not set(self.engines).isdisjoint(other.engines)

    def shares_cause(self, other: "Signature") -> bool:
        """Whether the cases of each meet the other's condition."""
        return set(self.condition) <= set(other.traits) and set(other.condition) <= set(self.traits)

    def may_be_same(self, other: "Signature") -> bool:
        """Few findings give a condition with traits of chance, so only a plain contradiction tells."""
        is_met = set(self.condition) <= set(other.traits) or set(other.condition) <= set(self.traits)
        is_related = is_met or not set(self.condition).isdisjoint(other.condition)
        return self.shares_engine(other) and self.shares_kind(other) and is_related

    def is_same(self, other: "Signature") -> bool:
        """For findings of other versions, engines or runs."""
        if self.function != other.function or set(self.symptoms).isdisjoint(other.symptoms):
            return False
        if not self.shares_engine(other):
            # A knob that sets off the same failure in two engines turns on code that they share.
            shares_knob = not set(self.knobs).isdisjoint(other.knobs)
            return (self.shares_kernel(other) or shares_knob) and self.shares_cause(other)
        ours, theirs = set(self.case_ids), set(other.case_ids)
        if len(ours & theirs) >= SAME_CASES * len(ours | theirs):
            return True
        has_only_kernels = self.kernels and other.kernels and not (self.condition or other.condition)
        return self.shares_kernel(other) if has_only_kernels else self.shares_cause(other)
