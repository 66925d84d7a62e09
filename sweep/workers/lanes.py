"""Keep one device busy: a thread for each lane, which runs cases from a queue and hands over their rows."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial

from sweep.cases.entry import Entry
from sweep.catalogue.deaths import is_known_to_kill
from sweep.errors import CannotRun, OwnFault
from sweep.measure.devices.turns import open_turn_file
from sweep.measure.options import HUNT
from sweep.measure.plans.sightings import Sightings, open_sightings_file
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import Origin
from sweep.rows.row import Row
from sweep.workers.case_queue import IDLE_S, Assignment, Build, CaseQueue, FinishHeld, LaneState, Run
from sweep.workers.gpu_runner import GpuRunner, RunSpec
from sweep.workers.group import Sharing, WorkerGroup
from sweep.workers.messages import DeviceUnusable

STRETCH = 64
"""Cases that a version runs at a stretch where the device takes one process at a time."""
COMPILER_WAIT_S = 0.1
"""A lane that waits for its compilers looks for new cases this often."""

_entry_of = lru_cache(1024)(parse_entry)


def _has_builder_processes(line: str) -> bool:
    return _entry_of(line).case.operation.uses_frontend


def _kills(line: str) -> bool:
    return is_known_to_kill(_entry_of(line))


@dataclass
class Finished:
    lines: list[str] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    own_faults: dict[str, str] = field(default_factory=dict)
    """The cases that have no rows because of a fault of ours, with its message."""


class Lanes:
    """Hold `changed` to use any other member. `on_change` is called with it held."""

    def __init__(self, run: RunSpec, count: int, on_change: Callable[[], None]) -> None:
        self.changed = threading.Condition()
        self.queue, self.finished = CaseQueue(count, _kills), Finished()
        self.origins: tuple[Origin, ...] = ()
        """Empty until every lane is up."""
        self.error: Exception | None = None
        self.case_s: float | None = None
        """The device's recent pace."""
        self._run, self._on_change, self._is_stopped = run, on_change, False
        self._sharing = Sharing(count, open_turn_file() if count > 1 else None)
        self.sightings: Sightings | None = None
        if count and run.options.plans == HUNT:
            self._sharing.sightings_file = open_sightings_file()
            self.sightings = Sightings(self._sharing.sightings_file)
        self._up: list[tuple[Origin, ...]] = []
        self._begun: dict[str, str] = {}
        """The lines of the cases that a lane has taken and that are not finished, by id."""
        self._running = count

    def start(self, warms_up: bool) -> None:
        for lane in list(self.queue.lanes):
            threading.Thread(target=self._serve, args=(lane, warms_up), daemon=True).start()

    def stop(self) -> None:
        """Each lane ends its workers once it has finished what it is on."""
        self._is_stopped = True
        self.changed.notify_all()

    def _serve(self, lane: LaneState, warms_up: bool) -> None:
        try:
            if group := self._open(lane):
                with group:
                    runner = GpuRunner(self._run, group)
                    if warms_up:
                        runner.warm_up()
                    while assignment := self._next_for(lane):
                        self._carry_out(runner, lane, assignment)
        except Exception as error:
            with self.changed:
                self.error = self.error or error
                self.stop()
                self._on_change()
        with self.changed:
            self._running -= 1
            for descriptor in () if self._running else self._sharing.files:
                if descriptor is not None:
                    os.close(descriptor)

    def _open(self, lane: LaneState) -> WorkerGroup | None:
        """None if other lanes are left to do without this one, as on a GPU that others have nearly filled."""
        run, group = self._run, None
        try:
            group = WorkerGroup(run.backend, run.libraries, run.options, self._sharing)
        except DeviceUnusable:
            with self.changed:
                self.queue.lanes.remove(lane)
                if not self.queue.lanes:
                    raise
                self._sharing.lanes -= 1
        with self.changed:
            if group:
                self._up.append(tuple(group.origins))
                self.queue.stretch = STRETCH if group.takes_stretches else 1
                # Under `knobs`, one case has enough plans to fill the cores.
                self.queue.builds_ahead = not group.takes_stretches and run.options.plans != "knobs"
            if len(set(self._up)) > 1:
                self.error = CannotRun(f"its lanes loaded different libraries: {set(self._up)}")
                self.stop()
            elif len(self._up) == len(self.queue.lanes):
                self.origins = self._up[0]
            self._on_change()
        return group

    def _next_for(self, lane: LaneState) -> Assignment | None:
        with self.changed:
            while not self._is_stopped:
                if assignment := self.queue.next_for(lane):
                    return assignment
                self.changed.wait(IDLE_S if self._begun else None)
        return None

    def _carry_out(self, runner: GpuRunner, lane: LaneState, assignment: Assignment) -> None:
        match assignment:
            case Build(lines, may_wait):
                self._build(runner, lane, lines, COMPILER_WAIT_S * may_wait)
            case Run(lines):
                start = time.monotonic()
                self._run_lines(runner, lane, lines)
                case_s = (time.monotonic() - start) / len(lines) / len(self.queue.lanes)
                self.case_s = 0.6 * (self.case_s or case_s) + 0.4 * case_s
            case FinishHeld(batch):
                try:
                    self._hand_over(runner.finish_held(batch))
                except OwnFault as fault:
                    self._give_up({each.task.entry.case.id for each in batch}, fault)
        with self.changed:
            self.queue.finish(lane)
            if self.finished.lines or self.finished.own_faults:
                self._on_change()

    def _build(self, runner: GpuRunner, lane: LaneState, lines: list[str], wait_s: float) -> None:
        if any(map(_has_builder_processes, lines)):
            with self.changed:
                self.queue.leave_to_builder_processes(lane, _has_builder_processes)
                self.changed.notify_all()
            return
        ready = {entry.case.id for entry in runner.build_ahead(list(map(_entry_of, lines)), wait_s)}
        with self.changed:
            self.queue.mark_ready(lane, [line for line in lines if _entry_of(line).case.id in ready])

    def _run_lines(self, runner: GpuRunner, lane: LaneState, lines: list[str]) -> None:
        begun = {_entry_of(line).case.id: line for line in lines}
        with self.changed:
            self._begun |= begun
        try:
            rows, held = runner.run_cases(list(map(_entry_of, lines)), partial(self._next_of, lane))
        except OwnFault as fault:
            if len(lines) == 1:
                self._give_up(set(begun), fault)
            else:
                for line in lines:
                    self._run_lines(runner, lane, [line])
            return
        if held:
            with self.changed:
                self.queue.hold(held)
                self.changed.notify_all()
        self._hand_over(rows)

    def _next_of(self, lane: LaneState) -> list[Entry]:
        with self.changed:
            lines = list(lane.ready)
        return list(map(_entry_of, lines))

    def _hand_over(self, rows: list[Row]) -> None:
        with self.changed:
            self.finished.lines += [
                self._begun.pop(id) for id in dict.fromkeys(row["case_id"] for row in rows)
            ]
            self.finished.rows += rows

    def _give_up(self, ids: set[str], fault: OwnFault) -> None:
        with self.changed:
            self.finished.own_faults |= {self._begun.pop(id): str(fault) for id in ids}
