"""Time a plan in rounds, each on another placement of its tensors."""

import random
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sweep.backends.protocol import Executable
from sweep.measure.checks.check_data import CheckData, Stray, addresses_of
from sweep.measure.context import DeviceContext
from sweep.measure.devices.device import Buffer, Errors, Pending, Recording
from sweep.measure.options import Options
from sweep.measure.timing.schedule import (
    CHECK_OVERHEAD_US,
    Schedule,
    further_rounds,
    is_settled,
    schedule,
    suits,
)
from sweep.rows.outcome import Plan, Timing

PendingAudit = Pending[tuple[Stray | None, int]]


@dataclass(frozen=True)
class Timed:
    timing: Timing
    output_hashes: tuple[int, ...]
    """Of each round: these are the repeats that show whether a plan is deterministic."""
    errors: tuple[Errors, ...]
    """Of each round, where the hashes cannot tell whether it was right."""
    stray: Stray | None

    def extended(self, more: "Timed") -> "Timed":
        return Timed(
            extended(self.timing, more.timing),
            self.output_hashes + more.output_hashes,
            self.errors + more.errors,
            self.stray or more.stray,
        )


@dataclass(frozen=True)
class Round:
    host_us: float | None
    times: Pending[list[float]]
    audit: PendingAudit
    errors: list[Pending[Errors]]


def extended(timing: Timing, more: Timing) -> Timing:
    rounds_us, samples_us = timing.rounds_us + more.rounds_us, timing.samples_us + more.samples_us
    return replace(timing, rounds_us=rounds_us, samples_us=samples_us)


def may_vary(notes: tuple[str, ...]) -> bool:
    return "nondeterministic" in notes


def can_be_replayed(plan: Plan) -> bool:
    """A plan that reads through textures may be right when launched, and wrong from a CUDA graph."""
    return not plan.named_knobs.get("use_tex")


class Stopwatch:
    """A plan whose notes let it vary is also compared with the reference after each round."""

    def __init__(
        self,
        context: DeviceContext,
        data: CheckData,
        executable: Executable,
        workspace: Buffer,
        notes: tuple[str, ...],
        replays: bool = True,
    ) -> None:
        """Without `replays` each sample is one plain launch, which only `round` may ask for."""
        self._replays = replays
        self._device, self._memory, self._data = context.device, context.memory, data
        self._bind, self._buffers, self._notes = executable.bind, data.buffers(workspace), notes

    def measure(self, options: Options, checked_s: float) -> Timed:
        """The time of a checked launch gives the first guess at the schedule."""
        used = schedule(1e6 * checked_s - CHECK_OVERHEAD_US, options)
        timed = self._rounds(used, enumerate(used.samples))
        if not suits(used, timed.timing.time_us, options):
            used = schedule(timed.timing.time_us, options)
            again = self._rounds(used, enumerate(used.samples))
            timed = replace(timed.extended(again), timing=again.timing)  # Only the first times are void.
        while not used.is_fixed and not is_settled(timed.timing.rounds_us):
            numbers = further_rounds(len(timed.timing.rounds_us))
            timed = timed.extended(self._rounds(used, [(number, used.samples[0]) for number in numbers]))
        return timed

    def more(self, options: Options, earlier: Timing, count: int) -> Timed:
        """Further rounds, on placements that the earlier ones did not use."""
        used = replace(schedule(earlier.time_us, options), calls=earlier.calls_per_sample)
        done = len(earlier.rounds_us)
        # A process's first call may set things up, which must not become part of a timed graph.
        self._data.reset(self._buffers)
        launch = self._bind(addresses_of(self._buffers), self._device.stream)
        self._device.time(Recording(launch, None), 0, 1)()
        return self._rounds(used, [(done + i, used.samples[0]) for i in range(count)])

    def round(self, number: int) -> Timed:
        """Three calls on one placement, for what they do and not for their time."""
        return self._rounds(Schedule(1, 1, (2,), True), [(number, 2)])

    def _record(self, buffers: dict[str, Buffer], calls: int) -> Recording:
        launch = self._bind(addresses_of(buffers), self._device.stream)
        return self._device.record(launch, calls) if self._replays else Recording(launch, None)

    def _rounds(self, used: Schedule, rounds: Iterable[tuple[int, int]]) -> Timed:
        """They all run in one turn on the device."""
        self._device.reset_launch_cost()
        pending = [self._round(used, number, samples) for number, samples in rounds]
        originals = self._data.audit(self._buffers)  # The next plan will use them too.
        samples = [[time / used.calls for time in each.times()] for each in pending]
        rounds_us = tuple(map(statistics.median, samples))
        host_us = statistics.median(each.host_us or us for each, us in zip(pending, rounds_us, strict=True))
        strays, hashes = zip(*(each.audit() for each in pending), strict=True)
        return Timed(
            Timing(rounds_us, tuple(time for each in samples for time in each), used.calls, host_us),
            hashes,
            tuple(errors() for each in pending for errors in each.errors),
            next(filter(None, strays), None) or originals()[0],
        )

    def _round(self, used: Schedule, number: int, samples: int) -> Round:
        device = self._device
        with self._memory.scope():
            buffers = self._placement(number)
            recording = self._record(buffers, used.calls)
            device.stir()
            for role, source in self._data.inputs.items():
                if buffers[role] is not source:
                    device.copy(buffers[role].start, source.start, source.total_bytes)
            outputs = {role: buffers[role] for role in self._data.outputs}
            self._data.reset(buffers)
            times, audit = device.time(recording, used.warm_up, samples), self._data.audit(buffers)
            if self._data.priors:
                audit = self._one_more_call(buffers, audit)
            compared = outputs if may_vary(self._notes) else {}
            errors = [self._data.compare_held(role, each, self._notes) for role, each in compared.items()]
            return Round(recording.host_us, times, audit, errors)

    def _one_more_call(self, buffers: dict[str, Buffer], timed: PendingAudit) -> PendingAudit:
        """Each timed call has added to the one before. The result to judge is that of a single call."""
        recording = self._record(buffers, 1)
        self._data.reset(buffers)
        done, single = self._device.time(recording, 0, 1), self._data.audit(buffers)

        def audit() -> tuple[Stray | None, int]:
            done()
            stray, digest = single()
            return timed()[0] or stray, digest

        return audit

    def _placement(self, number: int) -> dict[str, Buffer]:
        """Buffers on pages that depend on the round's number. Those too large to move stay where they are."""
        memory, moved, room = self._memory, [], self._memory.free_pages
        for role, buffer in self._buffers.items():
            if memory.pages_for(buffer) <= room:
                moved.append(role)
                room -= memory.pages_for(buffer)
        draw, buffers = random.Random(number), dict(self._buffers)
        for role in moved:
            memory.skip(int(draw.random() * room / len(moved)))
            buffers[role] = memory.buffer(buffers[role].tensor)
        return buffers
