"""Adjacency matrices of edges, without self-loops and negative edges. Duplicate edges keep their maximum weight."""

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.edges import Edges


def build_directed_adjacency(edges: Edges, node_count: int) -> sparse.csr_array:
    """Build the (node_count, node_count) matrix of `edges`, with sources as rows and targets as columns."""
    return _to_float32(_build_deduplicated_matrix(edges, node_count))


def build_symmetric_adjacency(edges: Edges, node_count: int) -> sparse.csr_array:
    """Build the symmetric adjacency matrix, whether `edges` lists each edge in one direction or in both."""
    return build_symmetric_adjacency_with_count(edges, node_count)[0]


def build_symmetric_adjacency_with_count(edges: Edges, node_count: int) -> tuple[sparse.csr_array, int]:
    """Return the symmetric adjacency matrix and the number of distinct ordered pairs in `edges`.

    The count reveals duplicate edges and edges that are listed in both directions.
    """
    matrix = _build_deduplicated_matrix(edges, node_count)
    return _to_float32(matrix.maximum(matrix.T)), matrix.nnz


def _build_deduplicated_matrix(edges: Edges, node_count: int) -> sparse.csr_array:
    """Unweighted entries are booleans, which take a quarter of the memory of float32 and do not accumulate."""
    edges = edges.select_positive()
    sources, targets = (indices.astype(np.int32, copy=False) for indices in (edges.sources, edges.targets))
    values = sources != targets
    if edges.weights is not None:
        values = np.where(values, edges.weights, 0).astype(np.float32)
    matrix = sparse.csr_array((values, (sources, targets)), (node_count, node_count))
    if edges.weights is not None and matrix.nnz < len(edges):  # SciPy has summed the weights of duplicate edges
        max_weights = pd.Series(values).groupby(sources.astype(np.int64) * node_count + targets, sort=False).max()
        rows, columns = (indices.astype(np.int32) for indices in np.divmod(max_weights.index.to_numpy(), node_count))
        matrix = sparse.csr_array((max_weights.to_numpy(), (rows, columns)), (node_count, node_count))
    matrix.eliminate_zeros()
    return matrix


def _to_float32(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix.data = matrix.data.astype(np.float32, copy=False)
    return matrix
