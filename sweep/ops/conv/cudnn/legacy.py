"""The legacy API: three functions, each with a handful of numbered algorithms."""

from ctypes import byref, c_int, c_size_t
from functools import partial

from sweep.backends.cudnn.constants import Activation
from sweep.backends.cudnn.handles import Handles
from sweep.backends.cudnn.library import AlgoPerf
from sweep.backends.protocol import Addresses, Declined, Executable, Launch, PlainExecutable, Problem
from sweep.cases.plan import PlanName
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.cudnn import legacy_descriptors as describe
from sweep.ops.conv.cudnn.unfused import unfused_calls
from sweep.rows.outcome import Plan

_FFT, _WINOGRAD, _ATOMICS = ("fft",), ("winograd",), ("nondeterministic",)
FUNCTIONS: dict[str, tuple[str, tuple[str, str], tuple[tuple[str, ...], ...]]] = {
    "fwd": ("Forward", ("x", "w"), ((), (), (), (), _FFT, _FFT, _WINOGRAD, _WINOGRAD)),
    "dgrad": ("BackwardData", ("w", "y"), (_ATOMICS, (), _FFT, _FFT, _WINOGRAD, _WINOGRAD)),
    "wgrad": ("BackwardFilter", ("x", "y"), (_ATOMICS, (), _FFT, _ATOMICS, _WINOGRAD, _WINOGRAD, _FFT)),
}
"""cuDNN's name, the inputs in argument order, and each algorithm's notes according to cuDNN's manual."""
IMPLICIT_PRECOMP_GEMM = 1
_FUSED = {"bias", "bias_add", "add_bias", "bias_relu", "bias_add_relu", "add_bias_relu"}


def why_not_legacy(case: Convolution) -> str | None:
    if case.fusion != "none" and "bias" not in case.tensors:
        return "the legacy API fuses only where there is a bias"
    if case.fusion != "none" and case.fusion not in _FUSED:
        return "the legacy API fuses only a bias, a residual and then ReLU"
    if case.beta and "residual" in case.tensors:
        return "the legacy API adds either a residual or what the result held, not both"
    if case.dtype.startswith("fp8") or case.out_dtype.startswith("fp8"):
        return "the legacy API has no fp8"
    return "the legacy API cannot pad differently before and after" if case.pad != case.pad_post else None


class LegacyProblem(Problem):
    def __init__(self, handles: Handles, case: Convolution) -> None:
        if reason := why_not_legacy(case):
            raise Declined(reason)
        self._handles, self._library, self._case = handles, handles.library, case
        self._name, self._inputs, self._notes = FUNCTIONS[case.function]
        self._tensors = {
            role: describe.tensor(self._library, case, role) for role in case.tensors if role != "prior"
        }
        self._convolution = describe.convolution(self._library, case)
        inputs = (self._tensors[role] for role in self._inputs)
        self._operands = (*inputs, self._convolution, self._tensors[case.result_role])

    def suggested(self) -> list[Plan]:
        if self._is_fused_without_relu:
            return [self.describe(PlanName(algo=IMPLICIT_PRECOMP_GEMM))]
        found, count = (AlgoPerf * 32)(), c_int()
        function = f"cudnnGetConvolution{self._name}Algorithm_v7"
        self._library.call(function, self._handles.get(), *self._operands, len(found), byref(count), found)
        return [self.describe(PlanName(algo=perf.algo)) for perf in found[: count.value] if perf.status == 0]

    def engines(self) -> list[PlanName]:
        return [PlanName(algo=algo) for algo in range(len(self._notes))]

    def describe(self, name: PlanName) -> Plan:
        if name.algo is None or name.algo >= len(self._notes):
            last = len(self._notes) - 1
            raise Declined(f"cudnnConvolution{self._name} has algo0 to algo{last}, not {name}")
        return Plan(name, self._notes[name.algo])

    def build(self, name: PlanName) -> Executable:
        if self._is_fused_without_relu and name.algo != IMPLICIT_PRECOMP_GEMM:
            raise Declined("cuDNN's manual allows only algo1 for a fused call with no activation")
        size = c_size_t()
        function = f"cudnnGetConvolution{self._name}WorkspaceSize"
        self._library.call(function, self._handles.get(), *self._operands, name.algo, byref(size))
        return PlainExecutable(size.value, partial(self._bind, name.algo, size.value))

    @property
    def _is_fused_without_relu(self) -> bool:
        return self._case.fusion != "none" and not self._case.fusion.endswith("relu")

    def _bind(self, algo: int | None, workspace_bytes: int, addresses: Addresses, stream: int) -> Launch:
        case = self._case

        def operand(role: str) -> tuple[object, int]:
            return self._tensors[role], addresses[role]

        one, alpha, beta = (describe.scalar(case, value) for value in (1, *case.factors))
        first, second = map(operand, self._inputs)
        workspace = addresses["workspace"], workspace_bytes
        head = self._handles.on(stream), alpha, *first, *second, self._convolution, algo, *workspace
        result = operand(case.result_role)
        if case.fusion == "none":
            return partial(self._library.call, f"cudnnConvolution{self._name}", *head, beta, *result)
        residual = (one, *operand("residual")) if "residual" in case.tensors else (beta, *result)
        mode = Activation.IDENTITY if self._is_fused_without_relu else Activation.RELU
        tail = *residual, *operand("bias"), describe.activation(self._library, mode), *result
        return partial(self._library.call, "cudnnConvolutionBiasActivationForward", *head, *tail)

    def with_separate_steps(self, convolution: Executable) -> Executable:
        return unfused_calls(self._handles, self._case, convolution)
