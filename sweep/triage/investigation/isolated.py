"""Investigate a fault in a child process, which ends at its deadline and takes its workers with it.

The child runs this module on a folder, and leaves its evidence there after each step.
"""

import os
import pickle
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from sweep.analysis.faults.evidence import Evidence
from sweep.triage.investigation.assignment import STEPS, Assignment
from sweep.triage.investigation.steps import Investigation
from sweep.triage.investigation.tied_python import run_python
from sweep.wording import one_line

CLOSING_SHARE = 0.03
"""Of the time limit, for the child to end by itself."""
_ASSIGNMENT, _EVIDENCE, _NOT_REACHED = "assignment", "evidence", "the time ran out"


def investigated(assignment: Assignment, limit_s: float) -> Evidence:
    """What was established within the limit, whatever became of the process."""
    evidence = replace(assignment.evidence, left=dict.fromkeys(STEPS, ""))
    deadline = time.monotonic() + (1 - CLOSING_SHARE) * limit_s
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, _ASSIGNMENT).write_bytes(
            pickle.dumps((replace(assignment, evidence=evidence), deadline))
        )
        code, lines = run_python(["-m", __name__, folder], limit_s)
        if (file := Path(folder, _EVIDENCE)).exists():
            evidence = pickle.loads(file.read_bytes())
    why = _NOT_REACHED
    if code is not None:
        why = one_line(f"the investigation ended with code {code}: {''.join(lines[-1:])}", 400)
    return replace(evidence, left={step: own or why for step, own in evidence.left.items()})


def _main(folder: Path) -> None:
    def keep(evidence: Evidence) -> None:
        (file := folder / "next").write_bytes(pickle.dumps(evidence))
        file.replace(folder / _EVIDENCE)

    assignment, deadline = pickle.loads((folder / _ASSIGNMENT).read_bytes())
    Investigation(assignment, deadline - time.monotonic(), keep).run()
    os._exit(0)  # A thread may still wait for a worker that hangs.


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
