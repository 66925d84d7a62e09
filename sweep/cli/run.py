"""The main job: run a sweep, or finish one."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import FrameType

import pyarrow as pa

from sweep.backends.registry import backend_class
from sweep.cli.config import Request, read_request
from sweep.cli.exits import Exit
from sweep.cli.resuming import resumed_settings
from sweep.cluster.connection import connected
from sweep.cluster.environment import devices_set_aside
from sweep.cluster.gpus import local_gpus
from sweep.cluster.head import HeadLost
from sweep.cluster.settings import Settings
from sweep.cluster.station import Job
from sweep.errors import CannotRun
from sweep.report.commands import resume_command
from sweep.report.progress import Progress
from sweep.report.summary import Tally, closing_summary
from sweep.report.wording import count
from sweep.store.listing import list_rows
from sweep.store.manifest import FINISHED
from sweep.store.parquet import read_batches
from sweep.store.store import Store
from sweep.store.writer import RunWriter, create_run, resume_run
from sweep.version import __version__


class Display:
    def __init__(self, progress: Progress) -> None:
        self.tally, self._progress = Tally(), progress

    def note(self, text: str) -> None:
        self._progress.note(text)

    def stored(self, rows: pa.Table | None, done: int, expected: int) -> None:
        if rows is not None:
            self.tally.add(rows)
        self._progress.update(done, expected, self.tally.findings)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _backend(request: Request) -> str:
    settings = request.settings
    backend = settings.backend or "cudnn"
    if backend_class(backend).device == "cuda" and settings.ray_address is None and not local_gpus():
        if request.matrix_name != "smoke" or settings.backend or settings.cudnn:
            raise CannotRun(
                "this machine has no NVIDIA GPU that is visible. Attach to a cluster with ray.address=auto, "
                "or try the pipeline with backend=cpu; `python -m sweep doctor` tells more"
            )
        _say("No GPU here: running smoke on the cpu backend, which says nothing about cuDNN.")
        return "cpu"
    return backend


def _begin(request: Request, store: Store) -> tuple[RunWriter, Settings]:
    if request.settings.resume:
        settings = resumed_settings(request, store)
        return resume_run(store, request.settings.resume), settings
    expansion = request.expand()
    for note in expansion.notes:
        _say(f"note: {note}")
    settings, workload = replace(request.settings, backend=_backend(request)), expansion.workload
    writer = create_run(
        store,
        run_id=settings.run_id,
        tag=settings.tag,
        matrix=request.matrix_name,
        config=request.config | {"backend": settings.backend, "unread": expansion.unread},
        case_lines=workload.lines(),
        cases_expected=len(workload),
    )
    return writer, settings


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


def _take_stock(store: Store, writer: RunWriter, tally: Tally) -> dict[str, set[str]]:
    """Drop what a resumed run has half stored, and count the rest."""
    stored = writer.stored()
    with store.volume.trying_to(f"read the run {writer.info.run_id}"):
        for file in list_rows(store.volume, writer.info.run_id).live:
            for rows in read_batches(store.volume, file, Tally.COLUMNS):
                tally.add(rows)
    return stored


def _sweep(
    writer: RunWriter,
    stored: dict[str, set[str]],
    settings: Settings,
    display: Display,
    stop: Callable[[], bool],
) -> bool:
    """Run the cases that are not `stored`. Whether all are now."""
    info, backend = writer.info, settings.backend or "cudnn"
    if info.state == FINISHED or info.cases_done == info.cases_expected:
        return True  # which takes no GPU, if only the merge was cut short
    cases, needs_gpus = sum(1 for _ in writer.case_lines()), backend_class(backend).device == "cuda"
    libraries = settings.cudnn or (None,)
    job = Job(info.run_id, backend, libraries, settings.apis, settings.options, cases, __version__)
    display.note(f"run {job.run_id}: {count(cases, 'case')} of {info.matrix}")
    with ExitStack() as stack:
        head = stack.enter_context(connected(settings.ray_address, needs_gpus, settings.gpu_wait_s, stop))
        from sweep.cluster.fleet import Fleet  # Ray reads its settings when it is imported
        from sweep.cluster.scheduler import Scheduler

        fleet = Fleet(head, job, needs_gpus, settings.workers)
        stack.callback(fleet.close)
        scheduler = Scheduler(fleet, writer, cases, stored, settings, display)
        finished = scheduler.run(stop)
        writer.flush()  # A job that is being pre-empted may not live to see Ray shut down.
        if scheduler.began_at and (done := scheduler.done - info.cases_done):
            seconds = time.monotonic() - scheduler.began_at
            display.note(
                f"{count(done, 'case')} in {seconds:.2f} s once workers were up ({seconds / done:.4f} s each)"
            )
    return finished


def _conduct(
    store: Store, writer: RunWriter, settings: Settings, stop: Callable[[], bool]
) -> tuple[Tally, bool]:
    with writer, Progress(sys.stderr) as progress:
        display = Display(progress)
        try:
            stored = _take_stock(store, writer, display.tally) if settings.resume else {}
            for warning in store.warnings:
                display.note(f"warning: {warning}")
            try:
                finished = _sweep(writer, stored, settings, display, stop)
            except HeadLost:
                if not stop():  # Pre-emption may reach the head and the driver at once.
                    raise
                finished = False
            writer.close(finished)
        except CannotRun as error:
            if display.tally.rows or settings.resume:
                command = resume_command(writer.info.run_id, _shown(settings.results))
                raise CannotRun(f"{error}\nWhat is stored stays. To finish the run: {command}") from error
            with suppress(CannotRun):  # The first failure is the one to report.
                writer.discard()
            raise
    return display.tally, finished


def main(argv: list[str]) -> Exit:
    start, caught = time.monotonic(), list[int]()
    with _on_signals(signal.default_int_handler):
        request = read_request(argv)
        if request.show is not None:
            print(request.show)
            return Exit.OK
        store = Store(request.settings.results)
        writer, settings = _begin(request, store)
    deadline = start + (settings.time_limit_s or float("inf"))
    # From here on a signal only asks the scheduler to stop, so that it never cuts a write in two.
    with _on_signals(lambda number, _: caught.append(number)):
        tally, finished = _conduct(
            store, writer, settings, lambda: bool(caught) or time.monotonic() > deadline
        )
        print(_summary(writer, settings, tally, time.monotonic() - start, finished), flush=True)
    if not finished:
        return Exit.UNFINISHED
    if not tally.checked:
        raise CannotRun("nothing could be checked: no plan ran")
    return Exit.FINDINGS if tally.findings else Exit.OK


def _shown(results: str) -> str:
    is_below = "://" not in results and Path(results).is_relative_to(Path.cwd())
    return os.path.relpath(results) if is_below else results


def _summary(writer: RunWriter, settings: Settings, tally: Tally, seconds: float, finished: bool) -> str:
    info = writer.info
    summary = closing_summary(
        tally,
        run_id=info.run_id,
        results=_shown(settings.results),
        labels=info.labels,
        plans=settings.options.plans_text,
        cases_done=info.cases_done,
        cases_expected=info.cases_expected or 0,
        seconds=seconds,
        finished=finished,
        unread=info.unread,
    )
    sick = [f"\n  {line}" for line in devices_set_aside(writer.environment)]
    return summary + ("\n\nSet aside:" + "".join(sick) if sick else "")
