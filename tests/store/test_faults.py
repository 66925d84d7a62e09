from dataclasses import replace

from sweep.analysis.faults.evidence import Evidence, Investigated
from sweep.analysis.faults.records import remember, remembered
from sweep.analysis.faults.signature import Signature
from tests.made_rows import made_row, write_run


def test_an_investigation_is_kept_beside_the_runs_and_replaced_by_the_next(store):
    write_run(store, "night", [made_row()])
    signature = Signature("fwd", ("eng1",), ("kernel",), ("crashes",), (), ("1-D",), ("3fa1",))
    seen = "case", "eng1", "graph", "crashed", "died", "cuDNN 9.19.0", "H100", "CUDA 13.0", ("kernel",)
    evidence = Evidence(
        *seen, "forced", "case plan=eng1", None, {"9.19.0": "fails"}, (), left={"script": "late"}
    )
    record = Investigated(signature.name, ("night",), signature, evidence)
    assert remembered(store) == []
    for each in (record, replace(record, evidence=replace(evidence, left={}, script_failure="FAILED"))):
        remember(store, each)
        assert remembered(store) == [each]
    assert (store.run_ids(), len(store.read()), store.warnings) == (["night"], 1, [])
