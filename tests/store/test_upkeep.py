"""Tags, removal and the nights' locks and summaries, on a disk and in a bucket."""

import pytest

from sweep.errors import UserError
from sweep.store import nights
from sweep.store.removal import remove_run
from sweep.store.tags import set_tag
from tests.made_rows import made_row, write_run


def test_a_run_that_was_tagged_after_it_was_chosen_is_not_removed(store):
    chosen = write_run(store, "r", [made_row()]).run("r")
    set_tag(store, ["r"], "baseline")
    assert not remove_run(store.volume, chosen) and len(store.read()) == 1
    assert remove_run(store.volume, store.run("r")) and store.run_ids() == []


def test_a_night_has_one_job_and_keeps_its_summary(store):
    volume = store.volume
    lock = nights.lock_night(volume, "n")
    with pytest.raises(UserError, match=r"the job of the night n is already running: \w"):
        nights.lock_night(volume, "n")
    assert nights.has_job(volume, "n") and not nights.has_job(volume, "m")
    nights.save_night(volume, "n", {})
    lock.release()
    assert not nights.has_job(volume, "n") and nights.load_night(volume, "n") == b"{}"
    nights.delete_night(volume, "n")
    assert nights.recorded_nights(volume) == [] and nights.load_night(volume, "n") is None
