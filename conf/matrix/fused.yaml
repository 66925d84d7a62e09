# A convolution followed by bias, a residual add and ReLU, run as one graph.
function: fwd
fusion: [none, bias, bias_relu, bias_add_relu]
dims:
  - {dims: [resnet50], batch: 16}
  - {input: [16, 96, 28, 28], filter: [96, 1, 3, 3], pad: 1}       # depthwise
  - {input: [16, 256, 28, 28], filter: [256, 8, 3, 3], pad: 1}     # 32 groups
  - {input: [3, 5, 13, 11], filter: [7, 5, 3, 3], pad: 2, dilation: 2}
  - {input: [8, 80, 3000], filter: [512, 80, 3], pad: 1}
  - {input: [2, 32, 32, 32, 32], filter: [32, 32, 3, 3, 3], pad: 1}
dtype: [fp32, fp16, bf16]
layout: [channels_first, channels_last]
exclude: [{dtype: bf16, layout: channels_first}]
