"""Tag runs after they were made. A tag stands for the finished run that was given it last."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from sweep.errors import UserError
from sweep.store.lock import lock_run
from sweep.store.manifest import FINISHED, NoManifest, load_manifest, save_manifest
from sweep.store.store import Store


def set_tag(store: Store, run_ids: Sequence[str], tag: str | None) -> None:
    """None takes the tag away. If one run is refused, none is changed."""
    if tag is not None:
        _check_tag(tag, store)
    volume = store.volume
    with volume.trying_to(f"tag {', '.join(run_ids)}"), ExitStack() as held:
        manifests = []
        for run_id in run_ids:
            held.callback(lock_run(volume, run_id).release)
            try:
                manifests.append(load_manifest(volume, run_id))
            except NoManifest as error:
                raise UserError(f"the run {run_id} cannot be tagged: {error}") from error
        for run, _ in manifests if tag else ():
            if run.state != FINISHED:
                raise UserError(f"the run {run.run_id} is unfinished; resume={run.run_id} finishes it")
            if losses := store.check_whole(run):
                raise UserError(f"a run that has lost rows cannot be tagged: {'; '.join(losses)}")
        now = datetime.now(UTC) if tag else None
        for run, counted in manifests:
            save_manifest(volume, replace(run, tag=tag, tagged_at=now), counted)


def _check_tag(tag: str, store: Store) -> None:
    if not tag or tag != tag.strip() or not tag.isprintable():
        raise UserError(f"{tag!r} cannot be a tag: give printable text with no space at either end")
    if tag in store.run_ids():
        raise UserError(f"{tag!r} cannot be a tag: it is a run's id, and would always mean that run")
