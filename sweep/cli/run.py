"""The main job: run a sweep, or finish one."""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from sweep.backends.registry import backend_class
from sweep.cli.config import Request, read_request
from sweep.cli.exits import Exit
from sweep.cli.resuming import resumed_settings
from sweep.cluster.connection import connected
from sweep.cluster.gpus import local_gpus
from sweep.cluster.settings import Settings
from sweep.cluster.station import Job
from sweep.errors import CannotRun
from sweep.report.progress import Progress
from sweep.report.summary import Tally, closing_summary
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
        config=request.config | {"backend": settings.backend},
        case_lines=workload.lines(),
        cases_expected=len(workload),
    )
    return writer, settings


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """A signal only asks the scheduler to stop, so that it never cuts a write in two."""
    caught: list[int] = []
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    heeded = [
        number for number in numbers if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in heeded}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _sweep(
    writer: RunWriter, settings: Settings, display: Display, deadline: float, caught: list[int]
) -> bool:
    backend, cases = settings.backend or "cudnn", sum(1 for _ in writer.case_lines())
    needs_gpus = backend_class(backend).device == "cuda"
    job = Job(
        writer.info.run_id,
        backend,
        settings.cudnn or (None,),
        settings.apis,
        settings.options,
        cases,
        __version__,
    )
    display.note(f"run {job.run_id}: {cases:,} cases of {writer.info.matrix}")

    def stop() -> bool:
        return bool(caught) or time.monotonic() > deadline

    with ExitStack() as stack:
        if not stack.enter_context(connected(settings.ray_address, needs_gpus, settings.gpu_wait_s, stop)):
            return False
        from sweep.cluster.fleet import Fleet  # Ray reads its settings when it is imported
        from sweep.cluster.scheduler import Scheduler

        fleet = Fleet(job, needs_gpus, settings.workers)
        stack.callback(fleet.close)
        scheduler, before = Scheduler(fleet, writer, cases, settings, display), writer.info.cases_done
        finished = scheduler.run(stop)
        if scheduler.began_at and (done := scheduler.done - before):
            seconds = time.monotonic() - scheduler.began_at
            display.note(
                f"{done:,} cases in {seconds:.2f} s once workers were up ({seconds / done:.4f} s each)"
            )
    return finished


def main(argv: list[str]) -> Exit:
    start, request = time.monotonic(), read_request(argv)
    if request.show is not None:
        print(request.show)
        return Exit.OK
    store = Store(request.settings.results)
    writer, settings = _begin(request, store)
    with _noting_signals() as caught, writer:
        with Progress(sys.stderr) as progress:
            display, info = Display(progress), writer.info
            if settings.resume:
                writer.stored()  # which drops what is half stored
                display.tally.add(store.read([info.run_id], Tally.COLUMNS))
            for warning in store.warnings:
                display.note(f"warning: {warning}")
            try:
                finished = writer.info.state == "finished" or _sweep(
                    writer, settings, display, start + (settings.time_limit_s or float("inf")), caught
                )
            except CannotRun as error:
                if display.tally.rows or settings.resume:
                    raise CannotRun(
                        f"{error}\nWhat was done is stored; finish with resume={info.run_id}"
                    ) from error
                writer.discard()
                raise
        writer.close(finished)
    print(_summary(writer, settings, display.tally, time.monotonic() - start, finished))
    if not finished:
        return Exit.UNFINISHED
    if not display.tally.checked:
        raise CannotRun("nothing could be checked: no plan ran")
    return Exit.FINDINGS if display.tally.findings else Exit.OK


def _summary(writer: RunWriter, settings: Settings, tally: Tally, seconds: float, finished: bool) -> str:
    results, info = settings.results, writer.info
    if "://" not in results and Path(results).is_relative_to(Path.cwd()):
        results = os.path.relpath(results)
    return closing_summary(
        tally,
        run_id=info.run_id,
        results=results,
        labels=info.labels,
        plans=settings.options.plans_text,
        cases_done=info.cases_done,
        cases_expected=info.cases_expected or 0,
        seconds=seconds,
        finished=finished,
    )
