"""Our kernels compile with the `cu12` extra's NVRTC for each generation of GPU. That takes no GPU."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sweep
from sweep.measure.devices.cuda.kernels import COMPILE_OPTIONS, source_code

GENERATIONS = {"Turing": 75, "Ampere": 80, "Ada": 89, "Hopper": 90, "Blackwell": 100, "Blackwell RTX": 120}
ADDED_BY_CUPY = ("-ftz=true", "--device-as-default-execution-space")
SOURCES = sorted(Path(sweep.__file__).parent.rglob("*.cu"))
WITH_KERNELS = [file for file in SOURCES if "__global__" in file.read_text()]


@pytest.fixture(scope="module")
def nvrtc(tmp_path_factory):
    """In a folder of its own, where it cannot be taken for the NVRTC of this environment's CUDA."""
    folder, pins = tmp_path_factory.mktemp("nvrtc"), Path(__file__).parents[3] / "constraints.txt"
    install = ["install", "--quiet", "--no-deps", f"--constraint={pins}", f"--target={folder}"]
    command = [sys.executable, "-m", "pip", *install, "nvidia-cuda-nvrtc-cu12"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"cannot install NVRTC: {done.stderr}")
    [library] = folder.rglob("libnvrtc.so.12")
    return ctypes.CDLL(str(library))


def errors_of(nvrtc, code, architecture):
    """None if it compiles to machine code."""
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    assert not nvrtc.nvrtcCreateProgram(ctypes.byref(program), code.encode(), b"kernels.cu", 0, None, None)
    options = [each.encode() for each in (*COMPILE_OPTIONS, *ADDED_BY_CUPY, f"-arch=sm_{architecture}")]
    status = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    has_code = not status and not nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size)) and size.value
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return None if has_code else f"status {status}: {log.value.decode()}"


def test_every_source_has_kernels_or_is_compiled_with_those_that_do():
    compiled = "".join(map(source_code, WITH_KERNELS))
    assert WITH_KERNELS
    assert [file for file in SOURCES if file.read_text() not in compiled] == []


@pytest.mark.parametrize("file", WITH_KERNELS, ids=lambda file: "/".join(file.parts[-3:]))
def test_the_kernels_compile_from_turing_to_blackwell(nvrtc, file):
    with ThreadPoolExecutor() as pool:
        errors = pool.map(lambda each: errors_of(nvrtc, source_code(file), each), GENERATIONS.values())
    assert dict(zip(GENERATIONS, errors, strict=True)) == dict.fromkeys(GENERATIONS)


def test_an_instruction_that_turing_lacks_is_caught(nvrtc):
    code = 'extern "C" __global__ void wait() { asm volatile("cp.async.wait_all;"); }'
    assert "sm_80" in errors_of(nvrtc, code, GENERATIONS["Turing"])
    assert errors_of(nvrtc, code, GENERATIONS["Ampere"]) is None
