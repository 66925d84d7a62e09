"""The main job: run a sweep, or finish one."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

import pyarrow as pa

from sweep.backends.registry import backend_class
from sweep.cluster import ray_job
from sweep.cluster.backlog import CaseSource
from sweep.cluster.connection import connected
from sweep.cluster.embedded.node import RayNode
from sweep.cluster.environment import devices_set_aside
from sweep.cluster.head import HeadLost
from sweep.cluster.head_start.launcher import head_start
from sweep.cluster.settings import Settings
from sweep.errors import CannotRun, Exit
from sweep.jobs.against import baseline_of, chosen_base
from sweep.jobs.request import Request
from sweep.jobs.resume import resumed_settings
from sweep.matrix.matrix import KNOWN_FAULTS
from sweep.matrix.pace import Pace
from sweep.report.commands import resume_command
from sweep.report.terminal.summary import Tally, closing_summary
from sweep.store.listing import list_rows
from sweep.store.manifest import FINISHED
from sweep.store.parquet import read_batches
from sweep.store.store import Store
from sweep.store.writer import RunWriter, create_run, resume_run
from sweep.version import __version__
from sweep.wording import count
from sweep.workers.gpu_runner import RunSpec
from sweep.workers.gpus import lacks_gpu, visible_names

if TYPE_CHECKING:
    from sweep.cluster.scheduler import Scheduler


class ProgressView(Protocol):
    def note(self, text: str) -> None: ...

    def update(self, done: int, expected: int, findings: int) -> None: ...

    def count_down(self, done: int, left_s: float, findings: int) -> None: ...


class ListedCases:
    def __init__(self, writer: RunWriter) -> None:
        self._writer, self.count = writer, sum(1 for _ in writer.case_lines())

    def lines(self, model: str) -> Iterator[str]:
        return self._writer.case_lines()

    def news(self, model: str, heard: int) -> Sequence[int]:
        return ()


class Sweep:
    """Making one creates or reopens the run and locks it. `run` must follow, and releases it.

    It raises `OutOfTime`, and changes nothing, if the time limit ends while the cases are made.
    """

    COLUMNS: ClassVar[tuple[str, ...]] = Tally.COLUMNS
    """What `_count` reads."""

    def __init__(self, request: Request, note: Callable[[str], None], booting: RayNode | None = None) -> None:
        self._booting = booting
        self._started_at, self.store = time.monotonic(), Store(request.settings.results)
        self.tally, self.is_finished = Tally(), False
        self._deadline = self._started_at + (request.settings.time_limit_s or math.inf)
        pace = Pace(note, self._deadline)
        if ray_job.is_deleted_afterwards(request.settings.results):
            note("warning: the store is in the job's working folder, which Ray deletes. Set results=/PATH")
        if request.settings.resume:
            self.settings = resumed_settings(request, self.store, pace)
            self.writer = resume_run(self.store, request.settings.resume, on_wait=note)
            return
        base = chosen_base(self.store, request.settings.against)
        expansion = request.expand(pace)
        for text in expansion.notes:
            note(f"note: {text}")
        self.settings = settings = replace(request.settings, backend=_backend(request, note))
        left_out = {"unread": expansion.importer.unread, "uncovered": dict(expansion.importer.uncovered)}
        self.writer = create_run(
            self.store,
            run_id=settings.run_id,
            tag=settings.tag,
            matrix=request.matrix_name,
            config=request.config | {"backend": settings.backend} | left_out | base,
            case_lines=expansion.cases.lines(),
            cases_expected=len(expansion.cases),
        )

    def run(self, view: ProgressView, should_stop: Callable[[], bool] = bool) -> None:
        """Until every case is stored, the time is up, or `should_stop` says so."""

        def stop() -> bool:
            return should_stop() or time.monotonic() > self._deadline

        with self.writer as writer:
            try:
                stored = self._count_stored() if self.settings.resume else {}
                for warning in self.store.warnings:
                    view.note(f"warning: {warning}")
                try:
                    self.is_finished = self._run_cases(stored, view, stop)
                except HeadLost:
                    if not stop():  # Pre-emption may reach the head and the driver at once.
                        raise
                writer.close(self.is_finished)
            except CannotRun as error:
                if self.tally.rows or self.settings.resume:
                    command = resume_command(writer.info.run_id, shown(self.settings.results))
                    raise CannotRun(f"{error}\nWhat is stored stays. To finish the run: {command}") from error
                with suppress(CannotRun):  # The first failure is the one to report.
                    writer.discard()
                raise

    def exit_code(self) -> Exit:
        if not self.is_finished:
            return Exit.UNFINISHED
        if not self.tally.checked:
            raise CannotRun("nothing could be checked: no plan ran")
        return Exit.FINDINGS if self.tally.findings else Exit.OK

    def summary(self) -> str:
        results, seconds = shown(self.settings.results), time.monotonic() - self._started_at
        plans = self.settings.options.plans_text
        summary = closing_summary(self.tally, self.writer.info, results, plans, seconds)
        return summary + self._set_aside()

    def _set_aside(self) -> str:
        sick = [f"\n  {line}" for line in devices_set_aside(self.writer.environment)]
        return "\n\nSet aside:" + "".join(sick) if sick else ""

    def _count_stored(self) -> dict[str, set[str]]:
        """Drop what a resumed run has half stored, and count the rest."""
        stored, volume, run_id = self.writer.stored(), self.store.volume, self.writer.info.run_id
        with volume.trying_to(f"read the run {run_id}"):
            for file in list_rows(volume, run_id).live:
                for rows in read_batches(volume, file, self.COLUMNS):
                    self._count(rows)
        return stored

    def _count(self, rows: pa.Table) -> None:
        self.tally.add(rows)

    def _show(self, view: ProgressView, done: int, expected: int) -> None:
        view.update(done, expected, self.tally.findings)

    def _run_cases(self, stored: dict[str, set[str]], view: ProgressView, stop: Callable[[], bool]) -> bool:
        """Run the cases that are not `stored`. Whether all are now."""
        info = self.writer.info
        if info.state == FINISHED or info.cases_done == info.cases_expected:
            return True  # which takes no GPU, if only the merge was cut short
        cases = ListedCases(self.writer)
        source = f"given with {info.matrix}=" if info.matrix in ("case", "cases") else f"of {info.matrix}"
        view.note(f"run {info.run_id}: {count(cases.count, 'case')} {source}")
        with self._scheduler(cases, stored, view, stop) as scheduler:
            return scheduler.run(stop)

    @contextmanager
    def _scheduler(
        self, cases: CaseSource, stored: dict[str, set[str]], view: ProgressView, stop: Callable[[], bool]
    ) -> Iterator["Scheduler"]:
        """With its cluster and its workers."""
        writer, settings = self.writer, self.settings
        info, backend = writer.info, settings.backend or "cudnn"
        needs_gpus, libraries = backend_class(backend).device == "cuda", settings.cudnn or (None,)
        baseline = baseline_of(self.store, info, view.note)
        spec = RunSpec(
            info.run_id,
            backend,
            libraries,
            settings.apis,
            settings.options,
            cases.count,
            __version__,
            baseline,
            settings.lanes,
            has_slow_plans=info.matrix == KNOWN_FAULTS,
        )

        def on_stored(rows: pa.Table | None, done: int, expected: int) -> None:
            if rows is not None:
                self._count(rows)
            self._show(view, done, expected)

        with (
            head_start(spec, _gpus_to_start(settings) if needs_gpus else ()) as started,
            connected(
                settings.ray_address, needs_gpus, settings.gpu_wait_s, stop, view.note, self._booting
            ) as head,
        ):
            from sweep.cluster.actor_pool import ActorPool  # Ray reads its settings when it is imported
            from sweep.cluster.scheduler import Scheduler

            with closing(ActorPool(head, started or spec, needs_gpus, settings.workers)) as pool:
                scheduler = Scheduler(pool, writer, cases, stored, settings, view.note, on_stored)
                done_before = scheduler.done
                yield scheduler
                writer.flush()  # A job that is being pre-empted may not live to see Ray shut down.
                if scheduler.began_at and (done := scheduler.done - done_before):
                    seconds = time.monotonic() - scheduler.began_at
                    pace = f"{seconds / done:.4f} s each"
                    view.note(f"{count(done, 'case')} in {seconds:.2f} s once workers were up ({pace})")


def _gpus_to_start(settings: Settings) -> list[str]:
    """None unless it is certain that the run will use all of this machine's."""
    gpus = [] if settings.ray_address or settings.gpu else visible_names()
    return gpus if len(gpus) <= (settings.workers or len(gpus)) else []


def _backend(request: Request, note: Callable[[str], None]) -> str:
    settings = request.settings
    backend = settings.backend or "cudnn"
    if settings.ray_address is None and lacks_gpu(backend):
        if request.matrix_name != "smoke" or settings.backend or settings.cudnn:
            raise CannotRun(
                "this machine has no NVIDIA GPU that is visible. Attach to a cluster with ray.address=auto, "
                "or try the pipeline with backend=cpu; `python -m sweep doctor` tells more"
            )
        note("No GPU here: running smoke on the cpu backend, which says nothing about cuDNN.")
        return "cpu"
    return backend


def shown(results: str) -> str:
    is_below = "://" not in results and Path(results).is_relative_to(Path.cwd())
    return os.path.relpath(results) if is_below else results
