"""What passes between a worker process and its owner, besides outcomes and the error that ends it."""

import os
import pickle
import struct
import time
from dataclasses import dataclass
from typing import Any

from sweep.errors import CannotRun
from sweep.measure.options import Options
from sweep.measure.task import Step


@dataclass(frozen=True)
class WorkerSpec:
    backend: str
    library: str | None
    options: Options
    sharers: int = 1
    """How many workers will use the device."""
    turn_file: int | None = None
    """The descriptor of the lock by which they take turns, if they do not simply wait for each other."""
    sightings_file: int | None = None
    """The descriptor of what a hunt has seen."""
    place: int = 0
    """Of its library among those of the run."""
    is_replacement: bool = False


@dataclass(frozen=True)
class Reply:
    value: Any


class DeviceUnusable(CannotRun):
    """The backend loads, but this device does not work."""


SIZE, TIME = 4096, struct.Struct("d")


class StepFile:
    """Where a worker writes the step that it is on. That wakes nobody, and outlasts the worker."""

    def __init__(self, descriptor: int | None = None) -> None:
        number = os.memfd_create("steps") if descriptor is None else descriptor
        self.file = os.fdopen(number, "r+b", buffering=0)

    def post(self, step: Step) -> None:
        os.pwrite(self.file.fileno(), TIME.pack(time.monotonic()) + step.pickled, 0)

    def read(self) -> tuple[float, Step]:
        """The step, after the time at which it was posted."""
        earlier, data = None, os.pread(self.file.fileno(), SIZE, 0)
        while data != earlier:  # A read may overlap a write.
            earlier, data = data, os.pread(self.file.fileno(), SIZE, 0)
        return TIME.unpack_from(data)[0], pickle.loads(data[TIME.size :])
