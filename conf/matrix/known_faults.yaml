# The cases of every fault in docs/faults.md, each named after its fault. Convolutions have their plan pinned.
dims: [known_faults]
