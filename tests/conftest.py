import os
import shutil

import pytest

from sweep.measure.devices.host import HostDevice
from sweep.workers.gpus import local_gpus
from tests.cluster.driving import scene  # noqa: F401
from tests.measure.cuda.emulation import EmulatedDevice


@pytest.fixture(scope="session", autouse=True)
def without_pandas(tmp_path_factory):
    """Programs that tests start lack it, as a plain install does. PyArrow would import it in every one."""
    folder = tmp_path_factory.mktemp("hidden")
    (folder / "pandas.py").write_text("raise ModuleNotFoundError('no pandas', name='pandas')\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session", params=["host", "emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, tmp_path_factory):
    """NumPy, the CUDA kernels on the CPU, and the CUDA kernels on a GPU."""
    if request.param == "host":
        return HostDevice()
    if request.param == "emulated":
        if not shutil.which("g++"):
            pytest.skip("needs g++")
        return EmulatedDevice(tmp_path_factory.mktemp("kernels"))
    from sweep.measure.devices.cuda.device import CudaDevice

    return CudaDevice()


def pytest_collection_modifyitems(items):
    # Files that run whole sweeps take longest, and then those that start workers or build a wheel.
    # They go first, so that none is left to run alone at the end.
    with_sweeps = {item.path for item in items if "scene" in item.fixturenames}
    slow = {item.path for item in items if item.nodeid.startswith(("tests/workers/", "tests/test_wheel"))}
    items.sort(key=lambda item: (item.path not in with_sweeps, item.path not in slow))
    marked = [item for item in items if item.get_closest_marker("gpu")]
    if marked and not local_gpus():
        for item in marked:
            item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU"))
