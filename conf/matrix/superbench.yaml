# The 18 default cases of the cuDNN benchmark of Microsoft's SuperBench (MIT).
# Each pins an algorithm, so it runs on the legacy API. SuperBench's `tensorOp: false` is the default math.
dims:
  - wgrad input=32x128x14x14 filter=32x128x3x3 pad=1 dtype=fp32 tensor_op=default algo=0
  - wgrad input=32x128x14x14 filter=32x128x3x3 pad=1 dtype=fp16 algo=1
  - wgrad input=32x256x14x14 filter=1024x256x1x1 dtype=fp32 tensor_op=default algo=1
  - wgrad input=32x256x14x14 filter=1024x256x1x1 dtype=fp16 algo=1
  - wgrad input=32x512x14x14 filter=512x512x3x3 pad=1 dtype=fp32 tensor_op=default algo=1
  - wgrad input=32x512x14x14 filter=512x512x3x3 pad=1 dtype=fp16 algo=1
  - dgrad input=32x128x14x14 filter=32x128x3x3 pad=1 dtype=fp16 algo=1
  - dgrad input=32x128x14x14 filter=32x128x3x3 pad=1 dtype=fp32 tensor_op=default algo=4
  - dgrad input=32x256x14x14 filter=1024x256x1x1 dtype=fp32 tensor_op=default algo=1
  - dgrad input=32x256x14x14 filter=1024x256x1x1 dtype=fp16 algo=1
  - dgrad input=32x512x14x14 filter=512x512x3x3 pad=1 dtype=fp32 tensor_op=default algo=1
  - dgrad input=32x512x14x14 filter=512x512x3x3 pad=1 dtype=fp16 algo=1
  - fwd input=32x128x14x14 filter=32x128x3x3 pad=1 dtype=fp32 tensor_op=default algo=6
  - fwd input=32x128x14x14 filter=32x128x3x3 pad=1 dtype=fp16 algo=1
  - fwd input=32x256x14x14 filter=1024x256x1x1 dtype=fp32 tensor_op=default algo=1
  - fwd input=32x256x14x14 filter=1024x256x1x1 dtype=fp16 algo=1
  - fwd input=32x512x14x14 filter=512x512x3x3 pad=1 dtype=fp32 tensor_op=default algo=1
  - fwd input=32x512x14x14 filter=512x512x3x3 pad=1 dtype=fp16 algo=1
