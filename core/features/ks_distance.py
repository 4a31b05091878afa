"""The two-sample Kolmogorov-Smirnov distance, without the slow import of scipy.stats."""

import numpy as np


def compute_ks_distance(first_values: np.ndarray, second_values: np.ndarray) -> float:
    """Return the largest difference between the empirical CDFs of two non-empty samples without NaN."""
    points = np.concatenate([first_values, second_values])
    first_cdf, second_cdf = (
        np.searchsorted(np.sort(values), points, "right") / len(values) for values in (first_values, second_values)
    )
    return float(np.abs(first_cdf - second_cdf).max())
