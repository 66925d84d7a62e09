# A little of everything, small enough to run in seconds on a CPU.
dims:
  - {input: [2, 8, 9, 9], filter: [8, 8, 3, 3], pad: 1, dtype: [fp32, fp16, bf16, fp64], layout: [channels_first, channels_last]}
  - dtype: [fp32, fp16]
    dims:
      - {input: [2, 4, 19], filter: [6, 4, 3], pad: 1, stride: 2}
      - {input: [1, 4, 4, 5, 6], filter: [8, 4, 3, 3, 3], pad: 1, layout: [channels_first, channels_last]}
      - {input: [2, 8, 8, 8], filter: [8, 1, 3, 3], pad: 1, layout: channels_last}   # depthwise
      - {input: [2, 8, 7, 6], filter: [12, 4, 3, 3], stride: [2, 1]}                 # two groups
      - {input: [1, 3, 11, 11], filter: [8, 3, 3, 3], pad: 2, dilation: 2}
  - {input: [2, 4, 7, 7], filter: [4, 4, 3, 2], mode: convolution}
  - {input: [1, 8, 8, 8], filter: [8, 8, 3, 3], pad: 0, pad_post: 1, stride: 2}
  - {input: [2, 16, 5, 5], filter: [8, 16, 1, 1], tensor_op: false}
  - {input: [2, 4, 6, 6], filter: [4, 4, 3, 3], packing: [padded_rows, channel_slice]}
