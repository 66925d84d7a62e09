import psutil
import pytest

from sweep.analysis.speed import CONFIRMING_ROUNDS
from sweep.cases.text import parse_entry
from sweep.cluster.bench import Bench
from sweep.cluster.station import Job, Station
from sweep.measure.options import Options
from sweep.version import __version__
from tests.cluster.deadly import process_id

ENTRIES = [parse_entry(f"fwd input={batch}x2x5x5 filter=2x2x3x3") for batch in (1, 2)]


def rows_of(bench, backend, libraries):
    job = Job("run", backend, libraries, ("graph",), Options(), len(ENTRIES), __version__)
    return Station(job, bench).examine(ENTRIES)


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_a_suspected_slowdown_is_measured_again_on_both_sides(monkeypatch, is_exclusive):
    monkeypatch.setattr("sweep.cluster.bench.is_exclusive", lambda: is_exclusive)
    backend, libraries = "tests.cluster.deadly:Paced", ("0.003", "0.009")
    with Bench(backend, libraries, Options()) as bench:
        rows = rows_of(bench, backend, libraries)
    assert [row["cudnn_label"] for row in rows] == ["cpu", "cpu#2"] * 2
    assert all(len(row["rounds_us"]) >= CONFIRMING_ROUNDS for row in rows)


def test_a_device_that_takes_one_process_is_left_before_the_next_version_enters(monkeypatch):
    monkeypatch.setattr("sweep.cluster.bench.is_exclusive", lambda: True)
    with Bench("cpu", [None, None], Options()) as bench:
        first = bench.seat(0).call(process_id)
        second = bench.seat(1).call(process_id)
        assert not psutil.pid_exists(first) and psutil.pid_exists(second)


def test_a_spoiled_process_condemns_neither_the_device_nor_the_next_plan():
    backend, options = "tests.cluster.deadly:Spoiling", Options(plans="engines", num_test=1)
    with Bench(backend, [None], options) as bench:
        station = Station(Job("run", backend, (None,), ("graph",), options, 1, __version__), bench)
        rows = station.examine(ENTRIES[:1])
    assert [row["status"] for row in rows] == ["passed", "passed", "flaky"]
    assert "some plan had spoiled" in rows[2]["message"]
