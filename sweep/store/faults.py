"""The faults that were investigated in a store. They lie apart from the runs, and outlive them."""

import json
from collections.abc import Iterator
from typing import Any

from sweep.store.volume import Volume

FAULTS = "_faults"
_ENDING = ".json"


def save_fault(volume: Volume, name: str, record: dict[str, Any]) -> None:
    with volume.trying_to(f"record the fault {name}"):
        volume.make_folder(FAULTS)
        volume.write(f"{FAULTS}/{name}{_ENDING}", json.dumps(record, indent=1).encode())


def load_faults(volume: Volume) -> Iterator[tuple[str, bytes]]:
    """Each file's path and content."""
    with volume.trying_to("read the investigated faults"):
        for name, entry in sorted(volume.entries(FAULTS).items()):
            if entry.is_file and name.endswith(_ENDING):
                yield f"{FAULTS}/{name}", volume.read(f"{FAULTS}/{name}")
