"""What only a real driver can confirm. These hold on any GPU."""

import shutil
import subprocess
from pathlib import Path

import pytest

from sweep.backends.cudnn.locate import locate
from sweep.jobs.doctor.checkups import ask_child
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry
from sweep.workers.gpus import local_gpus
from sweep.workers.group import WorkerGroup, canary_for
from tests.workers.deadly import process_id

pytestmark = pytest.mark.gpu


def test_a_worker_names_its_gpu_as_nvml_and_nvidia_smi_do():
    with WorkerGroup("cudnn", [None], Options()) as group:
        uuid = group.origins[0].gpu_uuid
    assert uuid in [gpu.uuid for gpu in local_gpus()]
    assert f"(UUID: {uuid})" in subprocess.check_output(["nvidia-smi", "-L"], text=True)


def test_the_wheel_works_beside_a_system_copy_of_its_release(tmp_path, monkeypatch):
    major = ask_child("from sweep.backends.cudnn.backend import cuda_major; print(cuda_major())")
    wheel = locate("wheel", int(major))
    for file in wheel.library.parent.glob("libcudnn*"):
        copy = shutil.copy(file, tmp_path / f"{file.name.partition('.')[0]}.so.{wheel.version}")
        (tmp_path / file.name).symlink_to(copy)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    with WorkerGroup("cudnn", ["wheel"], Options()) as group:
        supervisor, canary = group.supervisor(0), canary_for(group.origins[0])
        attention = parse_entry("sdpa_bwd q=1x2x256x64 dtype=bf16")
        tasks = Task(canary, "graph"), Task(canary, "legacy"), Task(attention, "graph")
        assert [supervisor.measure(task)[0].status for task in tasks] == ["passed"] * 3
        mapped = Path(f"/proc/{supervisor.call(process_id)}/maps").read_text()
    assert f"{wheel.library.resolve().parent}/libcudnn" in mapped
    assert f"{tmp_path}/libcudnn" not in mapped
    shutil.rmtree(tmp_path)
