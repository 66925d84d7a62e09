"""Time `compare` on two runs of a million rows each.

python scripts/bench/compare.py [--rows N] [--plans default|engines] [--format table|json]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sweep.store.store import Store
from sweep.store.writer import create_run

TARGET_S, TARGET_GB = 15, 2
BATCH_ROWS, ROUNDS, SAMPLES, ENGINES = 50_000, 4, 12, 25
TRANSPOSE = (
    "_ZN5cudnn19engines_precompiled16nchwToNhwcKernelI6__halfS2_fLb0ELb1EL21cudnnKernelDataType_t0EEEv"
)
GEMM = (
    "sm90_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize{}x64x64_execute_kernel__5x_cudnn"
)
KERNELS = pa.array([[TRANSPOSE] * (number % 4) + [GEMM.format(number)] for number in range(4000)])


def joined(*parts):
    parts = [part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts]
    return pc.binary_join_element_wise(*parts, "")


def hashes(numbers):
    return pa.array([f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}" for number in numbers.tolist()])


def made_rows(row, run_id, label, plans, rng):
    """In the new run, one row in a thousand is wrong, one in a hundred slower, and most knobs differ."""
    case, engine = np.divmod(row, ENGINES if plans == "engines" else 1)
    is_new = run_id == "new"
    wrong, slower = is_new & (row % 1000 == 7), is_new & (row % 100 == 3)
    time_us = (20 + row * 7919 % 2000) * np.where(slower, 1.2, 1)
    samples = time_us[:, None] * np.exp(rng.normal(0, 0.004, (len(row), SAMPLES)))
    same = {"run_id": run_id, "cudnn_label": label, "plans": plans, "api": "graph", "backend": "cudnn"}
    same |= {"gpu_name": "NVIDIA H100 80GB HBM3", "driver_version": "580.65.06", "seed": 0}
    same |= {"function": "fwd", "dtype": "fp16", "layout": "channels_last", "is_pinned": False}
    same |= {"notes": ["tensor_core", "runtime_compilation"]}
    columns = {name: pa.repeat(value, len(row)) for name, value in same.items()}
    spec = "x64x56x56 filter=64x64x3x3 pad=1 stride=2 dtype=fp16 layout=channels_last"
    return pa.table(
        columns
        | {
            "case_id": hashes(case),
            "case_spec": joined("fwd input=", case + 1, spec),
            "plan": joined("eng", engine, "_k2=", row % 5 * is_new, "_k13=1_k14=3"),
            "engine": engine,
            "kernels": KERNELS.take((row + 1000 * is_new * (row % 7 == 0)) % len(KERNELS)),
            "is_default": engine == 0,
            "status": np.where(wrong, "wrong", "passed"),
            "message": pa.array(np.full(len(row), "17 elements differ from the reference"), mask=~wrong),
            "workspace_bytes": row % 64 << 20,
            "build_ms": rng.uniform(1, 5, len(row)),
            "input_hash": hashes(case + 1),
            "output_hash": hashes(row + 2),
            "time_us": np.median(samples[:, :ROUNDS], axis=1),
            "rounds_us": pa.FixedSizeListArray.from_arrays(samples[:, :ROUNDS].ravel(), ROUNDS),
            "samples_us": pa.FixedSizeListArray.from_arrays(samples.ravel(), SAMPLES),
        }
    )


def write_runs(folder, rows, plans):
    rng = np.random.default_rng(0)
    for run_id, label in (("base", "9.14.0"), ("new", "9.19.0")):
        described = {"tag": None, "matrix": "bench", "config": {}, "case_lines": (), "cases_expected": rows}
        with create_run(Store(folder), run_id=run_id, **described) as writer:
            writer.record(labels=(label,))
            for start in rng.permutation(range(0, rows, BATCH_ROWS)):
                row = np.arange(start, min(start + BATCH_ROWS, rows))
                writer.append(made_rows(row, run_id, label, plans, rng))
            writer.close(finished=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--plans", choices=("default", "engines"), default="engines")
    parser.add_argument("--format", choices=("table", "json"), default="table")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        # In a process of its own: a child's peak memory starts from its parent's.
        writing = multiprocessing.get_context("spawn").Process(
            target=write_runs, args=(folder, args.rows, args.plans)
        )
        writing.start()
        writing.join()
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        command = ["-m", "sweep", "compare", "base", "new", "--results", folder, "--format", args.format]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen([sys.executable, *command], stdout=output).pid, 0)
        seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) != 1:
            sys.exit("compare did not report the planted regressions")
        if args.format == "table":
            output.seek(0)
            print(output.read().split("\n\n")[1])
    gigabytes, cpu = usage.ru_maxrss * 1024 / 1e9, usage.ru_utime + usage.ru_stime
    print(f"{args.rows:,} rows a side: {seconds:.1f} s ({cpu:.1f} s of CPU), {gigabytes:.2f} GB at the peak")
    sys.exit(seconds > TARGET_S or gigabytes > TARGET_GB)


if __name__ == "__main__":
    main()
