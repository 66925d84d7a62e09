import io
import pickle

import pyarrow as pa
import pytest

from sweep.workers.baseline import Baseline
from tests.made_rows import made_row, write_run


@pytest.mark.parametrize("label", ["cpu", "one that has no rows"])
def test_it_travels_whole_and_gives_ray_no_table_to_send(tmp_path, label):
    rows = [made_row("fwd input=1x2x5 filter=2x2x3", "cpu", time_us=5000)]
    baseline = Baseline.read(write_run(tmp_path, "base", rows), "base", [label])
    pickler = pickle.Pickler(sent := io.BytesIO())
    pickler.dispatch_table = {pa.Table: lambda table: pytest.fail("older Ray needs pandas for a table")}
    pickler.dump(baseline)
    assert pickle.loads(sent.getvalue()) == baseline
    assert len(baseline.rows) == (label == "cpu")
