"""Convert PyG's Data and TemporalData, which pathpyG graphs also wrap."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from core.data import limits
from core.data.dataset import make_default_ids
from core.data.matrices import to_feature_matrix
from core.errors import InputError
from core.io.objects.arrays import as_array, is_from_package
from core.io.raw import RawDataset, RawEdges, make_edges_from_pairs
from core.io.readers import accounting
from core.io.readers.named_arrays import describe_shapes, pop_splits, to_dense_labels
from core.io.schema_builder import SchemaBuilder
from core.io.table_conversion import convert_matrix
from core.io.tables.table import RawTable

INTERNAL_ATTRIBUTES = ("num_nodes", "node_sequence", "n_id", "e_id")  # bookkeeping of PyG's samplers and of pathpyG
EDGE_ATTRIBUTES = ("time", "t", "weight")  # treated as edge attributes when the node and edge counts are equal
DataAttributes = dict[str, Any]


def _extract_attributes(data: Any) -> DataAttributes:
    """Return the attributes of `data`, with tensors as arrays and OGB's `split_idx` as train_idx and so on."""
    stored = {name: value for name, value in data.to_dict().items() if name not in INTERNAL_ATTRIBUTES}
    if isinstance(stored.get("split_idx"), dict):
        stored |= {f"{split_name}_idx": indices for split_name, indices in stored.pop("split_idx").items()}
    return {
        name: as_array(value) if getattr(value, "ndim", 0) or is_from_package(value, "torch_sparse") else value
        for name, value in stored.items()
    }


def _pop_edges(attributes: DataAttributes) -> RawEdges | None:
    if "src" in attributes and "dst" in attributes:
        return make_edges_from_pairs(np.column_stack([attributes.pop("src"), attributes.pop("dst")]))
    if "edge_index" in attributes:
        return make_edges_from_pairs(as_array(attributes.pop("edge_index")).T)
    if "adj_t" in attributes:  # transposed: a row per target. Edge attributes follow the order of its entries.
        edges = convert_matrix("adj_t", attributes.pop("adj_t")).edges
        assert edges is not None
        return replace(edges, sources=edges.targets, targets=edges.sources)
    return convert_matrix("adj", attributes.pop("adj")).edges if "adj" in attributes else None


def _pop_columns(
    attributes: DataAttributes, node_count: int, edge_count: int | None, is_temporal: bool
) -> tuple[DataAttributes, DataAttributes]:
    """Remove and return the `attributes` with one value per node, and those with one value per edge."""
    node_columns, edge_columns = {}, {}
    for name, values in sorted(attributes.items()):
        is_structural = name.endswith(("_mask", "_index", "_idx")) or name in ("adj_t", "adj", "pos", "y")
        if is_structural or sparse.issparse(values) or not isinstance(values, np.ndarray | list):
            continue
        has_edge_name = name.startswith("edge") or name in EDGE_ATTRIBUTES or is_temporal
        if len(values) == edge_count and not name.startswith("node_") and (has_edge_name or edge_count != node_count):
            edge_columns[name] = attributes.pop(name)
        elif name == "edge_weight":
            raise InputError(
                f"There are {edge_count or 0:,} edges, but their weights have the shape {np.shape(values)}."
            )
        elif len(values) == node_count:
            node_columns[name] = attributes.pop(name)
    return node_columns, edge_columns


def convert_pyg(data: Any, name: str, schema_builder: SchemaBuilder, directed: bool | None = None) -> RawDataset:
    """Convert the homogeneous PyG graph `data`. By default it is `directed` unless every edge is listed both ways."""
    if hasattr(data, "node_types") or not hasattr(data, "to_dict") or "batch" in data:
        raise InputError("Give one PyG graph with one type of node: dataset[0], or data.to_homogeneous().")
    attributes, node_count, is_temporal = _extract_attributes(data), int(data.num_nodes or 0), "src" in data
    limits.check_graph_size(node_count, 0)
    # RandomLinkSplit adds edge_label, or pos_edge_label and neg_edge_label, each with its own index of node pairs.
    supervision_names = [key for key in attributes if key.removesuffix("_index").endswith("edge_label")]
    if not any(key.endswith("_index") for key in supervision_names):
        supervision_names = []
    unused = accounting.assign_reason(supervision_names, "supervision pairs, not edges of the graph")
    attributes = {key: value for key, value in attributes.items() if key not in unused}

    edges, x = _pop_edges(attributes), as_array(attributes.pop("x", None))
    if x is not None and x.shape[0] != node_count:
        raise InputError(f"The graph has {node_count:,} nodes, but x has {x.shape[0]:,} rows.")
    splits = pop_splits(attributes, node_count, schema_builder)
    labels = None if is_temporal else attributes.pop("y", None)  # in TemporalData, y labels the edges
    positions = attributes.pop("pos") if getattr(attributes.get("pos"), "shape", None) == (node_count, 2) else None
    edge_count = None if edges is None else len(edges.sources)
    node_columns, edge_columns = _pop_columns(attributes, node_count, edge_count, is_temporal)
    if edges is not None:
        table = RawTable.from_columns("", edge_columns, len(edges.sources))
        matrix_columns = {} if edges.table is None else edges.table.columns
        table = replace(table, columns=matrix_columns | table.columns)
        edges = replace(
            edges, table=table, directed=directed is not False or is_temporal, is_mirrored_undirected=not directed
        )
    accounting.report_unused(schema_builder, f"the {name}", unused | describe_shapes(attributes))
    return RawDataset(
        name,
        make_default_ids(node_count),
        edges,
        RawTable.from_columns(name, node_columns, node_count),
        features=None if x is None else to_feature_matrix(x, "x"),
        labels=to_dense_labels(labels),
        splits=splits,
        positions=positions,
    )
