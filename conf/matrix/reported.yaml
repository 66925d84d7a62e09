# Shapes from public bug reports, each under its source. The kind of fault, and whatever a report left
# unstated, are model-labelled: a language model chose them.
# Several tensors exceed 2^31 bytes or elements.
dims:
  # wrong: https://github.com/pytorch/pytorch/issues/163539
  - {input: [1, 16, 124, 1282, 722], filter: [16, 16, 1, 3, 3], function: fwd, dtype: bf16}
  # barred: https://github.com/openxla/xla/blob/main/xla/service/gpu/hlo_algorithm_denylist.cc
  - {input: [7, 3072, 2500], filter: [3072, 512, 513], pad: 256, function: fwd, dtype: fp32, layout: channels_last}
  # slow: https://github.com/pytorch/pytorch/issues/146096
  - {input: [75, 1, 572, 572], filter: [1, 1, 51, 51], function: fwd, dtype: fp32}
  # slow: https://github.com/pytorch/pytorch/issues/128936
  - {input: [64, 128, 513, 513], filter: [128, 128, 3, 3], stride: 2, function: fwd, dtype: bf16}
  # slow: https://github.com/jax-ml/jax/issues/25461
  - {input: [100, 1, 530, 1430], filter: [1, 1, 30, 30], function: fwd, dtype: fp32}
  # crash: https://github.com/pytorch/pytorch/issues/117736
  - {input: [1, 514, 2048, 2048], filter: [1, 514, 3, 3], pad: 1, function: fwd, dtype: fp16}
  # crash: https://github.com/MIC-DKFZ/nnDetection/issues/171
  - {input: [4, 32, 224, 224, 192], filter: [64, 32, 3, 3, 3], pad: 1, stride: 2, dtype: fp16}
  # wrong: https://github.com/pytorch/pytorch/issues/87354
  - {input: [1, 32, 512, 512, 256], filter: [1, 32, 1, 1, 1], function: fwd, dtype: fp32}
  # wrong: https://github.com/pytorch/pytorch/issues/40275
  - {input: [1, 8, 5, 7, 13], filter: [8, 8, 3, 1, 1], pad: [1, 0, 0], function: fwd, dtype: fp16}
  # wrong: https://github.com/danijar/dreamerv3/issues/139
  - {input: [1024, 32, 33, 33], filter: [48, 32, 5, 5], pad: 1, stride: 2, function: wgrad, dtype: bf16, layout: channels_last}
  # memory: https://github.com/pytorch/pytorch/issues/128947
  - {input: [1, 256, 5, 1090, 1922], filter: [64, 256, 3, 3, 3], function: fwd, dtype: fp32}
  # memory: https://github.com/pytorch/pytorch/issues/95024
  - {input: [1, 64, 362, 370, 251], filter: [32, 64, 3, 3, 3], pad: 1, function: fwd, dtype: fp16}
  # memory: https://github.com/pytorch/pytorch/issues/22741
  - {input: [1, 128, 168, 64], filter: [128, 128, 3, 3], pad: 1, function: wgrad, dtype: fp16}
  # unsupported: https://github.com/microsoft/onnxruntime/issues/26274
  - {input: [1, 32, 416, 416], filter: [64, 32, 3, 3], pad: 1, stride: 2, pad_post: 0, function: fwd, dtype: fp32}
  # crash: https://github.com/NVIDIA/cudnn-frontend/issues/422
  - {input: [1, 32, 16, 16], filter: [32, 32, 3, 3], pad: 1, function: fwd, dtype: int8, fusion: [scale_add_bias_relu, add_bias_relu], layout: [channels_last, channels_by_4]}
  # wrong: https://github.com/openxla/xla/issues/49123
  - {input: [1, 4, 1, 1], filter: [4, 2, 1, 1], function: fwd, dtype: int8, out_dtype: [int8, fp32], layout: channels_last}
  - {input: [1, 8, 3, 3], filter: [8, 4, 1, 1], function: fwd, dtype: int8, layout: [channels_last, channels_by_4]}
  # slow: https://github.com/NVIDIA/cudnn-frontend/issues/103
  - {input: [32, 128, 64, 64], filter: [128, 128, 3, 3], pad: 1, function: wgrad, dtype: [fp8_e4m3, fp16], out_dtype: fp16, layout: channels_last}
  # A filter past 2^31 elements, for which we have no report to link.
  - {input: [1, 46400, 1, 1], filter: [46400, 46400, 1, 1], function: fwd, dtype: fp16, layout: channels_last}
