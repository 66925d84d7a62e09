"""What a store keeps for the nightly job: each night's lock, and its summary.

The summaries are here as well as among the reports, since a CI job begins each night with no reports.
"""

import json
from collections.abc import Callable
from typing import Any

from sweep.errors import UserError
from sweep.store.lock import Lock, has_driver, lock_run
from sweep.store.volume import Volume

NIGHTS = "_nights"
_ENDING = ".json"


def lock_night(volume: Volume, night: str, on_wait: Callable[[str], None] | None = None) -> Lock:
    with volume.trying_to(f"lock the night {night}"):
        try:
            return lock_run(volume, _lock_name(night), on_wait)
        except UserError as error:
            holder = str(error).partition(": ")[2]
            raise UserError(f"the job of the night {night} is already running: {holder}") from None


def has_job(volume: Volume, night: str) -> bool:
    with volume.trying_to(f"look for the job of the night {night}"):
        return has_driver(volume, _lock_name(night))


def recorded_nights(volume: Volume) -> list[str]:
    with volume.trying_to("list the nights"):
        return sorted(name.removesuffix(_ENDING) for name in volume.entries(NIGHTS) if name.endswith(_ENDING))


def save_night(volume: Volume, night: str, summary: dict[str, Any]) -> None:
    with volume.trying_to(f"record the night {night}"):
        volume.make_folder(NIGHTS)
        volume.write(_path(night), json.dumps(summary).encode())


def load_night(volume: Volume, night: str) -> bytes | None:
    with volume.trying_to(f"read the night {night}"):
        try:
            return volume.read(_path(night))
        except FileNotFoundError:
            return None


def delete_night(volume: Volume, night: str) -> None:
    with volume.trying_to(f"remove the night {night}"):
        volume.delete(_path(night))


def _path(night: str) -> str:
    return f"{NIGHTS}/{night}{_ENDING}"


def _lock_name(night: str) -> str:
    """No run's id starts with `_`."""
    return f"_night-{night}"
