"""Check and time 2-D cases as a PyTorch user would: against fp64 without cuDNN, then in a loop of 100."""

import json
import sys
import time

import torch
from torch.nn.grad import conv2d_input, conv2d_weight

from sweep.cases.case import Case
from sweep.ops.one_line import parse_case

TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}
WARM_UP, CALLS, TOLERANCE = 10, 100, 1e-2


def convolve(case: Case, x: torch.Tensor, w: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    how = {"stride": case.stride, "padding": case.pad, "dilation": case.dilation, "groups": case.groups}
    if case.function == "fwd":
        return torch.nn.functional.conv2d(x, w, **how)
    return (
        conv2d_input(x.shape, w, y, **how)
        if case.function == "dgrad"
        else conv2d_weight(x, w.shape, y, **how)
    )


def check_and_time(case: Case) -> tuple[bool, float]:
    layout = torch.channels_last if case.layout == "channels_last" else torch.contiguous_format
    tensors = [
        torch.randn(dims, dtype=TYPES[case.dtype], device="cuda").contiguous(memory_format=layout)
        for dims in (case.input, case.filter, case.output)
    ]
    with torch.backends.cudnn.flags(enabled=False):
        wanted = convolve(case, *(tensor.double() for tensor in tensors))
    is_right = bool((convolve(case, *tensors) - wanted).abs().max() <= TOLERANCE * wanted.abs().max())
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for call in range(WARM_UP + CALLS):
        if call == WARM_UP:
            start.record()
        convolve(case, *tensors)
    end.record()
    end.synchronize()
    return is_right, 1000 * start.elapsed_time(end) / CALLS


def main() -> None:
    cases = [parse_case(line) for line in sys.stdin]
    check_and_time(cases[0])  # A sweep's workers, too, have run one case before their clock starts.
    start = time.perf_counter()
    failed = sum(not check_and_time(case)[0] for case in cases)
    print(json.dumps({"seconds": time.perf_counter() - start, "failed": failed}))


if __name__ == "__main__":
    main()
