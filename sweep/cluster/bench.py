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
        if seats and len(tasks := due + later()) > 1:
            with ExitStack() as stack:
                for seat in seats:
                    stack.enter_context(seat.looking_ahead(tasks))

    def ailment(self, api: str) -> str | None:
        """Why the device cannot be trusted: no version gets a known-good case right on it."""
        canary = CANARIES["gpu" if self.origins[0].gpu_uuid else "cpu"]
        task = Task(canary, api, timed=False, options=Options())
        for index in range(len(self._seats)):
            findings = [outcome for outcome in self.seat(index).measure(task) if outcome.is_finding]
            if not findings:
                return None
        return f"it fails a known-good case ({findings[0].status}: {findings[0].message})"

    def close(self) -> None:
        for seat in self._seats:
            seat.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
