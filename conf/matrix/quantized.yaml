# Layers of real networks in 8-bit types, as inference runs them.
batch: 8
dims:
  - function: fwd
    dtype: int8
    dims:
      - layout: channels_last
        dims:
          - {dims: [resnet50], out_dtype: [int8, fp32, int32]}
          # One scale for the whole tensor.
          - {dims: [resnet50], fusion: [bias_relu, add_bias_relu], alpha: 0.002}
          # A scale for each channel. The second one quantises the result again.
          - {dims: [resnet50], fusion: [scale_bias_relu, scale_bias_silu_scale]}
          - {dims: [mobilenet_v2], fusion: scale_bias_relu6_scale}
          - {dims: [resnext50], fusion: scale_bias, out_dtype: fp16}
      - {dims: [resnet50], layout: [channels_by_4, channels_by_32], fusion: [none, add_bias_relu], alpha: 0.002}
  - layout: channels_last
    dims:
      - {dims: [resnet50], dtype: fp8_e4m3, out_dtype: bf16}
      - {dims: [resnet50], dtype: fp8_e4m3, function: fwd, fusion: scale_bias_relu_scale}
      - {dims: [resnet50], dtype: fp8_e5m2, function: dgrad}
