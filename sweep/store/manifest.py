"""What a run keeps beside its rows."""

import json
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sweep.store.listing import run_folder
from sweep.store.parquet import NewerFormat
from sweep.store.schema import FORMAT_VERSION
from sweep.store.volume import Volume

MANIFEST, CONFIG, ENVIRONMENT, CASES = "_manifest.json", "_config.json", "_environment.json", "_cases.txt.gz"
RUNNING, UNFINISHED, FINISHED, UNKNOWN = "running", "unfinished", "finished", "unknown"


@dataclass(frozen=True)
class RunInfo:
    """Without a manifest the state is `unknown`, and what the rows cannot tell is None or empty."""

    run_id: str
    tag: str | None
    matrix: str | None
    state: str
    started_at: datetime
    finished_at: datetime | None
    cases_expected: int | None
    cases_done: int
    """Distinct pairs of case and GPU model."""
    labels: tuple[str, ...]
    """The values of `cudnn_label`, in the order given."""
    config: dict[str, Any]
    sweep_version: str | None
    tagged_at: datetime | None = None
    """None unless the tag was given after the run was made."""

    @property
    def tagged_since(self) -> datetime:
        """Of the runs with one tag, the tag stands for the one where this is latest."""
        return self.tagged_at or self.started_at

    @property
    def is_unfinished(self) -> bool:
        """A run that has lost its manifest may well be finished."""
        return self.state not in (FINISHED, UNKNOWN)

    @property
    def unread(self) -> int:
        """Records and columns of imported files that gave no case."""
        return number if isinstance(number := self.config.get("unread"), int) else 0

    @property
    def uncovered(self) -> dict[str, int]:
        """The calls of imported models that no case can express, by kind and model."""
        return dict(calls) if isinstance(calls := self.config.get("uncovered"), dict) else {}


class NoManifest(Exception):
    """It is gone or damaged; the message says which."""


_TYPES: dict[str, type | tuple[type, ...]] = {
    "format": int,
    "tag": (str, type(None)),
    "matrix": str,
    "state": str,
    "started_at": str,
    "finished_at": (str, type(None)),
    "cases_expected": int,
    "cases_done": int,
    "labels": list,
    "sweep_version": str,
    "counted_parts": (int, type(None)),
}


def save_json(volume: Volume, run_id: str, name: str, value: dict[str, Any]) -> None:
    volume.write(f"{run_folder(run_id)}/{name}", f"{json.dumps(value, indent=2, default=str)}\n".encode())


def load_json(volume: Volume, run_id: str, name: str) -> dict[str, Any]:
    path = f"{run_folder(run_id)}/{name}"
    try:
        value = json.loads(volume.read(path))
    except FileNotFoundError as error:
        raise NoManifest(f"{volume.show(path)} is missing") from error
    except (ValueError, RecursionError, PermissionError, IsADirectoryError) as error:
        raise NoManifest(f"{volume.show(path)} is damaged ({error})") from error
    if not isinstance(value, dict):
        raise NoManifest(f"{volume.show(path)} is damaged (it holds no JSON object)")
    return value


def save_manifest(volume: Volume, info: RunInfo, counted_parts: int | None) -> None:
    """All but the config, which never changes and may be large.

    `cases_done` covers the parts up to `counted_parts`; a killed driver may have stored more. None: unsure.
    """
    values = {field.name: getattr(info, field.name) for field in fields(info) if field.name != "config"}
    values |= {"format": FORMAT_VERSION, "counted_parts": counted_parts}
    save_json(volume, info.run_id, MANIFEST, values)


def load_manifest(volume: Volume, run_id: str) -> tuple[RunInfo, int | None]:
    values, shown = load_json(volume, run_id, MANIFEST), volume.show(f"{run_folder(run_id)}/{MANIFEST}")
    if isinstance(version := values.get("format"), int) and version > FORMAT_VERSION:
        raise NewerFormat(shown, version)
    for key, kind in _TYPES.items():
        if key not in values or not isinstance(values[key], kind):
            raise NoManifest(f"{shown} is damaged (it has no proper {key})")
    try:
        known = {key: values[key] for key in _TYPES.keys() - {"format", "counted_parts"}}
        known["finished_at"] = _moment(known["finished_at"]) if known["finished_at"] else None
        known |= {"started_at": _moment(known["started_at"]), "labels": tuple(map(str, known["labels"]))}
        known["tagged_at"] = _moment(str(values["tagged_at"])) if values.get("tagged_at") else None
        info = RunInfo(run_id=run_id, config=load_json(volume, run_id, CONFIG), **known)
    except ValueError as error:
        raise NoManifest(f"{shown} is damaged ({error})") from error
    return info, values["counted_parts"]


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    if moment.tzinfo is None:
        raise ValueError(f"{text} has no time zone")
    return moment
