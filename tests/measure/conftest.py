import shutil

import pytest

from sweep.measure.host_device import HostDevice
from tests.measure.cuda.emulation import EmulatedDevice, compile_kernels


@pytest.fixture(scope="session", params=["host", "emulated", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, tmp_path_factory):
    """NumPy, the CUDA kernels on the CPU, and the CUDA kernels on a GPU."""
    if request.param == "host":
        return HostDevice()
    if request.param == "emulated":
        if not shutil.which("g++"):
            pytest.skip("needs g++")
        return EmulatedDevice(compile_kernels(tmp_path_factory.mktemp("kernels")))
    from sweep.measure.cuda.device import CudaDevice

    return CudaDevice()
