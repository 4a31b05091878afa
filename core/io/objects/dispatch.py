"""Convert a dataset, node table, features or labels given as a Python object, according to its type."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.matrices import to_feature_matrix
from core.errors import InputError
from core.io.edge_list import convert_edge_list
from core.io.features import convert_feature_lists, convert_if_triples
from core.io.objects.arrays import as_array, convert_array, is_from_package
from core.io.objects.frames import convert_frame, find_id_level
from core.io.objects.pyg import convert_pyg
from core.io.raw import ExtraInputs, RawDataset, RowData, make_string_ids
from core.io.readers.accounting import GRAPH_ATTRIBUTE
from core.io.readers.records import GraphRecords
from core.io.schema import column_names
from core.io.schema_builder import SchemaBuilder
from core.io.table_conversion import convert_matrix, convert_table
from core.io.tables.table import RawTable


def read_object(data: Any, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Convert `data`: a DataFrame, an array, a list of edges, or a NetworkX, pathpyG or PyG graph."""
    if isinstance(data, pd.Series) and data.index.nlevels == 2:  # such as groupby(["source", "target"]).size()
        index_names = [name or default for name, default in zip(data.index.names, ("source", "target"), strict=True)]
        data = data.rename_axis(index_names).to_frame("weight" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        is_square = data.shape[0] == data.shape[1] > 2 and schema_builder.get_value("form") in (None, "matrix")
        if is_square and list(map(str, data.index)) == list(map(str, data.columns)):
            return convert_matrix(
                "DataFrame", to_feature_matrix(data.to_numpy(), "The DataFrame"), make_string_ids(data.index)
            )
        return convert_table(convert_frame("DataFrame", data), extra_inputs.nodes, schema_builder)
    if is_from_package(data, "networkx"):
        return _convert_networkx(data, schema_builder)
    if is_from_package(data, "pathpyG") and hasattr(data, "node_attrs"):
        raw = convert_pyg(data.data, "pathpyG graph", schema_builder, data.is_directed())
        return replace(raw, ids=make_string_ids(data.nodes))
    if is_from_package(data, "torch_geometric"):
        return convert_pyg(
            data[0] if hasattr(data, "indices") and len(data) == 1 else data, "PyG graph", schema_builder
        )
    can_be_edges = schema_builder.get_value("form") in (None, "edges") and extra_inputs.labels is None
    if can_be_edges and _is_weighted_edge_list(data):
        edges = pd.DataFrame(data, columns=["source", "target", "weight"])
        return convert_edge_list(RawTable.from_frame("list", edges), extra_inputs.nodes, schema_builder)
    if isinstance(data, np.ndarray | list) or sparse.issparse(data) or is_from_package(data, "torch"):
        return convert_array(as_array(data), extra_inputs, schema_builder)
    raise InputError(
        f"Cannot load an object of type {type(data).__name__}. "
        "Give a name, a path, a DataFrame, a numpy or scipy array, or a pathpyG, PyG or NetworkX graph."
    )


def _is_weighted_edge_list(data: Any) -> bool:
    """Return whether `data` is a NetworkX-style list of weighted edges, such as ("ann", "bob", 0.5)."""
    if not (isinstance(data, list) and data and isinstance(data[0], tuple) and len(data[0]) == 3):
        return False
    source, target, weight = data[0]
    return isinstance(source, str) and isinstance(target, str) and isinstance(weight, int | float)


def _convert_networkx(graph: Any, schema_builder: SchemaBuilder) -> RawDataset:
    node_defaults, edge_defaults = (graph.graph.get(f"{element_kind}_default", {}) for element_kind in ("node", "edge"))
    nodes = {node: node_defaults | attributes for node, attributes in graph.nodes(data=True)}
    directed = graph.is_directed()
    edges = [
        (source, target, edge_defaults | attributes, directed) for source, target, attributes in graph.edges(data=True)
    ]
    records = GraphRecords(str(graph.name or "NetworkX graph"), nodes, edges)
    records.mark_unused(
        (key for key in graph.graph if key not in ("name", "node_default", "edge_default")), GRAPH_ATTRIBUTE
    )
    return records.to_raw_dataset(schema_builder, directed=directed)


def convert_node_table(nodes: Any) -> RawTable:
    """Convert `nodes`, a DataFrame or Series, to a table."""
    if isinstance(nodes, pd.Series):
        nodes = nodes.to_frame("label" if nodes.name is None else nodes.name)
    if not isinstance(nodes, pd.DataFrame):
        raise InputError(f"nodes must be a path or a DataFrame; got {type(nodes).__name__}.", "nodes")
    return convert_frame("the node table", nodes, is_keyed_by_node=True)


def convert_features(features: Any, schema_builder: SchemaBuilder) -> RawTable | RowData:
    """Convert `features`: a DataFrame, a mapping from id to list, or an array."""
    if isinstance(features, pd.DataFrame):
        return convert_if_triples(convert_frame("the features", features, is_keyed_by_node=True), schema_builder)
    if isinstance(features, Mapping):
        return convert_feature_lists("the features", features)
    return RowData("the features", to_feature_matrix(as_array(features)))


def convert_labels(label: Any, other_inputs: list[Any]) -> RowData:
    """Convert `label`. A Series is aligned by its index, unless a DataFrame in `other_inputs` has the same index.

    An index of 0, 1, 2, ... is treated as ids only if all of them are node ids.
    """
    if isinstance(label, Mapping):
        return RowData("the labels", pd.Series(list(label.values()), dtype=object).to_numpy(), make_string_ids(label))
    values = as_array(label)
    if values.ndim == 0 or sparse.issparse(values):
        raise InputError(f"label must be a column's name, or a class for each row; got {label!r}.", "label")
    if not isinstance(label, pd.Series | pd.DataFrame):
        return RowData("the labels", values)
    class_names = tuple(map(str, label.columns)) if label.ndim == 2 and label.shape[1] > 1 else ()
    frames = [other for other in other_inputs if isinstance(other, pd.DataFrame) and label.index.equals(other.index)]
    is_main_table = len(frames) == 1 and frames[0] is other_inputs[0]
    if frames and not (is_main_table and column_names.find_endpoint_names(list(map(str, frames[0].columns)))):
        return RowData("the labels", values, feature_names=class_names)
    id_level = find_id_level(label.index)
    ids = make_string_ids(label.index if id_level is None else id_level)
    return RowData("the labels", values, ids, class_names, label.index.equals(pd.RangeIndex(len(label))))
