"""Every version on one device. It needs no Ray: the verbs that run a single case use it directly."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Self

from sweep.cases.entry import Entry
from sweep.cases.fields import make_case
from sweep.cluster.gpus import is_exclusive
from sweep.cluster.messages import Recipe
from sweep.cluster.seat import Seat
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.rows.outcome import Origin
from sweep.rows.status import Status

CANARIES = {
    "gpu": Entry(make_case(input="8x64x56x56", filter="64x64x3x3", pad=1, dtype="fp16", layout="nhwc")),
    "cpu": Entry(make_case(input="1x4x8x8", filter="4x4x3x3", pad=1)),
}
"""Cases that any release gets right. The GPU's is large enough to reach every multiprocessor."""


def labels_of(origins: Sequence[Origin]) -> list[str]:
    seen: Counter[str] = Counter()
    labels = []
    for origin in origins:
        version = origin.cudnn_version or origin.backend
        seen[version] += 1
        labels.append(version if seen[version] == 1 else f"{version}#{seen[version]}")
    return labels


class Bench:
    """Use it from one thread, which must outlive it. Raises CannotRun if a version does not start."""

    def __init__(self, backend: str, libraries: Sequence[str | None], options: Options) -> None:
        self._seats = [Seat(Recipe(backend, library, options, len(libraries))) for library in libraries]
        try:
            self.is_exclusive = is_exclusive()
            """The device takes one process at a time, so versions take turns."""
            for seat in [] if self.is_exclusive else self._seats:
                seat.open()
            self.origins = [self.seat(index).origin() for index in range(len(libraries))]
        except BaseException:
            self.close()
            raise
        self.labels = labels_of(self.origins)

    def seat(self, index: int) -> Seat:
        for other in self._seats:
            if self.is_exclusive and other is not self._seats[index]:
                other.vacate()
        return self._seats[index]

    def look_ahead(self, versions: Iterable[int], due: list[Task], later: Callable[[], list[Task]]) -> None:
        """Have the plans of the `due` tasks built, and those of `later` ones along with them."""
        seats = [seat for seat in map(self.seat, versions) if not seat.has_built(due)]
        if seats and len(due) + len(others := later()) > 1:
            with ExitStack() as stack:
                for seat in seats:
                    stack.enter_context(seat.looking_ahead(due, others))

    def canary_failure(self, version: int, api: str) -> str | None:
        """How this version's process fails a known-good case."""
        canary = CANARIES["gpu" if self.origins[0].gpu_uuid else "cpu"]
        *_, outcome = self.seat(version).measure(Task(canary, api, timed=False, options=Options()))
        return None if outcome.status is Status.PASSED else f"{outcome.status}: {outcome.message}"

    def ailment(self, api: str) -> str | None:
        """Why the device cannot be trusted: no version gets a known-good case right in a fresh process."""
        for version in range(len(self._seats)):
            self.seat(version).vacate()
            if not (failure := self.canary_failure(version, api)):
                return None
        return f"it fails a known-good case ({failure})"

    def close(self) -> None:
        for seat in self._seats:
            seat.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
