"""Local degree profile features (Cai and Wang 2018)."""

import numpy as np
from scipy import sparse


def compute_degree_statistics(adjacency: sparse.csr_array) -> np.ndarray:
    """Return shape (nodes, 5): the log degree, and the min, max, mean and std of the neighbours' log degrees."""
    degrees = np.diff(adjacency.indptr)
    log_degrees = np.log1p(degrees)
    statistics = np.zeros((len(log_degrees), 5), np.float32)
    statistics[:, 0] = log_degrees
    has_neighbors = degrees > 0
    neighbor_log_degrees, starts = log_degrees[adjacency.indices], adjacency.indptr[:-1][has_neighbors]
    if len(neighbor_log_degrees):
        mean, mean_square = (
            np.add.reduceat(neighbor_log_degrees**power, starts) / degrees[has_neighbors] for power in (1, 2)
        )
        low, high = np.minimum.reduceat(neighbor_log_degrees, starts), np.maximum.reduceat(neighbor_log_degrees, starts)
        std = np.sqrt(np.maximum(mean_square - mean**2, 0))
        statistics[has_neighbors, 1:] = np.column_stack([low, high, mean, std])
    return statistics
