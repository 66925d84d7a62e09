"""Timing noise in the shape seen on a Hopper GPU, for tests of the statistics."""

import numpy as np

MOST_ROUNDS = 24


def simulated_rounds(seed, plans, slowdown=1.0):
    """Two processes' rounds of the same plans: two arrays of `plans` by `MOST_ROUNDS`."""
    rng = np.random.default_rng(seed)
    time_us = np.exp(rng.uniform(np.log(4), np.log(5000), (plans, 1)))
    # Most plans agree to a fraction of a per cent; a few feel their placement far more.
    scatter = np.minimum(rng.lognormal(np.log(0.004), 0.85, (plans, 1)), 0.04)

    def rounds(true_us):
        shape = (plans, MOST_ROUNDS)
        strays = (rng.random(shape) < 0.02) * rng.uniform(0.02, 0.12, shape)
        return true_us * np.exp(scatter * rng.normal(size=shape) + strays)

    offset = rng.normal(size=(plans, 1)) * np.where(rng.random((plans, 1)) < 0.3, 0.015, 0.003)
    offset_us = rng.uniform(-0.1, 0.1, (plans, 1)) * (rng.random((plans, 1)) < 0.3)
    return rounds(time_us), rounds(time_us * slowdown * np.exp(offset) + offset_us)
