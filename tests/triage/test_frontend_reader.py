"""Exported files under the real cudnn_frontend_Errata.h, which takes its shapes from a real cuDNN."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sweep.backends.cudnn.install import _pip
from sweep.errors import CannotRun
from sweep.ops.one_line import parse_case
from sweep.triage.errata.file import file_text
from sweep.triage.errata.pytorch import built_in_rules
from tests.backends.cudnn.test_headers import CUDA_TYPES
from tests.real_cudnn import RELEASES, real_cudnns  # noqa: F401
from tests.triage.drawn_rows import costed, drawn_rows, exported, identity

FRONTEND = "nvidia-cudnn-frontend==1.35.1"


def _lacking(cause):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(cause)


@pytest.fixture(scope="module")
def reader(tmp_path_factory, real_cudnns):  # noqa: F811
    work = tmp_path_factory.mktemp("frontend")
    if not (compiler := shutil.which("c++")):
        _lacking("needs a C++ compiler")
    try:
        _pip(
            f"download {FRONTEND}", "download", "--no-deps", "--only-binary=:all:", f"--dest={work}", FRONTEND
        )
    except CannotRun as error:
        _lacking(str(error))
    (include := work / "include").mkdir()
    with zipfile.ZipFile(next(work.glob("*.whl"))) as wheel:
        wheel.extract("include/cudnn_frontend_Errata.h", work)
        wheel.extract("include/cudnn_frontend/thirdparty/nlohmann/json.hpp", work)
    (include / "cudnn_frontend_Logging.h").write_text("")
    (include / "cuda_types.h").write_text(CUDA_TYPES)
    for name in ("cuda_runtime.h", "cuda_runtime_api.h", "library_types.h"):
        (include / name).write_text('#include "cuda_types.h"\n')
    cudnn = real_cudnns[RELEASES[-1]].library.parents[1] / "include"
    source, built = Path(__file__).with_name("frontend_reader.cpp"), work / "reader.so"
    flags = ["-std=c++17", "-w", "-shared", "-fPIC", f"-I{include}", f"-I{cudnn}"]
    subprocess.run([compiler, *flags, source, "-o", built], check=True)
    return built


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("for_pytorch", [False, True])
def test_it_blocks_each_finding_and_what_the_cost_says(release, for_pytorch, reader, request, tmp_path):
    library = request.getfixturevalue("real_cudnns")[release].library
    questions, findings, costs, texts = [], [], [], ""
    for seed in range(20):
        rows = drawn_rows(seed)
        how = ("pytorch", built_in_rules(None)[0]) if for_pytorch else ()
        made = exported(rows, *how, narrow=seed % 5 > 0)
        said_blocked = costed(made.cost.rules)
        (file := tmp_path / f"{seed}.json").write_text(text := file_text(made, 'a "comment"'))
        texts += text
        for row in rows:
            questions.append(
                [str(file), row["case_spec"], row["plan"], row["cudnn_version_number"], not for_pytorch]
            )
            findings.append(row["status"] == "wrong")
            costs.append(identity(row) in said_blocked)
    command = [sys.executable, "-m", "tests.triage.frontend_reader", reader, library]
    lines = "\n".join(map(json.dumps, questions))
    said = subprocess.check_output(command, input=lines, text=True, cwd=Path(__file__).parents[2])
    blocked = [json.loads(line) for line in said.splitlines()]
    for question, is_finding, is_costed, is_blocked in zip(questions, findings, costs, blocked, strict=True):
        assert is_finding <= is_blocked <= is_costed, question
        # With groups, the cost also counts what only our own reader blocks.
        assert is_blocked == is_costed or (not for_pytorch and parse_case(question[1]).groups > 1), question
    assert 0 < sum(findings) < sum(blocked) < len(blocked)
    assert '"knob"' in texts
    assert ('"input_shape"' in texts) == ('"filter_shape"' in texts) == (not for_pytorch)
