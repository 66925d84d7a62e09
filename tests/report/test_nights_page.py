"""The page that lists the nights."""

# ruff: noqa: F811

import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.errors import Exit
from sweep.report.nights.page import nights_page
from sweep.report.nights.record import read_record
from sweep.report.nights.summary import Findings, NightSummary, SuiteOutcome, as_json
from tests.jobs.made_nights import PASSING, nights, store_run  # noqa: F401
from tests.made_rows import made_row


def summary(name="n", suite="full"):
    found = Findings(regressions={"broke": 2}, failing_rows=3, typical_us=5.0)
    outcome = SuiteOutcome(Exit.FINDINGS, [], reference="base", findings=found)
    return as_json(NightSummary(name, datetime(2027, 1, 1, tzinfo=UTC), {suite: outcome}), 0)


def test_it_lists_every_night_with_its_trends_and_links_to_the_reports_that_exist(nights):
    store_run("nightly-of-an-older-release-smoke")
    nights.run("z", PASSING)
    shutil.rmtree("reports")
    nights.run("a", [made_row(0, status="wrong"), made_row(1, time_us=400), PASSING[2]])
    page = Path("reports/index.html").read_text()
    rows = [re.sub(r"<.*?>", " ", row).split() for row in re.findall(r"<tr>\s*<td>.*?</tr>", page, re.S)]
    assert [row[:3] for row in rows] == [
        ["a", "1", "2"],
        ["z", "0", "nothing"],
        ["of-an-older-release", "The", "store"],
    ]
    assert re.findall(r"<title>([az]: .*?)<", page) == [
        "z: 0",
        "a: 2",
        "z: 0",
        "a: 1",
        "z: 100 µs",
        "a: 200 µs",
    ]
    assert set(re.findall(r'<a href="([^#].*?)"', page)) == {"./a/summary.md", "./a/smoke.html"}


def test_names_stay_text():
    hostile = '"><script>'
    night = read_record(hostile, json.dumps(summary(hostile, hostile)).encode())
    page = nights_page([night], lambda _: True)
    assert "<script" not in page and "&lt;script" in page


_SUITE_KEYS, _KEYS = list(summary()["suites"][0]), list(summary())
_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(key=st.sampled_from([*_KEYS, *_SUITE_KEYS]), value=_VALUES, cut=st.none() | st.integers(0, 99))
def test_a_damaged_summary_is_passed_over_or_still_shown(key, value, cut):
    damaged = summary()
    (damaged["suites"][0] if key in _SUITE_KEYS else damaged)[key] = value
    night = read_record("the-night", json.dumps(damaged).encode()[:cut])
    assert night is None or (cut is None and "the-night" in nights_page([night], lambda _: True))
