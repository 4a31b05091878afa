"""Infer whether edge direction carries information."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse import csgraph

from core.data.adjacency import build_directed_adjacency
from core.data.edges import Edges
from core.data.schema import Decision
from core.io.schema import column_names
from core.io.tables.cells import to_arrow

PRECHECK_EDGE_COUNT = 1000  # edges tested before the full edge list
SAMPLED_PATH_COUNT, MIN_TRIANGLE_COUNT = 100_000, 100
MIN_EDGES_PER_NODE = 1.5  # a sparser graph may be acyclic, and grouped by node, by chance


def infer_direction(
    edges: Edges, ids: pd.Index, reciprocity: float, declared_directed: bool | None, endpoint_names: Sequence[str]
) -> Decision:
    """Decide whether `edges` are directed.

    `reciprocity` is the fraction of pairs listed in both directions, and `declared_directed` comes from the format.
    An undirected graph lists each pair twice, or once in sorted or random order. Any other acyclic list is directed.
    """
    if declared_directed is False:
        return Decision(False, "the data says so")
    if reciprocity == 1 and _has_symmetric_attributes(edges):
        return Decision(False, "every edge is listed both ways")
    if declared_directed or (endpoint_names and column_names.is_directed_pair(*endpoint_names)):
        return Decision(True, "the data says so")
    if (
        _is_consistently_ordered(edges.sources, edges.targets)
        or _is_ordered_by_id(edges, ids)
        or _is_in_adjacency_order(edges, len(ids))
        or (_is_grouped_by_either_endpoint(edges) and _has_arbitrary_node_order(edges, len(ids)))
    ):
        if endpoint_names and column_names.are_distinct_roles(*endpoint_names):
            return Decision(True, "it has no cycle, and its ends are named after different roles")
        if _is_timed_by_endpoint(edges):
            return Decision(True, "it has no cycle, and a node's edges share a time, as citations do")
        return Decision(False, "each pair is listed in sorted order")
    if not reciprocity and edges.times is None and _is_randomly_oriented(build_directed_adjacency(edges, len(ids))):
        return Decision(False, "each pair is listed once, either way round at random")
    return Decision(True, "the edges are listed neither both ways nor in sorted order")


def _is_timed_by_endpoint(edges: Edges) -> bool:
    """Return whether the source, or else the target, explains at least 90% of the variance of the edges' times."""
    if edges.times is None or not (variance := edges.times.var()):
        return False
    within_variances = (pd.Series(edges.times).groupby(ends).var().mean() for ends in (edges.sources, edges.targets))
    return any(within_variance < 0.1 * variance for within_variance in within_variances)


def _has_symmetric_attributes(edges: Edges) -> bool:
    """Return whether every numeric edge column has equal incoming and outgoing totals at each node.

    Real reverse edges, such as replies, differ in weight or time, unlike mirrored copies.
    """
    edge_columns = [edges.weights, edges.times, *edges.columns.values()]
    for values in (np.nan_to_num(column) for column in edge_columns if isinstance(column, np.ndarray) and len(column)):
        values = values - values.min()
        out_totals, in_totals = (np.bincount(endpoints, values) for endpoints in (edges.sources, edges.targets))
        if not np.allclose(out_totals, in_totals, 1e-6, 0):
            return False
    return True


def _is_consistently_ordered(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((first <= second).all() or (first >= second).all())


def _is_ordered_by_id(edges: Edges, ids: pd.Index) -> bool:
    """Return whether all edges follow id order: lexicographic, or numeric as in 9 and 10, or n9 and n10."""
    text = to_arrow(ids).combine_chunks()
    padded = pc.utf8_lpad(text, min(40, pc.max(pc.utf8_length(text)).as_py()), " ")
    heads = edges.sources[:PRECHECK_EDGE_COUNT], edges.targets[:PRECHECK_EDGE_COUNT]
    for keys in (text, padded):
        if _is_consistently_ordered(*(keys.take(head).to_numpy(False) for head in heads)):
            ranks = pc.rank(keys).to_numpy()
            if _is_consistently_ordered(ranks[edges.sources], ranks[edges.targets]):
                return True
    return False


def _is_in_adjacency_order(edges: Edges, node_count: int) -> bool:
    """Return whether edges are grouped by source and lead only to later nodes, as NetworkX lists undirected edges."""
    run_sources = edges.sources[np.flatnonzero(np.diff(edges.sources, prepend=-1))]
    if len(run_sources) > node_count:
        return False
    node_ranks = np.full(node_count, node_count)
    node_ranks[run_sources] = np.arange(len(run_sources))
    is_grouped = (node_ranks < node_count).sum() == len(run_sources)
    return bool(is_grouped and (node_ranks[edges.sources] <= node_ranks[edges.targets]).all())


def _is_grouped_by_either_endpoint(edges: Edges) -> bool:
    """Return whether the rows list all remaining edges of one node after another, in whichever column it is.

    A writer that treats the two columns alike was traversing an undirected graph.
    """
    for rows in (slice(-PRECHECK_EDGE_COUNT, None), slice(None)):
        nodes = np.column_stack([edges.sources[rows], edges.targets[rows]]).ravel()
        row_indices = pd.Series(np.arange(len(nodes)) // 2)
        rows_by_node = row_indices.groupby(nodes)
        is_contiguous = rows_by_node.transform("max") - row_indices == rows_by_node.cumcount(ascending=False)
        is_source_run, is_target_run = is_contiguous.to_numpy().reshape(-1, 2).T
        if not (is_source_run | is_target_run).all():
            return False
    return bool(max(is_source_run.mean(), is_target_run.mean()) < 0.9)


def _has_arbitrary_node_order(edges: Edges, node_count: int) -> bool:
    """Return whether `edges` are acyclic, and lead to the endpoint of higher degree as often as a random order would.

    Citations and dependencies lead to the hubs.
    """
    sources, targets = edges.sources, edges.targets
    degrees = np.bincount(np.concatenate([sources, targets]), minlength=node_count)
    signs = np.sign(degrees[targets] - degrees[sources])
    net_signs = np.bincount(sources, signs, node_count) - np.bincount(targets, signs, node_count)
    variance = (signs @ signs + net_signs @ net_signs) / 3  # of signs.sum(), over all orders of the nodes
    matrix = build_directed_adjacency(edges, node_count)
    return bool(
        matrix.nnz >= MIN_EDGES_PER_NODE * np.count_nonzero(degrees)
        and signs.sum() ** 2 < 4 * variance
        and csgraph.connected_components(matrix, connection="strong")[0] == node_count
    )


def _is_randomly_oriented(matrix: sparse.csr_array) -> bool:
    """Return whether two-edge paths close into cycles about as often as into transitive triangles.

    If direction is meaningful, one of the two is much more frequent.
    """
    rng, out_degrees = np.random.default_rng(0), np.diff(matrix.indptr)
    edge_indices = rng.integers(matrix.nnz, size=SAMPLED_PATH_COUNT)
    edge_indices = edge_indices[out_degrees[matrix.indices[edge_indices]] > 0]
    if not len(edge_indices):
        return False
    first, middle = np.searchsorted(matrix.indptr, edge_indices, "right") - 1, matrix.indices[edge_indices]
    last = matrix.indices[matrix.indptr[middle] + rng.integers(out_degrees[middle])]
    first, last = np.unique([first, last], axis=1)
    smaller_count, larger_count = sorted(
        np.count_nonzero(matrix[endpoints]) for endpoints in ((first, last), (last, first))
    )
    return bool(smaller_count + larger_count >= MIN_TRIANGLE_COUNT and smaller_count > 0.7 * larger_count)
