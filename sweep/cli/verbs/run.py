"""A sweep: the command with no verb."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import TYPE_CHECKING

from sweep.cli.config.reading import read_request
from sweep.cli.printing import log, note
from sweep.errors import Exit
from sweep.jobs.early_ray import early_ray
from sweep.matrix.pace import OutOfTime
from sweep.report.terminal.progress import Progress

if TYPE_CHECKING:
    from sweep.jobs.run import Sweep


@contextmanager
def _on_signals(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM, *([] if is_under_nohup else [signal.SIGHUP])]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


def main(argv: list[str]) -> Exit:
    sweep = swept(argv)
    return sweep if isinstance(sweep, Exit) else sweep.exit_code()


def swept(argv: list[str]) -> "Sweep | Exit":
    """The sweep, once it has run and Ray has ended. An exit code if there was none to run."""
    with ExitStack() as stack:
        return _sweep(argv, stack)


def _sweep(argv: list[str], stack: ExitStack) -> "Sweep | Exit":
    with _on_signals(signal.default_int_handler):
        request = read_request(argv)
        if request.show is not None:
            print(request.show)
            return Exit.OK
        booting = stack.enter_context(early_ray(request.settings))
        from sweep.jobs.opening import open_run  # while Ray boots

        try:
            sweep = open_run(request, note, booting)
        except OutOfTime as state:
            resume = request.settings.resume
            advice = (
                f"The run is as it was. resume={resume} alone finishes it, and makes no cases"
                if resume
                else "No run was started. Allow more time, or keep fewer cases with matrix.sample=N"
            )
            note(f"time_limit ran out while the cases were made, with {state}. {advice}.")
            return Exit.UNFINISHED
    # From here on a signal only asks the scheduler to stop, so that it never cuts a write in two.
    caught: list[int] = []
    with _on_signals(lambda number, _: caught.append(number)):
        with Progress(sys.stderr) as progress:
            sweep.run(progress, lambda: bool(caught))
        log(sweep.summary())
    return sweep
