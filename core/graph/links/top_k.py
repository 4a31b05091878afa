"""Row-wise top-k selection in a sparse matrix."""

import numpy as np
from scipy import sparse


def get_row_indices(matrix: sparse.csr_array) -> np.ndarray:
    """Return the row index of each stored value of `matrix`."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def select_entries(matrix: sparse.csr_array, entry_indices: np.ndarray) -> sparse.csr_array:
    """Return `matrix` with only the stored values at the ascending `entry_indices`."""
    indptr = np.searchsorted(entry_indices, matrix.indptr).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[entry_indices], matrix.indices[entry_indices], indptr), matrix.shape)


def select_top_k(matrix: sparse.csr_array, counts: np.ndarray | int) -> sparse.csr_array:
    """Select the `counts` largest values in each row of a positive `matrix`. Ties go to the first stored."""
    row_lengths = np.diff(matrix.indptr)
    counts = np.minimum(counts, row_lengths)
    if (counts == row_lengths).all():
        return matrix
    # Positive floats sort like their bit patterns, so one integer sort orders the values of every row.
    keys = (get_row_indices(matrix) << 32) | matrix.data.astype(np.float32).view(np.int32)
    thresholds = np.repeat(np.sort(keys)[(matrix.indptr[1:] - counts).clip(max=len(keys) - 1)], row_lengths)
    above_indices, tie_indices = np.flatnonzero(keys > thresholds), np.flatnonzero(keys == thresholds)
    remaining_counts = counts - np.diff(np.searchsorted(above_indices, matrix.indptr))
    tie_rows = keys[tie_indices] >> 32
    tie_ranks = np.arange(len(tie_indices)) - np.searchsorted(tie_indices, matrix.indptr)[tie_rows]
    return select_entries(
        matrix, np.sort(np.concatenate([above_indices, tie_indices[tie_ranks < remaining_counts[tie_rows]]]))
    )
