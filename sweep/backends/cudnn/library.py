"""One loaded cuDNN: its functions, its status codes as exceptions, and proof of which one it is."""

import ctypes
import functools
import itertools
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from sweep.backends.cudnn.alias import add_alias
from sweep.backends.protocol import Declined, Failed
from sweep.errors import CannotRun, OwnFault

OLDEST = 8900


class AlgoPerf(ctypes.Structure):
    """`cudnnConvolutionFwdAlgoPerf_t` and its two twins."""

    _fields_ = (
        ("algo", c_int),
        ("status", c_int),
        ("time", c_float),
        ("memory", c_size_t),
        ("determinism", c_int),
        ("mathType", c_int),
        ("reserved", c_int * 3),
    )


_P, _INTS = c_void_p, POINTER(c_int)
_ALGORITHMS = (*[_P] * 5, c_int, _INTS, POINTER(AlgoPerf))
_WORKSPACE = (*[_P] * 5, c_int, POINTER(c_size_t))
_CONVOLVE = (*[_P] * 7, c_int, _P, c_size_t, _P, _P, _P)
_LEGACY_KINDS = ("Tensor", "Filter", "Convolution", "Activation", "OpTensor")
_PASSES = ("Forward", "BackwardData", "BackwardFilter")

_ESSENTIAL: dict[str, tuple[Any, ...]] = {
    "cudnnCreate": (POINTER(_P),),
    "cudnnSetStream": (_P, _P),
    "cudnnBackendCreateDescriptor": (c_int, POINTER(_P)),
    "cudnnBackendDestroyDescriptor": (_P,),
    "cudnnBackendSetAttribute": (_P, c_int, c_int, c_int64, _P),
    "cudnnBackendGetAttribute": (_P, c_int, c_int, c_int64, POINTER(c_int64), _P),
    "cudnnBackendFinalize": (_P,),
    "cudnnBackendExecute": (_P, _P, _P),
}
_LEGACY: dict[str, tuple[Any, ...]] = {
    **{f"cudnnCreate{kind}Descriptor": (POINTER(_P),) for kind in _LEGACY_KINDS},
    **{f"cudnnDestroy{kind}Descriptor": (_P,) for kind in _LEGACY_KINDS},
    "cudnnSetTensorNdDescriptor": (_P, c_int, c_int, _INTS, _INTS),
    "cudnnSetTensorNdDescriptorEx": (_P, c_int, c_int, c_int, _INTS),
    "cudnnSetOpTensorDescriptor": (_P, c_int, c_int, c_int),
    "cudnnOpTensor": (_P,) * 11,
    "cudnnSetActivationDescriptorSwishBeta": (_P, c_double),
    "cudnnSetFilterNdDescriptor": (_P, c_int, c_int, c_int, _INTS),
    "cudnnSetConvolutionNdDescriptor": (_P, c_int, _INTS, _INTS, _INTS, c_int, c_int),
    "cudnnSetConvolutionGroupCount": (_P, c_int),
    "cudnnSetConvolutionMathType": (_P, c_int),
    "cudnnSetActivationDescriptor": (_P, c_int, c_int, c_double),
    **{f"cudnnGetConvolution{name}Algorithm_v7": _ALGORITHMS for name in _PASSES},
    **{f"cudnnGetConvolution{name}WorkspaceSize": _WORKSPACE for name in _PASSES},
    **{f"cudnnConvolution{name}": _CONVOLVE for name in _PASSES},
    "cudnnConvolutionBiasActivationForward": (*[_P] * 7, c_int, _P, c_size_t, *[_P] * 8),
    "cudnnAddTensor": (_P,) * 7,
    "cudnnActivationForward": (_P,) * 8,
}
"""NVIDIA has deprecated most of these. A release that lacks one declines only what needs it."""
SIGNATURES = _ESSENTIAL | _LEGACY
"""Argument types of the functions that return a status."""
_BRIEF = ("cudnnBackendCreateDescriptor", "cudnnBackendDestroyDescriptor", "cudnnBackendSetAttribute")
"""These keep the GIL: handing it among the threads that build plans costs more than they do."""

_LAUNCHES = ("cudnnBackendExecute", *(f"cudnnConvolution{name}" for name in _PASSES))

# Status codes were renumbered in cuDNN 9; their names were not.
_DECLINES = ("STATUS_NOT_SUPPORTED", "STATUS_BAD_PARAM", "STATUS_ARCH_MISMATCH", "STATUS_INVALID_VALUE")
_NO_MEMORY = ("ALLOC_FAILED", "ALLOCATION_FAILED")
_CUDA_NO_MEMORY = "err 2 != "
"""How cuDNN's reason quotes CUDA's out-of-memory code, when the driver finds no room to launch a kernel."""
_BROKEN_INSTALL = {
    "INCOMPATIBLE_CUDA_DRIVER": "the NVIDIA driver is too old for it",
    "INCOMPATIBLE_CUDART": "the CUDA runtime does not suit it",
    "RUNTIME_PREREQUISITE_MISSING": "a library that it needs, such as NVRTC or cuBLASLt, is missing",
    "SUBLIBRARY_UNAVAILABLE": "one of its parts is missing",
    "SUBLIBRARY_LOADING_FAILED": "one of its parts does not load",
    "SUBLIBRARY_VERSION_MISMATCH": "its parts are of different releases",
    "STATUS_VERSION_MISMATCH": "its parts are of different releases",
}
_MISUSE = ("ATTRIBUTE_TYPE", "DESCRIPTOR_TYPE", "DUPLICATED_ENTRIES")
"""Kinds of BAD_PARAM that no case and no plan can cause, but only a mistake in this binding."""
_PARTS = {
    8: ("ops_infer", "ops_train", "cnn_infer", "cnn_train"),
    9: ("graph", "ops", "cnn", "engines_precompiled", "engines_runtime_compiled", "heuristic"),
}
_LOAD_ORDER = ("graph", "ops_infer", "ops", "cnn_infer", "cnn", "engines", "heuristic")
"""Each part comes after those that it links to."""


def version_text(number: int) -> str:
    major, rest = divmod(number, 10_000 if number >= 90_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


class Library:
    def __init__(self, path: Path) -> None:
        self.path = Path(path).resolve()
        try:
            self._load_parts()
            self._dll = ctypes.CDLL(str(self.path))
            self._dll.cudnnGetVersion.restype = c_size_t
            self._dll.cudnnGetErrorString.restype = c_char_p
            self._dll.cudnnGetCudartVersion.restype = c_size_t
            self.version_number: int = self._dll.cudnnGetVersion()
            self.version = version_text(self.version_number)
            self.cuda_major: int = self._dll.cudnnGetCudartVersion() // 1000
            if self.version_number < OLDEST:
                raise CannotRun(f"{path} is cuDNN {self.version}; the oldest that works is 8.9")
            self.functions: dict[str, Callable[..., int]] = {}
            holding = ctypes.PyDLL(str(self.path))
            for name, arguments in SIGNATURES.items():
                if name in _LEGACY and not hasattr(self._dll, name):
                    self.functions[name] = functools.partial(self._decline, name)
                    continue
                function = self.functions[name] = getattr(holding if name in _BRIEF else self._dll, name)
                function.argtypes = arguments
        except (OSError, AttributeError) as error:
            raise CannotRun(f"cannot load cuDNN from {path}: {error}") from error
        self.require_alone()

    def _load_parts(self) -> None:
        """cuDNN opens its parts by name, and LD_LIBRARY_PATH could hand it those of another copy."""
        major = self.path.name.partition(".so.")[2].partition(".")[0]
        release, order = None, list(_LOAD_ORDER)
        if (graph := self.path.with_name(f"libcudnn_graph.so.{major}")).exists():
            # cuDNN 9 first asks for libcudnn_ops.so.9.29.0, say, which no wheel has and a system may have.
            release = version_text(ctypes.CDLL(str(graph)).cudnnGetVersion())
            order.append("")  # then every other part
        found = (sorted(self.path.parent.glob(f"libcudnn_{part}*.so.{major}")) for part in order)
        for file in dict.fromkeys(itertools.chain(*found)):
            try:
                ctypes.CDLL(str(file))
            except OSError:
                continue  # Some parts are optional. For one that is needed, cuDNN reports the failure itself.
            if release:
                add_alias(file.name.removesuffix(major) + release, file)

    def _decline(self, function: str, *_: object) -> int:
        raise Declined(f"cuDNN {self.version} has no {function}")

    def require_alone(self) -> None:
        """Refuse a process that has mapped any piece of another cuDNN."""
        ours = {file.resolve() for file in self.path.parent.glob("libcudnn*")}
        for line in Path("/proc/self/maps").read_text().splitlines():
            if "/libcudnn" in line and (file := Path(line[line.index("/") :])) not in ours:
                raise CannotRun(f"asked for the cuDNN at {self.path}, but {file} is loaded too")

    def require_whole(self, cuda_major: int) -> None:
        """Refuse an install in which engines would vanish without a word."""
        where = f"cuDNN {self.version} in {self.path.parent}"
        if self.cuda_major != cuda_major:
            raise CannotRun(
                f"{where} is built for CUDA {self.cuda_major}, and CuPy for CUDA {cuda_major}. Name a "
                f"build for CUDA {cuda_major}: cudnn={self.version} installs one if this node has no other"
            )
        for part in _PARTS.get(int(self.version.partition(".")[0]), ()):
            if not (files := sorted(self.path.parent.glob(f"libcudnn_{part}.so.*"))):
                raise CannotRun(f"{where} is incomplete: libcudnn_{part} is missing")
            try:
                ctypes.CDLL(str(files[0]))
            except OSError as error:
                raise CannotRun(f"{where} is incomplete: {error}") from error

    def call(self, name: str, *arguments: object) -> None:
        if status := self.functions[name](*arguments):
            raise self._error(name, status)

    def _error(self, function: str, status: int) -> Exception:
        name = self._dll.cudnnGetErrorString(status).decode()
        return self.exception_for(function, name, f"{function}: {name} ({status}){self._reason()}")

    def exception_for(self, function: str, status: str, message: str) -> Exception:
        """`status` is any text that holds the name of one."""
        if cause := next((cause for word, cause in _BROKEN_INSTALL.items() if word in status), None):
            return CannotRun(f"cuDNN {self.version} in {self.path.parent} cannot work: {cause} ({message})")
        if any(word in status for word in _NO_MEMORY) or (
            "FAILED_CUDA" in status and _CUDA_NO_MEMORY in message
        ):
            return MemoryError(message)
        if function in _LAUNCHES:
            # Building the plan accepted all else. The legacy API first sees the addresses at the launch.
            is_unaligned = "MISALIGNED_POINTER" in status and function != "cudnnBackendExecute"
            declines = is_unaligned or ("NOT_SUPPORTED" in status and "BAD_LAUNCH_PARAM" not in status)
        elif any(word in status for word in _MISUSE):
            return OwnFault(message)
        else:
            declines = any(word in status for word in _DECLINES)
        return Declined(message) if declines else Failed(message)

    def _reason(self) -> str:
        if self.version_number < 90_000:
            return ""
        text = ctypes.create_string_buffer(400)
        self._dll.cudnnGetLastErrorString(text, c_size_t(len(text)))
        reason = " ".join(text.value.decode(errors="replace").split())
        return f": {reason}" if reason else ""
