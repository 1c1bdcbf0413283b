"""Confidence intervals over source images."""

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2000
CELLS_AT_ONCE = 2**22


def intervals(values: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """The 95% interval of each row's mean: [rows, images] -> [rows, 2]. All rows see the same resamples."""
    count = values.shape[1]
    generator = np.random.default_rng(seed)
    chunk = max(1, CELLS_AT_ONCE // count)
    means = []
    for start in range(0, RESAMPLES, chunk):
        drawn = generator.integers(count, size=(min(chunk, RESAMPLES - start), count))
        times_drawn = np.stack([np.bincount(sample, minlength=count) for sample in drawn])
        means.append(values @ times_drawn.T / count)
    return np.quantile(np.concatenate(means, axis=1), [0.025, 0.975], axis=1).T
