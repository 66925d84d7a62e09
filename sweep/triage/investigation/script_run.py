"""Run a stand-alone script, and tell whether it showed the fault."""

import signal
import tempfile
from pathlib import Path

from sweep.errors import CannotRun
from sweep.rows.status import Status
from sweep.triage.investigation.tied_python import run_python
from sweep.triage.target import Sighting
from sweep.wording import one_line

_OWN_DEATHS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
_BAD_RESULTS = (Status.WRONG, Status.OUT_OF_BOUNDS, Status.NONDETERMINISTIC)


def script_failure(script: str, sighting: Sighting, limit_s: float) -> str:
    """How it failed. Raises CannotRun otherwise: a script also exits 1 for an error of its own."""
    outcome, origin = sighting.outcome, sighting.origin
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "repro.py")).write_text(script, encoding="utf-8")
        code, lines = run_python([str(file), *filter(None, [origin.cudnn_path])], limit_s)
    last = one_line(lines[-1], 300) if lines else "it printed nothing"
    if code is None:
        raise CannotRun(
            f"the stand-alone script did not end in the {max(0, limit_s):.0f} s that were left for it"
        )
    if code == 0 and outcome.status is Status.TIMEOUT:
        raise CannotRun("the stand-alone script passed within timeout_s, so the plan may just be slow")
    if code == 0:
        raise CannotRun("the stand-alone script passed, so the fault may be in our own checks")
    if not any(line.startswith(f"cuDNN {origin.cudnn_version_number} ") for line in lines):
        raise CannotRun(f"the stand-alone script did not load cuDNN {origin.cudnn_version}: {last}")
    verdict = next((one_line(line, 300) for line in lines if line.startswith("FAILED")), None)
    may_die = outcome.replay_only or outcome.status not in (*_BAD_RESULTS, Status.TIMEOUT)
    if verdict and (may_die or (outcome.status in _BAD_RESULTS and _is_bad_result(verdict))):
        return verdict
    if may_die and -code in _OWN_DEATHS:
        return f"it died of signal {-code} ({signal.strsignal(-code)})"
    if outcome.status is Status.TIMEOUT and (
        hang := next((each for each in lines if each.startswith("Timeout (")), None)
    ):
        return f"it hung: {hang}"
    raise CannotRun(f"the stand-alone script ended in another way: {last}")


def _is_bad_result(verdict: str) -> bool:
    return verdict.startswith("FAILED on ") or verdict.endswith("different results")
