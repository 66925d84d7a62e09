"""These need the GPU to themselves."""

from collections import Counter

import pytest

import sweep
from tests.gpu.slowed import is_planted, write_times

pytestmark = pytest.mark.gpu


def verdicts(run_id, results):
    rows = sweep.compare(f"{run_id}:9.19.0", f"{run_id}:9.19.0#2", results=results).to_pylist()
    return [row for row in rows if row["scope"] == "default" and row["ratio"]]


def test_a_version_against_itself_is_never_slower_or_faster(swept, results):
    wide = "+matrix=deepbench", "matrix.dtype=[fp32,fp16,bf16]", "api=[graph,legacy]"
    swept("itself", *wide, "cudnn=[9.19.0,9.19.0]")
    seen = Counter(row["verdict"] for row in verdicts("itself", results))
    print(seen)
    assert seen.total() >= 2000
    assert set(seen) <= {"same", "unclear"}
    assert seen["unclear"] < 0.02 * seen.total()


def test_planted_slowdowns_of_a_tenth_are_called_slower(swept, results, monkeypatch):
    slowed = "+matrix=deepbench", "backend=tests.gpu.slowed:Slowed"
    monkeypatch.setenv(
        "SLOWED_TIMES", write_times(swept("usual", *slowed, "cudnn=wheel"), results / "times.json")
    )
    swept("planted", *slowed, "cudnn=[wheel,9.19.0]")
    rows = verdicts("planted", results)
    planted = Counter(row["verdict"] for row in rows if is_planted(row["case_id"]))
    others = Counter(row["verdict"] for row in rows if not is_planted(row["case_id"]))
    print(planted, others)
    assert planted.total() >= 100
    assert planted["slower"] >= 0.95 * planted.total()
    assert set(others) <= {"same", "unclear"}
