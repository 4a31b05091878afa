"""Measures of node pairs, from the graph and node features. `pairs` holds node indices with shape (rows, 2)."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from core import progress
from core.data.dataset import Matrix
from core.graph.operators import add_self_loops, normalize_adjacency
from core.graph.pattern import SparsityPattern
from core.graph.sparse import SparseMatrix

HEURISTICS = ("common-neighbours", "jaccard", "adamic-adar", "resource-allocation")
BLOCK_SIZE = 2_000_000  # values processed at a time
MAX_MERGE_DEGREE_RATIO = 32  # above this, binary search for each of the few neighbours beats merging both lists
MAX_DENSE_PROFILE_SIZE = 16_000_000  # profiles with more values are reduced to their principal directions
PROFILE_COMPONENT_COUNT = 192


def iter_blocks(row_costs: np.ndarray, block_size: int | None = None) -> Iterator[slice]:
    """Yield slices of rows whose `row_costs` sum to about `block_size` (default BLOCK_SIZE)."""
    block_size = block_size or BLOCK_SIZE
    starts = np.flatnonzero(np.diff(np.cumsum(row_costs, dtype=np.int64) // block_size, prepend=-1)).tolist()
    for start, end in pairwise([*starts, len(row_costs)]):
        progress.check_cancelled()
        yield slice(start, end)


def to_unweighted(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return `adjacency` with every stored value set to 1."""
    return sparse.csr_array((np.ones_like(adjacency.data), adjacency.indices, adjacency.indptr), adjacency.shape)


class EdgeSet:
    """Tests whether pairs are edges, at a cost independent of their degrees."""

    def __init__(self, adjacency: sparse.csr_array) -> None:
        self.node_count = adjacency.shape[0]
        rows = np.repeat(np.arange(self.node_count, dtype=np.int64), np.diff(adjacency.indptr))
        self.codes = np.append(np.sort(rows * self.node_count + adjacency.indices), self.node_count**2)

    def has_edges(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return whether each (sources[i], targets[i]) is an edge."""
        codes = sources.astype(np.int64) * self.node_count + targets
        return self.codes[np.searchsorted(self.codes, codes)] == codes


class NeighborhoodOverlap:
    """Common-neighbour heuristics for node pairs. Edge weights are ignored."""

    def __init__(self, adjacency: sparse.csr_array) -> None:
        self.adjacency, self.degree = to_unweighted(adjacency), np.diff(adjacency.indptr)
        clipped_degree = np.maximum(self.degree, 2)  # a common neighbour has degree 2 or more
        self.neighbor_weights = np.column_stack(
            [np.ones(len(clipped_degree)), 1 / np.log(clipped_degree), 1 / clipped_degree]
        )

    @cached_property
    def edges(self) -> EdgeSet:
        return EdgeSet(self.adjacency)

    def _sum_common_neighbors(self, pairs: np.ndarray) -> np.ndarray:
        """Sum the rows of `neighbor_weights` over the common neighbours of each of `pairs`."""
        adjacency, degree = self.adjacency, self.degree
        low_degree, high_degree = np.where(degree[pairs[:, :1]] > degree[pairs[:, 1:]], pairs[:, ::-1], pairs).T
        is_unbalanced = degree[high_degree] > MAX_MERGE_DEGREE_RATIO * (degree[low_degree] + 2)
        balanced_rows, unbalanced_rows = np.flatnonzero(~is_unbalanced), np.flatnonzero(is_unbalanced)
        sums = np.zeros((len(pairs), self.neighbor_weights.shape[1]))
        for rows in (balanced_rows[block] for block in iter_blocks(degree[high_degree[balanced_rows]] * 2)):
            sums[rows] = adjacency[low_degree[rows]].multiply(adjacency[high_degree[rows]]) @ self.neighbor_weights
        for rows in (unbalanced_rows[block] for block in iter_blocks(degree[low_degree[unbalanced_rows]])):
            neighbors = adjacency[low_degree[rows]]
            neighbors.data *= self.edges.has_edges(
                np.repeat(high_degree[rows], degree[low_degree[rows]]), neighbors.indices
            )
            sums[rows] = neighbors @ self.neighbor_weights
        return sums

    def score_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Return scores of shape (pairs, heuristics), with columns in the order of HEURISTICS."""
        common_sums = self._sum_common_neighbors(pairs)
        jaccard = common_sums[:, 0] / np.maximum(self.degree[pairs].sum(1) - common_sums[:, 0], 1)
        return np.column_stack([common_sums[:, 0], jaccard, common_sums[:, 1:]])


def compute_profiles(x: Matrix) -> Tensor:
    """Convert features `x` to dense, centred rows for cosine similarity. Sparse features get tf-idf weighting."""
    if isinstance(x, np.ndarray):
        return torch.from_numpy(x - x.mean(axis=0))
    idf = np.log((1 + x.shape[0]) / (1 + np.bincount(x.indices, minlength=x.shape[1]))) + 1
    x = x @ sparse.diags_array(idf)
    x = sparse.diags_array(1 / np.maximum(np.sqrt((x * x).sum(axis=1)), 1e-12)) @ x
    if x.shape[0] * x.shape[1] <= MAX_DENSE_PROFILE_SIZE or x.shape[1] <= PROFILE_COMPONENT_COUNT:
        return compute_profiles(x.astype(np.float32).toarray())
    return compute_profiles(x.astype(np.float32) @ compute_principal_directions(x, PROFILE_COMPONENT_COUNT).numpy())


def compute_principal_directions(x: sparse.csr_array, component_count: int) -> Tensor:
    """Approximate the span of the top right singular vectors of `x` by subspace iteration.

    Returns an orthonormal basis of shape (columns, component_count).
    """
    matrix, basis = SparseMatrix.from_scipy(x, torch.device("cpu")), sample_gaussian_matrix(x.shape[1], component_count)
    for _ in range(3):
        basis = torch.linalg.qr(matrix.T @ (matrix @ basis)).Q
    return basis


def sample_gaussian_matrix(row_count: int, column_count: int) -> Tensor:
    """Return a standard normal matrix of shape (row_count, column_count), from a fixed seed."""
    return torch.randn(row_count, column_count, generator=torch.Generator().manual_seed(0))


def iter_smoothed_features(adjacency: sparse.csr_array, features: Tensor, hop_count: int) -> Iterator[Tensor]:
    """Yield `features`, then their cumulative sum after each of `hop_count` products with Â, L2-normalised."""
    operator = SparseMatrix.from_scipy(normalize_adjacency(add_self_loops(adjacency), -0.5, -0.5), features.device)
    total = features = torch.nn.functional.normalize(features)
    yield total
    for _ in range(hop_count):
        features = operator @ features
        total = total + features
        yield torch.nn.functional.normalize(total)


def compute_pair_dot_products(left: Tensor, right: Tensor, pairs: np.ndarray) -> np.ndarray:
    """Return left[u] . right[v] for each (u, v) in `pairs`, without gathering the rows."""
    pair_count = len(pairs)
    if pair_count > len(left) * len(right):  # a torch CSR tensor cannot store more values than its dense form
        return (left @ right.T).numpy()[pairs[:, 0], pairs[:, 1]]
    # They are entries of left @ right.T. The conversion to CSR groups them by row in linear time, and keeps duplicates.
    indicator = np.ones(pair_count, bool), pairs[:, 0], np.arange(pair_count + 1)
    by_row = sparse.csc_array(indicator, shape=(len(left), pair_count)).tocsr()
    offsets, columns = (
        torch.from_numpy(indices.astype(np.int64)) for indices in (by_row.indptr, pairs[by_row.indices, 1])
    )
    products = SparsityPattern(offsets, columns, (len(left), len(right))).compute_sampled_product(left, right).numpy()
    result = np.empty_like(products)
    result[by_row.indices] = products
    return result
