"""Structural node features, which depend on neither features nor labels."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from core.graph.degree import compute_degree_statistics
from core.graph.operators import normalize_adjacency
from core.graph.pairs import EdgeSet, to_unweighted

PAGERANK_ITERATION_COUNT, DAMPING = 20, 0.85
MAX_WEDGE_COUNT = 32  # neighbour pairs sampled for one node's clustering coefficient


@dataclass(frozen=True)
class StructuralFeature:
    """One structural property of every node."""

    name: str  # display name
    values: np.ndarray  # in display units
    columns: np.ndarray  # model input of shape (nodes,) or (nodes, columns)


def compute_pagerank(adjacency: sparse.csr_array) -> np.ndarray:
    """Compute PageRank along edges from rows to columns, scaled to mean 1 to be independent of the graph's size."""
    transition, rank = normalize_adjacency(adjacency, -1, 0).T, np.ones(adjacency.shape[0], np.float32)
    for _ in range(PAGERANK_ITERATION_COUNT):
        rank = DAMPING * (transition @ rank)
        rank += 1 - rank.mean()
    return rank


def compute_clustering(adjacency: sparse.csr_array) -> np.ndarray:
    """Compute local clustering coefficients: exact up to MAX_WEDGE_COUNT wedges, otherwise systematically sampled."""
    degree, edges = np.diff(adjacency.indptr).astype(np.int64), EdgeSet(adjacency)
    closed_counts, wedge_counts = np.zeros(len(degree)), np.minimum(degree * (degree - 1) // 2, MAX_WEDGE_COUNT)
    for wedge_index in range(MAX_WEDGE_COUNT):
        nodes = np.flatnonzero(wedge_counts > wedge_index)
        neighbor_counts, start = degree[nodes], adjacency.indptr[nodes]
        # Enumerate neighbour pairs cyclically: (0, 1), (1, 2), ..., (0, 2), (1, 3), ...
        pair_counts = neighbor_counts * (neighbor_counts - 1) // 2
        offset, first_index = np.divmod(wedge_index * pair_counts // wedge_counts[nodes], neighbor_counts)
        second_index = (first_index + offset + 1) % neighbor_counts
        closed_counts[nodes] += edges.has_edges(
            adjacency.indices[start + first_index], adjacency.indices[start + second_index]
        )
    return closed_counts / np.maximum(wedge_counts, 1)


def _build_count_feature(name: str, matrix: sparse.csr_array) -> StructuralFeature:
    return StructuralFeature(name, counts := matrix.sum(axis=1), np.log1p(counts))


def _build_pagerank_feature(name: str, matrix: sparse.csr_array) -> StructuralFeature:
    return StructuralFeature(name, ranks := compute_pagerank(matrix), np.log(ranks))


def compute_degree_features(adjacency: sparse.csr_array) -> list[StructuralFeature]:
    """Return the columns of `compute_degree_statistics` as named features."""
    statistics = compute_degree_statistics(adjacency)
    return [
        StructuralFeature("number of neighbours", np.diff(adjacency.indptr), statistics[:, 0]),
        StructuralFeature("neighbours of each neighbour", np.expm1(statistics[:, 3]), statistics[:, 1:]),
    ]


def compute_structural_features(
    adjacency: sparse.csr_array, directed: sparse.csr_array | None
) -> list[StructuralFeature]:
    """Compute degrees, clustering and PageRank, and their per-direction variants if `directed` is given."""
    clustering = compute_clustering(adjacency)
    features = [
        *compute_degree_features(adjacency),
        StructuralFeature("links among its neighbours", clustering, clustering),
        _build_pagerank_feature("PageRank in the graph", adjacency),
    ]
    if (adjacency.data != 1).any():
        features.append(_build_count_feature("relative weight of its edges", adjacency))
    if directed is not None:
        outgoing = to_unweighted(directed)
        incoming = sparse.csr_array(outgoing.T)
        features += [
            _build_count_feature("nodes that it points to", outgoing),
            _build_count_feature("nodes that point to it", incoming),
            _build_count_feature("nodes linked both ways", outgoing.multiply(incoming)),
            _build_pagerank_feature("PageRank along the edges", outgoing),
            _build_pagerank_feature("PageRank against the edges", incoming),
        ]
    return features
