"""A known fault, investigated as if it were new. It needs a Hopper GPU and cuDNN 9.14.0 and 9.19.0."""

import re

import pytest

from sweep.catalogue.reading import parse_catalogue
from sweep.jobs import faults as job
from sweep.report.faults.summary import faults_text
from sweep.workers.gpus import local_gpus
from tests.made_rows import made_row, write_run

pytestmark = pytest.mark.gpu

CASE = "wgrad input=2x16x7x7 filter=24x16x1x3 pad=1 dilation=3x2 dtype=bf16"
SEEN = "1124 of 1152 elements are wrong on integer data: [0, 0, 0, 0] is nan, not 4"


def test_wgrad_engine_70_is_confirmed_shrunk_and_found_in_the_heuristics_list(tmp_path, monkeypatch):
    if not re.search(r"H[128]00|H20\b", local_gpus()[0].name):
        pytest.skip("the fault is one of Hopper GPUs")
    monkeypatch.setattr(job, "known_faults_of", lambda findings: [None] * len(findings))
    row = made_row(CASE, plan="eng70", status="wrong", message=SEEN, is_default=False, heuristic_rank=None)
    store = write_run(tmp_path, "night", [made_row(CASE, "9.14.0", plan="eng70"), row])
    found = job.find_faults(store, "night", investigate=True, folder=tmp_path, time_limit_s=120, tell=print)
    [new] = found.new
    draft, entry = ((new.folder / name).read_text() for name in ("report.md", "entry.toml"))
    print(faults_text(found), draft, entry, sep="\n\n")
    evidence = new.evidence
    assert (evidence.left, evidence.is_confirmed, evidence.is_minimal) == ({}, True, True)
    assert evidence.versions == {"9.14.0": "passes", "9.19.0": "fails"}
    assert evidence.exposure != "forced" and any("convBwdFilter" in kernel for kernel in evidence.kernels)
    assert evidence.resembles == "wgrad-70-unwritten-workspace"
    assert "layout=channels_first" in parse_catalogue(entry)[0].needs
