"""EASE (Steck 2019): a ridge regression of each target's column of the adjacency matrix on all the others.

With P = (A'A + penalty I)^-1, the weights are B = I - P / diag(P), and the scores are A B.
"""

import numpy as np
import torch
from scipy import sparse

from core import progress
from core.graph.links.observed_graph import ObservedGraph
from core.graph.pairs import iter_blocks

MAX_TARGET_COUNT = 3000  # B is dense, so it covers only the most popular targets
BASE_PENALTY = 60  # each target's degree is added, which avoids tuning per graph
MAX_UNCACHED_ROW_LENGTH = 24
MAX_SPARSE_ROW_LENGTH = 200  # a dense product computes a longer row's contribution to A'A faster


def _compute_gram_matrix(rows: sparse.csr_array) -> torch.Tensor:
    row_lengths = np.diff(rows.indptr)
    short_rows, long_rows = rows[row_lengths <= MAX_SPARSE_ROW_LENGTH], rows[row_lengths > MAX_SPARSE_ROW_LENGTH]
    gram = torch.from_numpy((short_rows.T @ short_rows).toarray(order="C"))
    for block in iter_blocks(np.full(long_rows.shape[0], long_rows.shape[1])):
        dense = torch.from_numpy(long_rows[block].toarray())
        gram.addmm_(dense.T, dense)
    return gram


def _invert_indices(indices: np.ndarray, node_count: int) -> np.ndarray:
    inverse = np.full(node_count, -1)
    inverse[indices] = np.arange(len(indices))
    return inverse


class EaseWeights:
    """The EASE weights of a graph's most popular `targets`."""

    def __init__(self, graph: ObservedGraph) -> None:
        popularity = graph.in_degree
        if graph.pair_space.is_bipartite and not graph.directed:
            popularity = popularity * (graph.pair_space.node_types % 2)
        self.targets = np.argsort(-popularity, kind="stable")[: min(MAX_TARGET_COUNT, (popularity > 1).sum())]
        self.target_indices = _invert_indices(self.targets, graph.node_count)
        self.interactions = graph.out[:, self.targets]
        gram = _compute_gram_matrix(self.interactions)
        gram.diagonal().mul_(2).add_(BASE_PENALTY)
        progress.check_cancelled()
        factor = torch.linalg.cholesky(gram)
        progress.check_cancelled()
        inverse = torch.cholesky_inverse(factor)
        self.weights = (inverse / -inverse.diagonal()).fill_diagonal_(0).contiguous().numpy()
        # Cache the scores of the highest-degree sources, which are the most expensive to compute.
        row_lengths = np.diff(self.interactions.indptr)
        cached_sources = np.argsort(-row_lengths, kind="stable")[
            : min(MAX_TARGET_COUNT, (row_lengths > MAX_UNCACHED_ROW_LENGTH).sum())
        ]
        self.cached_scores = self.score_sources(cached_sources)
        self.cache_indices = _invert_indices(cached_sources, graph.node_count)

    def has_scores(self, sources: np.ndarray) -> np.ndarray:
        """Return whether each of `sources` has an edge to any of `targets`. Otherwise all its scores are 0."""
        return np.diff(self.interactions.indptr)[sources] > 0

    def score_sources(self, sources: np.ndarray) -> np.ndarray:
        """Return scores of shape (sources, targets)."""
        return self.interactions[sources] @ self.weights

    def score_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Score `pairs`. A pair whose target is not in `targets` scores 0."""
        rows, columns = self.cache_indices[pairs[:, 0]], self.target_indices[pairs[:, 1]]
        scores, is_cached = np.zeros(len(pairs), np.float32), (rows >= 0) & (columns >= 0)
        scores[is_cached] = self.cached_scores[rows[is_cached], columns[is_cached]]
        uncached_indices = np.flatnonzero((rows < 0) & (columns >= 0))
        for pair_indices in (
            uncached_indices[block]
            for block in iter_blocks(np.diff(self.interactions.indptr)[pairs[uncached_indices, 0]])
        ):
            terms = self.interactions[pairs[pair_indices, 0]]
            terms.data = self.weights[terms.indices, np.repeat(columns[pair_indices], np.diff(terms.indptr))]
            scores[pair_indices] = terms.sum(axis=1)
        return scores
