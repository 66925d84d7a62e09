# Small cases at the borders of what a convolution can be. Run it with plans=engines.
dims:
  - dtype: [fp32, fp16, bf16]
    layout: [channels_first, channels_last]
    dims:
      # Sizes of 1
      - {input: [1, 1, 1, 1], filter: [1, 1, 1, 1]}
      - {input: [1, 8, 1, 1], filter: [8, 8, 3, 3], pad: 1}
      - {input: [2, 16, 1, 17], filter: [16, 16, 3, 3], pad: 1}
      - {input: [2, 16, 17, 1], filter: [16, 16, 3, 1], pad: [1, 0]}
      - {input: [2, 1, 9, 9], filter: [16, 1, 3, 3]}
      - {input: [2, 16, 9, 9], filter: [1, 16, 3, 3]}
      - {input: [3, 8, 5, 5], filter: [8, 8, 5, 5]}
      - {input: [2, 8, 1], filter: [8, 8, 1]}
      - {input: [1, 8, 1, 6, 7], filter: [16, 8, 1, 3, 3], pad: [0, 1, 1]}
      - {input: [2, 16, 6, 1, 1], filter: [8, 16, 3, 3, 3], pad: 1}
      - {input: [2, 16, 4, 5, 6], filter: [16, 16, 3, 1, 1], pad: [1, 0, 0]}
      - {input: [2, 16, 4, 5, 6], filter: [16, 16, 1, 1, 3], pad: [0, 0, 1]}
      # Odd channels, and counts just off a tile
      - {input: [3, 3, 11, 13], filter: [5, 3, 3, 3], pad: 1}
      - {input: [2, 7, 8, 8], filter: [9, 7, 1, 1]}
      - {input: [1, 33, 7, 7], filter: [31, 33, 3, 3], pad: 1}
      - {input: [2, 65, 5, 5], filter: [129, 65, 1, 1]}
      - {input: [2, 12, 9, 9], filter: [20, 12, 2, 2]}
      - {input: [1, 5, 3, 5, 7], filter: [3, 5, 2, 3, 4]}
      - {input: [257, 8, 3, 3], filter: [8, 8, 3, 3], pad: 1}
      # Dilation with stride, and strides that skip inputs
      - {input: [2, 8, 17, 17], filter: [8, 8, 3, 3], pad: 2, stride: 2, dilation: 2}
      - {input: [2, 8, 19, 16], filter: [16, 8, 3, 2], stride: [3, 2], dilation: [2, 3]}
      - {input: [2, 16, 8, 9], filter: [16, 16, 3, 1], pad: 1, dilation: [2, 4]}
      - {input: [1, 8, 7, 7], filter: [8, 8, 3, 3], stride: 2, dilation: 3}
      - {input: [2, 8, 14, 14], filter: [8, 8, 2, 2], stride: 5}
      - {input: [2, 16, 8, 8], filter: [16, 16, 1, 1], stride: 2}
      - {input: [2, 8, 64], filter: [8, 8, 5], pad: 3, stride: 3, dilation: 7}
      - {input: [1, 8, 9, 9, 9], filter: [8, 8, 3, 3, 3], pad: 1, stride: [1, 2, 3], dilation: [3, 2, 1]}
      # Padding beyond the filter, and padding that differs before and after
      - {input: [2, 8, 5, 5], filter: [8, 8, 1, 1], pad: 2}
      - {input: [2, 8, 6, 6], filter: [8, 8, 3, 3], pad: 4, stride: 2}
      - {input: [2, 1, 6, 20], filter: [8, 1, 3, 3], pad: [7, 0], stride: 3}
      - {input: [1, 8, 2, 2], filter: [8, 8, 7, 7], pad: 3}
      - {input: [1, 8, 3, 3, 3], filter: [8, 8, 2, 2, 2], pad: 3}
      - {input: [2, 8, 8, 8], filter: [8, 8, 3, 3], pad: 0, pad_post: 1, stride: 2}
      - {input: [2, 16, 7, 7], filter: [16, 16, 2, 4], pad: [0, 3], pad_post: [2, 0]}
      - {input: [2, 8, 33], filter: [8, 8, 4], pad: 6, pad_post: 0, dilation: 2}
      # Groups
      - {input: [2, 16, 9, 9], filter: [16, 1, 3, 3], pad: 1}
      - {input: [2, 7, 9, 9], filter: [7, 1, 5, 5], pad: 2, stride: 2}
      - {input: [1, 4, 11, 12], filter: [32, 1, 3, 3], stride: 2, dilation: 2}
      - {input: [2, 16, 7, 7], filter: [32, 8, 3, 3], pad: 1}
      - {input: [2, 15, 7, 7], filter: [6, 5, 3, 3]}
      - {input: [2, 32, 6, 6], filter: [8, 4, 1, 1]}
      - {input: [2, 8, 40], filter: [8, 1, 31], pad: 15}
      - {input: [1, 8, 5, 5, 5], filter: [8, 1, 3, 3, 3], pad: 1}
      # A flipped filter
      - mode: convolution
        dims:
          - {input: [2, 8, 9, 8], filter: [8, 8, 3, 2], pad: [1, 0], stride: [1, 2]}
          - {input: [2, 8, 9, 9], filter: [8, 1, 3, 3], pad: 2, dilation: 2}
          - {input: [1, 8, 4, 5, 6], filter: [8, 8, 2, 3, 3], pad: 1}
      # Gaps in strides
      - packing: [padded_rows, channel_slice]
        dims:
          - {input: [2, 16, 8, 8], filter: [16, 16, 3, 3], pad: 1}
          - {input: [2, 16, 7, 7], filter: [32, 16, 1, 1]}
          - {input: [2, 8, 9, 9], filter: [8, 1, 3, 3], stride: 2}
          - {input: [2, 8, 3, 4, 5], filter: [8, 8, 3, 3, 3], pad: 1}
      # Low alignment
      - alignment: [2, 4, 8, 16]   # 2 is dropped for fp32
        dims:
          - {input: [2, 16, 8, 8], filter: [16, 16, 3, 3], pad: 1}
          - {input: [2, 32, 4, 4], filter: [32, 32, 1, 1]}
          - {input: [2, 16, 8, 8], filter: [16, 1, 3, 3], pad: 1}
  # Alpha and beta, on sums that engines split and on sums that they transform
  - alpha: [1, -0.3]
    beta: [0, 0.5]
    dtype: [fp32, fp16]
    layout: [channels_first, channels_last]
    exclude: [{alpha: 1, beta: 0}, {dtype: fp32, layout: channels_last}, {dtype: fp16, layout: channels_first}]
    dims:
      - {input: [2, 16, 9, 9], filter: [16, 16, 3, 3], pad: 1}
      - {input: [2, 8, 9, 9], filter: [8, 1, 3, 3], stride: 2}
  # Chains in unusual orders, and beta before a chain
  - function: fwd
    dtype: fp16
    layout: channels_last
    dims:
      - {input: [3, 8, 5, 7], filter: [24, 8, 3, 3], fusion: [relu_bias, add_scale_tanh, bias_relu6_add_scale]}
      - {input: [3, 8, 5, 7], filter: [24, 8, 3, 3], fusion: bias_relu, alpha: 0.5, beta: [0, 2]}
  # 8-bit types on sizes of 1, on counts just off a vector, and in groups
  - function: fwd
    dims:
      - dtype: [int8, fp8_e4m3]
        layout: channels_last
        dims:
          - {input: [1, 16, 1, 1], filter: [16, 16, 3, 3], pad: 1}
          - {input: [2, 4, 7, 9], filter: [12, 4, 3, 3], stride: 2}
          - {input: [2, 17, 5, 5], filter: [33, 17, 1, 1]}
          - {input: [2, 32, 7, 7], filter: [32, 16, 3, 3], pad: 0, pad_post: 2, dilation: 2}
          - {input: [2, 16, 9, 9], filter: [16, 1, 3, 3], pad: 1}
          - {input: [1, 16, 3, 4, 5], filter: [16, 16, 3, 3, 3], pad: 1}
      - dtype: int8
        layout: [channels_last, channels_by_4, channels_by_32]
        dims:
          - {input: [3, 32, 5, 7], filter: [96, 32, 3, 3], pad: 1, alpha: 0.25, beta: [0, 0.5]}
          - {input: [1, 64, 1, 9], filter: [64, 32, 1, 3], stride: 2, out_dtype: [int8, fp32]}
