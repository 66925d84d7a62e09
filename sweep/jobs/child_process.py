"""Run `python -m sweep` for a Python caller, whose own process may hold PyTorch's cuDNN, Ray or Hydra."""

import subprocess
import tempfile
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from sweep.errors import CannotRun, Exit, UserError
from sweep.store.run_id import new_run_id
from sweep.workers.child_environment import child_environment
from sweep.workers.tied import tied_command


def list_cases(words: Sequence[str], note: Callable[[str], object]) -> list[str]:
    def hear(line: str) -> None:
        if line.startswith("note: "):
            note(line.removeprefix("note: "))

    code, output = _call(["list", "--format=text", *words], hear)
    if code is not Exit.OK:
        raise CannotRun("listing the cases was interrupted")
    return output.splitlines()


def run_sweep(words: Sequence[str], show: Callable[[str], object]) -> tuple[str, Exit]:
    """The run's id, and the sweep's exit code."""
    overrides = (word.lstrip("+").partition("=") for word in words)
    ids = {key: value.strip("'\"") for key, _, value in overrides if key in ("run_id", "resume")}
    run_id = ids.get("resume") or ids.get("run_id") or new_run_id(datetime.now(UTC))
    code, summary = _call([*words, *([] if ids else [f"run_id={run_id}"])], show)
    show(summary.rstrip())
    return run_id, code


def _call(words: Sequence[str], hear: Callable[[str], object]) -> tuple[Exit, str]:
    """The exit code and the standard output. `hear` gets the lines of standard error, but for an error's."""
    error = ""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        with subprocess.Popen(
            tied_command(["-m", "sweep", *words]),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=child_environment() | {"PYTHONIOENCODING": "utf-8"},
        ) as child:
            try:
                for line in child.stderr or ():
                    if error or line.startswith("error: "):
                        error += line
                    else:
                        hear(line.rstrip("\n"))
            except BaseException:
                child.terminate()  # It stores what it has, and can be resumed.
                child.communicate()
                raise
        if child.returncode not in (Exit.OK, Exit.FINDINGS, Exit.UNFINISHED):
            kind = UserError if child.returncode == Exit.BAD_INPUT else CannotRun
            raise kind(
                error.removeprefix("error: ").strip() or f"the sweep ended with code {child.returncode}"
            )
        output.seek(0)
        return Exit(child.returncode), output.read()
