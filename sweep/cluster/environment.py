"""The record of what a run ran on, which also holds all its devices to the same versions."""

import platform
import sys
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from sweep.errors import UserError
from sweep.rows.outcome import Origin
from sweep.store.writer import RunWriter
from sweep.wording import one_line
from sweep.workers.group import labels_of

PACKAGE_PREFIXES = ("cuda", "cupy", "hydra", "numpy", "nvidia", "pyarrow", "ray")


def packages() -> dict[str, str]:
    """Their folders are picked by name, since reading every package's metadata can take a second."""
    patterns = [f"{prefix}*.dist-info" for prefix in PACKAGE_PREFIXES]
    folders = (
        each for entry in reversed(sys.path) for pattern in patterns for each in Path(entry).glob(pattern)
    )
    return dict(sorted({each.name: each.version for each in map(metadata.Distribution.at, folders)}.items()))


def devices_set_aside(environment: dict[str, Any]) -> list[str]:
    return [f"{each['device']}: {one_line(each['cause'], 200)}" for each in environment.get("set_aside", [])]


class Environment:
    def __init__(self, writer: RunWriter) -> None:
        self._writer, self._has_admitted = writer, False
        driver = {"host": platform.node(), "python": platform.python_version(), "system": platform.platform()}
        self._add("drivers", driver | {"packages": packages()})

    def admit(self, origins: Sequence[Origin]) -> str | None:
        """Record a device, or say how its versions differ from the run's."""
        labels, info = tuple(labels_of(origins)), self._writer.info
        if info.labels not in ((), labels):
            ours, theirs = ", ".join(labels), ", ".join(info.labels)
            difference = f"it has {ours}, but the run {info.run_id} is of {theirs}"
            if not self._has_admitted:
                raise UserError(f"cannot resume on {origins[0].host}: {difference}")
            return difference
        self._has_admitted = True
        self._writer.record(labels=labels)
        self._add("workers", *map(asdict, origins))
        return None

    def record_lanes(self, device: str, lanes: int) -> None:
        self._add("lanes", {"device": device, "lanes": lanes})

    def set_aside(self, device: str, cause: str) -> None:
        self._add("set_aside", {"device": device, "cause": cause})

    def _add(self, key: str, *items: dict[str, Any]) -> None:
        known = self._writer.environment.get(key, [])
        if new := [item for item in items if item not in known]:
            self._writer.record(environment=self._writer.environment | {key: known + new})
