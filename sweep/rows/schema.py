"""Every column of a result row, with its type and meaning.

Stored files must open in every later release: add columns, and never rename, retype or drop one.
"""

import pyarrow as pa

FORMAT_VERSION = 1
FORMAT_KEY = b"cudnn_sweep.format"

_TEXT, _INT, _REAL, _BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_INTS, _REALS, _TEXTS = pa.list_(_INT), pa.list_(_REAL), pa.list_(_TEXT)
_KNOB_RANGE = pa.struct({"number": _INT, "name": _TEXT, "minimum": _INT, "maximum": _INT, "stride": _INT})

GROUPS: dict[str, dict[str, tuple[pa.DataType, str]]] = {
    "key": {
        "run_id": (_TEXT, "the run"),
        "case_id": (_TEXT, "hash of the case; the same on any host and in any release"),
        "api": (_TEXT, "`graph` or `legacy`; `cpu` on that backend"),
        "gpu_name": (_TEXT, "the GPU model; `cpu` on that backend"),
        "cudnn_label": (
            _TEXT,
            "the version, unique within the run (`9.19.0`, `9.19.0#2`); `cpu` on that backend",
        ),
        "plan": (_TEXT, "`eng62_k2=5`, `algo1`, or `none` where there is no plan"),
    },
    "case": {
        "case_spec": (_TEXT, "the case in its one-line form"),
        "function": (_TEXT, "`fwd`, `dgrad` or `wgrad`"),
        "input_dims": (_INTS, "N, C, spatial; in forward terms, like all dims"),
        "filter_dims": (_INTS, "K, C/groups, spatial"),
        "output_dims": (_INTS, "N, K, spatial"),
        "input_stride": (_INTS, "memory strides of the input, in elements"),
        "output_stride": (_INTS, "memory strides of the output, in elements"),
        "pad": (_INTS, "padding before each spatial axis"),
        "pad_post": (_INTS, "padding after each spatial axis"),
        "stride": (_INTS, "the filter's step"),
        "dilation": (_INTS, "distance between filter taps; 1 is dense"),
        "groups": (_INT, "number of groups"),
        "mode": (_TEXT, "`cross_correlation` or `convolution`"),
        "dtype": (_TEXT, "type of the tensors"),
        "compute_type": (_TEXT, "type of the accumulator"),
        "tensor_op": (_BOOL, "whether tensor cores are permitted; null for `default`"),
        "layout": (_TEXT, "`channels_first` or `channels_last`"),
        "alignment": (_INT, "alignment of the tensors' addresses, in bytes"),
        "fusion": (_TEXT, "operations after the convolution, or `none`"),
        "data": (_TEXT, "distribution of the real-valued data"),
        "calls": (_INT, "how often an imported workload ran the case"),
    },
    "plan": {
        "engine": (_INT, "global index of the engine"),
        "algo": (_INT, "the legacy algorithm"),
        "knobs": (pa.map_(_TEXT, _INT), "knob name to value"),
        "knob_numbers": (pa.map_(_INT, _INT), "knob number to value"),
        "knob_ranges": (pa.list_(_KNOB_RANGE), "the engine's knobs and their ranges, under `plans=knobs`"),
        "notes": (_TEXTS, "the engine's numerical and behaviour notes, and our own `inexact`"),
        "is_default": (
            _BOOL,
            "whether a framework would run this plan; also true of a `none` row in its place",
        ),
        "is_pinned": (_BOOL, "whether the case named this plan"),
        "heuristic_rank": (_INT, "place in the heuristic's list, from 0"),
        "workspace_bytes": (_INT, "workspace that the plan asked for, in bytes"),
        "build_ms": (_REAL, "CPU time to build the plan, in milliseconds"),
    },
    "outcome": {
        "status": (_TEXT, "what became of the plan"),
        "message": (_TEXT, "why, where it did not simply pass"),
        "mismatches": (_INT, "elements outside their bound"),
        "max_error": (_REAL, "the worst error over its bound; above 1 fails"),
        "input_hash": (_TEXT, "hash of the real-valued inputs, whatever their layout"),
        "output_hash": (_TEXT, "hash of the output's bits on those inputs"),
        "fault_buffer": (_TEXT, "the buffer at which a stray write was seen"),
        "fault_offset": (_INT, "where, in bytes from that buffer's start"),
    },
    "time": {
        "time_us": (_REAL, "GPU time of a call: the median of the rounds, in microseconds"),
        "rounds_us": (_REALS, "one figure an independent round, in microseconds"),
        "samples_us": (_REALS, "every sample, as time a call, in microseconds"),
        "calls_per_sample": (_INT, "calls between the two events of a sample"),
        "host_us": (_REAL, "host time to enqueue a call, in microseconds"),
        "tflops": (_REAL, "a direct convolution's operations over `time_us`, in 10^12 a second"),
        "unfused_time_us": (_REAL, "GPU time of a fused case's operations run one by one, in microseconds"),
        "fusion_gain": (_REAL, "`unfused_time_us` over `time_us`"),
        "disturbances": (_TEXTS, "what may have disturbed the timing: `throttled`, `shared_gpu`"),
    },
    "origin": {
        "started_at": (pa.timestamp("us", tz="UTC"), "when this case started"),
        "seed": (_INT, "the data seed"),
        "backend": (_TEXT, "`cudnn` or `cpu`"),
        "plans": (_TEXT, "the selection asked for: `default`, `heuristic`, `engines`, `knobs`, or names"),
        "cudnn_version": (_TEXT, "such as `9.19.0`"),
        "cudnn_version_number": (_INT, "such as 91900; sorts rightly"),
        "gpu_uuid": (_TEXT, "the GPU"),
        "host": (_TEXT, "the node"),
        "driver_version": (_TEXT, "the NVIDIA driver"),
    },
}

KEY = tuple(GROUPS["key"])
SCHEMA = pa.schema(
    [(name, kind) for columns in GROUPS.values() for name, (kind, _) in columns.items()],
    metadata={FORMAT_KEY: str(FORMAT_VERSION)},
)
