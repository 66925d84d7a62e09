"""A hunt: a sweep with `plans=hunt`."""

from sweep.cli.verbs import run
from sweep.errors import Exit, UserError
from sweep.measure.options import HUNT

USAGE = """\
usage: python -m sweep hunt [KEY=VALUE ...]

Search cases, engines and knobs for faults, guided by the kernels that they reach. It takes a sweep's
settings, stores an ordinary run, and goes on from what earlier hunts in that store have learned.
Then it groups its findings into faults, and investigates those that are new.

  python -m sweep hunt time_limit=10m cudnn=9.19.0
  python -m sweep hunt cases=models/          start from your own cases
  python -m sweep hunt resume=RUN             use the rest of its time

exit: 0 no new fault, 1 a new fault, 2 bad input, 3 stopped early, 4 could not do the job"""


def main(argv: list[str]) -> Exit:
    if "-h" in argv or "--help" in argv:
        print(USAGE)
        return Exit.OK
    for word in argv:
        if word.lstrip("+~").partition("=")[0] == "plans":
            raise UserError(f"a hunt chooses its own plans: leave out {word}")
    return run.main([*argv, f"plans={HUNT}"])
