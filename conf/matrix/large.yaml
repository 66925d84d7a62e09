# Tensors past the reach of 32-bit offsets, with little arithmetic. The largest takes 8.7 GB.
dims:
  # Past 2^31 bytes.
  - {input: [66, 8, 1024, 1024], filter: [8, 8, 1, 1], dtype: fp32}
  # Past 2^31 elements over a batch: the input alone, then the output alone.
  - {input: [130, 16, 1024, 1024], filter: [8, 16, 2, 2], stride: 2, dtype: fp16, layout: channels_last}
  - {input: [130, 1, 1024, 1024], filter: [16, 1, 3, 3], pad: 1, dtype: bf16, function: [fwd, dgrad]}
  # Past 2^31 elements in one image.
  - {input: [1, 32, 8200, 8200], filter: [8, 32, 1, 1], dtype: fp16, function: [fwd, dgrad]}
  - {input: [1, 32, 260, 512, 512], filter: [1, 32, 1, 1, 1], dtype: fp32, function: fwd}
  # Few elements, more than 2^31 apart.
  - {input: [3, 8, 16, 16], filter: [8, 8, 3, 3], pad: 1, dtype: fp16, input_stride: [1073745920, 256, 16, 1]}
  # A filter past 2^31 elements.
  - {input: [1, 46400, 1, 1], filter: [46400, 46400, 1, 1], dtype: fp16, layout: channels_last}
  # Depthwise, past 2^31 elements, as in https://github.com/pytorch/pytorch/issues/152816.
  - {input: [34, 64, 1000, 1000], filter: [64, 1, 3, 3], pad: 1, dtype: fp16, layout: channels_last}
