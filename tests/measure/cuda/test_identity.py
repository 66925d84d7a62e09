import ctypes
from types import SimpleNamespace

import pytest

from sweep.errors import CannotRun
from sweep.measure.devices.cuda import identity


def use_driver(monkeypatch, uuid, status=0):
    def get_uuid(into, device):
        ctypes.memmove(into, uuid, 16)
        return status

    driver = SimpleNamespace(cuDeviceGet=lambda *_: 0, cuDeviceGetUuid_v2=get_uuid)
    monkeypatch.setattr(identity, "driver_library", lambda: driver)


@pytest.mark.parametrize(("name", "kind"), [("NVIDIA GB10", "GPU"), ("NVIDIA H100 PCIe MIG 1g.10gb", "MIG")])
def test_a_uuid_goes_on_after_a_zero_byte(monkeypatch, name, kind):
    use_driver(monkeypatch, bytes.fromhex("0011ee00445566778899aabbccddee00"))
    assert identity.device_uuid(name) == f"{kind}-0011ee00-4455-6677-8899-aabbccddee00"


def test_a_driver_that_fails_gives_no_made_up_uuid(monkeypatch):
    use_driver(monkeypatch, bytes(16), status=999)
    with pytest.raises(CannotRun, match="UUID: the driver gives error 999"):
        identity.device_uuid("NVIDIA H100")
