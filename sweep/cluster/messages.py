"""What passes between a worker process and its owner, besides outcomes."""

from dataclasses import dataclass
from typing import Any

from sweep.measure.options import Options


@dataclass(frozen=True)
class Recipe:
    backend: str
    library: str | None
    options: Options
    sharers: int = 1
    """How many workers will use the device."""


@dataclass(frozen=True)
class Reply:
    value: Any


@dataclass(frozen=True)
class Broken:
    """The worker's device context is lost, and the worker is ending."""

    message: str


@dataclass(frozen=True)
class Refusal:
    """The worker could not start."""

    message: str
    by_device: bool
