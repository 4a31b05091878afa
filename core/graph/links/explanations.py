"""Textual explanations of predicted links. They describe the graph, and do not depend on the model."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import sparse

from core.data.text_format import format_count
from core.graph.links import walks
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.similarity import NodeProfiles, fit_partner_regression
from core.graph.links.top_k import select_top_k
from core.graph.pairs import iter_blocks

MAX_NAME_COUNT = 3
MAX_REASON_COUNT = 2
MIN_LIFT = 1.5
# Weights of intermediate nodes for each source, and for each target.
PathType = tuple[sparse.csr_array, sparse.csr_array]


def _iter_intermediate_nodes(path_type: PathType, pairs: np.ndarray, names: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield, for each of `pairs`, the number of intermediate nodes and the `names` of the highest-weighted ones."""
    (left, right), (sources, targets) = path_type, pairs.T
    for block in iter_blocks(np.diff(left.indptr)[sources] + np.diff(right.indptr)[targets] + 1):
        shared = left[sources[block]].multiply(right[targets[block]])
        top_entries = select_top_k(shared, MAX_NAME_COUNT)
        for count, (start, end) in zip(np.diff(shared.indptr).tolist(), pairwise(top_entries.indptr), strict=True):
            nodes = top_entries.indices[start:end][np.argsort(-top_entries.data[start:end], kind="stable")]
            yield count, ", ".join(names[node] for node in nodes) + (", …" if count > MAX_NAME_COUNT else "")


def _build_path_types(graph: ObservedGraph) -> list[PathType]:
    """Return paths through common neighbours (lowest degree first), the source's neighbours, and similar nodes."""
    forward_walk, backward_walk = graph.get_cached(walks.build_three_step_walks, "plain")
    shared = graph.both, walks.scale_by_degree(graph.both, column_exponent=-1.0)
    return [shared, (forward_walk.left, sparse.csr_array(forward_walk.right.T)), (backward_walk.left, graph.into)]


def _describe_connections(graph: ObservedGraph, pairs: np.ndarray, names: Sequence[str]) -> Iterator[str]:
    """Yield a description of each pair's shortest connection, or "" if there is none within three hops."""
    intermediates = (
        _iter_intermediate_nodes(path_type, pairs, names) for path_type in graph.get_cached(_build_path_types)
    )
    for (count, shared_names), (_, neighbor_names), (_, similar_names) in zip(*intermediates, strict=True):
        if shared_names:
            yield f"{format_count(count, 'shared neighbour')}: {shared_names}"
        elif neighbor_names:
            yield (
                f"often goes with {neighbor_names}"
                if graph.pair_space.is_bipartite
                else f"like its partners: {neighbor_names}"
            )
        else:
            yield f"a partner of similar nodes: {similar_names}" if similar_names else ""


def _is_predicted_by_features(graph: ObservedGraph, profiles: NodeProfiles | None, pairs: np.ndarray) -> np.ndarray:
    """Return whether nodes with the source's features link to the target MIN_LIFT times as often as all nodes do."""
    if not (profiles and profiles.predicts_partners(graph)):
        return np.zeros(len(pairs), bool)
    regression = graph.get_cached(fit_partner_regression, profiles)
    return regression.score_pairs(pairs) > MIN_LIFT * regression.right[:, -1].numpy()[pairs[:, 1]].clip(0) + 1e-6


def explain_pairs(
    graph: ObservedGraph, profiles: NodeProfiles | None, pairs: np.ndarray, names: Sequence[str]
) -> list[str]:
    """Return up to MAX_REASON_COUNT reasons for each of `pairs` as one string, using the node `names`."""
    if not len(pairs):
        return []
    sources, targets = pairs.T
    activity, in_degrees = graph.get_cached(walks.compute_activity)[1], graph.in_degree[targets]
    facts = [
        np.where(graph.out[targets, sources] > graph.out[sources, targets], "has an edge to it, not yet returned", ""),
        _describe_connections(graph, pairs, names),
        np.where(_is_predicted_by_features(graph, profiles, pairs), "chosen by nodes with similar features", ""),
        np.where(profiles.is_similar(pairs) if profiles else np.zeros(len(pairs), bool), "similar features", ""),
        np.where(graph.timed & (activity[targets] > max(2 * activity.mean(), 0.5)), "active of late", ""),
    ]
    explanations = []
    for count, *pair_facts in zip(in_degrees.tolist(), *facts, strict=True):
        fallback_prefix = "popular:" if count > graph.out.nnz / graph.node_count else "only that it has"
        explanations.append(
            "; ".join(list(filter(None, pair_facts))[:MAX_REASON_COUNT])
            or f"{fallback_prefix} {format_count(count, 'edge')}"
        )
    return explanations
