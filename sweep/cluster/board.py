"""Where a worker posts the step that it is on. Unlike a message, posting wakes nobody."""

import os
import pickle
import time

from sweep.measure.task import Step

SIZE = 4096


class Board:
    """A file in memory that both processes have open. It outlasts the worker's death."""

    def __init__(self, descriptor: int | None = None) -> None:
        number = os.memfd_create("steps") if descriptor is None else descriptor
        self.file = os.fdopen(number, "r+b", buffering=0)

    def post(self, step: Step) -> None:
        os.pwrite(self.file.fileno(), pickle.dumps((time.monotonic(), step)), 0)

    def read(self) -> tuple[float, Step]:
        """The step, after the time at which it was posted."""
        earlier, data = None, os.pread(self.file.fileno(), SIZE, 0)
        while data != earlier:  # A read may overlap a write.
            earlier, data = data, os.pread(self.file.fileno(), SIZE, 0)
        posted: tuple[float, Step] = pickle.loads(data)
        return posted
