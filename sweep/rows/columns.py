"""The columns of a row, each with its type and meaning. An operation adds those that describe its cases.

Stored files must open in every later release: add columns, and never rename, retype or drop one.
"""

TEXT, INTEGER, REAL, BOOLEAN, TIMESTAMP = "text", "integer", "real", "boolean", "timestamp"
INTEGERS, REALS, TEXTS = "list of integer", "list of real", "list of text"

CASE_COLUMNS = {
    "case_spec": (TEXT, "the case in its one-line form"),
    "op": (TEXT, "the operation: `conv` or `attention`"),
    "function": (TEXT, "`fwd`, `dgrad`, `wgrad`, `sdpa_fwd` or `sdpa_bwd`"),
    "dtype": (TEXT, "type of the inputs, and of the result unless `out_dtype` differs"),
    "layout": (TEXT, "such as `channels_first` or `channels_last`; for attention `bhsd`, `bshd` or `bs3hd`"),
    "calls": (INTEGER, "how often an imported workload ran the case"),
    "names": (TEXTS, "the models and layers that the case came from, such as `unet/up1`"),
    "name_calls": (INTEGERS, "how many of `calls` each of `names` made; 0 where they were not counted"),
}
SHARED_COLUMNS: dict[str, dict[str, tuple[str, str]]] = {
    "key": {
        "run_id": (TEXT, "the run"),
        "case_id": (TEXT, "hash of the case; the same on any host and in any release"),
        "api": (TEXT, "`graph` or `legacy`; `cpu` on that backend"),
        "gpu_name": (TEXT, "the GPU model; `cpu` on that backend"),
        "cudnn_label": (
            TEXT,
            "the version, unique within the run (`9.19.0`, `9.19.0#2`); `cpu` on that backend",
        ),
        "plan": (TEXT, "`eng62_k2=5`, `algo1`, or `none` where there is no plan"),
    },
    "case": CASE_COLUMNS,
    "plan": {
        "engine": (INTEGER, "global index of the engine"),
        "algo": (INTEGER, "the legacy algorithm"),
        "knobs": ("map of text to integer", "knob name to value"),
        "knob_numbers": ("map of integer to integer", "knob number to value"),
        "knob_ranges": ("list of struct", "the engine's knobs and their ranges, under `plans=knobs`"),
        "notes": (TEXTS, "the engine's numerical and behaviour notes, and our own `inexact`"),
        "is_default": (
            BOOLEAN,
            "whether a framework would run this plan; also true of a `none` row in its place",
        ),
        "is_pinned": (BOOLEAN, "whether the case named this plan"),
        "heuristic_rank": (INTEGER, "place in the heuristic's list, from 0"),
        "exposure": (TEXT, "who runs this plan: `default`, `autotune` or `forced`"),
        "kernels": (TEXTS, "the GPU kernels that one call launches, in order, by their symbols"),
        "workspace_bytes": (INTEGER, "workspace that the plan asked for, in bytes"),
        "build_ms": (REAL, "CPU time to build the plan, in milliseconds"),
    },
    "outcome": {
        "status": (TEXT, "what became of the plan"),
        "message": (TEXT, "why, where it did not simply pass"),
        "mismatches": (INTEGER, "elements outside their bound"),
        "max_error": (REAL, "the worst error over its bound; above 1 fails"),
        "input_hash": (TEXT, "hash of the real-valued inputs, whatever their layout"),
        "output_hash": (TEXT, "hash of the output's bits on those inputs"),
        "fault_buffer": (TEXT, "the buffer at which a stray write was seen"),
        "fault_offset": (INTEGER, "where, in bytes from that buffer's start"),
        "replay_only": (BOOLEAN, "true for a finding that shows from a CUDA graph and not on plain launches"),
        "hostile_only": (BOOLEAN, "true for a finding that shows on hostile data and not on ordinary data"),
    },
    "time": {
        "time_us": (REAL, "GPU time of a call: the median of the rounds, in microseconds"),
        "rounds_us": (REALS, "one figure an independent round, in microseconds"),
        "samples_us": (REALS, "every sample, as time a call, in microseconds"),
        "processes": (INTEGER, "how many processes the rounds come from"),
        "calls_per_sample": (INTEGER, "calls between the two events of a sample"),
        "host_us": (REAL, "host time to enqueue a call, in microseconds"),
        "tflops": (REAL, "a direct computation's operations over `time_us`, in 10^12 a second"),
        "unfused_time_us": (REAL, "GPU time of a fused case's operations run one by one, in microseconds"),
        "fusion_gain": (REAL, "`unfused_time_us` over `time_us`"),
        "disturbances": (TEXTS, "what may have disturbed the timing: `throttled`, `shared_gpu`"),
    },
    "origin": {
        "started_at": (TIMESTAMP, "when this case started"),
        "seed": (INTEGER, "the data seed"),
        "backend": (TEXT, "`cudnn` or `cpu`"),
        "plans": (TEXT, "the selection asked for: `default`, `heuristic`, `engines`, `knobs`, or names"),
        "deterministic_mode": (BOOLEAN, "whether the run had `deterministic=true`"),
        "cudnn_version": (TEXT, "such as `9.19.0`"),
        "cudnn_version_number": (INTEGER, "such as 91900; sorts rightly"),
        "gpu_uuid": (TEXT, "the GPU"),
        "host": (TEXT, "the node"),
        "driver_version": (TEXT, "the NVIDIA driver"),
        "cuda_version": (TEXT, "the CUDA toolkit, as its NVRTC reports it, such as `13.0`"),
        "cublas_version": (TEXT, "the cuBLASLt that cuDNN calls, such as `13.1.0`"),
        "frontend_version": (TEXT, "nvidia-cudnn-frontend, for the operations that go through it"),
    },
}

KEY = tuple(SHARED_COLUMNS["key"])
CASE_SUMMARY = ("case_id", "case_spec", "api", "gpu_name", "function", "dtype", "layout")
"""What every table of results says of a case, and of where it ran."""
