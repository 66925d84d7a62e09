"""The confirmed faults of cuDNN. `faults.toml` holds them, and docs/faults.md says how to add one."""
