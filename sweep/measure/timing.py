"""Time a plan in rounds, each on another placement of its tensors."""

import random
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sweep.backends.protocol import Executable
from sweep.measure.device import Audit, Buffer, Device, Pending, Recording
from sweep.measure.memory import Memory
from sweep.measure.options import Options
from sweep.measure.sampling import LONG_US, Schedule, is_settled, schedule, suits
from sweep.measure.trial import Trial, addresses_of
from sweep.rows.outcome import Timing


@dataclass(frozen=True)
class Timed:
    timing: Timing
    output_hashes: tuple[int, ...]
    """Of each round: these are the repeats that show whether a plan is deterministic."""

    def extended(self, more: "Timed") -> "Timed":
        return Timed(extended(self.timing, more.timing), self.output_hashes + more.output_hashes)


def extended(timing: Timing, more: Timing) -> Timing:
    return replace(
        timing, rounds_us=timing.rounds_us + more.rounds_us, samples_us=timing.samples_us + more.samples_us
    )


class Stopwatch:
    def __init__(
        self, device: Device, memory: Memory, trial: Trial, plan: Executable, workspace: Buffer
    ) -> None:
        self._device, self._memory, self._trial, self._plan = device, memory, trial, plan
        self._buffers = trial.buffers(workspace)

    def measure(self, options: Options, rough_s: float) -> Timed:
        call_us = rough_s * 1e6
        if call_us < 2 * LONG_US:  # the host's share may be most of that
            tries = 3 if call_us < LONG_US / 2 else 1
            call_us = min(self._device.time(self._record(self._buffers, 1), 0, tries)())
        plan = schedule(call_us, options)
        timed = self._rounds(plan, enumerate(plan.samples))
        if not suits(plan, timed.timing.time_us, options):
            plan = schedule(timed.timing.time_us, options)
            timed = self._rounds(plan, enumerate(plan.samples))
        while not plan.is_fixed and not is_settled(timed.timing.rounds_us):
            done = len(timed.timing.rounds_us)
            timed = timed.extended(self._rounds(plan, [(done, plan.samples[0]), (done + 1, plan.samples[0])]))
        return timed

    def more(self, options: Options, earlier: Timing, count: int) -> Timing:
        """Further rounds, on placements that the earlier ones did not use."""
        plan = replace(schedule(earlier.time_us, options), calls=earlier.calls_per_sample)
        done = len(earlier.rounds_us)
        return self._rounds(plan, [(done + i, plan.samples[0]) for i in range(count)]).timing

    def _record(self, buffers: dict[str, Buffer], calls: int) -> Recording:
        return self._device.record(self._plan.bind(addresses_of(buffers), self._device.stream), calls)

    def _rounds(self, plan: Schedule, rounds: Iterable[tuple[int, int]]) -> Timed:
        """Enqueue all rounds before waiting for any, so that the host prepares one while another runs."""
        pending = [self._round(plan, number, samples) for number, samples in rounds]
        samples = [[time / plan.calls for time in times()] for _, times, _ in pending]
        rounds_us = tuple(map(statistics.median, samples))
        host_us = statistics.median(
            [host or each for (host, _, _), each in zip(pending, rounds_us, strict=True)]
        )
        timing = Timing(rounds_us, tuple(time for each in samples for time in each), plan.calls, host_us)
        return Timed(timing, tuple(audit().hash for _, _, audit in pending))

    def _round(
        self, plan: Schedule, number: int, samples: int
    ) -> tuple[float | None, Pending[list[float]], Pending[Audit]]:
        device = self._device
        with self._memory.scope():
            buffers = self._placement(number)
            recording = self._record(buffers, plan.calls)
            for role, source in self._trial.inputs.items():
                if buffers[role] is not source:
                    device.copy(buffers[role].start, source.start, source.total_bytes)
            result = buffers[self._trial.case.result_role]
            device.poison(result.start, result.total_bytes)
            return recording.host_us, device.time(recording, plan.warm_up, samples), device.audit(result)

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
            old = buffers[role]
            alignment = {"alignment": self._trial.case.alignment} if old.dtype else {}
            buffers[role] = memory.buffer(old.tensor, old.dtype, **alignment)
        return buffers
