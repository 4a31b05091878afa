"""The reranker's pair features. In an undirected graph they, and so the score, are symmetric in the endpoints."""

from itertools import product

import numpy as np

from core import progress
from core.graph.links import similarity, walks
from core.graph.links.ease import EaseWeights
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.similarity import NodeProfiles
from core.graph.pairs import HEURISTICS

FeatureColumns = dict[str, np.ndarray]
HALF_LIVES = (0.005, 0.05, 0.25)  # as fractions of the edge count
EPSILON = 1e-12


def _compute_activity_features(graph: ObservedGraph) -> FeatureColumns:
    columns = {}
    for half_life in HALF_LIVES:
        recent = graph.compute_recency_weights(half_life)
        columns[f"edges in, half-life {half_life}"] = recent.sum(axis=0)
        if graph.directed:
            columns[f"edges out, half-life {half_life}"] = recent.sum(axis=1)
    min_ages, max_ages = np.ones(graph.node_count), np.zeros(graph.node_count)
    for endpoints in (graph.edges.sources, graph.edges.targets):
        np.minimum.at(min_ages, endpoints, graph.edge_ages)
        np.maximum.at(max_ages, endpoints, graph.edge_ages)
    return columns | {"age of newest edge": min_ages, "age of oldest edge": max_ages}


def _compute_node_features(graph: ObservedGraph, is_weighted: bool) -> FeatureColumns:
    degree, peers = graph.degree.clip(1), graph.get_cached(walks.find_similar_nodes, "both", "both")
    columns = {
        "degree": graph.degree,
        "neighbours' degree": graph.both @ np.log1p(degree) / degree,
        "share of its neighbours": graph.both @ (1 / degree),
        "closest peer": peers.max(axis=1).toarray(),
        "all peers": peers.sum(axis=1),
    }
    if not graph.pair_space.is_bipartite:
        columns["peers linked"] = peers.multiply(graph.both).sum(axis=1) / (columns["all peers"] + EPSILON)
    if graph.directed:
        columns |= {"edges out": np.diff(graph.out.indptr), "edges in": graph.in_degree}
        columns["edges returned"] = graph.out.multiply(graph.into).sum(axis=1) / degree
    if is_weighted:
        columns["mean weight"] = graph.pair_weights.sum(axis=0) / graph.in_degree.clip(1)
    return columns | (_compute_activity_features(graph) if graph.timed else {})


def _compute_walk_features(
    graph: ObservedGraph, query_pairs: np.ndarray, pairs: np.ndarray, weighting: str
) -> FeatureColumns:
    """Walks start from the sources of `query_pairs`, which are far fewer than the first endpoints of `pairs`."""
    forward_walk, backward_walk = graph.get_cached(walks.build_three_step_walks, weighting)
    forward_scores = forward_walk.score_pairs(query_pairs)
    backward_scores = backward_walk.score_pairs(query_pairs)
    is_swapped = pairs[:, 0] != query_pairs[:, 0]
    columns = {}
    for name, values, walk, reverse_walk in (
        ("partners' peers", np.where(is_swapped, backward_scores, forward_scores), forward_walk, backward_walk),
        ("peers' partners", np.where(is_swapped, forward_scores, backward_scores), backward_walk, forward_walk),
    ):
        columns[f"{name}, {weighting}"] = values
        columns[f"{name}, {weighting}, share of the source's"] = values / (walk.row_sums[pairs[:, 0]] + EPSILON)
        if not graph.directed:
            columns[f"{name}, {weighting}, share of the target's"] = values / (
                reverse_walk.row_sums[pairs[:, 1]] + EPSILON
            )
    return columns


def _compute_direction_features(graph: ObservedGraph, pairs: np.ndarray) -> FeatureColumns:
    direction_pairs = product(("out", "into"), repeat=2)
    columns = {
        f"{first}, then {second}": graph.get_cached(walks.build_two_step_walk, first, second).score_pairs(pairs)
        for first, second in direction_pairs
    }
    reverse_indices = pairs[:, 1], pairs[:, 0]
    columns |= {"edge back": graph.out[reverse_indices], "weight back": graph.pair_weights[reverse_indices]}
    return columns | (
        {"edge back, of late": graph.get_cached(walks.compute_incoming_weights)[reverse_indices[::-1]]}
        if graph.timed
        else {}
    )


def _compute_cold_start_features(graph: ObservedGraph, profiles: NodeProfiles, pairs: np.ndarray) -> FeatureColumns:
    """Each score is repeated for endpoints without edges, so that the linear model has a separate slope for them."""
    regression = graph.get_cached(similarity.fit_partner_regression, profiles)
    columns: FeatureColumns = {}
    for name, ordered_pairs in {"source's": pairs, "target's": pairs[:, ::-1].copy()}.items():
        fractions = regression.score_pairs(ordered_pairs).clip(0)
        lifts = fractions / (regression.right[:, -1].numpy()[ordered_pairs[:, 1]].clip(0) + 1 / graph.node_count)
        is_isolated = graph.degree[ordered_pairs[:, 0]] == 0
        columns |= {
            f"{name} feature regression": fractions,
            f"{name} feature regression, lift": lifts,
            f"{name} feature regression, if isolated": fractions * is_isolated,
            f"{name} is isolated": is_isolated,
        }
    return columns


def _compute_similarity_features(graph: ObservedGraph, profiles: NodeProfiles, pairs: np.ndarray) -> FeatureColumns:
    columns = {"features": profiles.similarity.score_pairs(pairs)}
    columns |= {
        f"features, {name}": similarity.score_pairs(pairs)
        for name, similarity in graph.get_cached(similarity.compute_smoothed_similarities, profiles).items()
    }
    columns |= _compute_cold_start_features(graph, profiles, pairs) if profiles.predicts_partners(graph) else {}
    for index, values in enumerate(profiles.vectors.numpy().T if profiles.is_low_dimensional else ()):
        source_values, target_values = values[pairs].T
        columns |= {
            f"source's x{index}": source_values,
            f"target's x{index}": target_values,
            f"gap in x{index}": abs(source_values - target_values),
        }
    return columns


def compute_pair_features(
    graph: ObservedGraph, profiles: NodeProfiles | None, is_weighted: bool, query_pairs: np.ndarray
) -> FeatureColumns:
    """Compute named feature columns for `query_pairs`, of shape (rows, 2).

    The set of columns depends only on the type of `graph`, not on which edges are observed.
    """
    pairs = graph.pair_space.normalize_pair_order(query_pairs)
    if not (graph.directed or graph.pair_space.is_bipartite):  # put the endpoint with the lower degree first
        pairs = np.where(graph.degree[pairs[:, :1]] > graph.degree[pairs[:, 1:]], pairs[:, ::-1], pairs)
    columns = {"EASE": graph.get_cached(EaseWeights).score_pairs(pairs)}
    if not graph.pair_space.is_bipartite:
        columns["EASE, back"] = graph.get_cached(EaseWeights).score_pairs(pairs[:, ::-1])
        columns |= zip(HEURISTICS, graph.neighborhood_overlap.score_pairs(pairs).T, strict=True)
    for weighting, is_applicable in {"plain": True, "strong": is_weighted, "recent": graph.timed}.items():
        columns |= _compute_walk_features(graph, query_pairs, pairs, weighting) if is_applicable else {}
    columns |= _compute_direction_features(graph, pairs) if graph.directed else {}
    columns |= {
        name: similarity.score_pairs(pairs)
        for name, similarity in graph.get_cached(similarity.compute_low_rank_similarities).items()
    }
    columns |= _compute_similarity_features(graph, profiles, pairs) if profiles else {}
    for name, values in graph.get_cached(_compute_node_features, is_weighted).items():
        progress.check_cancelled()
        columns |= {f"source's {name}": values[pairs[:, 0]], f"target's {name}": values[pairs[:, 1]]}
    return columns
