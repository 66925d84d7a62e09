# 1-D layers of speech and audio models.
# wav2vec 2.0 (Baevski et al., 2020) on two seconds at 16 kHz, and its position embedding
- {input: [8, 1, 32000], filter: [512, 1, 10], stride: 5}
- {input: [8, 512, 6399], filter: [512, 512, 3], stride: 2}
- {input: [8, 512, 3199], filter: [512, 512, 3], stride: 2}
- {input: [8, 512, 1599], filter: [512, 512, 3], stride: 2}
- {input: [8, 512, 799], filter: [512, 512, 3], stride: 2}
- {input: [8, 512, 399], filter: [512, 512, 2], stride: 2}
- {input: [8, 512, 199], filter: [512, 512, 2], stride: 2}
- {input: [8, 768, 99], filter: [768, 48, 128], pad: 64}
# Whisper's stem (Radford et al., 2022)
- {input: [8, 80, 3000], filter: [512, 80, 3], pad: 1}
- {input: [8, 512, 3000], filter: [512, 512, 3], pad: 1, stride: 2}
# Conformer's depthwise layer (Gulati et al., 2020)
- {input: [8, 512, 400], filter: [512, 1, 31], pad: 15}
# Causal dilated layers, as in WaveNet (van den Oord et al., 2016)
- {input: [8, 64, 8192], filter: [128, 64, 2], pad: 1, pad_post: 0}
- {input: [8, 64, 8192], filter: [128, 64, 2], pad: 8, dilation: 8, pad_post: 0}
- {input: [8, 64, 8192], filter: [128, 64, 2], pad: 64, dilation: 64, pad_post: 0}
- {input: [8, 64, 8192], filter: [128, 64, 2], pad: 512, dilation: 512, pad_post: 0}
# Dilated layers, as in HiFi-GAN (Kong et al., 2020)
- {input: [8, 128, 2048], filter: [128, 128, 3], pad: 1}
- {input: [8, 128, 2048], filter: [128, 128, 7], pad: 9, dilation: 3}
- {input: [8, 128, 2048], filter: [128, 128, 11], pad: 25, dilation: 5}
