# The nightly matrix: layers of real models, in the types and layouts that frameworks use.
function: [fwd, dgrad, wgrad]
dims:
  - deepbench_training
  - deepbench_inference
  - {dims: [resnet50], batch: [1, 8, 32, 64]}
  - {dims: [resnext50, mobilenet_v2, depthwise, patch_embeddings], batch: [4, 32]}
  - {dims: [unet2d, unet3d], batch: [1, 2]}
  - {dims: [audio1d, dilated], batch: [1, 8]}
dtype: [fp32, fp16, bf16]
tensor_op: [true, false]
layout: [channels_first, channels_last]
exclude:
  - {dtype: [fp16, bf16], tensor_op: false}
  - {layout: channels_last, tensor_op: false}
