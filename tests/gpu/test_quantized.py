import subprocess
import sys

import pytest

from tests.gpu.conftest import ROOT

pytestmark = pytest.mark.gpu

TO_INT32 = "fwd input=2x64x14x14 filter=64x64x3x3 pad=1 dtype=int8 layout=channels_last out_dtype=int32"


def through_frontend(version, plan, case):
    command = [sys.executable, "-m", "tests.gpu.through_frontend", version, plan, case]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "are wrong" in done.stdout, done.stderr
    return "wrong" if done.returncode else "passed"


@pytest.mark.parametrize("version", ["9.14.0", "9.19.0"])
def test_int8_to_int32_is_wrong_on_the_default_plan_for_cudnn_frontend_too(swept, version):
    rows = swept(f"int32-{version}", f"case={TO_INT32}", "plans=engines", f"cudnn={version}")
    by_engine = {row["engine"]: row for row in rows}
    assert by_engine[28]["is_default"]
    for engine, status in ((28, "wrong"), (71, "passed")):
        row = by_engine[engine]
        assert row["status"] == status == through_frontend(version, row["plan"], TO_INT32)
