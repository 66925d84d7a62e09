import pytest

from sweep.backends.cpu.backend import CpuBackend
from sweep.backends.protocol import Declined, Failed
from sweep.measure.task import Task
from sweep.ops.conv.cpu.problem import read
from sweep.ops.one_line import parse_entry
from tests.measure.planted import Engine, measured, runner_of

CASE = "fwd input=1x2x5x5 filter=2x2x3x3 fusion=bias"


def fused_right_but(unfused):
    def run(call):
        if call.case.fusion == "none":
            unfused(call)
        else:
            call.write(call.convolve() + read(call.case, call.addresses, "bias"))

    return Engine(run)


def raising(error):
    def run(call):
        raise error

    return run


@pytest.mark.parametrize(
    ("unfused", "status"),
    [(lambda call: call.write(call.convolve() + 1), "wrong"), (raising(Failed("status 5000")), "error")],
)
def test_a_fault_in_the_unfused_run_is_a_finding_of_no_fused_plan(unfused, status):
    fused, finding = measured(CASE, fused_right_but(unfused), num_test=1)
    assert (fused.status, fused.unfused_time_us) == ("passed", None) and "no unfused time" in fused.message
    assert (finding.plan, finding.status) == (None, status) and "one by one from eng0" in finding.message


def test_an_unfused_run_that_is_declined_says_so():
    [fused] = measured(CASE, fused_right_but(raising(Declined("not this"))), num_test=1)
    assert fused.status == "passed" and "no unfused time" in fused.message and "not this" in fused.message


def test_a_worker_that_takes_over_after_the_last_plan_raises_no_alarm_in_the_unfused_run():
    [earlier] = measured(CASE, num_test=1)
    task = Task(parse_entry(CASE), "cpu", settled={earlier.plan_name: earlier})
    [again] = runner_of(CpuBackend, num_test=1).measure(task)
    assert (again.status, again.message) == ("passed", None)
