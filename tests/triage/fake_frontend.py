"""A cudnn-frontend that runs the cpu backend's attention, for the case in $FAKE_CASE.

The faults to plant are those in the file of the fake library that has been loaded.
"""

import json
import os
from pathlib import Path
from types import SimpleNamespace

from sweep.backends.host_memory import bits_at, raw_bytes
from sweep.measure.devices.sources import hash_of
from sweep.ops.attention.cpu import CpuAttention
from sweep.ops.one_line import parse_case
from tests.triage.fake_stream import Stream, faults_of

WORKSPACE, ENGINES = 96, 3
LISTED = "frost_sdpa[tile=1]", "eng1", "eng2_k24=7_k17=1"


class Names:
    def __getattr__(self, name):
        return name


class Tensor:
    def __init__(self, uid=None):
        self.uid = uid

    def set_uid(self, uid):
        self.uid = uid
        return self

    def __getattr__(self, setter):
        return lambda value: self


class FakeFrontend:
    __version__ = "1.28.0"
    data_type = diagonal_alignment = heur_mode = Names()
    knob_type = SimpleNamespace(KERNEL_CFG="kernel_cfg", SPLIT_K_SLC="split_k_slc")

    def __init__(self, loaded):
        self._loaded = loaded

    def backend_version(self):
        library = self._loaded[-1]
        is_first_on_the_path = Path(os.environ["LD_LIBRARY_PATH"]) == Path(library._name).parent
        return library.cudnnGetVersion() if is_first_on_the_path and "other" not in library.faults else 90100

    def create_handle(self):
        return SimpleNamespace(stream=0)

    def set_stream(self, handle, stream):
        handle.stream = stream

    def pygraph(self, handle, **types):
        return Graph(self._loaded[-1])


class Graph:
    def __init__(self, library):
        self.library, self.case = library, parse_case(os.environ["FAKE_CASE"])
        self.tensors, self.plans, self.launches = {}, [], []

    def tensor(self, dims, strides, dtype, ragged_offset, name, uid):
        return self.tensors.setdefault(name, Tensor(uid))

    def sdpa(self, **arguments):
        return [self.tensors.setdefault(role, Tensor()) for role in self.case.outputs if role != "dbias"]

    sdpa_backward = sdpa

    def validate(self):
        if "guarded" in self.library.faults:
            raise ValueError("no window without a mask")

    def build_operation_graph(self):
        pass

    def create_execution_plans(self, modes):
        self.plans += LISTED

    def get_engine_count(self):
        return ENGINES

    def create_execution_plan(self, engine, knobs):
        if engine >= ENGINES:
            raise RuntimeError("Invalid engine id.")
        self.plans.append(f"engine {engine} with {knobs}")

    def get_execution_plan_count(self):
        return len(self.plans)

    def get_plan_name_at_index(self, index):
        return self.plans[index]

    def build_plan_at_index(self, index):
        self.built = self.plans[index]
        for status in (fault for fault in self.library.faults if fault.startswith("CUDNN_STATUS_")):
            raise RuntimeError(f"plan.finalize() failed with code {status}, and message: none")

    def get_workspace_size(self):
        return WORKSPACE

    def execute(self, pack, workspace, handle):
        assert all(type(address) is int for address in (*pack.values(), workspace))
        at = {role: pack[tensor.uid] for role, tensor in self.tensors.items()} | {"workspace": workspace}
        Stream.enqueue(handle.stream, lambda is_replay: self._work(at, is_replay))

    def _work(self, at, is_replay):
        case, faults = self.case, faults_of(self.library.faults, is_replay)
        inputs = case.tensors.keys() - set(case.outputs)
        self.launches.append({role: hash_of(bits_at(at[role], case.tensors[role])) for role in inputs})
        if log := os.environ.get("FAKE_CUDNN_LOG"):
            Path(log).write_text(json.dumps({"plan": self.built, "data": self.launches}))
        CpuAttention(case, 16).run(at)
        last = bits_at(at[case.outputs[-1]], case.tensors[case.outputs[-1]])
        if "wrong" in faults:
            last[0, 0, 1] = last[0, 0, 2]
        if "varies" in faults:
            last[0, 0, 0, 0] ^= 1
        if "stray" in faults:
            raw_bytes(at["workspace"] + WORKSPACE, 1)[0] = 0
        if "status" in faults:
            raise RuntimeError("execute failed with code CUDNN_STATUS_EXECUTION_FAILED_CUDART")
        self.library.is_broken |= "breaks" in faults
