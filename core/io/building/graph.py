"""Build a Dataset's edges, symmetric adjacency matrix and bipartite sides from the raw edges."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from core.data import limits
from core.data.adjacency import build_symmetric_adjacency_with_count
from core.data.edges import Edges
from core.data.schema import Decision
from core.data.text_format import format_count
from core.errors import InputError
from core.io.building.edge_columns import EdgeColumnReader
from core.io.raw import RawEdges
from core.io.schema import bipartite as side_rules
from core.io.schema.direction import infer_direction
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import Cells, to_categorical


@dataclass(frozen=True)
class Bipartition:
    """The side (0 or 1) of each node, and the names of the two sides."""

    node_sides: np.ndarray
    names: tuple[str, ...]
    column: str | None = None  # the node column that defines the sides, if any


def check_endpoints(edges: RawEdges, node_count: int) -> None:
    """Raise InputError if the graph is too large or an endpoint is outside range(node_count)."""
    limits.check_graph_size(node_count, len(edges.sources))
    if any(len(ends) and (ends.min() < 0 or ends.max() >= node_count) for ends in (edges.sources, edges.targets)):
        raise InputError(f"An edge ends at a node that does not exist: the nodes are numbered 0 to {node_count - 1}.")


def find_bipartition(
    edges: RawEdges, node_count: int, columns: Mapping[str, Cells], schema_builder: SchemaBuilder
) -> Bipartition | None:
    """Find the sides of a graph with unique node ids, from a node column or disjoint sources and targets; or None."""
    sources, targets, endpoint_names = edges.sources, edges.targets, schema_builder.get_value("ends") or []
    if schema_builder.get_value("two_mode") is False:
        schema_builder.record_setting("two_mode")
        return None
    requested_names = [
        name for name, role in schema_builder.get_requested_roles("nodes", columns).items() if role == "side"
    ]
    if name := next(iter(requested_names), None) or side_rules.find_side_column(columns, sources, targets):
        values = to_categorical(columns[name], exact=True)[0]
        if len(values.categories) != 2 or values.isna().any() or (values.codes[sources] == values.codes[targets]).any():
            raise InputError(f"{name!r} cannot have the role side: every edge must join its two values.", "roles")
        schema_builder.resolve_default("two_mode", True, f"every edge joins the two values of {name!r}")
        side_names = tuple(
            value if columns[name].float_values is None else f"{name}={value}" for value in values.categories
        )
        return Bipartition(values.codes.astype(np.int8), side_names, name)
    is_target = np.bincount(targets, minlength=node_count) > 0
    are_disjoint = len(sources) > 0 and not is_target[sources].any()
    rule = partial(side_rules.infer_from_disjoint_ids, endpoint_names, sources, targets)
    if not schema_builder.resolve_setting("two_mode", rule if are_disjoint else partial(Decision, False)):
        return None
    if not are_disjoint:
        raise InputError(
            "two_mode is true, but some node is both a source and a target. Name a column of the nodes that "
            "gives their sides, as in --roles kind=side.",
            "two_mode",
        )
    is_isolated = ~is_target & (np.bincount(sources, minlength=node_count) == 0)
    if is_isolated.any() and columns and not schema_builder.predates_setting("isolated_nodes"):
        schema_builder.resolve_default("isolated_nodes", True, "on the side with their columns")
        is_target[is_isolated] = side_rules.match_isolated_nodes(columns, is_target, is_isolated)
    has_endpoint_names = endpoint_names and edges.table is not None and edges.table.has_header
    return Bipartition(is_target.astype(np.int8), tuple(endpoint_names) if has_endpoint_names else ("source", "target"))


def build_graph(raw: RawEdges, ids: pd.Index, schema_builder: SchemaBuilder) -> tuple[Edges, sparse.csr_array]:
    """Parse the edge columns and drop zero-weight edges. Returns the edges and the symmetric adjacency matrix."""
    column_reader = EdgeColumnReader(raw, ids, schema_builder)
    edges = column_reader.read_edges()
    if edges.weights is not None and (zero_weight_count := int((edges.weights == 0).sum())):
        schema_builder.notes.append(f"Dropped {format_count(zero_weight_count, 'edge')} of weight 0.")
        edges = edges.select_edges(edges.weights > 0)
    positive_edges = edges.select_positive()
    adjacency, directed_pair_count = build_symmetric_adjacency_with_count(positive_edges, len(ids))

    def infer_directed() -> Decision:
        if schema_builder.get_value("two_mode"):
            return Decision(False, "the sides say which way an edge goes")
        if column_reader.declared_directed and not raw.is_mirrored_undirected:
            return Decision(True, "the data says so")
        reciprocity = 2 * directed_pair_count / adjacency.nnz - 1 if adjacency.nnz else 1
        endpoint_names = schema_builder.get_value("ends") or ()
        return infer_direction(positive_edges, ids, reciprocity, column_reader.declared_directed, endpoint_names)

    directed = schema_builder.resolve_setting("directed", infer_directed)
    use_edge_features = schema_builder.resolve_setting("edge_features", lambda: _infer_edge_features(edges, adjacency))
    schema_builder.notes += _describe_merged_edges(positive_edges, adjacency, directed_pair_count)
    return replace(edges, directed=directed, summarised=use_edge_features), adjacency


def _describe_merged_edges(edges: Edges, adjacency: sparse.csr_array, directed_pair_count: int) -> list[str]:
    """Return a note on the `edges` that are not entries of their own in `adjacency`, if there are any."""
    loop_nodes = edges.sources[edges.sources == edges.targets]
    duplicate_count = len(edges) - len(loop_nodes) - directed_pair_count
    reciprocal_count = directed_pair_count - adjacency.nnz // 2
    merge_descriptions = [f"leaves out {format_count(len(np.unique(loop_nodes)), 'loop')}"] if len(loop_nodes) else []
    if duplicate_count:
        merge_descriptions.append(f"merges {format_count(duplicate_count, 'repeated edge')}")
    if 0 < reciprocal_count < directed_pair_count / 2:
        merge_descriptions.append(f"merges the two directions of {format_count(reciprocal_count, 'edge')}")
    has_merged_weights = edges.weights is not None and (duplicate_count or reciprocal_count)
    weight_note = ", keeping the largest weight" if has_merged_weights else ""
    return [f"The symmetric graph {', '.join(merge_descriptions)}{weight_note}."] if merge_descriptions else []


def _infer_edge_features(edges: Edges, adjacency: sparse.csr_array) -> Decision:
    """Aggregate `edges` into node features if they carry more than the one weight per pair in `adjacency`."""
    if edges.provides_features:
        return Decision(True, "the edges have columns")
    if edges.weights is not None and len(edges) > adjacency.nnz // 2:
        adjacency_weights = adjacency[edges.sources, edges.targets]
        if ((adjacency_weights > 0) & (adjacency_weights != edges.weights.astype(np.float32))).mean() > 0.01:
            return Decision(True, "some pairs have several weights")
    return Decision(False)
