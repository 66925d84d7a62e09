# What to run before an upgrade.
union: [attention, full, fused, quantized]
