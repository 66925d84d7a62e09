import pytest

from sweep.backends.cudnn.backend import CudnnBackend
from sweep.measure.case_runner import CaseRunner
from sweep.measure.context import open_context
from sweep.measure.options import Options
from sweep.measure.task import Task
from sweep.ops.one_line import parse_entry

pytestmark = pytest.mark.gpu

CASE = "fwd input=16x128x28x28 filter=128x128x3x3 pad=1 dtype=fp16 layout=channels_last"
"""Its engine 80 needs memory of the driver's at its launch."""


LARGE_STACKS = "fwd input=16x512x7x7 filter=512x512x3x3 pad=1 dtype=fp32 layout=channels_last engine=80"


def test_a_worker_gives_back_the_memory_of_a_plans_large_stacks():
    from cupy.cuda.runtime import memGetInfo

    free = []
    context = open_context(CudnnBackend("9.19.0"), Options())
    runner = CaseRunner(context, lambda news: free.append(memGetInfo()[0]))
    for _ in range(2):
        [outcome] = runner.measure(Task(parse_entry(LARGE_STACKS), "graph"))
        after = memGetInfo()[0]
        print(f"GiB free: {free[0] >> 30} before, {min(free) >> 30} meanwhile, {after >> 30} after")
        assert outcome.status == "passed" and min(free) < free[0] - (4 << 30) < after


def test_a_gpu_that_another_program_has_filled_gives_no_finding():
    context = open_context(CudnnBackend("9.19.0"), Options(plans="engines", num_test=1))
    runner, held = CaseRunner(context, lambda news: None), []
    runner.measure(Task(parse_entry("fwd input=1x8x8x8 filter=8x8x3x3 dtype=fp16"), "graph"))
    for size in (1 << 30, 1 << 21):
        with pytest.raises(MemoryError):
            while True:
                held.append(context.device.allocate(size))
    statuses = {outcome.status for outcome in runner.measure(Task(parse_entry(CASE), "graph"))}
    held.clear()
    assert "out_of_memory" in statuses and statuses <= {"passed", "out_of_memory", "unsupported"}
