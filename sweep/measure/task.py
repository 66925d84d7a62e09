"""What a worker is asked to do, and what it tells while it does it."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from sweep.cases.entry import Entry
from sweep.measure.options import Options
from sweep.rows.outcome import Outcome, Plan

TaskKey = tuple[str, str]
"""A case's id and an API."""
MOST_STEP_BYTES = 4000
"""A reader may see half of a write that spans two pages."""


@dataclass(frozen=True)
class Task:
    entry: Entry
    api: str
    settled: Mapping[str, Outcome] = field(default_factory=dict)
    """By plan name: what an earlier process found out before it died."""
    only: Plan | None = None
    """Run this plan and no other."""
    careful: bool = False
    """Do nothing that a crash could not be traced from: no building in threads."""
    timed: bool = True
    replay: Literal["always", "if_safe", "never"] = "always"
    """Whether a timed plan goes into a CUDA graph. If not, it is repeated in plain launches, untimed."""
    options: Options | None = None
    """In place of the worker's own."""
    known_hangs: frozenset[str] = frozenset()
    """The plans that some release hangs in on this case. Their launches get a short wait."""

    @property
    def key(self) -> TaskKey:
        return self.entry.case.id, self.api


@dataclass(frozen=True)
class Step:
    """Told before anything that may crash or hang."""

    what: str
    limit_s: float
    plan: Plan | None = None
    expendable: bool = False
    """Running past the limit means that the plan is too slow to wait for, not that it hangs."""
    is_ours: bool = False
    """No code of the library's runs in it."""
    replays: bool = False
    """The plan runs from a CUDA graph."""

    @cached_property
    def pickled(self) -> bytes:
        """A step is told again while the device waits. Its kernels are left out if they are too long."""
        data = pickle.dumps(self)
        if len(data) > MOST_STEP_BYTES and self.plan:
            return pickle.dumps(replace(self, plan=replace(self.plan, kernels=None)))
        return data


Notify = Callable[[Step | Outcome], None]
