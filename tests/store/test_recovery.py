import pandas as pd
import pytest

from sweep.errors import CannotRun
from sweep.store import recovery
from sweep.store.writer import resume_run
from tests.store.parts import (
    LABELS,
    add_part,
    files,
    keys,
    keys_of,
    open_run,
    spoil_page,
    stored_as,
    truncate,
    unit,
)


def finish(store, cases, expect_stored):
    with resume_run(store, "run") as writer:
        assert writer.stored() == stored_as(expect_stored)
        assert (keys(store.read()), store.run("run").cases_done) == (
            keys_of(expect_stored),
            len(expect_stored),
        )
        add_part(writer, *(unit(case) for case in range(cases) if case not in expect_stored))
        writer.close(finished=True)
    assert (keys(store.read()), store.run("run").cases_done) == (keys_of(range(cases)), cases)


@pytest.mark.parametrize(
    ("store", "harm"), [("disk", truncate), ("disk", spoil_page), ("bucket", truncate)], indirect=["store"]
)
def test_a_damaged_part_is_set_aside_and_its_cases_run_again(store, harm):
    open_run(store, 3).close(finished=False)
    harm(store, files(store)[1])
    finish(store, 3, expect_stored=[0, 2])
    (aside,) = [name for name in store.volume.entries("runs/run") if name.endswith(".damaged")]
    assert aside.startswith("_part-000002") and aside in store.warnings[0]


def test_half_stored_and_doubled_cases_are_dropped_and_run_again(store):
    with open_run(store, 2) as writer:
        add_part(writer, unit(2), unit(3, labels=LABELS[:1]))
        add_part(writer, unit(4), unit(4, labels=LABELS[1:], plan="algo1"))
        add_part(writer, unit(1), unit(5, labels=LABELS[:1]))
        add_part(writer, unit(5, labels=LABELS[1:]))
    finish(store, 6, expect_stored=[0, 2, 5])


def test_a_case_is_whole_or_not_for_each_gpu_model_apart(disk):
    with open_run(disk, 1) as writer:
        add_part(writer, unit(0, labels=LABELS[:1], gpu_name="another"))
        assert writer.stored() == stored_as([0])
    assert keys(disk.read()) == keys_of([0])


def test_the_count_is_true_after_a_death_in_the_middle_of_a_repair(disk, monkeypatch):
    open_run(disk, 3).close(finished=False)
    truncate(disk, files(disk)[0])
    writer = resume_run(disk, "run")
    add_part(writer, unit(3, labels=LABELS[:1]))
    monkeypatch.setattr(recovery, "drop_units", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError), writer:
        writer.stored()
    assert disk.run("run").cases_done == len(disk.read()["case_id"].unique()) == 3


def test_damage_found_while_finishing_leaves_a_run_that_resumes(disk):
    writer = open_run(disk, 3)
    spoil_page(disk, files(disk)[0])
    with pytest.raises(CannotRun, match=r"part-000001\.parquet is damaged.*resume=run"):
        writer.close(finished=True)
    assert (disk.run("run").state, disk.run("run").cases_done) == ("unfinished", 2)
    assert len(pd.read_parquet(disk.volume.path("runs"))) == 4
    finish(disk, 3, expect_stored=[1, 2])


def test_a_finished_run_that_lost_a_file_can_be_completed(disk):
    open_run(disk, 2).close(finished=True)
    disk.volume.delete(files(disk)[0])
    with resume_run(disk, "run") as writer:
        assert writer.stored() == {}
    assert (disk.run("run").state, disk.run("run").cases_done) == ("unfinished", 0)
