import pytest

from sweep.rows.kernel_names import readable
from sweep.rows.outcome import Plan
from sweep.workers.gpus import local_gpus
from tests.made_rows import made_row, write_run
from tests.real_kernels import AMPERE, CUTLASS, TO_NHWC
from tests.triage.commands import FAULTY, planted_run, run
from tests.triage.planted import Planted, PlantedProblem

STORED = made_row(FAULTY, plan="eng2", status="wrong", kernels=[AMPERE])


class NamingProblem(PlantedProblem):
    def describe(self, name):
        return Plan(name, kernels=(TO_NHWC, TO_NHWC, CUTLASS))


class Naming(Planted):
    def problem(self, case, api):
        return NamingProblem(case, self.version_number)


def test_repro_and_its_script_name_the_kernels_that_just_ran(tmp_path, capsys):
    results = planted_run(tmp_path, [STORED], backend="tests.triage.test_repro_kernels:Naming")
    code, out, _ = run(capsys, "repro", "night", *results, "--emit", tmp_path / "r.py")
    first, second = f"{readable(TO_NHWC)} (transpose, 2 launches)", readable(CUTLASS)
    assert code == 1 and f"kernels {first}\n        {second}\n" in out
    assert f"# Kernels: {first}\n#          {second}\n" in (tmp_path / "r.py").read_text()


def test_the_stored_kernels_do_not_pass_for_those_of_another_version(tmp_path, capsys):
    code, out, _ = run(capsys, "repro", "night", "--cudnn", "9.10.0", *planted_run(tmp_path, [STORED]))
    assert code == 0 and f"kernels as stored, with cuDNN 9.19.0:\n        {readable(AMPERE)}\n" in out


@pytest.mark.skipif(bool(local_gpus()), reason="needs a machine with no GPU")
def test_without_a_gpu_the_row_gives_the_kernels_and_the_known_fault(tmp_path, capsys):
    spec = "fwd input=2x64x14x14 filter=64x64x3x3 pad=1 dtype=int8 layout=channels_last out_dtype=int32"
    message = "9 of 9 elements are wrong on integer data: [0] is 1.03e+09, not 5"
    kernels = ["_Z32convolve_common_engine_int8_NHWCIciiLi128EEv"]
    write_run(
        tmp_path, "night", [made_row(spec, plan="eng28", status="wrong", message=message, kernels=kernels)]
    )
    code, out, _ = run(capsys, "repro", "night", "--results", tmp_path)
    assert code == 4 and "kernels convolve_common_engine_int8_NHWC<char,int,int,128>\n" in out
    assert "Known fault fwd-int8-to-int32: " in out and "Workaround: " in out
