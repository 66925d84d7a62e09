"""Delete a run, so that a second try completes one that was cut short."""

from sweep.errors import UserError
from sweep.store.compaction import STAGING
from sweep.store.listing import run_folder
from sweep.store.lock import lock_run
from sweep.store.manifest import CONFIG, MANIFEST, NoManifest, RunInfo, load_manifest
from sweep.store.volume import Disk, Volume


def remove_run(volume: Volume, run: RunInfo) -> bool:
    """False, with nothing deleted, if it was resumed, tagged or replaced since `run` was read."""
    folder = run_folder(run.run_id)
    with volume.trying_to(f"remove the run {run.run_id}"):
        try:
            lock = lock_run(volume, run.run_id)
        except UserError:
            return False
        try:
            now, _ = load_manifest(volume, run.run_id)
            if (now.tag, now.started_at, now.finished_at) != (run.tag, run.started_at, run.finished_at):
                return False
            if isinstance(volume, Disk) and volume.path(folder).is_symlink():
                volume.path(folder).unlink()  # What it points at is not the store's.
                return True
            volume.delete_folder(f"{STAGING}/{run.run_id}")
            # A run without these two is `unknown`, and nothing would dare to remove the rest of it.
            for name, entry in volume.entries(folder).items():
                if entry.is_file and name not in (MANIFEST, CONFIG):
                    volume.delete(f"{folder}/{name}")
            volume.delete(f"{folder}/{MANIFEST}")
            volume.delete_folder(folder)
            return True
        except NoManifest:
            return False
        finally:
            lock.release()
