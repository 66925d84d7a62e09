# Faults of single engines on Hopper GPUs, each with its engine pinned. The default plan is right in all.
dims:
  # passed on 9.14.0, wrong on 9.19.0
  - fwd input=1x8x5x7x13 filter=8x8x3x1x1 pad=1x0x0 dtype=fp16 engine=72
  # passed on 9.14.0, wrong on 9.19.0
  - dgrad input=1x16x4x1x1 filter=24x16x3x3x1 pad=1x1x0 dilation=1x1x3 dtype=bf16 engine=78
  # passed on 9.14.0, wrong on 9.19.0
  - wgrad input=2x16x7x7 filter=24x16x1x3 pad=1x1 dilation=3x2 dtype=bf16 engine=70
  # crashed on 9.14.0, passed on 9.19.0
  - fwd input=1x2x7x19 filter=32x1x3x1 stride=3x2 dilation=3x1 dtype=fp32 engine=71
  # wrong on 9.14.0, wrong on 9.19.0
  - wgrad input=1x1x4x32 filter=16x1x5x1 pad=5x1 stride=3x3 dtype=fp32 layout=channels_last engine=69
