"""What tells one fault from another: where it is, what it shows, and what its cases share."""

import hashlib
import re
from dataclasses import dataclass

SAME_CASES = 0.5
"""Two groups with this share of their cases in common have one cause, whatever their conditions say."""


@dataclass(frozen=True)
class Signature:
    function: str
    engines: tuple[str, ...]
    """Such as `eng70`, `fused eng2`, `algo1` or `none`. This and the next two begin with the commonest."""
    kernels: tuple[str, ...]
    """The symbols of the failing plans' main kernels, where the rows have them."""
    symptoms: tuple[str, ...]
    condition: tuple[str, ...]
    """Traits that set its cases apart from those that passed. Empty where the rows show none."""
    traits: tuple[str, ...]
    """Every trait that nearly all its cases have."""
    case_ids: tuple[str, ...]

    @property
    def name(self) -> str:
        """It is safe as the name of a file."""
        words = re.findall("[a-z0-9]+", f"{self.function} {self.engines[0]}".lower())
        digest = hashlib.sha256(repr((words, self.symptoms[0], self.case_ids[0])).encode()).hexdigest()
        return "-".join([*words, digest[:6]])

    @property
    def knobs(self) -> tuple[str, ...]:
        """The settings in its condition, such as `k3=1`."""
        return tuple(trait for trait in self.condition if re.fullmatch(r"k\d+=-?\d+", trait))

    def shares_kernel(self, other: "Signature") -> bool:
        return not set(self.kernels).isdisjoint(other.kernels)

    def shares_engine(self, other: "Signature") -> bool:
        return self.function == other.function and not set(self.engines).isdisjoint(other.engines)

    def shares_cause(self, other: "Signature") -> bool:
        """Whether the cases of each meet the other's condition."""
        return set(self.condition) <= set(other.traits) and set(other.condition) <= set(self.traits)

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
