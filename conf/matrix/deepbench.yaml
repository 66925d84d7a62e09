# The 90 distinct training shapes of Baidu Research's DeepBench (Apache-2.0): 540 cases.
function: [fwd, dgrad, wgrad]
dims: [deepbench_training]
dtype: [fp32, fp16]
layout: [channels_first, channels_last]
exclude:
  - {dtype: fp32, layout: channels_last}
  - {dtype: fp16, layout: channels_first}
