"""The binding against real libraries, each in a process of its own. None of it needs a GPU."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sweep.backends.cudnn.companions import load_companions
from sweep.backends.cudnn.install import numbers
from sweep.backends.cudnn.library import Library
from sweep.backends.protocol import Failed
from sweep.errors import CannotRun, UserError
from sweep.ops.one_line import parse_case

PRELUDE = """
import ctypes, json, sys
from sweep.ops.conv.cudnn import legacy_descriptors as legacy
from sweep.backends.cudnn.library import Library
from sweep.ops.conv.cudnn.problem import at_least_2d
from sweep.ops.one_line import parse_case

def failure(action):
    try:
        action()
    except Exception as error:
        return f"{type(error).__name__}: {error}"

library = Library(sys.argv[1])
given = json.load(sys.stdin)
"""


def ask(cudnn, code, given=None, **env):
    """The `answer` that `code` computes with `library` loaded."""
    command = [sys.executable, "-c", f"{PRELUDE}{code}\nprint(json.dumps(answer))", cudnn.library]
    return json.loads(
        subprocess.check_output(command, input=json.dumps(given), text=True, env=os.environ | env)
    )


def random_cases(count):
    pick = random.Random(0)
    while count:
        rank, groups = pick.randint(1, 3), pick.choice([1, 1, 2, 5])
        per_group, outputs = pick.randint(1, 4), groups * pick.randint(1, 4)

        def axes(low, high, rank=rank):
            return "x".join(str(pick.randint(low, high)) for _ in range(rank))

        try:
            yield parse_case(
                f"fwd input={pick.randint(1, 3)}x{groups * per_group}x{axes(1, 20)} "
                f"filter={outputs}x{per_group}x{axes(1, 5)} "
                f"pad={axes(0, 6)} stride={axes(1, 4)} dilation={axes(1, 3)} "
                f"dtype={pick.choice(['fp16', 'bf16', 'fp32', 'fp64'])} "
                f"mode={pick.choice(['convolution', 'cross_correlation'])} "
                f"tensor_op={pick.choice(['true', 'false', 'default'])} "
                f"layout={pick.choice(['channels_first', 'channels_last'])}"
            )
            count -= 1
        except UserError:
            continue


def test_each_release_loads_only_its_own_parts_and_refuses_company(real_cudnn, real_cudnns):
    (other,) = set(real_cudnns.values()) - {real_cudnn}
    code = """
mapped = {line[line.find("/") : line.rfind("/")] for line in open("/proc/self/maps") if "/libcudnn" in line}
answer = library.version, sorted(mapped), failure(lambda: Library(given))
"""
    version, folders, second = ask(
        real_cudnn, code, str(other.library), LD_LIBRARY_PATH=str(other.library.parent)
    )
    assert version == real_cudnn.version
    assert folders == [str(real_cudnn.library.parent)]
    assert second.startswith("CannotRun") and "is loaded too" in second


@pytest.fixture
def newest(real_cudnns):
    return max(real_cudnns.values(), key=lambda each: numbers(each.version))


def test_a_system_copy_of_the_same_release_supplies_no_part(newest, tmp_path):
    parts = sorted(newest.library.parent.glob("libcudnn_*"))
    names = [f"{part.name.partition('.')[0]}.so.{newest.version}" for part in parts]
    for part, name in zip(parts, names, strict=True):
        # The largest are too slow to copy, so another library bears their names.
        shutil.copy(part if part.stat().st_size < 150e6 else newest.library, tmp_path / name)
    code = """
made = [legacy.LegacyDescriptor(library, kind) for kind in ("Tensor", "Convolution")]
opened = {name: ctypes.CDLL(name) for name in given}  # as cuDNN does once it has a GPU
library.require_alone()
graph = next(part for name, part in opened.items() if "graph" in name)
answer = library.version_number == graph.cudnnGetVersion()
"""
    assert ask(newest, code, names, LD_LIBRARY_PATH=str(tmp_path)) is True
    shutil.rmtree(tmp_path)


def without(function, cudnn, folder):
    """That release, as if it had dropped a function."""
    for part in cudnn.library.parent.glob("libcudnn_*"):
        (folder / part.name).symlink_to(part)
    name = function.encode() + b"\0"
    (library := folder / cudnn.library.name).write_bytes(
        cudnn.library.read_bytes().replace(name, name.upper())
    )
    return replace(cudnn, library=library)


def test_a_release_without_a_legacy_function_declines_only_what_needs_it(newest, tmp_path):
    code = """
from sweep.backends.cudnn.constants import Kind
from sweep.backends.cudnn.descriptor import Descriptor
library.require_whole(12)
case = parse_case("fwd input=1x4x8x8 filter=4x4x3x3")
answer = [
    failure(lambda: Descriptor(library, Kind.TENSOR_DESCRIPTOR)),
    failure(lambda: legacy.tensor(library, case, "x")),
    failure(lambda: legacy.convolution(library, case)),
]
"""
    answer = ask(without("cudnnSetConvolutionMathType", newest, tmp_path), code)
    assert answer == [None, None, f"Declined: cuDNN {newest.version} has no cudnnSetConvolutionMathType"]


def test_a_release_without_a_function_of_the_graph_api_is_refused(newest, tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        ask(without("cudnnBackendExecute", newest, tmp_path), "")
    assert re.search(r"CannotRun: cannot load cuDNN .* cudnnBackendExecute", capfd.readouterr().err)


def test_output_dims_are_cudnns(real_cudnn):
    cases = list(random_cases(300))
    code = """
answer = []
for case in map(at_least_2d, map(parse_case, given)):
    x, w, y = (legacy.tensor(library, case, role) for role in "xwy")
    dims = (ctypes.c_int * len(case.input))()
    convolution = legacy.convolution(library, case)
    ask = ctypes.CDLL(library.path).cudnnGetConvolutionNdForwardOutputDim
    assert not ask(convolution, x, w, len(dims), dims)
    answer.append(list(dims))
"""
    ours = [[*case.output[:2], *[1] * (len(case.pad) == 1), *case.output[2:]] for case in cases]
    assert ask(real_cudnn, code, [case.spec for case in cases]) == ours


def test_a_refusal_is_told_by_the_name_of_its_status(real_cudnn):
    code = """
made = legacy.LegacyDescriptor(library, "Convolution")
answer = failure(lambda: library.call("cudnnSetConvolutionGroupCount", made, -1))
"""
    assert ask(real_cudnn, code).startswith("Declined: cudnnSetConvolutionGroupCount: CUDNN_STATUS_BAD_PARAM")


@pytest.mark.parametrize("content", [b"", b"not a library"])
def test_a_file_that_will_not_load_is_named(tmp_path, content):
    (path := tmp_path / "libcudnn.so.9").write_bytes(content)
    with pytest.raises(CannotRun, match=f"cannot load cuDNN from {path}"):
        Library(path)


@pytest.mark.parametrize(
    ("function", "kinds"),
    [
        (
            "cudnnBackendFinalize",
            {1002: "CannotRun", 1008: "CannotRun", 3005: "CannotRun", 3006: "CannotRun"},
        ),
        ("cudnnBackendFinalize", {3008: "CannotRun", 3009: "CannotRun", 2010: "OwnFault", 4001: "Failed"}),
        ("cudnnBackendFinalize", {2000: "Declined", 3000: "Declined", 3007: "Declined", 3012: "Declined"}),
        ("cudnnBackendExecute", {2000: "Failed", 2003: "Failed", 3000: "Declined", 3012: "Failed"}),
        ("cudnnConvolutionForward", {2000: "Failed", 2003: "Declined", 3012: "Failed", 3008: "CannotRun"}),
    ],
)
def test_a_status_is_a_refusal_a_failure_or_a_broken_install(newest, function, kinds):
    code = """
answer = []
for status in given[1]:
    library.functions[given[0]] = lambda: status
    answer.append(failure(lambda: library.call(given[0])).partition(":")[0])
"""
    assert ask(newest, code, [function, list(kinds)]) == list(kinds.values())


def test_a_build_for_another_cuda_is_refused(real_cudnn):
    assert "is built for CUDA 12, and CuPy for CUDA 13" in ask(
        real_cudnn, "answer = failure(lambda: library.require_whole(13))"
    )


def test_an_install_that_lacks_a_part_is_refused(newest, tmp_path):
    code = "answer = failure(lambda: library.require_whole(12))"
    assert ask(newest, code) is None
    for file in newest.library.parent.glob("libcudnn*"):
        if file == newest.library:
            shutil.copy(file, tmp_path)
        elif "runtime_compiled" not in file.name:
            (tmp_path / file.name).symlink_to(file)
    lacking = replace(newest, library=tmp_path / newest.library.name)
    assert "is incomplete: libcudnn_engines_runtime_compiled is missing" in ask(lacking, code)


def test_a_missing_companion_is_named(monkeypatch):
    finder = SimpleNamespace(DynamicLibNotFoundError=KeyError, load_nvidia_dynamic_lib={}.__getitem__)
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", finder)
    with pytest.raises(CannotRun, match=r"cuDNN needs nvrtc of CUDA 99: .*cu99 extra"):
        load_companions(99)


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("err 2 != CUDA_SUCCESS", MemoryError),
        ("err 2 != cudaSuccess", MemoryError),
        ("err 702 != CUDA_SUCCESS", Failed),
    ],
)
def test_a_launch_for_which_the_driver_has_no_memory_is_no_finding(reason, kind):
    status = "CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER"
    message = f"cudnnBackendExecute: {status} (5001): {reason} :: shimCuLaunchKernelEx(&config, func)"
    assert type(Library.exception_for(None, "cudnnBackendExecute", status, message)) is kind
