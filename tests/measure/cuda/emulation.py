"""A device that runs the real CUDA kernels, compiled for the CPU."""

import ctypes
import functools
import re
import subprocess
from pathlib import Path

from sweep.measure.devices.cuda.kernels import Kernels, source_code
from sweep.measure.devices.host import HostDevice
from sweep.measure.devices.turns import Turns


@functools.cache
def compile_kernels(file, folder):
    code, library = (
        source_code(file, preludes=("types.cu",)),
        folder / f"{file.parent.parent.name}-{file.stem}.so",
    )
    if library.exists():  # Another process has compiled it.
        return ctypes.CDLL(str(library))
    names = re.findall(r'^(?:extern "C" .*?__launch_bounds__\(.*?\) |KERNEL\()(\w+)', code, re.M)
    entries = "".join(
        f'extern "C" int run_{name}(int b, const char* d, size_t n) {{ return emulate({name}, b, d, n); }}\n'
        for name in names
    )
    text = Path(__file__).with_suffix(".h").read_text() + code + entries
    flags = ["-std=c++17", "-O1", "-ffp-contract=off", "-shared", "-fPIC", "-x", "c++"]
    subprocess.run(["g++", *flags, "-", "-o", library], input=text, text=True, check=True)
    return ctypes.CDLL(str(library))


def _queued(function):
    return lambda device, *arguments: device.queue.add(functools.partial(function, device, *arguments))


class EmulatedDevice(Kernels, HostDevice):
    """Like a GPU's, its work waits in a queue until a result is needed."""

    guard_bytes = 256
    allocate = HostDevice.allocate
    upload, copy = _queued(HostDevice.upload), _queued(HostDevice.copy)

    def __init__(self, folder, turns=None):
        self._folder = folder
        super().__init__(turns or Turns())

    @_queued
    def fill(self, address, byte, size):
        ctypes.memset(address, byte, size)

    @_queued
    def download(self, address, into):
        into[:] = HostDevice.read(self, address, len(into))

    @_queued
    def launch(self, call):
        run = getattr(compile_kernels(call.file, self._folder), f"run_{call.kernel}")
        assert run(call.blocks, call.arguments, ctypes.c_size_t(len(call.arguments))) == 0

    def wait(self):
        pass

    def time(self, recording, warm_up, samples):
        return self.queued_result(lambda: HostDevice.time(self, recording, warm_up, samples)())
