"""Confidence intervals over source images."""

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
CELLS_AT_ONCE = 2**22
ROUNDING = 1e-12


def resampled_means(values: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """[rows, images] -> [rows, resamples]. All rows see the same resamples, so any two can be compared in pairs."""
    count = values.shape[1]
    generator = np.random.default_rng(seed)
    chunk = max(1, CELLS_AT_ONCE // count)
    means = []
    for start in range(0, RESAMPLES, chunk):
        drawn = generator.integers(count, size=(min(chunk, RESAMPLES - start), count))
        times_drawn = np.stack([np.bincount(sample, minlength=count) for sample in drawn])
        means.append(values @ times_drawn.T / count)
    return np.concatenate(means, axis=1)


def intervals(means: NDArray[np.float64]) -> NDArray[np.float64]:
    """The central 95% of each row: [rows, resamples] -> [rows, 2]."""
    return np.quantile(means, [0.025, 0.975], axis=1).T


def is_surely_ahead(first: NDArray[np.float64], second: NDArray[np.float64]) -> bool:
    return bool(intervals((first - second)[None])[0, 0] > ROUNDING)
