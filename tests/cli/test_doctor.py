import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from sweep.cli.main import exit_code
from sweep.errors import Exit
from sweep.jobs.doctor import resources
from sweep.jobs.doctor.checkups import MODULES, Grade
from sweep.jobs.doctor.resources import check_backend, check_store
from sweep.workers.gpus import Gpu
from sweep.workers.group import WorkerGroup
from tests.backends.cudnn.conftest import wheels  # noqa: F401
from tests.real_cudnn import real_cudnns  # noqa: F401
from tests.store.conftest import bucket, s3_endpoint  # noqa: F401

ROOT = Path(__file__).parents[2]


def graded(checkups, grade):
    return [checkup for checkup in checkups if checkup.grade is grade]


def doctor(folder, *flags, python=(), **variables):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT), *sys.path])}
    command = [sys.executable, *python, "-m", "sweep", "doctor", *flags]
    return subprocess.run(command, cwd=folder, env=environment | variables, capture_output=True, text=True)


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_it_knows_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(MODULES) == {Requirement(line).name for line in project["dependencies"]}


def test_without_a_gpu_it_says_so_and_tries_the_cpu_with_no_gpu_stack_in_its_process(tmp_path):
    done = doctor(tmp_path, python=["-X", "importtime"], CUDA_VISIBLE_DEVICES="", SWEEP_CACHE_DIR="cache")
    assert done.returncode == Exit.CANNOT_RUN
    assert "problem  no GPU" in done.stdout
    assert "ray.address=auto" in done.stdout
    assert "cpu API: passed" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sweep.workers.group" in imported
    assert not imported & {"ray", "cupy"}
    assert not list(tmp_path.iterdir())


def test_a_sound_machine_is_ready(tmp_path, capsys):
    assert exit_code(["doctor", "--backend", "cpu", "--results", str(tmp_path)]) == Exit.OK
    assert capsys.readouterr().out.endswith("Ready to sweep.\n")


def test_a_package_that_does_not_import_is_named_with_the_fix(tmp_path):
    (tmp_path / "numpy.py").write_text("raise ImportError('built for another Python')")
    done = doctor(tmp_path, PYTHONDONTWRITEBYTECODE="1")
    assert (done.returncode, done.stderr) == (Exit.CANNOT_RUN, "")
    assert "numpy does not import: built for another Python\n         fix: run scripts/setup" in done.stdout


@pytest.mark.parametrize(
    ("backend", "told"),
    [
        ("Wrong", ": wrong"),
        ("Crashing", ": crashed"),
        ("Declining", ": unsupported"),
        ("Unloadable", "there"),
    ],
)
def test_a_known_good_case_must_pass(backend, told):
    [checkup] = check_backend(f"tests.cli.algorithm_backends:{backend}", [])
    assert checkup.grade is Grade.PROBLEM
    assert told in checkup.text
    assert checkup.fix


def test_a_release_without_the_legacy_api_is_only_a_warning():
    [checkup] = check_backend("tests.cli.algorithm_backends:WithoutLegacy", [])
    assert checkup.grade is Grade.WARNING
    assert "graph API: passed" in checkup.text
    assert "has no cudnnCreateFilterDescriptor" in checkup.text


def test_a_store_that_cannot_be_made_is_a_problem(tmp_path):
    (tmp_path / "file").touch()
    checkup = check_store(str(tmp_path / "file/results"))
    assert checkup.grade is Grade.PROBLEM
    assert "results=DIR" in checkup.fix


def test_a_bucket_is_tried_and_left_empty(bucket):  # noqa: F811
    assert check_store(bucket.location).grade is Grade.OK
    assert not [entry for entry in bucket.volume.entries("").values() if entry.is_file]
    assert check_store(bucket.location.replace("s3://", "s3://no-such-")).grade is Grade.PROBLEM


@pytest.mark.usefixtures("no_gpu", "wheels")
def test_a_broken_cudnn_is_a_problem_only_if_a_sweep_would_use_it(tmp_path, monkeypatch):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "libcudnn.so.9.1.0").write_text("no library")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tmp_path}/first:{tmp_path}/second")
    checkups = [checkup for checkup in check_backend("cudnn", []) if checkup.text.startswith("cudnn=")]
    assert [checkup.grade for checkup in checkups] == [Grade.PROBLEM, Grade.WARNING]
    assert checkups[0].text.startswith(f"cudnn=system:\ncannot load cuDNN from {tmp_path}/first")
    assert checkups[1].text.startswith(f"cudnn={tmp_path}/second:")


@pytest.mark.usefixtures("no_gpu")
def test_real_libraries_load_without_a_gpu(real_cudnns):  # noqa: F811
    folders = [str(found.library.parent) for found in real_cudnns.values()]
    notes = [checkup.text for checkup in graded(check_backend("cudnn", folders), Grade.NOTE)]
    for folder, found in zip(folders, real_cudnns.values(), strict=True):
        assert f"cudnn={folder}: {found.version} loads from {found.library}" in notes


def test_a_driver_too_old_for_the_cuda_is_the_fix_when_a_worker_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "driver_version", lambda: "550.54.15")
    monkeypatch.setattr(resources, "local_gpus", lambda: [Gpu(0, "H100", "GPU-1", 80 << 30, False)])
    monkeypatch.setattr(resources, "ask_child", lambda code: "13")
    checkups = list(check_backend("cudnn", [str(tmp_path)]))
    assert "GPU 0: H100, 80 GiB, GPU-1" in [checkup.text for checkup in checkups]
    [problem] = graded(checkups, Grade.PROBLEM)
    assert problem.fix.startswith("CUDA 13 needs driver 580")


@pytest.mark.parametrize(
    ("backend", "version", "grade", "told"),
    [
        ("PlantedAttention", "9.19.0", Grade.OK, "passed (eng0"),
        ("PlantedAttention", "8.9.7", Grade.NOTE, "attention needs cuDNN 9"),
        ("WithoutFrontend", "9.19.0", Grade.WARNING, "cannot run: attention needs nvidia-cudnn-frontend"),
    ],
)
def test_with_a_gpu_it_tries_attention_and_only_warns_if_that_fails(
    backend, version, grade, told, monkeypatch
):
    planted = f"tests.triage.planted_attention:{backend}"
    monkeypatch.setattr(resources, "WorkerGroup", lambda _, *rest: WorkerGroup(planted, *rest))
    monkeypatch.setattr(resources, "driver_version", lambda: "580.65.06")
    monkeypatch.setattr(resources, "local_gpus", lambda: [Gpu(0, "H100", "GPU-1", 80 << 30, False)])
    monkeypatch.setattr(resources, "ask_child", lambda code: "13")
    *_, convolution, attention = check_backend("cudnn", [version])
    assert (convolution.grade, attention.grade, told in attention.text) == (Grade.OK, grade, True)


@pytest.mark.gpu
def test_with_a_gpu_a_worker_proves_its_cudnn_on_both_apis(tmp_path):
    done = doctor(tmp_path)
    assert done.returncode == Exit.OK, done.stdout
    assert "graph API: passed" in done.stdout
    assert "legacy API: passed" in done.stdout
    assert re.search(r"attention, through cudnn-frontend [\d.]+: passed", done.stdout)
