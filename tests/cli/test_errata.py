import json
from dataclasses import replace
from datetime import UTC, datetime

from sweep.cli.main import exit_code
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.readers.errata import read_errata
from sweep.rows.row import RowContext, make_row
from sweep.workers.group import WorkerGroup
from tests.made_rows import made_row, write_run
from tests.triage.commands import FAULTY, run
from tests.triage.planted import BACKEND

HEALTHY = "fwd input=1x2x4x4 filter=2x2x1x1"


def swept(group, options):
    rows = []
    for index, (label, origin) in enumerate(zip(group.labels, group.origins, strict=True)):
        context = RowContext("run", "graph", label, origin, datetime.now(UTC), 0, "engines")
        for entry in map(parse_entry, (FAULTY, HEALTHY)):
            outcomes = group.supervisor(index).measure(Task(entry, "graph", timed=False, options=options))
            rows += [make_row(entry, context, outcome) for outcome in outcomes]
    return rows


def test_a_sweep_under_narrow_rules_has_no_finding_and_every_healthy_plan(tmp_path, capsys):
    options = Options(plans="engines")
    with WorkerGroup(BACKEND, ["9.10.0", "9.19.0"], options) as group:
        write_run(tmp_path, "night", before := swept(group, options))
        code, out, err = run(capsys, "errata", "night", "--results", tmp_path, "--narrow")
        (file := tmp_path / "errata.json").write_text(out)
        after = swept(group, replace(options, errata=read_errata(str(file))))
    assert {row["status"] for row in before} == {"passed", "wrong", "out_of_bounds"}
    assert [row["status"] for row in after] == [
        r["status"] if r["status"] == "passed" else "blocked" for r in before
    ]
    assert code == 0
    assert "fwd-eng2 (9.19.0, filter 4x6x3x3): blocks 1 wrong, and 0 that passed" in err
    assert err.count("OPEN") == 1 and "nothing shows that the fault needs filter 4x6x3x3" in err
    assert "fwd-eng4 (9.10.0 to before 9.19.1, the whole engine): blocks 4 out_of_bounds" in err


def test_for_pytorch_there_are_no_shapes_and_its_own_rules_come_along_at_their_cost(tmp_path, capsys):
    rows = [
        made_row(FAULTY, plan="eng2", status="wrong", is_default=False),
        made_row(HEALTHY, plan="eng2"),
        made_row(HEALTHY, plan="eng3", is_default=False, heuristic_rank=1, time_us=125.0),
        made_row(1, plan="eng23"),
    ]
    write_run(tmp_path, "night", rows)
    code, out, err = run(capsys, "errata", "night", "--results", tmp_path, "--for", "pytorch")
    rules = json.loads(out)["rules"]
    assert [(rule["operation"], rule["engine"], rule["cudnn_version_end"]) for rule in rules[:3]] == [
        ("ConvFwd", 2, 91901),
        ("ConvFwd", 23, 91500),
        ("ConvBwdData", 23, -1),
    ]
    assert (code, '_shape"' in out) == (0, False)
    assert "Healthy plans also blocked: 2. Default plans that change: 2." in err
    assert "takes 125 us in all, not 100 us; at worst 1.250×" in err
    assert "For 1 of them the run timed no successor" in err


def test_each_gpu_model_gets_its_own_file(tmp_path, capsys):
    write_run(tmp_path, "night", [made_row(status="wrong"), made_row(gpu_name="../A100")])
    verb = "errata", "night", "--results", tmp_path
    code, out, err = run(capsys, *verb)
    assert (code, out, "--gpu NAME" in err) == (2, "", True)
    assert len(json.loads(run(capsys, *verb, "--gpu", "h100")[1])["rules"]) == 1
    assert run(capsys, *verb, "--gpu", "B200")[0] == 2
    assert run(capsys, *verb, "--folder", tmp_path / "out")[:2] == (0, "")
    files = {file.name: len(read_errata(str(file))) for file in (tmp_path / "out").iterdir()}
    assert files == {"errata-a100.json": 0, "errata-nvidia-h100-80gb-hbm3.json": 1}


def test_findings_that_no_rule_can_block_are_told(tmp_path, capsys):
    fused = made_row(f"{HEALTHY} fusion=relu", status="wrong")
    write_run(
        tmp_path,
        "night",
        [fused, made_row(plan="algo1", status="wrong"), made_row(plan="none", status="crashed")],
    )
    code, out, err = run(capsys, "errata", "night", "--results", tmp_path)
    assert (code, json.loads(out)["rules"], err.count("Not blocked: 1 finding")) == (1, [], 3)


def test_the_cpu_backends_findings_make_no_rules_for_cudnn(tmp_path, capsys):
    write_run(tmp_path, "laptop", [made_row(0, status="wrong", backend="cpu")])
    assert exit_code(["errata", "laptop", "--results", str(tmp_path)]) == 2
    assert "cpu backend" in capsys.readouterr().err
