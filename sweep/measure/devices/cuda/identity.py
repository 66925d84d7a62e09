"""The UUID of the first visible GPU, as NVML and nvidia-smi write it."""

import uuid
from ctypes import byref, c_int, create_string_buffer

from sweep.errors import CannotRun
from sweep.measure.devices.cuda.driver import driver_library


def device_uuid(name: str) -> str:
    """From the driver, since CuPy cuts it at its first zero byte. `name` tells a MIG slice from a GPU."""
    driver, device, raw = driver_library(), c_int(), create_string_buffer(16)
    if status := driver.cuDeviceGet(byref(device), 0) or driver.cuDeviceGetUuid_v2(raw, device):
        raise CannotRun(f"cannot read the GPU's UUID: the driver gives error {status}")
    return f"{'MIG' if 'MIG' in name.split() else 'GPU'}-{uuid.UUID(bytes=raw.raw)}"
