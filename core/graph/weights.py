"""Normalisation of edge weights, so that they have no unit and outliers cannot dominate."""

import numpy as np
from scipy import sparse

MAX_LOG_WEIGHT = 3.0  # log weights are clipped to [-2 * MAX_LOG_WEIGHT, MAX_LOG_WEIGHT]


def normalize_edge_weights(adjacency: sparse.csr_array, mode: str = "auto") -> sparse.csr_array:
    """Normalise `adjacency` by `mode`: "auto", "raw" (unchanged) or "none" (all weights 1).

    "auto" scales the median weight to 1, the self-loop weight in a graph convolution. Ratios are preserved
    unless the standard deviation of the log weights exceeds 1, in which case a power transform reduces it to 1.
    """
    if mode == "raw" or (adjacency.data == 1).all():
        return adjacency
    weights = np.ones_like(adjacency.data)
    if mode == "auto":
        log_weights = np.log(adjacency.data, dtype=np.float64)
        log_weights -= np.median(log_weights)
        log_std = max(1.0, log_weights.clip(*np.quantile(log_weights, (0.01, 0.99))).std())
        weights = np.exp(np.clip(log_weights / log_std, -2 * MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)).astype(np.float32)
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), adjacency.shape)
