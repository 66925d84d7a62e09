from datetime import UTC, datetime, timedelta

import pytest

from sweep.cli.config.reading import read_request
from sweep.cli.job_log import JobLog
from sweep.cli.verbs.nightly import usual_suites
from sweep.jobs.nightly.suites import (
    BARE_HUNT,
    Suite,
    night_of,
    objection_to_attention,
    reference,
    suite_of,
    tonight,
)
from sweep.store.manifest import RunInfo

NOW = datetime(2027, 3, 2, 1, 0, tzinfo=UTC)
SUITES = [Suite("full"), Suite("fuzz", "engines")]


def run(run_id, hours_ago, state="finished", tag=None, matrix="full", plans="default", backend="cudnn"):
    config = {"plans": plans, "backend": backend}
    return RunInfo(run_id, tag, matrix, state, NOW - timedelta(hours=hours_ago), None, 1, 1, (), config, None)


@pytest.mark.parametrize(
    ("runs", "night"),
    [
        ([], "2027-03-02"),
        ([run("nightly-2027-03-01-full", 2, "unfinished")], "2027-03-01"),
        ([run("nightly-2027-03-01-full", 2)], "2027-03-01"),
        ([run("nightly-2027-03-01-full", 2), run("nightly-2027-03-01-fuzz-engines", 1)], "2027-03-02"),
        ([run("nightly-2027-03-01-full", 24, "unfinished")], "2027-03-02"),
        ([run("by-hand", 2, "unfinished")], "2027-03-02"),
    ],
)
def test_only_a_night_cut_short_lately_is_carried_past_midnight(runs, night):
    assert tonight(runs, SUITES, NOW) == night


def test_the_reference_is_the_newest_baseline_of_its_kind_else_the_night_before():
    now = run("nightly-3-full", 1, tag="baseline")
    unfit = [
        now,
        run("by-hand", 2),
        run("nightly-4-full", 0),
        run("nightly-2-full", 25, "unfinished"),
        run("cut-short", 2, "unfinished", tag="baseline"),
        run("other-matrix", 2, tag="baseline", matrix="fuzz"),
        run("other-plans", 2, tag="baseline", plans="engines"),
        run("other-backend", 2, tag="baseline", backend="cpu"),
    ]
    nights = [run("nightly-0-full", 73), run("nightly-1-full", 49)]
    baselines = [run("old", 900, tag="baseline"), run("newer", 800, tag="baseline")]
    assert reference(unfit, now) is None
    assert reference(nights + unfit, now).run_id == "nightly-1-full"
    assert reference(baselines + nights + unfit, now).run_id == "newer"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ([], None),
        (["cudnn=[8.9.7,latest]", "matrix.dtype=bf16"], None),
        (["cudnn=8.9.7"], "cuDNN 9"),
        (["api=legacy"], "legacy"),
        (["backend=mine:Backend"], "mine:Backend"),
        (["matrix.dtype=fp32"], "no case is left"),
        (["matrix.tensor_op=false"], "no axis of attention"),
    ],
)
def test_a_job_written_for_convolution_does_without_the_attention_suites(settings, words):
    objection = objection_to_attention(read_request([*settings, "+matrix=attention_fuzz"]))
    assert words in objection if words else objection is None


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ([], "attention hunt"),
        (["api=legacy"], "hunt"),
        (["matrix.dtype=bf16"], "fuzz-engines attention attention_fuzz"),
        (["backend=mine:Backend"], "fuzz-engines"),
    ],
)
def test_a_hunt_replaces_the_fuzzers_unless_the_settings_rule_it_out(settings, names):
    suites = usual_suites(settings, JobLog())
    assert [suite.name for suite in suites] == ["full", "edge-engines", *names.split()]


def test_the_run_of_a_hunt_tells_its_night():
    hunt = run(BARE_HUNT.run_id("2027-03-02"), 1, matrix="hunt", plans="hunt")
    assert (night_of(hunt), suite_of(hunt)) == ("2027-03-02", "hunt")
