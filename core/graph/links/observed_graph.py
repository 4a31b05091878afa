"""The edges that a link model may observe. All pair features derive from them, so held-out edges cannot leak."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from core import progress
from core.data.adjacency import build_directed_adjacency, build_symmetric_adjacency
from core.data.edges import Edges
from core.graph.links.pair_space import PairSpace, match_codes
from core.graph.pairs import EdgeSet, NeighborhoodOverlap, to_unweighted
from core.graph.weights import normalize_edge_weights


class ObservedGraph:
    """A set of observed edges, with lazily computed matrices and statistics."""

    def __init__(
        self, edges: Edges, pair_space: PairSpace, edge_weights: str = "auto", negative_edges: Edges | None = None
    ) -> None:
        """If `edges` have timestamps, the prediction targets are the edges that come after them.

        `negative_edges`, such as low ratings, are no links and are never recommended.
        """
        self.edges, self.edge_weights = edges.select_edges(edges.sources != edges.targets), edge_weights
        self.node_count, self.directed, self.timed = len(pair_space), pair_space.directed, edges.times is not None
        self.pair_space, self.negative_edges = pair_space, negative_edges
        self._cache: dict[Hashable, Any] = {}

    @classmethod
    def from_rated_edges(
        cls, edges: Edges, is_negative: np.ndarray, pair_space: PairSpace, edge_weights: str
    ) -> "ObservedGraph":
        """Build the graph of the `edges` outside the mask `is_negative`. A pair with edges of both kinds is a link."""
        codes = pair_space.encode_pairs(edges.endpoints)
        negative_edges = edges.select_edges(is_negative & ~match_codes(codes, codes[~is_negative]))
        return cls(edges.select_edges(~is_negative), pair_space, edge_weights, negative_edges)

    def get_cached[T](self, factory: Callable[..., T], *arguments: Hashable) -> T:
        """Return `factory(self, *arguments)`, cached for the lifetime of this graph."""
        if (factory, arguments) not in self._cache:
            self._cache[factory, arguments] = factory(self, *arguments)
            progress.check_cancelled()
        return self._cache[factory, arguments]

    def exclude_pairs(self, pairs: np.ndarray) -> "ObservedGraph":
        """Return a graph without the edges that join `pairs`."""
        mask = ~match_codes(self.pair_space.encode_pairs(self.edges.endpoints), self.pair_space.encode_pairs(pairs))
        return ObservedGraph(self.edges.select_edges(mask), self.pair_space, self.edge_weights, self.negative_edges)

    def select_edges_before(self, time: float) -> "ObservedGraph":
        """Return a graph of the edges with timestamps before `time`."""

        def select_past(edges: Edges) -> Edges:
            assert edges.times is not None
            return edges.select_edges(edges.times < time)

        negative_edges = None if self.negative_edges is None else select_past(self.negative_edges)
        return ObservedGraph(select_past(self.edges), self.pair_space, self.edge_weights, negative_edges)

    @cached_property
    def candidate_space(self) -> PairSpace:
        """The valid pairs.

        In a temporal graph, a node that has not appeared is no target: that would leak the future.
        """
        return self.pair_space.mask_targets(self.degree > 0) if self.timed else self.pair_space

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """The symmetric, weighted adjacency matrix."""
        return normalize_edge_weights(build_symmetric_adjacency(self.edges, self.node_count), self.edge_weights)

    @cached_property
    def both(self) -> sparse.csr_array:
        """The symmetric, unweighted adjacency matrix."""
        return to_unweighted(self.adjacency)

    @cached_property
    def out(self) -> sparse.csr_array:
        """The unweighted matrix from sources to targets. In an undirected graph, `out` and `into` are `both`."""
        return to_unweighted(build_directed_adjacency(self.edges, self.node_count)) if self.directed else self.both

    @cached_property
    def into(self) -> sparse.csr_array:
        return sparse.csr_array(self.out.T) if self.directed else self.both

    @cached_property
    def degree(self) -> np.ndarray:
        return np.diff(self.both.indptr)

    @cached_property
    def in_degree(self) -> np.ndarray:
        """The number of nodes that link to each node."""
        return np.diff(self.into.indptr)

    @cached_property
    def neighborhood_overlap(self) -> NeighborhoodOverlap:
        return NeighborhoodOverlap(self.both)

    @cached_property
    def excluded_pairs(self) -> sparse.csr_array:
        """The pairs never to recommend: observed and negative edges, and reverses if no edge is reciprocated."""
        excluded = self.out if self.both.nnz < 2 * self.out.nnz else self.both
        if (edges := self.negative_edges) is None:
            return excluded
        endpoints = edges.sources.astype(np.int32), edges.targets.astype(np.int32)
        negative = sparse.csr_array((np.ones(len(edges), np.float32), endpoints), excluded.shape)
        return to_unweighted(excluded + (negative if self.directed else negative + negative.T))

    @cached_property
    def _excluded_set(self) -> EdgeSet:
        return EdgeSet(self.excluded_pairs)

    def is_excluded(self, pairs: np.ndarray) -> np.ndarray:
        """Return whether each of `pairs` is in `excluded_pairs`."""
        return self._excluded_set.has_edges(pairs[:, 0], pairs[:, 1])

    def is_negative(self, pairs: np.ndarray) -> np.ndarray:
        """Return whether each of `pairs` is one of `negative_edges`."""
        negative_pairs = pairs[:0] if self.negative_edges is None else self.negative_edges.endpoints
        return match_codes(self.pair_space.encode_pairs(pairs), self.pair_space.encode_pairs(negative_pairs))

    def is_eligible(self, pairs: np.ndarray) -> np.ndarray:
        """Return whether each of `pairs` is a valid pair that is not excluded."""
        return self.candidate_space.is_valid_pair(pairs) & ~self.is_excluded(pairs)

    @cached_property
    def edge_ages(self) -> np.ndarray:
        """The fraction of edges later than each edge. Unlike elapsed time, it has no unit and ignores idle periods."""
        assert self.edges.times is not None
        return 1 - np.searchsorted(np.sort(self.edges.times), self.edges.times, "right") / len(self.edges)

    def sum_edge_values(self, values: np.ndarray) -> sparse.csr_array:
        """Return a matrix with the pattern of `out` that sums the per-edge `values` of each pair."""
        endpoints = self.edges.sources.astype(np.int32), self.edges.targets.astype(np.int32)
        matrix = sparse.csr_array((values.astype(np.float32), endpoints), (self.node_count, self.node_count))
        return matrix if self.directed else matrix + matrix.T

    def compute_recency_weights(self, half_life: float) -> sparse.csr_array:
        """Return each pair's sum of exponentially decayed edges. `half_life` is a fraction of all edges."""
        return self.sum_edge_values(0.5 ** np.minimum(self.edge_ages / half_life, 60))

    @cached_property
    def pair_weights(self) -> sparse.csr_array:
        """The normalised sum of each pair's edge weights, or of its edge count if there are no weights."""
        weights = np.ones(len(self.edges)) if self.edges.weights is None else self.edges.weights
        return normalize_edge_weights(self.sum_edge_values(weights), "none" if self.edge_weights == "none" else "auto")
