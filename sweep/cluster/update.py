"""What an actor tells the driver."""

from dataclasses import dataclass, field
from typing import Literal

from sweep.rows.outcome import Origin


@dataclass(frozen=True)
class Trouble:
    kind: Literal["device", "library", "bug", "lost"]
    message: str


@dataclass(frozen=True)
class ActorUpdate:
    origins: tuple[Origin, ...] = ()
    """Empty until the workers are up."""
    done: list[str] = field(default_factory=list)
    rows: bytes = b""
    """All rows of the cases that are done, as an Arrow record batch."""
    returned: list[str] = field(default_factory=list)
    own_faults: dict[str, str] = field(default_factory=dict)
    """The cases that have no rows because of a fault of ours, with its message."""
    wanted: int = 0
    trouble: Trouble | None = None
    lanes: int = 1
