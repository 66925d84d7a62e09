"""A fused case run as separate calls, to measure what fusing gains."""

from functools import partial

from sweep.backends.cudnn.constants import Activation, OpTensor
from sweep.backends.cudnn.handles import Handles
from sweep.backends.protocol import Addresses, Declined, Executable, Launch, PlainExecutable
from sweep.ops.conv.case import Convolution
from sweep.ops.conv.cudnn import legacy_descriptors as describe
from sweep.ops.conv.fusion import LEAKY_SLOPE, FusionNode

ACTIVATIONS = {
    "relu": Activation.RELU,
    "relu6": Activation.CLIPPED_RELU,
    "sigmoid": Activation.SIGMOID,
    "tanh": Activation.TANH,
    "silu": Activation.SWISH,
}


def unfused_calls(handles: Handles, case: Convolution, convolution: Executable) -> Executable:
    if any(operation.kind == "gelu" for operation in case.operations):
        raise Declined("cuDNN has no precompiled call for gelu alone")

    def bind(addresses: Addresses, stream: int) -> Launch:
        library, handle = handles.library, handles.on(stream)
        one, zero = describe.scalar(case, 1), describe.scalar(case, 0)
        y = describe.tensor(library, case, "y"), addresses["y"]

        def call_of(operation: FusionNode) -> Launch:
            if operation.kind in ACTIVATIONS:
                how = describe.activation(library, ACTIVATIONS[operation.kind])
                return partial(library.call, "cudnnActivationForward", handle, how, one, *y, zero, *y)
            if operation.side is None:  # A leaky ReLU is the larger of a value and a share of it.
                mode, second = OpTensor.MAX, (describe.scalar(case, LEAKY_SLOPE), *y)
            else:
                side = describe.tensor(library, case, operation.side), addresses[operation.side]
                mode, second = OpTensor.MUL, (one, *side)
            if operation.kind == "add":
                return partial(library.call, "cudnnAddTensor", handle, *second, one, *y)
            how = describe.binary_operation(library, case, mode)
            return partial(library.call, "cudnnOpTensor", handle, how, one, *y, *second, zero, *y)

        calls = [convolution.bind(addresses, stream), *map(call_of, case.operations[1:])]

        def launch() -> None:
            for call in calls:
                call()

        return launch

    return PlainExecutable(convolution.workspace_bytes, bind)
