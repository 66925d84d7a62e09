"""A CuPy and a libcudnn that work in host memory. `python fake_gpu.py SCRIPT FOLDER` runs a script on them.

The library's functions are real C function pointers with cuDNN's signatures, so that an argument of the
wrong width or in the wrong place shows. It works out the case from the descriptors alone. The text of its
file is a version, and then any fault to plant.
"""

import ctypes
import itertools
import json
import os
import runpy
import sys
import time
import traceback
import types
from ctypes import c_int, c_int64, c_void_p
from pathlib import Path

import numpy as np

from sweep.backends.cudnn.constants import (
    DATA_TYPES,
    MODES,
    Activation,
    Attr,
    DataType,
    Format,
    Kind,
    Pointwise,
    Type,
)
from sweep.backends.cudnn.library import SIGNATURES
from sweep.backends.host_memory import bits_at, raw_bytes
from sweep.measure.devices.sources import hash_of
from sweep.ops.conv.cpu.problem import IM2COL, CpuProblem, write
from sweep.ops.conv.fusion import side_roles
from sweep.ops.conv.layouts import layout_of
from sweep.ops.registry import make_case
from tests.triage.fake_frontend import FakeFrontend
from tests.triage.fake_stream import Stream, faults_of

WORKSPACE = 96
FIRST_HANDLE = 0x7F00_0000_0000
"""Beyond 32 bits, as real pointers are."""
STATUSES = {
    2000: b"CUDNN_STATUS_BAD_PARAM",
    3000: b"CUDNN_STATUS_NOT_SUPPORTED",
    5003: b"CUDNN_STATUS_EXECUTION_FAILED",
}
ELEMENTS = {
    **dict.fromkeys((Type.HANDLE, Type.VOID_PTR, Type.BACKEND_DESCRIPTOR), c_void_p),
    **{
        Type.BOOLEAN: ctypes.c_bool,
        Type.INT64: c_int64,
        Type.FLOAT: ctypes.c_float,
        Type.DOUBLE: ctypes.c_double,
    },
}
DTYPE_NAMES = {number: name for name, number in DATA_TYPES.items()}
MODE_NAMES = {number: name for name, number in MODES.items()}
STEP_NAMES = {
    **{Pointwise.MUL: "scale", Pointwise.RELU_FWD: "relu", Pointwise.SIGMOID_FWD: "sigmoid"},
    **{Pointwise.TANH_FWD: "tanh", Pointwise.SWISH_FWD: "silu", Pointwise.GELU_FWD: "gelu"},
}
LEGACY = {"Forward": ("fwd", "xwy"), "BackwardData": ("dgrad", "wyx"), "BackwardFilter": ("wgrad", "xyw")}


def in_elements(dims, lanes):
    return [dims[0], dims[1] * lanes, *dims[2:]]


class CUDARuntimeError(RuntimeError):
    pass


class FakeCudnn:
    def __init__(self, path):
        self._name = str(path)
        version, *self.faults = Path(path).read_text().split()
        self.objects, self.launches, self.is_broken, self._callbacks = {}, [], False, []
        self._export("cudnnGetVersion", (), lambda: int(version))
        self._export("cudnnGetCudartVersion", (), lambda: 13000)
        texts = {status: ctypes.create_string_buffer(text) for status, text in STATUSES.items()}
        self._export("cudnnGetErrorString", [c_int], lambda status: ctypes.addressof(texts[status]), c_void_p)
        for name, arguments in SIGNATURES.items():
            self._export(name, arguments, lambda *values, name=name: self._serve(name, *values))

    def _export(self, name, arguments, function, result=c_int):
        class Untyped(ctypes._CFuncPtr):  # as CDLL hands out
            _flags_, _restype_ = ctypes._FUNCFLAG_CDECL, c_int

        self._callbacks.append(ctypes.CFUNCTYPE(result, *arguments)(function))
        setattr(self, name, Untyped(ctypes.cast(self._callbacks[-1], c_void_p).value))

    def _serve(self, name, *arguments):
        try:
            return self._answer(name.removeprefix("cudnn"), *arguments) or 0
        except Exception:
            traceback.print_exc()
            return 2000

    def _answer(self, name, first, *rest):
        if "Create" in name:
            pointer = rest[0] if rest else first
            pointer[0] = FIRST_HANDLE + len(self.objects)
            self.objects[pointer[0]] = {"kind": Kind(first).name if rest else name}
            return 0
        own = self.objects[first]
        if name.startswith("Backend") and "Destroy" not in name:
            return getattr(self, f"_{name.removeprefix('Backend').lower()}")(own, *rest)
        if name.startswith("Set"):
            rank = next((a for a, b in itertools.pairwise(rest) if hasattr(b, "contents")), 0)
            own[name] = [value[:rank] if hasattr(value, "contents") else value for value in rest]
        elif name.endswith("WorkspaceSize"):
            assert all(pointer in self.objects for pointer in rest[:4])
            rest[-1][0] = WORKSPACE
        elif name.startswith("Convolution"):
            return self._legacy(name.removeprefix("Convolution"), *rest)
        return 0

    def _setattribute(self, own, attribute, kind, count, array):
        values = list((ELEMENTS.get(kind, c_int) * count).from_address(array))
        if kind in (Type.BACKEND_DESCRIPTOR, Type.HANDLE):
            values = [self.objects[value] for value in values]
            assert kind == Type.HANDLE or all(value["final"] for value in values)
        assert "final" not in own
        own[Attr(attribute).name] = values
        own.setdefault("types", {})[Attr(attribute).name] = Type(kind).name

    def _finalize(self, own):
        own["final"] = True
        return 3000 if own["kind"] == "ENGINE_DESCRIPTOR" and "declines" in self.faults else 0

    def _getattribute(self, own, attribute, kind, most, count, array):
        assert (attribute, kind, most, own["final"]) == (
            Attr.EXECUTION_PLAN_WORKSPACE_SIZE,
            Type.INT64,
            1,
            True,
        )
        count[0], c_int64.from_address(array).value = 1, WORKSPACE

    def _execute(self, _, plan, pack):
        plan, pack = self.objects[plan], self.objects[pack]
        at = dict(zip(pack["VARIANT_PACK_UNIQUE_IDS"], pack["VARIANT_PACK_DATA_POINTERS"], strict=True))
        [engine] = plan["EXECUTION_PLAN_ENGINE_CONFIG"][0]["ENGINECFG_ENGINE"]
        node, *steps = engine["ENGINE_OPERATION_GRAPH"][0]["OPERATIONGRAPH_OPS"]
        ports = {
            key.rpartition("_")[2]: value[0] for key, value in node.items() if key.startswith("OPERATION_")
        }
        function = "dgrad" if "DX" in ports else "wgrad" if "DW" in ports else "fwd"
        tensors, fusion = {role: ports.get(role.upper()) or ports[f"D{role.upper()}"] for role in "xwy"}, []
        alpha, beta, sides = ports["ALPHA"], ports["BETA"], []
        for step in steps:
            tensors["y"], [mode] = (
                step["OPERATION_POINTWISE_YDESC"][0],
                step["OPERATION_POINTWISE_PW_DESCRIPTOR"],
            )
            [side] = step.get("OPERATION_POINTWISE_BDESC", [None])
            [alpha], [weight] = (
                step.get(f"OPERATION_POINTWISE_ALPHA{n}", [v]) for n, v in ((1, alpha), (2, 1))
            )
            if weight != 1:
                beta = weight
            elif side and mode["POINTWISE_MODE"] == [Pointwise.ADD]:
                fusion.append(
                    "add" if side["TENSOR_DIMENSIONS"] == tensors["y"]["TENSOR_DIMENSIONS"] else "bias"
                )
            else:
                relus = {"relu6": "POINTWISE_RELU_UPPER_CLIP", "leakyrelu": "POINTWISE_RELU_LOWER_CLIP_SLOPE"}
                fusion.append(
                    next((k for k, v in relus.items() if v in mode), STEP_NAMES[mode["POINTWISE_MODE"][0]])
                )
            sides += [side] * bool(side and weight == 1)
        tensors |= zip(side_roles("_".join(fusion) or "none"), sides, strict=True)
        lanes = tensors["x"].get("TENSOR_VECTOR_COUNT", [1])[0]
        how = {key.removeprefix("CONVOLUTION_"): value for key, value in ports["DESC"].items()}
        x, w, y = (tensors[role] for role in "xwy")
        case = make_case(
            function=function,
            **{
                key: in_elements(each["TENSOR_DIMENSIONS"], lanes)
                for key, each in (("input", x), ("filter", w))
            },
            **(
                {"input_stride": x["TENSOR_STRIDES"], "output_stride": y["TENSOR_STRIDES"]}
                if lanes == 1
                else {}
            ),
            **{"pad": how["PRE_PADDINGS"], "pad_post": how["POST_PADDINGS"]},
            **{"stride": how["FILTER_STRIDES"], "dilation": how["DILATIONS"]},
            layout=f"channels_by_{lanes}"
            if lanes > 1
            else layout_of(tuple(w["TENSOR_DIMENSIONS"]), tuple(w["TENSOR_STRIDES"])) or "channels_first",
            mode=MODE_NAMES[how["CONV_MODE"][0]],
            dtype=DTYPE_NAMES[(x if function != "dgrad" else w)["TENSOR_DATA_TYPE"][0]],
            out_dtype=DTYPE_NAMES[{"fwd": y, "dgrad": x, "wgrad": w}[function]["TENSOR_DATA_TYPE"][0]],
            alpha=alpha,
            beta=beta,
            fusion="_".join(fusion) or "none",
        )
        addresses = {role: at[tensor["TENSOR_UNIQUE_ID"][0]] for role, tensor in tensors.items()}
        return self._run(case, addresses | {"workspace": pack["VARIANT_PACK_WORKSPACE"][0]}, plan)

    def _legacy(self, name, alpha, a, a_at, b, b_at, convolution, algo, workspace, size, beta, *rest):
        function, roles = LEGACY.get(name, LEGACY["Forward"])
        operands = dict(zip(roles, [(a, a_at), (b, b_at), rest[-2:]], strict=True))
        tensors = {role: self.objects[pointer] for role, (pointer, _) in operands.items()}
        dtype, format, _, filter = tensors["w"]["SetFilterNdDescriptor"]
        real = ctypes.c_double if dtype == DataType.DOUBLE else ctypes.c_float
        scales, fusion = [real.from_address(scale).value for scale in (alpha, beta)], ["none"]
        told = [name, tensors, self.objects[convolution], algo, size, scales]
        if len(rest) > 2:
            is_relu = self.objects[rest[4]]["SetActivationDescriptor"][0] == Activation.RELU
            has_residual = rest[1] != rest[-1]
            fusion = ["bias", *["add"] * has_residual, *["relu"] * is_relu]
            operands |= {"bias": rest[2:4]} | ({"residual": rest[:2]} if has_residual else {})
            told += [self.objects[pointer] for pointer in rest[0:5:2]]
        _, pad, stride, dilation, mode, _ = self.objects[convolution]["SetConvolutionNdDescriptor"]
        x, y = (tensors[role].get("SetTensorNdDescriptor") for role in "xy")
        if lanes := {DataType.INT8x4: 4, DataType.INT8x32: 32}.get(dtype):
            shapes = {"input": tensors["x"]["SetTensorNdDescriptorEx"][3], "layout": f"channels_by_{lanes}"}
        else:
            shapes = {"input": x[2], "input_stride": x[3], "output_stride": y[3]}
            shapes["layout"] = "channels_first" if format == Format.NCHW else "channels_last"
        case = make_case(
            **{"function": function, "filter": filter, **shapes},
            **{"pad": pad, "stride": stride, "dilation": dilation, "mode": MODE_NAMES[mode]},
            **{"alpha": scales[0], "beta": 0 if "add" in fusion else scales[1]},
            dtype="int8" if lanes else DTYPE_NAMES[dtype],
            out_dtype=DTYPE_NAMES[y[0]] if y else "int8",
            fusion="_".join(fusion),
        )
        return self._run(
            case, {role: at for role, (_, at) in operands.items()} | {"workspace": workspace}, told
        )

    def _run(self, case, at, told):
        [stream] = self.objects[FIRST_HANDLE].get("SetStream", [0])
        return Stream.enqueue(stream, lambda is_replay: self._work(case, at, told, is_replay))

    def _work(self, case, at, told, is_replay):
        inputs = [role for role in case.tensors if role != "prior"]
        hashes = {role: hash_of(bits_at(at[role], case.tensors[role])) for role in inputs}
        self.launches.append({"told": told, "data": hashes, "offsets": {r: at[r] % 256 for r in sorted(at)}})
        if log := os.environ.get("FAKE_CUDNN_LOG"):
            Path(log).write_text(json.dumps(self.launches))
        values = np.array(CpuProblem(case).build(IM2COL).compute(at))
        is_real = not np.array_equal(values, values.round())
        for fault in faults_of(self.faults, is_replay):
            self._plant(fault, case, at, values, is_real)
        if "unwritten" not in self.faults:
            write(case, at, values)
        return 5003 if "status" in self.faults else 0

    def _plant(self, fault, case, at, values, is_real):
        if fault == "wrong" or (fault == "flaky" and len(self.launches) == 7):
            values.flat[-1] += 1
        elif fault == "slightly":
            values.flat[0] += 2**-18
        elif fault == "imprecise" and is_real:
            values *= 1.01
        elif fault == "varies" and is_real:
            values *= 1 + len(self.launches) % 2 * np.float32(2**-23)
        elif fault == "reads_outside":
            values.flat[0] += (
                0 * raw_bytes(at[next(r for r in "xw" if r != case.result_role)] - 4, 4).view("f4")[0]
            )
        elif fault == "reads_workspace":
            values.flat[0] += 0 * raw_bytes(at["workspace"], 4).view("f4")[0]
        elif fault.startswith("writes:"):
            _, role, offset = fault.split(":")
            raw_bytes(at[role] + int(offset), 1)[0] ^= 1
        elif fault == "hangs":
            time.sleep(600)
        self.is_broken |= fault == "breaks"


class DeviceArray:
    def __init__(self, host):
        whole = np.empty(host.nbytes + 512, np.uint8)
        self._bytes = whole[-whole.ctypes.data % 512 :][: host.nbytes]
        self._bytes[...] = host
        self.data = types.SimpleNamespace(ptr=self._bytes.ctypes.data)

    def get(self):
        return self._bytes.copy()


def install():
    loaded = []

    def load(path):
        loaded.append(FakeCudnn(path))
        return loaded[-1]

    def synchronize():
        if loaded[-1].is_broken:
            raise CUDARuntimeError("cudaErrorMisalignedAddress: misaligned address")

    runtime = types.SimpleNamespace(deviceSynchronize=synchronize, CUDARuntimeError=CUDARuntimeError)
    sys.modules["cupy"] = types.SimpleNamespace(
        asarray=DeviceArray, cuda=types.SimpleNamespace(runtime=runtime, Stream=Stream)
    )
    sys.modules["cuda"] = None
    if not os.environ.get("FAKE_CUPY_ONLY"):
        ctypes.CDLL = load
        sys.modules["cudnn"] = FakeFrontend(loaded)
    else:
        runtime.deviceSynchronize = lambda: None


def main():
    install()
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
