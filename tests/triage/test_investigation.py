from dataclasses import replace
from types import SimpleNamespace

import pytest

from sweep.analysis.faults.signature import Signature
from sweep.catalogue.traits import traits_of_each
from sweep.errors import CannotRun
from sweep.measure.options import Options
from sweep.ops.one_line import parse_case, parse_entry
from sweep.rows.outcome import Origin, Outcome, Plan
from sweep.rows.status import Status
from sweep.triage.investigation.condition import condition_after
from sweep.triage.investigation.nearby import nearby_cases
from sweep.triage.investigation.script_run import script_failure
from sweep.triage.repro.script import script_for
from sweep.triage.shrink.variations import VariationResult, varied_targets
from sweep.triage.target import Sighting, Target
from tests.triage.faulty_engines import give_scripts_a_gpu, library

ENTRY = parse_entry("fwd input=1x2x5 filter=2x2x2 engine=3")
TARGET = Target(ENTRY.case, "graph", Plan(*ENTRY.pinned_plans), "cudnn", None, Options(timeout_s=0.3))
LOADED = "print('cuDNN 91900 from here', flush=True)\n"


def sighting(status, path=None):
    origin = Origin("cudnn", "9.19.0", 91900, path, "NVIDIA H100", "GPU-0", "node", None)
    return Sighting(Outcome(TARGET.plan, Status(status), "as stored"), origin)


@pytest.mark.parametrize(
    ("status", "planted", "said"),
    [("crashed", "breaks", "misaligned address"), ("timeout", "hangs", "it hung")],
)
def test_a_script_confirms_a_crash_and_a_hang(tmp_path, monkeypatch, status, planted, said):
    give_scripts_a_gpu(tmp_path, monkeypatch)
    seen = sighting(status, library(tmp_path, "9.19.0", planted))
    assert said in script_failure(script_for(TARGET, [seen]), seen, 30)


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (f"{LOADED}print('PASSED')", "may be in our own checks"),
        (f"{LOADED}1 / 0", "another way: ZeroDivisionError"),
        (f"{LOADED}print('FAILED: cudnnBackendFinalize: 4001'); exit(1)", "another way"),
        (f"{LOADED}import os; os.abort()", "another way"),
        ("print('cuDNN 91400 from there\\nFAILED on integer data'); exit(1)", "did not load cuDNN 9.19.0"),
    ],
)
def test_no_other_end_of_a_script_confirms_a_wrong_result(script, why):
    with pytest.raises(CannotRun, match=why):
        script_failure(script, sighting("wrong"), 30)


def test_a_script_that_outlasts_a_short_wait_and_passes_shows_no_hang():
    with pytest.raises(CannotRun, match="may just be slow"):
        script_failure(f"{LOADED}print('PASSED')", sighting("timeout"), 30)


@pytest.mark.parametrize("end", ["print('FAILED on integer data: 1 of 4'); exit(1)", "import os; os.abort()"])
def test_no_other_end_of_a_script_confirms_a_hang(end):
    with pytest.raises(CannotRun, match="another way"):
        script_failure(LOADED + end, sighting("timeout"), 30)


def test_a_slow_reference_is_no_hang(tmp_path, monkeypatch):
    give_scripts_a_gpu(tmp_path, monkeypatch)
    seen, header = sighting("timeout", library(tmp_path, "9.19.0", "")), "def reference(inputs):\n"
    script = script_for(replace(TARGET, options=Options(timeout_s=1)), [seen])
    assert header in script
    with pytest.raises(CannotRun, match="script passed"):
        script_failure(script.replace(header, f"{header}    import time; time.sleep(1.2)\n"), seen, 30)


def test_a_script_is_ended_at_its_deadline():
    with pytest.raises(CannotRun, match="did not end"):
        script_failure("import time; time.sleep(600)", sighting("timeout"), 0.2)


def test_a_condition_names_the_types_that_fail_and_not_what_another_type_brings():
    case = parse_case("fwd input=1x16x2 filter=1x16x1 dtype=fp8_e4m3 layout=channels_last out_dtype=bf16")
    target = replace(TARGET, case=case)
    answers = [
        VariationResult(variation, Status.WRONG if fails else Status.UNSUPPORTED, fails)
        for variation, varied in varied_targets(target)
        for fails in [varied.case.dtype.startswith("fp8")]
    ]
    signature = Signature("fwd", ("eng4",), (), ("crashes",), (), tuple(*traits_of_each([case])), ("3fa1",))
    shrunk = SimpleNamespace(target=target, answers=answers, is_minimal=False)
    assert condition_after(shrunk, signature) == ("dtype=fp8_e4m3 or dtype=fp8_e5m2",)


def test_nearby_cases_are_larger_and_keep_the_condition():
    case = parse_case("wgrad input=1x3x5x5 filter=8x3x2x2 pad=1 pad_post=0 dtype=fp16")
    first, *nearby = nearby_cases([case], ["layout=channels_first", "dtype=fp16"], "graph")
    assert first == case
    assert {(each.layout, each.pad_post, each.input[1] % 8) for each in nearby} == {
        ("channels_first", (0, 0), 3)
    }
    assert {"bf16", "fp32"} < {each.dtype for each in nearby}
    assert max(each.input for each in nearby) == (32, 259, 21, 21)


def test_nearby_attention_keeps_one_query_and_the_last_tile():
    cases = nearby_cases([parse_case("sdpa_bwd q=1x2x1x64 kv=1x1x64x64 dtype=bf16")], [], "graph")
    assert {(each.q[2], each.kv[2]) for each in cases} == {(1, 64), (1, 576), (1, 2112)}
