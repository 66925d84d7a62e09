# Small, irregular cases drawn by seed. Run it with plans=engines; another seed gives other cases.
fuzz:
  count: 600
  seed: null   # the run's seed
