# A convolution followed by further steps, run as one graph.
function: fwd
dims:
  - fusion: [none, bias, bias_relu, bias_add_relu]
    dtype: [fp32, fp16, bf16]
    layout: [channels_first, channels_last]
    exclude: [{dtype: bf16, layout: channels_first}]
    dims:
      - {dims: [resnet50], batch: 16}
      - {input: [16, 96, 28, 28], filter: [96, 1, 3, 3], pad: 1}       # depthwise
      - {input: [16, 256, 28, 28], filter: [256, 8, 3, 3], pad: 1}     # 32 groups
      - {input: [3, 5, 13, 11], filter: [7, 5, 3, 3], pad: 2, dilation: 2}
      - {input: [8, 80, 3000], filter: [512, 80, 3], pad: 1}
      - {input: [2, 32, 32, 32, 32], filter: [32, 32, 3, 3, 3], pad: 1}
  # Each network's own activation. A `scale` is a batch norm that has not been folded into the filter.
  - layout: channels_last
    batch: 16
    dims:
      - {dims: [mobilenet_v2], fusion: bias_relu6, dtype: fp16}
      - {dims: [resnet50], fusion: scale_bias_silu, dtype: fp16}
      - {dims: [depthwise], fusion: bias_silu, dtype: fp16}
      - {dims: [patch_embeddings], fusion: bias_gelu, dtype: bf16}
  # Every activation, in every type.
  - fusion: [bias_relu6, bias_leakyrelu, bias_sigmoid, bias_tanh, bias_silu, bias_gelu, scale_bias_add_relu]
    dtype: [fp32, fp16, bf16]
    layout: channels_last
    dims:
      - {input: [16, 128, 28, 28], filter: [128, 128, 3, 3], pad: 1}
      - {input: [8, 80, 3000], filter: [512, 80, 3], pad: 1}
