"""Repeat a plan that has passed its checks: timed in CUDA graphs, and plainly where those go wrong."""

from dataclasses import dataclass, replace

from sweep.backends.protocol import Executable, Failed
from sweep.measure.checks.check_data import CheckData, addresses_of
from sweep.measure.checks.judging import judged, judged_repeats, variation
from sweep.measure.context import DeviceContext
from sweep.measure.devices.device import Buffer
from sweep.measure.task import Notify, Step, Task
from sweep.measure.timing.schedule import FIRST_ROUNDS
from sweep.measure.timing.stopwatch import Stopwatch, can_be_replayed
from sweep.rows.outcome import Outcome
from sweep.rows.status import Status

UNSAFE_REPLAY_S = 2.0
"""A graph that copies a stale length may loop for hours, and is a finding however its replay ends."""


@dataclass(frozen=True)
class Repeats:
    context: DeviceContext
    task: Task
    notify: Notify
    data: CheckData
    executable: Executable
    workspace: Buffer

    def run(self, passed: Outcome, call_s: float, limit_s: float) -> Outcome:
        """`passed` with its timing, or what went wrong."""
        assert passed.plan
        options = self.context.options
        calls = ((options.num_test or 10) + 7 * (options.warm_up or 0)) * (options.num_in_step or 1)
        step = Step("timing", limit_s + 2 * calls * call_s, passed.plan, replays=True)
        if not can_be_replayed(passed.plan):
            message = "not timed: a plan that reads through textures (use_tex) is not safe in a CUDA graph"
            return self._plainly(replace(passed, message=message), step)
        if self.task.replay == "never":
            return self._plainly(passed, step)
        self.notify(step)
        try:
            if stale := self._stale_copy():
                replayed = self._unsafely(
                    passed, stale, replace(step, limit_s=UNSAFE_REPLAY_S + 2 * calls * call_s)
                )
            else:
                replayed = judged_repeats(passed, self._stopwatch(passed).measure(options, call_s))
                if not replayed.is_finding or not self._fails_every_replay(passed):
                    return replayed
        except Failed as error:
            self.context.device.synchronize()
            replayed = replace(passed, status=Status.ERROR, message=str(error))
        self.data.renew()
        plain = self._plainly(passed, step)
        if not plain.is_finding:
            return plain.only_in_replay(replayed)
        return plain if replayed.status is Status.ERROR else replayed

    def _stopwatch(self, passed: Outcome, replays: bool = True) -> Stopwatch:
        assert passed.plan
        return Stopwatch(self.context, self.data, self.executable, self.workspace, passed.plan.notes, replays)

    def _stale_copy(self) -> str | None:
        if not self.task.entry.case.operation.uses_frontend:
            return None
        device = self.context.device
        return device.stale_host_copy(
            self.executable.bind(addresses_of(self.data.buffers(self.workspace)), device.stream)
        )

    def _unsafely(self, passed: Outcome, stale: str, step: Step) -> Outcome:
        """Always a finding."""
        why = f"under cudnn-frontend, {stale}"
        if self.task.replay == "if_safe":
            why += ". Others like it have failed, so only `repro` replays it"
            return replace(passed, status=Status.ERROR, message=why)
        self.notify(step)
        replayed = judged_repeats(passed, self._stopwatch(passed).round(0))
        if replayed.is_finding:
            return replace(replayed, message=f"{replayed.message}; {why}")
        return replace(passed, status=Status.ERROR, message=f"{why}, though the result was right this time")

    def _fails_every_replay(self, passed: Outcome) -> bool:
        """A race or a bad address also spares some launches, and must not pass for a fault of the graph."""
        for number in range(FIRST_ROUNDS):
            self.data.renew()
            if not judged_repeats(passed, self._stopwatch(passed).round(number)).is_finding:
                return False
        return True

    def _plainly(self, passed: Outcome, step: Step) -> Outcome:
        """Checked launches, and then rounds of plain ones on the placements that timing uses."""
        assert passed.plan
        outcome, hashes, step = passed, [passed.output_hash], replace(step, what="running", replays=False)
        for _ in range(FIRST_ROUNDS):
            self.notify(step)
            seen = self.data.check(self.executable, self.workspace, passed.plan.notes)
            if (outcome := judged(outcome, seen, self.data, is_last=True)).is_finding:
                return outcome
            hashes.append(outcome.output_hash)
        for number in range(FIRST_ROUNDS):
            self.notify(step)
            if (
                moved := judged_repeats(outcome, self._stopwatch(passed, replays=False).round(number))
            ).is_finding:
                return variation(outcome, hashes) or moved
        return variation(outcome, hashes) or outcome
