"""Run one convolution through cudnn-frontend, to tell a fault of cuDNN's from one of ours.

python -m tests.gpu.through_frontend RELEASE PLAN CASE

It shares with a sweep only the parsing of its arguments and the loading of the library. The graph, the data
and the reference are its own. It exits 1 if the result is wrong.
"""

import math
import sys

import numpy as np

from sweep.backends.cudnn.backend import cuda_major
from sweep.backends.cudnn.companions import load_companions
from sweep.backends.cudnn.constants import knob_name
from sweep.backends.cudnn.frontend.loading import load_frontend
from sweep.backends.cudnn.library import Library
from sweep.backends.cudnn.locate import locate
from sweep.cases.plan import parse_plan
from sweep.ops.one_line import parse_case

TYPES = {"fp16": "HALF", "bf16": "BFLOAT16", "fp32": "FLOAT"}
STEPS = {
    "mul": ("mul", {}, np.multiply),
    "add": ("add", {}, np.add),
    "relu": ("relu", {}, lambda v: v.clip(0)),
    "relu6": ("relu", {"upper_clip": 6.0}, lambda v: v.clip(0, 6)),
    "leakyrelu": ("relu", {"negative_slope": 0.125}, lambda v: np.maximum(v, v / 8)),
    "sigmoid": ("sigmoid", {}, lambda v: 1 / (1 + np.exp(-v))),
    "tanh": ("tanh", {}, np.tanh),
    "silu": ("swish", {}, lambda v: v / (1 + np.exp(-v))),
    "gelu": ("gelu", {}, lambda v: v * (1 + np.vectorize(math.erf)(v / 2**0.5)) / 2),
}
LIMITS = {"int8": (-128, 127), "fp8_e4m3": (-448, 448)}
ROUNDOFF = {"fp8_e4m3": 2**-4, "fp8_e5m2": 2**-3, "bf16": 2**-7}


def decoded(raw, dtype):
    if dtype == "bf16":
        return (raw.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    if dtype == "fp8_e5m2":
        return (raw.astype(np.uint16) << 8).view(np.float16)
    if dtype == "fp8_e4m3":
        exponent, fraction = (raw >> 3 & 15).astype(float), (raw & 7) / 8
        size = np.where(exponent, (1 + fraction) * 2 ** (exponent - 7), fraction / 64)
        return np.where(raw & 127 == 127, np.nan, np.where(raw & 128, -size, size))
    return raw.view(dtype.replace("fp", "float"))


def encoded(values, dtype):
    """Of values that the type holds exactly."""
    if dtype == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    if dtype.startswith("fp8"):
        table = decoded(np.arange(124, dtype=np.uint8), dtype)
        return (np.searchsorted(table, abs(values)) + 128 * (values < 0)).astype(np.uint8)
    return values.astype(dtype.replace("fp", "float"))


def view(memory, tensor):
    return np.ndarray(tensor.dims, memory.dtype, memory, strides=np.multiply(tensor.strides, memory.itemsize))


def convolved(case, data):
    data = {**data, case.result_role: np.zeros(case.operands[case.result_role].dims)}
    padded = np.pad(data["x"], [(0, 0), (0, 0), *zip(case.pad, case.pad_post, strict=True)])
    x, y = (each.reshape(len(each), case.groups, -1, *each.shape[2:]) for each in (padded, data["y"]))
    w = data["w"].reshape(case.groups, -1, *case.filter[1:])
    for tap in np.ndindex(*case.filter[2:]):
        axes = zip(tap, case.dilation, case.stride, case.output[2:], strict=True)
        met = x[..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes)]
        if case.function == "fwd":
            y += np.einsum("ngchw,gkc->ngkhw", met, w[..., *tap], optimize=True)
        elif case.function == "dgrad":
            met += np.einsum("ngkhw,gkc->ngchw", y, w[..., *tap], optimize=True)
        else:
            w[..., *tap] = np.einsum("ngkhw,ngchw->gkc", y, met, optimize=True)
    inside = (slice(before, before + n) for before, n in zip(case.pad, case.input[2:], strict=True))
    return {**data, "x": padded[..., *inside]}[case.result_role]


def make_graph(cudnn, case, **where):
    def data_type(dtype):
        return getattr(cudnn.data_type, TYPES.get(dtype, dtype.upper()))

    graph = cudnn.pygraph(
        intermediate_data_type=data_type("fp32"), compute_data_type=data_type("fp32"), **where
    )
    tensors = {
        role: graph.tensor(name=role, dim=list(t.dims), stride=list(t.strides), data_type=data_type(t.dtype))
        for role, t in case.operands.items()
        if role != case.result_role
    }
    names = {"x": "image", "w": "weight" if case.function == "fwd" else "filter", "y": "loss"}
    result = getattr(graph, f"conv_{case.function.replace('fwd', 'fprop')}")(
        **{names[role]: tensors[role] for role in "xwy" if role in tensors},
        **{"pre_padding": list(case.pad), "post_padding": list(case.pad_post)},
        **{"stride": list(case.stride), "dilation": list(case.dilation)},
        compute_data_type=data_type(case.compute_type),
    ).set_data_type(data_type(case.compute_type))
    for node in case.operations[1:]:
        method, settings, _ = STEPS[node.kind]
        result = getattr(graph, method)(result, *([tensors[node.side]] if node.side else []), **settings)
    wanted = case.operands[case.result_role]
    result.set_output(True).set_dim(list(wanted.dims)).set_stride(list(wanted.strides))
    tensors[case.result_role] = result.set_data_type(data_type(wanted.dtype))
    graph.validate()
    return graph, tensors


def main(release, plan, line):
    import cupy

    case, name = parse_case(line), parse_plan(plan)
    assert len(case.pad) == 2 and case.lanes("x") == 1 and (case.alpha, case.beta) == (1, 0)
    load_companions(major := cuda_major())
    cudnn = load_frontend(Library(locate(release, major).library))
    handle, draw = cudnn.create_handle(), np.random.default_rng(5)
    graph, tensors = make_graph(cudnn, case, handle=handle)
    graph.build_operation_graph()
    knobs = {cudnn.knob_type.__members__[knob_name(knob).upper()]: value for knob, value in name.knobs}
    graph.create_execution_plan(name.engine, knobs)
    graph.build_plan_at_index(0)
    data, device, share = {}, {}, min(0.5, 6 / math.sqrt(case.reduction_length)) / 2
    for role, tensor in case.operands.items():
        values = [0.25, 0.5, 1] if role.startswith("scale") else [-1, 1, 0]
        data[role] = draw.choice(
            values, tensor.dims, p=[share, share, 1 - 2 * share] if role in "xwy" else None
        )
        bits = encoded(data[role].astype(float), tensor.dtype)
        view(memory := np.zeros(tensor.span, bits.dtype), tensor)[...] = bits
        device[role] = cupy.asarray(memory.view(np.uint8))
    workspace = cupy.full(graph.get_workspace_size() + 1, 0xFF, np.uint8)
    graph.execute(
        {tensors[role]: array.data.ptr for role, array in device.items()}, workspace.data.ptr, handle=handle
    )
    got = view(decoded(device[case.result_role].get(), case.out_dtype), case.operands[case.result_role])
    wanted = convolved(case, {role: values.astype(float) for role, values in data.items()})
    for node in case.operations[1:]:
        wanted = STEPS[node.kind][2](wanted, *([data[node.side]] if node.side else []))
    wanted = wanted.clip(*LIMITS.get(case.out_dtype, (-np.inf, np.inf)))
    allowed = (0.501 if "int" in case.out_dtype else 0.01) + ROUNDOFF.get(case.out_dtype, 2**-10) * abs(
        wanted
    )
    wrong = np.argwhere(~(abs(got - wanted) <= allowed))
    print(
        f"{cudnn.backend_version()} {graph.get_plan_name_at_index(0)}: {len(wrong)} of {got.size} are wrong"
    )
    for index in map(tuple, wrong[:3].tolist()):
        print(f"{list(index)} is {got[index]}, not {wanted[index]}")
    return int(len(wrong) > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
