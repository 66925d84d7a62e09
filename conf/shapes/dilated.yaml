# Atrous layers of a DeepLab-style network (after Chen et al., 2017).
- {input: [4, 256, 65, 65], filter: [256, 256, 3, 3], pad: 2, dilation: 2}
- {input: [4, 512, 33, 33], filter: [512, 512, 3, 3], pad: 2, dilation: 2}
- {input: [4, 512, 33, 33], filter: [512, 512, 3, 3], pad: 4, dilation: 4}
- {input: [4, 2048, 33, 33], filter: [256, 2048, 3, 3], pad: 6, dilation: 6}
- {input: [4, 2048, 33, 33], filter: [256, 2048, 3, 3], pad: 12, dilation: 12}
- {input: [4, 2048, 33, 33], filter: [256, 2048, 3, 3], pad: 18, dilation: 18}
