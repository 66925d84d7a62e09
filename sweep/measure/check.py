"""Hold one launch of a plan against the tolerance that is its due."""

from dataclasses import dataclass, replace

from sweep.backends.protocol import Executable
from sweep.measure.bounds import INEXACT, is_transform, noise_tolerances, tolerance
from sweep.measure.device import Buffer, Tolerance
from sweep.measure.trial import Observation, Trial


@dataclass(frozen=True)
class Checked:
    seen: Observation
    allowed: Tolerance
    notes: tuple[str, ...]
    """The plan's, with `INEXACT` if it has just shown itself to be."""


def check(trial: Trial, executable: Executable, workspace: Buffer, notes: tuple[str, ...]) -> Checked:
    allowed = tolerance(trial.case, notes, trial.exact)
    seen = trial.observe(executable, workspace, allowed)
    if trial.exact and not seen.errors.is_within and not is_transform(notes):
        for fewest, noise in noise_tolerances(trial.case):
            if seen.errors.fractions >= fewest and (errors := trial.compare(noise)).is_within:
                return Checked(replace(seen, errors=errors), noise, (*notes, INEXACT))
    return Checked(seen, allowed, notes)
