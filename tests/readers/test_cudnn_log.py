import textwrap

import pytest

from sweep.errors import UserError
from sweep.readers.importer import Importer
from tests.readers import samples as s
from tests.readers.samples import LAYER, LOGGED, execution, graph_conv, graph_pointwise, legacy_call

BIAS = s.graph_tensor("bDesc", "[1,16,1,1]", "[16,1,16,16]", 10)
RESIDUAL = s.graph_tensor("bDesc", s.Y, s.Y_LAST, 11)


def test_each_execution_counts_once_and_graphs_that_never_ran_not_at_all(read):
    step = (
        execution(graph_conv("BACKWARD_DATA"), function="cudnnBackendFinalize")
        + execution(graph_conv())
        + execution(graph_conv(), function="cudnnBackendExecuteInternal")
        + s.record("cudnnBackendExecute", s.values(status="CUDNN_STATUS_SUCCESS (0)"))
        + s.record("cudnnConvolutionForward", "Info: Traceback contains 1 message(s)\n", level="W")
    )
    assert read(step * 3) == [f"fwd {LAYER} calls=3 name=cases"]


@pytest.mark.parametrize(
    ("function", "graph", "legacy", "names"),
    [
        ("dgrad", "BACKWARD_DATA", "BackwardData", ("dxDesc", "wDesc", "dyDesc")),
        ("wgrad", "BACKWARD_FILTER", "BackwardFilter", ("xDesc", "dwDesc", "dyDesc")),
    ],
)
def test_both_apis_give_backward_passes_in_forward_terms(read, function, graph, legacy, names):
    log = execution(graph_conv(graph, names)) + legacy_call(legacy, names)
    assert read(log) == [f"{function} {LAYER} calls=2 name=cases"]


def test_the_upper_pad_is_the_one_after(read):
    log = execution(graph_conv()).replace("upperPadA: type=int; val=[1,2]", "upperPadA: type=int; val=[0,1]")
    assert read(log) == [LOGGED.replace("pad=1x2", "pad=1x2 pad_post=0x1")]


@pytest.mark.parametrize(("math", "word"), [("DEFAULT", "default"), ("FMA", "false")])
def test_the_legacy_math_type_is_kept(read, math, word):
    assert read(legacy_call(math=math)) == [LOGGED.replace("fp16", f"fp16 tensor_op={word}")]


def test_strides_with_gaps_are_kept(read):
    log = execution(graph_conv()).replace(s.X_LAST, "[1920,1,192,16]")
    assert read(log) == [f"fwd {LAYER} input_stride=1920x1x192x16 calls=1 name=cases"]


def test_ordinary_placements_are_one_case_and_low_alignments_are_kept(read):
    placements = [(16, 0x1000), (32, 0x1040), (32, 0x1020), (4, 0x1000), (16, 0x1008), (16, 0x1010)]
    log = "".join(execution(graph_conv(alignment=a), address=address) for a, address in placements)
    assert read(log) == [
        f"fwd {LAYER} calls=3 name=cases",
        *(f"fwd {LAYER} alignment={a} calls=1 name=cases" for a in (4, 8, 16)),
    ]


def test_a_fused_graph_is_followed_by_its_tensors_not_by_its_order(read):
    log = execution(
        graph_pointwise("RELU_FWD", 5, 6, virtual="false", ReluUpperClip="1.79769e+308"),
        graph_conv(virtual="true"),
        graph_pointwise("ADD", 4, 5, BIAS),
        graph_pointwise("ADD", 3, 4, RESIDUAL),
    )
    assert read(log) == [f"fwd {LAYER} fusion=bias_add_relu calls=1 name=cases"]


@pytest.mark.parametrize(
    ("alpha2", "mode", "fusion"),
    [(0, "RELU", "bias_relu"), (1, "RELU", "bias_add_relu"), (0, "IDENTITY", "bias")],
)
def test_the_legacy_fused_call_adds_a_residual_only_when_it_is_not_scaled_away(read, alpha2, mode, fusion):
    more = (
        s.values(alpha2=alpha2)
        + s.legacy_tensor("zDesc", s.Y, strideA=s.Y_LAST)
        + s.legacy_tensor("biasDesc", "[1,16,1,1]", strideA="[16,1,1,1]")
        + s.block(
            "activationDesc", "cudnnActivationDescriptor_t", s.values(mode=f"CUDNN_ACTIVATION_{mode} (1)")
        )
    )
    assert read(legacy_call("BiasActivationForward", more=more)) == [
        f"fwd {LAYER} fusion={fusion} calls=1 name=cases"
    ]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (
            execution(
                graph_conv(),
                graph_pointwise("RELU_FWD", 3, 4, "", "false", ReluUpperClip=6, ReluLowerClipSlope=1),
            ),
            "clipped and leaky",
        ),
        (execution(graph_conv(virtual="true")), "yDesc is virtual"),
        (execution(graph_conv()).replace("HALF", "INT4"), "not 'CUDNN_DATA_INT4'"),
        (execution(graph_conv()).replace("HALF", "FLOAT", 1), "fp32, fp16 and fp16"),
        (execution(graph_conv()).replace(s.W_LAST, "[1,16,64,192]"), "filter is packed"),
        (execution(graph_conv()).replace(s.Y, "[2,16,5,5]"), "make [2, 16, 5, 6]"),
        (execution(graph_conv()).partition("convDesc")[0], "has no"),
        (execution(), "no operations"),
        (legacy_call().replace("TENSOR_NHWC", "TENSOR_NCHW_VECT_C"), "VECT_C"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_call_that_no_case_says_is_named_with_its_line(refusal, log, cause):
    message = refusal(f"starting\n\n{log}")
    assert ", line 3: cudnn" in message
    assert cause in message


def test_scaling_is_kept(read):
    log = legacy_call(more=s.values(alpha="0.500000", beta="1.000000"))
    assert read(log) == [f"fwd {LAYER} alpha=0.5 beta=1 calls=1 name=cases"]


def operation(kind):
    return s.block("operation", f"CUDNN_BACKEND_OPERATION_{kind}_DESCRIPTOR", s.values(alpha=1))


@pytest.mark.parametrize(
    ("log", "what"),
    [
        (execution(operation("MATMUL"), graph_pointwise("RELU_FWD", 3, 4)), "matrix multiplication"),
        (execution(operation("NORM_BACKWARD")), "normalization"),
        (execution(graph_pointwise("RELU_FWD", 3, 4)), "pointwise operations"),
        (execution(operation("SOMETHING_NEW")), "SOMETHING_NEW"),
        (execution(graph_conv(), graph_pointwise("ELU_FWD", 3, 4)), "a convolution that fuses ELU_FWD"),
        (execution(graph_conv(), operation("GEN_STATS")), "a graph of CONVOLUTION_FORWARD, GEN_STATS"),
        (execution(operation("SDPA_FWD")), "attention that the log does not describe in full"),
        (s.record("cudnnPoolingForward", s.values(alpha=1)), "pooling"),
        (s.record("cudnnConvolutionBackwardBias", s.values(alpha=1)), "a bias's gradient"),
        (s.record("cudnnBatchNormalizationBackwardEx", s.values(mode=1)), "batch normalization"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_other_work_is_counted_by_its_kind(scan, log, what):
    assert scan(log + execution(graph_conv()) + log) == (
        [LOGGED],
        [f"not covered: 2 calls of {what} in cases"],
    )


def test_calls_that_compute_nothing_and_echoes_are_not_counted(read):
    calls = ("cudnnSetTensorNdDescriptor", "cudnnGetBatchNormalizationBackwardExWorkspaceSize")
    log = "".join(s.record(call, s.values(mode=1)) for call in calls)
    echo = s.record("cudnnPoolingForward", s.values(status="CUDNN_STATUS_SUCCESS (0)"))
    assert read(log + echo + legacy_call()) == [LOGGED]


@pytest.mark.parametrize("log", [execution(graph_conv()), legacy_call()], ids=["graph", "legacy"])
def test_a_setting_that_is_not_known_is_named(scan, log):
    lines, [message] = scan(log.replace("nbDims", "vectorCount", 1))
    assert lines == [LOGGED]
    assert "not known here: 'vectorCount'" in message


@pytest.mark.parametrize("margin", ["", "│ ", "    "])
def test_a_log_that_came_through_a_callback_has_no_marks(read, margin):
    warning = s.record("cudnnConvolutionForward", "Info: Traceback contains 1 message(s)\n")
    log = (legacy_call() + warning + execution(graph_conv())).replace("I! ", "Debug: ").replace("i! ", margin)
    assert read(log) == [f"fwd {LAYER} calls=2 name=cases"]


def test_addresses_as_windows_prints_them_give_the_alignment(read):
    log = legacy_call().replace("0x505e01600", "0000000505E01608")
    assert read(log) == [f"fwd {LAYER} alignment=8 calls=1 name=cases"]


def test_a_log_in_which_nothing_ran_says_so(tmp_path):
    (tmp_path / "log").write_text(execution(graph_conv(), function="cudnnBackendFinalize"))
    with pytest.raises(UserError, match="a cuDNN log in which nothing was executed"):
        list(Importer().read([str(tmp_path / "log")]))


def test_a_launchers_prefix_and_output_inside_a_record_change_nothing(read):
    lines = textwrap.indent(execution(graph_conv()), "[rank0]: ").splitlines(keepends=True)
    assert read("".join([*lines[:9], "step 1 loss 0.3\n", *lines[9:]])) == [LOGGED]
