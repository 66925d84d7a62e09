from datetime import timedelta

import numpy as np
import pytest

from sweep.analysis.history import slices
from sweep.analysis.history.points import history
from sweep.analysis.history.schemas import GROUP_SCHEMA, POINT_SCHEMA
from tests.analysis.simulated_gpu import simulated_rounds
from tests.made_rows import STARTED, made_row, made_table


def on(night, *arguments, **columns):
    return made_row(*arguments, run_id=f"n{night}", started_at=STARTED + timedelta(days=night), **columns)


def nights(*outcomes, case=0, label="9.19.0", **columns):
    """A time or a status for each night."""
    return [
        on(night, case, label, **{"status" if isinstance(outcome, str) else "time_us": outcome}, **columns)
        for night, outcome in enumerate(outcomes)
    ]


def steps(rows, **options):
    found = history(made_table(rows[::-1]), **options).steps.to_pylist()
    return [(step["run_id"], step["cudnn_label"], step["step"]) for step in found]


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ((100,), {}),
        (("skipped",), {}),
        ((100, 101, 99, 100), {}),
        ((100, 100, 130, 131, 130), {2: "slower"}),
        ((100, 130, 130, 100, 100), {1: "slower", 3: "faster"}),
        ((100, 130, 100, 100), {}),
        ((100, 100, 130), {2: "slower"}),
        ((100, 102, 104, 112, 114), {3: "slower"}),
        ((100, "wrong", "wrong", 100), {1: "broke", 3: "fixed"}),
        ((100, "skipped", "unsupported", 100), {2: "lost", 3: "gained"}),
        ((100, "wrong", 130, 130), {1: "broke", 2: "fixed", 3: "slower"}),
    ],
)
def test_a_step_is_a_change_that_lasts(outcomes, expected):
    assert steps(nights(*outcomes)) == [(f"n{night}", "9.19.0", step) for night, step in expected.items()]


def test_two_versions_side_by_side_make_one_step_and_not_one_a_night():
    rows = nights(100, 100, 100, label="9.9.0") + nights(130, 130, 130, label="9.10.0")
    assert steps(rows) == [("n0", "9.10.0", "slower")]


def test_a_new_version_meets_the_old_one_as_that_was_then():
    rows = [*nights(100, 130, 130, label="9.14.0"), on(3, time_us=130), on(4, time_us=130)]
    assert steps(rows) == [("n1", "9.14.0", "slower")]


def test_a_step_says_what_else_changed():
    rows = [on(0), on(1, plan="eng2", time_us=150, driver_version="590.1")]
    (step,) = history(made_table(rows)).steps.to_pylist()
    assert (step["reason"], step["base_run_id"]) == ("another plan, another driver", "n0")
    assert step["ratio_low"] < step["ratio"] == pytest.approx(1.5)


def test_gpu_models_cases_and_pins_are_followed_apart():
    pinned = {"case": 2, "is_pinned": True, "is_default": False}
    rows = nights(100, 100) + nights(300, 300, gpu_name="A100") + nights(50, 50, case=1)
    rows += nights(10, 10, plan="algo1", **pinned) + nights(20, 20, plan="algo2", **pinned)
    found = history(made_table(rows))
    assert (found.points.num_rows, found.steps.num_rows) == (10, 0)


def test_an_engine_is_followed_when_named_whatever_its_knobs():
    other = {"is_default": False, "plans": "engines"}
    rows = [
        *nights(100, 100),
        on(0, plan="eng7_k2=1", **other),
        on(1, plan="eng7_k2=5", status="wrong", **other),
    ]
    assert steps(rows) == []
    assert steps(rows, plan="eng7") == [("n1", "9.19.0", "broke")]


def test_a_groups_time_is_the_geometric_mean_of_its_cases():
    rows = nights(100, 400) + nights(7, 7, case=1) + nights(100, "wrong", case=2)
    first, second = history(made_table(rows)).groups.to_pylist()
    assert (first["relative_time"], second["relative_time"]) == pytest.approx((1, 2))
    assert [second[name] for name in ("cases", "passed", "failed", "worse", "better")] == [3, 2, 1, 2, 0]


def test_noise_alone_makes_no_step():
    base, new = simulated_rounds(0, 300)
    rows = [
        on(night, case, rounds_us=list((base, new)[night % 2][case, 4 * night : 4 * night + 4]))
        for case in range(300)
        for night in range(6)
    ]
    assert steps(rows) == []


def test_no_rows_make_an_empty_history():
    found = history(made_table([]))
    assert (found.points.schema, found.groups.schema, found.steps.num_rows) == (POINT_SCHEMA, GROUP_SCHEMA, 0)


@pytest.mark.parametrize("slice_points", [40, 300])
def test_slices_change_neither_a_verdict_nor_a_total(monkeypatch, slice_points):
    """The machine is noisy and many changes are borderline, so both pooled figures of the test matter."""
    rng, rows = np.random.default_rng(0), []
    for case, night, label in np.ndindex(40, 6, 2):
        time_us = 100 * (1 + (night > 2) * case / 100)
        status = rng.choice(["passed", "wrong", "skipped"], p=[0.9, 0.05, 0.05]) if night else "unsupported"
        measured = {"status": status, "rounds_us": list(time_us * rng.lognormal(0, 0.02, 4))}
        rows.append(on(night, case, f"9.{9 + label}.0", cuda_version=f"13.{case // 39}", **measured))
    table = made_table(rows)
    whole = history(table)
    expected_points, expected_groups = whole.points.sort_by("case_id"), whole.groups.to_pylist()
    monkeypatch.setattr(slices, "SLICE_POINTS", slice_points)
    sliced = history(table)

    sizes = [len(points) for points in sliced.slices()]
    assert len(sizes) > 1 and max(sizes) <= slice_points
    assert 0 < whole.steps["step"].to_pylist().count("slower") < 2 * 35
    assert sliced.points.sort_by("case_id").equals(expected_points)
    assert sliced.points_of(table["case_id"].chunk(0)[:1]).equals(whole.points[:12])
    assert (sliced.case_count, sliced.run_count, len(sliced.steps)) == (40, 6, len(whole.steps))
    assert (expected_groups[0]["relative_time"], expected_groups[0]["cuda_version"]) == (
        None,
        "13.0 and 13.1",
    )
    for group, expected in zip(sliced.groups.to_pylist(), expected_groups, strict=True):
        assert group == expected | {"relative_time": pytest.approx(expected["relative_time"])}
