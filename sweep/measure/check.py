"""Hold one launch of a plan against the tolerance that is its due."""

from dataclasses import dataclass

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
    if trial.exact and (seen.beyond or seen.norm > 1) and not seen.stray and not is_transform(notes):
        for fewest, noise in noise_tolerances(trial.case):
            if seen.fractions >= fewest:
                again = trial.observe(executable, workspace, noise)
                is_noise = not again.beyond and again.norm <= 1
                return Checked(again, noise, (*notes, INEXACT) if is_noise else notes)
    return Checked(seen, allowed, notes)
