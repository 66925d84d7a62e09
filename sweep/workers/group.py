"""Every version on one device. It needs no Ray: the verbs that run a single case use it directly."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from sweep.cases.entry import Entry
from sweep.errors import OwnFault
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.rows.outcome import Origin
from sweep.rows.status import Status
from sweep.workers.gpus import DisturbanceWatch, is_exclusive
from sweep.workers.messages import WorkerSpec
from sweep.workers.supervisor import Supervisor


def canary_for(origin: Origin) -> Entry:
    """A case that any release gets right. A GPU's is large enough to reach every multiprocessor."""
    if origin.gpu_uuid:
        return parse_entry("fwd input=8x64x56x56 filter=64x64x3x3 pad=1 dtype=fp16 layout=channels_last")
    return parse_entry("fwd input=1x4x8x8 filter=4x4x3x3 pad=1")


def labels_of(origins: Sequence[Origin]) -> list[str]:
    seen: Counter[str] = Counter()
    labels = []
    for origin in origins:
        version = origin.cudnn_version or origin.backend
        seen[version] += 1
        labels.append(version if seen[version] == 1 else f"{version}#{seen[version]}")
    return labels


@dataclass
class Sharing:
    """What the groups on one device have in common. Each group is a lane."""

    lanes: int = 1
    turn_file: int | None = None
    sightings_file: int | None = None

    @property
    def files(self) -> tuple[int | None, int | None]:
        return self.turn_file, self.sightings_file


class WorkerGroup:
    """Use it from one thread, which must outlive it. Raises CannotRun if a version does not start."""

    def __init__(
        self, backend: str, libraries: Sequence[str | None], options: Options, sharing: Sharing | None = None
    ) -> None:
        self.sharing = sharing = sharing or Sharing()
        sharers = sharing.lanes * len(libraries)
        specs = (
            WorkerSpec(backend, library, options, sharers, *sharing.files, place)
            for place, library in enumerate(libraries)
        )
        self._supervisors = [Supervisor(spec) for spec in specs]
        try:
            self.is_exclusive = is_exclusive()
            """The device takes one process at a time, so versions take turns."""
            for supervisor in [] if self.is_exclusive else self._supervisors:
                supervisor.open()
            self.origins = [self.supervisor(index).origin() for index in range(len(libraries))]
        except BaseException:
            self.close()
            raise
        self.labels = labels_of(self.origins)
        self._watch = DisturbanceWatch(self.origins[0].gpu_uuid)

    @property
    def takes_stretches(self) -> bool:
        """Whether a version's process ends with its turn, so that it should get many cases."""
        return self.is_exclusive and len(self._supervisors) > 1

    def disturbances(self, at_once: bool = False) -> tuple[str, ...]:
        return self._watch.disturbances(self.sharing.lanes * len(self.labels), at_once)

    def supervisor(self, index: int) -> Supervisor:
        for other in self._supervisors:
            if self.is_exclusive and other is not self._supervisors[index]:
                other.stop_worker()
        return self._supervisors[index]

    def prebuild(self, versions: Iterable[int], due: list[Task], later: Callable[[], list[Task]]) -> None:
        """Have the plans of the `due` tasks built, and those of `later` ones along with them."""
        supervisors = [each for each in map(self.supervisor, versions) if not each.builds.are_ready(due)]
        if supervisors and len(due) + len(others := later()) > 1:
            with ExitStack() as stack:
                for supervisor in supervisors:
                    stack.enter_context(supervisor.builds.prebuilding(due, others))

    def build_ahead(self, tasks: list[Task], wait_s: float) -> list[Task]:
        """Have every version go on building these tasks' plans, and give those that are ready."""
        with ExitStack() as stack:
            for supervisor in self._supervisors:
                stack.enter_context(supervisor.builds.advancing(tasks, wait_s))
        return [task for task in tasks if all(each.builds.are_ready([task]) for each in self._supervisors)]

    def canary_failure(self, version: int, api: str) -> str | None:
        """How this version's process fails a known-good case."""
        canary = canary_for(self.origins[0])
        try:
            *_, outcome = self.supervisor(version).measure(Task(canary, api, timed=False, options=Options()))
        except OwnFault as fault:
            return str(fault)
        return None if outcome.status is Status.PASSED else f"{outcome.status}: {outcome.message}"

    def health_error(self, api: str) -> str | None:
        """Why the device cannot be trusted: no version gets a known-good case right in a fresh process."""
        for version in range(len(self._supervisors)):
            self.supervisor(version).stop_worker()
            if not (failure := self.canary_failure(version, api)):
                return None
        return f"it fails a known-good case ({failure})"

    def close(self) -> None:
        for supervisor in self._supervisors:
            supervisor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
