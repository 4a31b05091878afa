"""Two-step and three-step walks, with a cost that is linear in the edge count even with hubs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.top_k import get_row_indices, select_entries, select_top_k
from core.graph.pairs import iter_blocks

MULTIPLICATION_BUDGET = 100_000_000  # for one product over all nodes, unless the minimums below require more
MIN_FANOUT, MAX_FANOUT = 32, 1024  # neighbours that a walk continues to from one node
HUB_DEGREE = 5000  # a common neighbour of higher degree is uninformative, so it gets MIN_FANOUT
MIN_SIMILAR_COUNT, MAX_SIMILAR_COUNT = 16, 256
RECENCY_HALF_LIFE = 0.05  # as a fraction of all edges


@dataclass(frozen=True)
class Walk:
    """The lazy product `left @ right` of two sparse matrices, materialised a few rows at a time."""

    left: sparse.csr_array
    right: sparse.csr_array

    @cached_property
    def row_costs(self) -> np.ndarray:
        """The number of multiplications for each row."""
        cumulative_costs = np.append(0, np.cumsum(np.diff(self.right.indptr)[self.left.indices], dtype=np.int64))
        return np.diff(cumulative_costs[self.left.indptr]) + 1

    @cached_property
    def row_sums(self) -> np.ndarray:
        """The sum of each row."""
        return self.left @ self.right.sum(axis=1)

    @property
    def transposed(self) -> "Walk":
        return Walk(sparse.csr_array(self.right.T), sparse.csr_array(self.left.T))

    def find_top_k(self, sources: np.ndarray, counts: np.ndarray) -> sparse.csr_array:
        """Return the `counts` largest entries in the row of each of `sources`."""
        top_blocks = [
            select_top_k(self.left[sources[block]] @ self.right, counts[block])
            for block in iter_blocks(self.row_costs[sources])
        ]
        return sparse.vstack([self.left[:0], *top_blocks], format="csr")

    def score_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Return the entries of the product at `pairs`."""
        sources, rows = np.unique(pairs[:, 0], return_inverse=True)
        order, scores = np.argsort(rows, kind="stable"), np.zeros(len(pairs), np.float32)
        starts = np.searchsorted(rows[order], np.arange(len(sources) + 1))
        for block in iter_blocks(self.row_costs[sources]):
            pair_indices = order[starts[block.start] : starts[block.stop]]
            coordinates = (rows[pair_indices] - block.start, pairs[pair_indices, 1])
            product = self.left[sources[block]] @ self.right
            # The product's rows are long and unsorted, so mask them to the requested entries before indexing.
            mask = sparse.csr_array((np.ones(len(pair_indices), bool), coordinates), product.shape)
            scores[pair_indices] = product.multiply(mask)[coordinates]
        return scores


def scale_by_degree(
    matrix: sparse.csr_array, row_exponent: float = 0.0, column_exponent: float = 0.0
) -> sparse.csr_array:
    """Multiply each value of `matrix` by powers of the non-zero counts of its row and its column."""
    row_degrees = np.diff(matrix.indptr).clip(1)
    column_degrees = np.bincount(matrix.indices, minlength=matrix.shape[1]).clip(1)
    values = (
        matrix.data
        * (row_degrees**row_exponent)[get_row_indices(matrix)]
        * (column_degrees**column_exponent)[matrix.indices]
    )
    return sparse.csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def build_two_step_walk(graph: ObservedGraph, first_direction: str, second_direction: str) -> Walk:
    """Build a walk whose directions are "out", "into" or "both". Hubs continue to a systematic sample."""
    first_step, second_step = getattr(graph, first_direction), getattr(graph, second_direction)
    arrival_counts, degrees = np.bincount(first_step.indices, minlength=graph.node_count), np.diff(second_step.indptr)
    fanouts = np.where(degrees > HUB_DEGREE, MIN_FANOUT, MAX_FANOUT)
    while fanouts.max() > MIN_FANOUT and arrival_counts @ np.minimum(degrees, fanouts) > 4 * MULTIPLICATION_BUDGET:
        fanouts = np.maximum(fanouts // 2, MIN_FANOUT)
    rows = get_row_indices(second_step)
    # The offset differs by row.
    is_sampled = (np.arange(second_step.nnz) + rows) * fanouts[rows] % degrees[rows] < fanouts[rows]
    return Walk(
        scale_by_degree(first_step, -0.7),
        select_entries(scale_by_degree(second_step, -0.5, -0.4), np.flatnonzero(is_sampled)),
    )


def find_similar_nodes(graph: ObservedGraph, first_direction: str, second_direction: str) -> sparse.csr_array:
    """Return, for each node, the other nodes with which it has the most neighbours in common."""
    k = np.clip(MULTIPLICATION_BUDGET // max(graph.both.nnz, 1), MIN_SIMILAR_COUNT, MAX_SIMILAR_COUNT)
    top_entries = graph.get_cached(build_two_step_walk, first_direction, second_direction).find_top_k(
        np.arange(graph.node_count), np.full(graph.node_count, k + 1)
    )
    return select_entries(top_entries, np.flatnonzero(top_entries.indices != get_row_indices(top_entries)))


def build_three_step_walks(graph: ObservedGraph, weighting: str) -> tuple[Walk, Walk]:
    """Build two walks: to nodes similar to the source's targets, and to the targets of similar sources.

    In an undirected graph, each is the other's transpose. `weighting` is "plain", "strong" or "recent".
    """
    edges = (
        graph.compute_recency_weights(RECENCY_HALF_LIFE)
        if weighting == "recent"
        else graph.pair_weights
        if weighting == "strong"
        else graph.out
    )
    out_direction, in_direction = ("out", "into") if graph.directed else ("both", "both")
    similar_targets = graph.get_cached(find_similar_nodes, in_direction, out_direction)
    similar_sources = graph.get_cached(find_similar_nodes, out_direction, in_direction)
    return Walk(edges, similar_targets), Walk(sparse.csr_array(edges.T), similar_sources).transposed


def compute_activity(graph: ObservedGraph) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's out-degree and in-degree, weighted by recency if the edges have timestamps."""
    edges = graph.compute_recency_weights(RECENCY_HALF_LIFE) if graph.timed else graph.out
    return edges.sum(axis=1), edges.sum(axis=0)


def compute_incoming_weights(graph: ObservedGraph) -> sparse.csr_array:
    """Return a row of incoming edges per node, weighted by recency, or without timestamps by edge weight."""
    return sparse.csr_array((graph.compute_recency_weights(RECENCY_HALF_LIFE) if graph.timed else graph.pair_weights).T)
