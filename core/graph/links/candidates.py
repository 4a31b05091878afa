"""Candidate generation: for each node, the union of the top results of several inexpensive searches.

A search returns eligible non-edges. Its results for a node do not depend on the other requested nodes.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy import sparse

from core.graph.links import similarity, walks
from core.graph.links.ease import EaseWeights
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.pair_space import deduplicate_codes
from core.graph.links.similarity import EmbeddingSimilarity, NodeProfiles
from core.graph.links.top_k import get_row_indices, select_entries, select_top_k
from core.graph.pairs import iter_blocks

MAX_EXHAUSTIVE_NODE_COUNT = 250  # up to this size, every eligible pair is a candidate
SEARCH_RESULT_BUDGET = 1_500_000  # per search over all nodes, subject to the per-node bounds below
MIN_RESULT_COUNT, MAX_RESULT_COUNT = 10, 40
COMPARISON_BUDGET = 500_000_000  # dot products over all nodes; in a large graph only popular targets are compared
MIN_COMPARISON_COUNT = 1000


def _pad_result_counts(graph: ObservedGraph, sources: np.ndarray, k: int) -> np.ndarray:
    """Return how many results each of `sources` needs so that `k` remain without itself and its excluded pairs."""
    return k + 1 + np.diff(graph.excluded_pairs.indptr)[sources]


def _select_sparse_top_k(graph: ObservedGraph, sources: np.ndarray, scores: sparse.csr_array, k: int) -> np.ndarray:
    is_eligible = graph.is_eligible(np.column_stack([sources[get_row_indices(scores)], scores.indices]))
    top_entries = select_top_k(select_entries(scores, np.flatnonzero(is_eligible)), k)
    return np.column_stack([sources[get_row_indices(top_entries)], top_entries.indices])


def _iter_dense_top_k(
    graph: ObservedGraph,
    sources: np.ndarray,
    targets: np.ndarray,
    score_sources: Callable[[np.ndarray], np.ndarray],
    k: int,
) -> Iterator[np.ndarray]:
    """Yield each source's top pairs. `score_sources` returns shape (sources, targets); zero scores are ignored."""
    excluded = graph.excluded_pairs[sources][:, targets]
    for block in iter_blocks(np.full(len(sources), len(targets))):
        block_scores = score_sources(sources[block])
        block_scores[excluded[block].nonzero()] = -np.inf
        # One may be the source itself.
        top_entries = torch.from_numpy(block_scores).topk(min(k + 1, len(targets)), sorted=False)
        row_indices, column_indices = np.nonzero(top_entries.values.numpy())
        pairs = np.column_stack(
            [sources[block][row_indices], targets[top_entries.indices.numpy()[row_indices, column_indices]]]
        )
        yield pairs[graph.is_eligible(pairs)]


def select_leading_pairs(graph: ObservedGraph, sources: np.ndarray, order: np.ndarray, k: int) -> np.ndarray:
    """Return the first `k` eligible pairs of each of `sources`, in a shared target `order` from `PairSpace`."""
    pairs = graph.candidate_space.take_first_targets(sources, _pad_result_counts(graph, sources, k), order)
    pairs = pairs[graph.is_eligible(pairs)]
    return pairs[np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0]) < k]


def _compute_popularity_orders(graph: ObservedGraph) -> list[np.ndarray]:
    """Order the targets by in-degree, and in a temporal graph also by recent in-degree."""
    popularities = [graph.in_degree, *([graph.get_cached(walks.compute_activity)[1]] if graph.timed else [])]
    return [graph.candidate_space.sort_nodes(popularity) for popularity in popularities]


def _iter_nearest_neighbors(
    graph: ObservedGraph, sources: np.ndarray, embeddings: EmbeddingSimilarity, k: int
) -> Iterator[np.ndarray]:
    popularity_order = graph.get_cached(_compute_popularity_orders)[0]
    for side in np.intersect1d(graph.pair_space.target_types[sources], (0, 1)):
        targets = popularity_order[graph.candidate_space.node_types[popularity_order] == side][
            : max(COMPARISON_BUDGET // graph.node_count, MIN_COMPARISON_COUNT)
        ]
        right = embeddings.right[targets].T

        def score_sources(rows: np.ndarray, right: torch.Tensor = right) -> np.ndarray:
            return (embeddings.left[rows] @ right).numpy()

        yield from _iter_dense_top_k(
            graph, sources[graph.pair_space.target_types[sources] == side], targets, score_sources, k
        )


def _iter_search_results(
    graph: ObservedGraph, profiles: NodeProfiles | None, sources: np.ndarray, k: int
) -> Iterator[np.ndarray]:
    for order in graph.get_cached(_compute_popularity_orders):
        yield select_leading_pairs(graph, sources, order, k)
    if k >= graph.node_count:
        return
    short_walks = [*graph.get_cached(walks.build_three_step_walks, "plain")]
    short_walks += graph.get_cached(walks.build_three_step_walks, "recent")[:1] if graph.timed else []
    short_walks += (
        [] if graph.pair_space.is_bipartite else [graph.get_cached(walks.build_two_step_walk, "both", "both")]
    )
    for walk in short_walks:
        yield _select_sparse_top_k(graph, sources, walk.find_top_k(sources, _pad_result_counts(graph, sources, k)), k)
    if graph.directed:  # incoming edges that are not yet reciprocated
        yield _select_sparse_top_k(graph, sources, graph.get_cached(walks.compute_incoming_weights)[sources], k)
    ease = graph.get_cached(EaseWeights)
    yield from _iter_dense_top_k(graph, sources[ease.has_scores(sources)], ease.targets, ease.score_sources, k)
    if profiles:
        embeddings = (
            profiles.similarity
            if profiles.is_low_dimensional
            else graph.get_cached(similarity.compute_smoothed_similarities, profiles)["near"]
        )
        yield from _iter_nearest_neighbors(graph, sources, embeddings, k)
    if profiles and profiles.predicts_partners(graph):
        regression = graph.get_cached(similarity.fit_partner_regression, profiles)
        yield from _iter_nearest_neighbors(graph, sources, regression, k)


def get_results_per_search(node_count: int) -> int:
    """Return how many candidates each search generates per source, in a graph of `node_count` nodes."""
    return (
        node_count
        if node_count <= MAX_EXHAUSTIVE_NODE_COUNT
        else min(max(SEARCH_RESULT_BUDGET // node_count, MIN_RESULT_COUNT), MAX_RESULT_COUNT)
    )


def generate_candidates(
    graph: ObservedGraph, profiles: NodeProfiles | None, sources: np.ndarray, min_count: int = MIN_RESULT_COUNT
) -> np.ndarray:
    """Return sorted candidate pairs: at least `min_count` for each of the sorted `sources`, if that many exist."""
    pairs = np.concatenate(
        list(_iter_search_results(graph, profiles, sources, max(min_count, get_results_per_search(graph.node_count))))
    )
    return graph.pair_space.decode_pairs(
        deduplicate_codes(pairs[:, 0].astype(np.int64) * graph.node_count + pairs[:, 1])
    )
