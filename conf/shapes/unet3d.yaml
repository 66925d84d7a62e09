# A padded 3-D U-Net (after Cicek et al., 2016) on 64x64x64 patches.
# The dgrad of a 2-wide filter with stride 2 is the decoder's transposed convolution.
- {input: [1, 1, 64, 64, 64], filter: [32, 1, 3, 3, 3], pad: 1}
- {input: [1, 32, 64, 64, 64], filter: [32, 32, 3, 3, 3], pad: 1}
- {input: [1, 64, 64, 64, 64], filter: [32, 64, 3, 3, 3], pad: 1}
- {input: [1, 32, 64, 64, 64], filter: [64, 32, 2, 2, 2], stride: 2}
- {input: [1, 32, 32, 32, 32], filter: [64, 32, 3, 3, 3], pad: 1}
- {input: [1, 64, 32, 32, 32], filter: [64, 64, 3, 3, 3], pad: 1}
- {input: [1, 128, 32, 32, 32], filter: [64, 128, 3, 3, 3], pad: 1}
- {input: [1, 64, 32, 32, 32], filter: [128, 64, 2, 2, 2], stride: 2}
- {input: [1, 64, 16, 16, 16], filter: [128, 64, 3, 3, 3], pad: 1}
- {input: [1, 128, 16, 16, 16], filter: [128, 128, 3, 3, 3], pad: 1}
- {input: [1, 256, 16, 16, 16], filter: [128, 256, 3, 3, 3], pad: 1}
- {input: [1, 128, 16, 16, 16], filter: [256, 128, 2, 2, 2], stride: 2}
- {input: [1, 128, 8, 8, 8], filter: [256, 128, 3, 3, 3], pad: 1}
- {input: [1, 256, 8, 8, 8], filter: [256, 256, 3, 3, 3], pad: 1}
- {input: [1, 32, 64, 64, 64], filter: [2, 32, 1, 1, 1]}
# Strided and anisotropic layers
- {input: [1, 32, 64, 64, 64], filter: [64, 32, 3, 3, 3], pad: 1, stride: 2}
- {input: [1, 64, 32, 32, 32], filter: [128, 64, 3, 3, 3], pad: 1, stride: 2}
- {input: [1, 32, 16, 128, 128], filter: [32, 32, 1, 3, 3], pad: [0, 1, 1]}
- {input: [1, 32, 16, 128, 128], filter: [64, 32, 3, 3, 3], pad: 1, stride: [1, 2, 2]}
