"""The enumerations of cuDNN's headers that we use. A member is `PREFIXES[its class]` + its name there."""

from enum import IntEnum


class DataType(IntEnum):
    FLOAT = 0
    DOUBLE = 1
    HALF = 2
    INT8 = 3
    INT32 = 4
    INT8x4 = 5
    INT8x32 = 8
    BFLOAT16 = 9
    FP8_E4M3 = 12
    FP8_E5M2 = 13


class Math(IntEnum):
    DEFAULT_MATH = 0
    TENSOR_OP_MATH = 1
    FMA_MATH = 3


class Format(IntEnum):
    NCHW = 0
    NHWC = 1
    NCHW_VECT_C = 2


class Mode(IntEnum):
    CONVOLUTION = 0
    CROSS_CORRELATION = 1


class Activation(IntEnum):
    SIGMOID = 0
    RELU = 1
    TANH = 2
    CLIPPED_RELU = 3
    IDENTITY = 5
    SWISH = 6


class OpTensor(IntEnum):
    MUL = 1
    MAX = 3


class NanPropagation(IntEnum):
    PROPAGATE_NAN = 1


class Pointwise(IntEnum):
    ADD = 0
    MUL = 1
    RELU_FWD = 100
    TANH_FWD = 101
    SIGMOID_FWD = 102
    GELU_FWD = 104
    SWISH_FWD = 106


class Heuristic(IntEnum):
    FALLBACK = 2
    A = 3


class Kind(IntEnum):
    POINTWISE_DESCRIPTOR = 0
    CONVOLUTION_DESCRIPTOR = 1
    ENGINE_DESCRIPTOR = 2
    ENGINECFG_DESCRIPTOR = 3
    ENGINEHEUR_DESCRIPTOR = 4
    EXECUTION_PLAN_DESCRIPTOR = 5
    KNOB_CHOICE_DESCRIPTOR = 7
    KNOB_INFO_DESCRIPTOR = 8
    OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR = 10
    OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR = 11
    OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR = 12
    OPERATION_POINTWISE_DESCRIPTOR = 13
    OPERATIONGRAPH_DESCRIPTOR = 15
    VARIANT_PACK_DESCRIPTOR = 16
    TENSOR_DESCRIPTOR = 17


class Type(IntEnum):
    HANDLE = 0
    DATA_TYPE = 1
    BOOLEAN = 2
    INT64 = 3
    FLOAT = 4
    DOUBLE = 5
    VOID_PTR = 6
    CONVOLUTION_MODE = 7
    HEUR_MODE = 8
    KNOB_TYPE = 9
    NUMERICAL_NOTE = 11
    POINTWISE_MODE = 14
    BACKEND_DESCRIPTOR = 15
    BEHAVIOR_NOTE = 19


class Attr(IntEnum):
    POINTWISE_MODE = 0
    POINTWISE_MATH_PREC = 1
    POINTWISE_RELU_UPPER_CLIP = 4
    POINTWISE_RELU_LOWER_CLIP_SLOPE = 5
    CONVOLUTION_COMP_TYPE = 100
    CONVOLUTION_CONV_MODE = 101
    CONVOLUTION_DILATIONS = 102
    CONVOLUTION_FILTER_STRIDES = 103
    CONVOLUTION_POST_PADDINGS = 104
    CONVOLUTION_PRE_PADDINGS = 105
    CONVOLUTION_SPATIAL_DIMS = 106
    ENGINEHEUR_MODE = 200
    ENGINEHEUR_OPERATION_GRAPH = 201
    ENGINEHEUR_RESULTS = 202
    ENGINECFG_ENGINE = 300
    ENGINECFG_KNOB_CHOICES = 302
    EXECUTION_PLAN_HANDLE = 400
    EXECUTION_PLAN_ENGINE_CONFIG = 401
    EXECUTION_PLAN_WORKSPACE_SIZE = 402
    KNOB_CHOICE_KNOB_TYPE = 600
    KNOB_CHOICE_KNOB_VALUE = 601
    OPERATION_CONVOLUTION_FORWARD_ALPHA = 700
    OPERATION_CONVOLUTION_FORWARD_BETA = 701
    OPERATION_CONVOLUTION_FORWARD_CONV_DESC = 702
    OPERATION_CONVOLUTION_FORWARD_W = 703
    OPERATION_CONVOLUTION_FORWARD_X = 704
    OPERATION_CONVOLUTION_FORWARD_Y = 705
    OPERATION_CONVOLUTION_BWD_DATA_ALPHA = 706
    OPERATION_CONVOLUTION_BWD_DATA_BETA = 707
    OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC = 708
    OPERATION_CONVOLUTION_BWD_DATA_W = 709
    OPERATION_CONVOLUTION_BWD_DATA_DX = 710
    OPERATION_CONVOLUTION_BWD_DATA_DY = 711
    OPERATION_CONVOLUTION_BWD_FILTER_ALPHA = 712
    OPERATION_CONVOLUTION_BWD_FILTER_BETA = 713
    OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC = 714
    OPERATION_CONVOLUTION_BWD_FILTER_DW = 715
    OPERATION_CONVOLUTION_BWD_FILTER_X = 716
    OPERATION_CONVOLUTION_BWD_FILTER_DY = 717
    OPERATION_POINTWISE_PW_DESCRIPTOR = 750
    OPERATION_POINTWISE_XDESC = 751
    OPERATION_POINTWISE_BDESC = 752
    OPERATION_POINTWISE_YDESC = 753
    OPERATION_POINTWISE_ALPHA1 = 754
    OPERATION_POINTWISE_ALPHA2 = 755
    OPERATIONGRAPH_HANDLE = 800
    OPERATIONGRAPH_OPS = 801
    OPERATIONGRAPH_ENGINE_GLOBAL_COUNT = 802
    TENSOR_BYTE_ALIGNMENT = 900
    TENSOR_DATA_TYPE = 901
    TENSOR_DIMENSIONS = 902
    TENSOR_STRIDES = 903
    TENSOR_VECTOR_COUNT = 904
    TENSOR_VECTORIZED_DIMENSION = 905
    TENSOR_UNIQUE_ID = 906
    TENSOR_IS_VIRTUAL = 907
    VARIANT_PACK_UNIQUE_IDS = 1000
    VARIANT_PACK_DATA_POINTERS = 1001
    VARIANT_PACK_WORKSPACE = 1003
    KNOB_INFO_TYPE = 1200
    KNOB_INFO_MAXIMUM_VALUE = 1201
    KNOB_INFO_MINIMUM_VALUE = 1202
    KNOB_INFO_STRIDE = 1203
    ENGINE_OPERATION_GRAPH = 1300
    ENGINE_GLOBAL_INDEX = 1301
    ENGINE_KNOB_INFO = 1302
    ENGINE_NUMERICAL_NOTE = 1303
    ENGINE_BEHAVIOR_NOTE = 1305


PREFIXES: dict[type[IntEnum], str] = {
    DataType: "CUDNN_DATA_",
    Math: "CUDNN_",
    Format: "CUDNN_TENSOR_",
    Mode: "CUDNN_",
    Activation: "CUDNN_ACTIVATION_",
    OpTensor: "CUDNN_OP_TENSOR_",
    NanPropagation: "CUDNN_",
    Pointwise: "CUDNN_POINTWISE_",
    Heuristic: "CUDNN_HEUR_MODE_",
    Kind: "CUDNN_BACKEND_",
    Type: "CUDNN_TYPE_",
    Attr: "CUDNN_ATTR_",
}

DATA_TYPES = {
    "fp16": DataType.HALF,
    "bf16": DataType.BFLOAT16,
    "fp32": DataType.FLOAT,
    "fp64": DataType.DOUBLE,
    "int8": DataType.INT8,
    "int32": DataType.INT32,
    "fp8_e4m3": DataType.FP8_E4M3,
    "fp8_e5m2": DataType.FP8_E5M2,
}
MODES = {"convolution": Mode.CONVOLUTION, "cross_correlation": Mode.CROSS_CORRELATION}

# Names by number, as rows store them: the header's, in lower case and without the prefix.
NUMERICAL_NOTES = """
    tensor_core down_convert_inputs reduced_precision_reduction fft nondeterministic winograd
    winograd_tile_4x4 winograd_tile_6x6 winograd_tile_13x13 strict_nan_prop full_precision_math
""".split()  # noqa: SIM905
BEHAVIOR_NOTES = """
    runtime_compilation requires_filter_int8x32_reorder requires_bias_int8x32_reorder
    supports_cuda_graph_native_api cublaslt_dependency
""".split()  # noqa: SIM905
KNOBS = """
    split_k swizzle tile_size use_tex edge kblock ldga ldgb chunk_k split_h wino_tile multiply split_k_buf
    tilek stages reduction_mode cta_split_k_mode split_k_slc idx_mode sliced split_rs singlebuffer ldgc
    specfilt kernel_cfg workspace tile_cga tile_cga_m tile_cga_n block_size occupancy array_size_per_thread
    num_c_per_block split_cols tile_rows tile_cols load_size cta_count stream_k split_p_slc tile_m tile_n
    warp_spec_cfg swap_ab input_tma_enable output_tma_enable full_precision_math
""".split()  # noqa: SIM905


def name_of(names: list[str], number: int, prefix: str) -> str:
    """A later release may bring numbers that have no name here."""
    return names[number] if 0 <= number < len(names) else f"{prefix}{number}"


def knob_name(number: int) -> str:
    return name_of(KNOBS, number, "k")


def note_names(numerical: list[int], behavior: list[int]) -> tuple[str, ...]:
    names = [name_of(NUMERICAL_NOTES, note, "numerical_note_") for note in numerical]
    return *names, *(name_of(BEHAVIOR_NOTES, note, "behavior_note_") for note in behavior)
