"""How a night's suites are judged, as flags for the verbs and as a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

from sweep.analysis.compare.accepted import read_accepted
from sweep.analysis.compare.comparison import Comparison
from sweep.analysis.compare.criteria import Criteria
from sweep.analysis.compare.stored import compare_stored
from sweep.store.store import Store


@dataclass(frozen=True)
class Judging:
    effect: float
    accept: Sequence[str]
    """The files."""
    across_devices: bool
    criteria: Criteria

    @property
    def fail_on_flag(self) -> str:
        return f"--fail-on={self.criteria.fail_on}"

    @property
    def flags(self) -> list[str]:
        flags = [f"--effect={self.effect}", *(f"--accept={path}" for path in self.accept)]
        flags += [self.fail_on_flag, f"--min-coverage={self.criteria.min_coverage}"]
        return flags + ["--across-devices"] * self.across_devices

    def compare(self, store: Store, base: str, new: str | None = None) -> Comparison:
        return compare_stored(
            store,
            base,
            new,
            effect=self.effect,
            accepted=[line for path in self.accept for line in read_accepted(path)],
            across_devices=self.across_devices,
            criteria=self.criteria,
        )
