# Depthwise layers with larger filters, at 224x224.
# ConvNeXt-T (Liu et al., 2022)
- {input: [32, 96, 56, 56], filter: [96, 1, 7, 7], pad: 3}
- {input: [32, 192, 28, 28], filter: [192, 1, 7, 7], pad: 3}
- {input: [32, 384, 14, 14], filter: [384, 1, 7, 7], pad: 3}
- {input: [32, 768, 7, 7], filter: [768, 1, 7, 7], pad: 3}
# EfficientNet-B0 (Tan and Le, 2019), with TensorFlow's SAME padding
- {input: [32, 96, 112, 112], filter: [96, 1, 3, 3], stride: 2, pad_post: 1}
- {input: [32, 144, 56, 56], filter: [144, 1, 5, 5], pad: 1, stride: 2, pad_post: 2}
- {input: [32, 240, 28, 28], filter: [240, 1, 5, 5], pad: 2}
- {input: [32, 240, 28, 28], filter: [240, 1, 3, 3], stride: 2, pad_post: 1}
- {input: [32, 480, 14, 14], filter: [480, 1, 5, 5], pad: 2}
- {input: [32, 672, 14, 14], filter: [672, 1, 5, 5], pad: 2}
- {input: [32, 672, 14, 14], filter: [672, 1, 5, 5], pad: 1, stride: 2, pad_post: 2}
- {input: [32, 1152, 7, 7], filter: [1152, 1, 5, 5], pad: 2}
