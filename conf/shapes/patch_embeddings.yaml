# Filters as large as their stride.
# Vision transformers (Dosovitskiy et al., 2020)
- {input: [32, 3, 224, 224], filter: [384, 3, 16, 16], stride: 16}
- {input: [32, 3, 224, 224], filter: [768, 3, 16, 16], stride: 16}
- {input: [32, 3, 224, 224], filter: [768, 3, 32, 32], stride: 32}
- {input: [32, 3, 224, 224], filter: [1024, 3, 14, 14], stride: 14}
- {input: [32, 3, 384, 384], filter: [768, 3, 16, 16], stride: 16}
- {input: [32, 3, 336, 336], filter: [1024, 3, 14, 14], stride: 14}
# The stem and the downsampling layers of ConvNeXt-T
- {input: [32, 3, 224, 224], filter: [96, 3, 4, 4], stride: 4}
- {input: [32, 96, 56, 56], filter: [192, 96, 2, 2], stride: 2}
- {input: [32, 192, 28, 28], filter: [384, 192, 2, 2], stride: 2}
- {input: [32, 384, 14, 14], filter: [768, 384, 2, 2], stride: 2}
# Video tubelets
- {input: [4, 3, 16, 224, 224], filter: [768, 3, 2, 16, 16], stride: [2, 16, 16]}
- {input: [4, 3, 16, 224, 224], filter: [96, 3, 2, 4, 4], stride: [2, 4, 4]}
