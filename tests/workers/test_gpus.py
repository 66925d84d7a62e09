"""Against a stand-in for NVML that fails as it does in a MIG container, on a DGX Spark or on a sick node."""

from types import SimpleNamespace

import pynvml
import pytest

from sweep.jobs.doctor import resources
from sweep.workers import gpus
from sweep.workers.gpus import DisturbanceWatch, Gpu, local_gpus

UNSUPPORTED = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
FORBIDDEN = pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
LOST = pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
NOT_FOUND = pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
POWER_CAP = 0x04


def card(uuid, **answers):
    """What each `nvmlDeviceGet...` answers or raises."""
    return {
        "Name": "H100",
        "UUID": uuid,
        "MemoryInfo": SimpleNamespace(total=80 << 30, free=1 << 30),
        "ComputeMode": pynvml.NVML_COMPUTEMODE_DEFAULT,
        "CurrentClocksThrottleReasons": 0,
        "ComputeRunningProcesses": [],
        "DeviceHandleFromMigDeviceHandle": pynvml.NVMLError(pynvml.NVML_ERROR_INVALID_ARGUMENT),
    } | answers


def slice_of(parent, uuid, **answers):
    refused = dict.fromkeys(("ComputeMode", "CurrentClocksThrottleReasons"), UNSUPPORTED)
    own = {"Name": "H100 MIG 1g.10gb", "MemoryInfo": SimpleNamespace(total=10 << 30, free=1 << 30)}
    return card(uuid, DeviceHandleFromMigDeviceHandle=parent, **refused, **own, **answers)


def given(answer):
    if isinstance(answer, Exception):
        raise answer
    return answer


@pytest.fixture
def machine(monkeypatch):
    def make(*cards, slices=(), visible=None):
        by_uuid = {str(each["UUID"]): each for each in (*cards, *slices) if isinstance(each, dict)}
        for query in card(""):
            monkeypatch.setattr(pynvml, f"nvmlDeviceGet{query}", lambda one, query=query: given(one[query]))
        monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: len(cards))
        monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByIndex", lambda index: given(cards[index]))
        monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", lambda id: given(by_uuid.get(id, NOT_FOUND)))
        for module in (gpus, resources):
            monkeypatch.setattr(module, "driver_version", lambda: "580.65.06")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return make


@pytest.mark.parametrize("error", [UNSUPPORTED, FORBIDDEN])
@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("MemoryInfo", "GPU 0: H100, GPU-a"),
        ("ComputeMode", "GPU 0: H100, 80 GiB, GPU-a"),
        ("Name", "GPU 0: 80 GiB, GPU-a"),
        ("UUID", "GPU 0: H100, 80 GiB"),
    ],
)
def test_a_gpu_counts_though_one_query_is_refused(machine, query, told, error):
    machine(card("GPU-a", **{query: error}), visible="0,GPU-b")
    assert not gpus.lacks_gpu("cudnn")
    assert [checkup.text for checkup in resources._check_gpus()][1:] == [told]


@pytest.mark.parametrize("unusable", [FORBIDDEN, LOST, card("GPU-a", MemoryInfo=LOST)])
def test_a_gpu_that_cannot_be_opened_has_no_number_as_in_cuda(machine, unusable):
    machine(unusable, card("GPU-b"), visible="0")
    assert local_gpus() == [Gpu(0, "H100", "GPU-b", 80 << 30, False)]


def test_a_driver_that_cannot_count_its_gpus_has_none(machine, monkeypatch):
    machine(card("GPU-a"))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: given(LOST))
    assert local_gpus() == []


@pytest.mark.parametrize(
    ("visible", "uuids"),
    [
        (None, ["GPU-aa", "GPU-bb"]),
        ("", []),
        ("1, 0", ["GPU-bb", "GPU-aa"]),
        ("GPU-b", ["GPU-bb"]),
        ("MIG-cc", ["MIG-cc"]),
        ("MIG-c", ["GPU-aa"]),  # CUDA takes the start of a UUID, which NVML cannot look up.
    ],
)
def test_cuda_visible_devices_picks_gpus_or_a_slice(machine, visible, uuids):
    parent = card("GPU-bb", MemoryInfo=FORBIDDEN)
    machine(card("GPU-aa"), parent, slices=[slice_of(parent, "MIG-cc")], visible=visible)
    assert [gpu.uuid for gpu in local_gpus()] == uuids


def test_a_refused_query_hides_no_other_disturbance(machine):
    machine(card("GPU-a", CurrentClocksThrottleReasons=UNSUPPORTED, ComputeRunningProcesses=[1, 2]))
    assert DisturbanceWatch("GPU-a").disturbances(1, at_once=True) == ("shared_gpu",)


def test_a_slice_is_throttled_with_its_gpu_and_not_shared_with_other_slices(machine):
    parent = card("GPU-a", CurrentClocksThrottleReasons=POWER_CAP, ComputeRunningProcesses=[1, 2])
    machine(parent, slices=[slice_of(parent, "MIG-b", ComputeRunningProcesses=[1])])
    assert DisturbanceWatch("MIG-b").disturbances(1, at_once=True) == ("throttled",)
