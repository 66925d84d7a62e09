from dataclasses import replace
from datetime import UTC, datetime

import pytest

from sweep.analysis.compare.sides import pair_sides
from sweep.analysis.versions import pair_versions
from sweep.errors import UserError
from sweep.store.manifest import RunInfo


def run(run_id, *labels, tag=None, state="finished"):
    return RunInfo(run_id, tag, "made", state, datetime.now(UTC), None, 1, 1, labels, {}, None)


RUNS = [
    run("a", "9.14.0", "9.19.0", tag="baseline"),
    run("b", "9.14.0", "9.19.0", tag="baseline"),
    run("c", "9.19.0", "9.19.0#2"),
    run("d", "9.10.2"),
    run("e", "9.14.0", "9.20.0", tag="baseline", state="unfinished"),
    run("f", "9.1.0", "9.10.2", state="unknown"),
]


@pytest.mark.parametrize(
    ("base", "new", "expected"),
    [
        ("9.14.0", "9.19.0", ["b:9.14.0 b:9.19.0"]),
        ("9.14", "9.19.0.56", ["b:9.14.0 b:9.19.0"]),
        ("9.10", "9.19", ["d:9.10.2 c:9.19.0"]),
        ("9.1", "d", ["f:9.1.0 d:9.10.2"]),
        ("9.19.0", "9.19.0", ["c:9.19.0 c:9.19.0#2"]),
        ("a:9.19", "c:9.19.0#2", ["a:9.19.0 c:9.19.0#2"]),
        ("baseline:9.14", "d", ["b:9.14.0 d:9.10.2"]),
        ("a", "baseline", ["a:9.14.0 b:9.14.0", "a:9.19.0 b:9.19.0"]),
        ("baseline", "e", ["b:9.14.0 e:9.14.0", "b:9.19.0 e:9.20.0"]),
        ("a:9.14.0", "a", ["a:9.14.0 a:9.19.0"]),
        ("a", None, ["a:9.14.0 a:9.19.0"]),
    ],
)
def test_base_and_new_are_resolved(base, new, expected):
    assert [f"{pairing.base} {pairing.new}" for pairing in pair_sides(RUNS, base, new)[0]] == expected


@pytest.mark.parametrize(
    ("base", "new", "warning"),
    [
        ("a", "e", "e is unfinished"),
        ("a", "c", "Nothing was paired with 9.14.0"),
        ("d", "d", "the same rows"),
    ],
)
def test_a_doubtful_choice_is_warned_of(base, new, warning):
    (given,) = pair_sides(RUNS, base, new)[1]
    assert warning in given


@pytest.mark.parametrize(
    ("base", "new", "message"),
    [
        ("baselin", "a", "Did you mean baseline"),
        ("a:9.20", "b", "it has 9.14.0, 9.19.0"),
        ("9.14", "9.20", "e has, but is unfinished"),
        ("a:9", "b", "name one in full"),
        ("d", None, "name NEW"),
        ("", ":", "no run id, tag or cuDNN version"),
    ],
)
def test_a_name_that_means_nothing_or_too_much_is_refused(base, new, message):
    with pytest.raises(UserError, match=message):
        pair_sides(RUNS, base, new)


def test_a_version_that_the_base_lacks_meets_the_nearest_below_it():
    assert pair_versions(["9.10.0", "9.9.0", "9.20.0"], ["9.19.0", "8.9.7"]) == [
        ("9.9.0", "8.9.7"),
        ("9.10.0", "9.19.0"),
    ]


@pytest.mark.parametrize("base", ["baseline", "baseline:9.19"])
def test_of_the_runs_that_were_tagged_together_the_base_is_the_one_of_the_same_matrix(base):
    now = datetime.now(UTC)
    night = [
        replace(run(name, "9.19.0", tag="baseline"), matrix=name, tagged_at=now) for name in ("full", "edge")
    ]
    for name in ("full", "edge"):
        [pairing], _ = pair_sides([*night, replace(run("new", "9.19.0"), matrix=name)], base, "new")
        assert pairing.base.run_id == name
