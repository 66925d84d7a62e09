"""How far a sweep has come: a bar on a terminal, plain lines in a log."""

import time
from typing import Self, TextIO

from rich import progress
from rich.console import Console
from rich.text import Text

from sweep.wording import count, duration

LOG_INTERVAL_S = 10.0


class Progress:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._logged_at = stream, time.monotonic()
        self._first: tuple[float, int] | None = None
        """Time and count at the first update: a resumed run does not start from nothing."""
        # FORCE_COLOR, which CI systems set, must not fill a log with the frames of a bar.
        console = Console(file=stream, force_terminal=stream.isatty())
        self._bar = _bar(console) if stream.isatty() and not console.is_dumb_terminal else None

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, expected: int, findings: int) -> None:
        if self._bar:
            task = self._bar.task_ids[0]
            self._bar.update(task, completed=done, total=expected, description=count(findings, "finding"))
            return
        now = time.monotonic()
        self._first = self._first or (now, done)
        if now - self._logged_at < LOG_INTERVAL_S:
            return
        self._logged_at = now
        line = f"{done:,} of {count(expected, 'case')} ({100 * done // max(expected, 1)}%)"
        line += f", {count(findings, 'finding')}"
        since, first_done = self._first
        if first_done < done < expected:
            line += f", about {duration((expected - done) * (now - since) / (done - first_done))} left"
        self.note(line)

    def count_down(self, done: int, left_s: float, findings: int) -> None:
        """For a run that goes on until its time is used."""
        text = f"{count(findings, 'finding')}, {duration(left_s)} left"
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, description=text)
        elif time.monotonic() - self._logged_at >= LOG_INTERVAL_S:
            self._logged_at = time.monotonic()
            self.note(f"{count(done, 'case')}, {text}")

    def note(self, text: str) -> None:
        """A line that stays, above the bar."""
        if self._bar:
            self._bar.console.print(Text(text), soft_wrap=True)
        else:
            self._stream.write(text + "\n")
            self._stream.flush()


def _bar(console: Console) -> progress.Progress:
    bar = progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("cases, {task.description}"),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task(count(0, "finding"), total=None)
    return bar
