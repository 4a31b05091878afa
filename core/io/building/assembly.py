"""Join reader output with the node table, features and labels, and build the Dataset."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.dataset import Dataset, Matrix, Provenance
from core.data.key_matching import locate_ids
from core.data.matrices import to_feature_matrix
from core.data.metadata import UNUSED
from core.data.schema import LEFT_OUT, ColumnRole
from core.errors import InputError
from core.io import labels as labelling
from core.io.building.graph import Bipartition, build_graph, check_endpoints, find_bipartition
from core.io.building.join import OTHER_SIDE_PREFIX, NodeJoin
from core.io.building.nodes import NodeColumnReader
from core.io.raw import ExtraInputs, RawDataset, RowData
from core.io.schema_builder import SchemaBuilder
from core.io.tables.table import RawTable

_EVIDENT_REASONS = "for drawing", "an id", "empty", "the same on every row", "not in the training data"
UNREPORTED_REASONS = "", "ignored", "edge_features is false", *_EVIDENT_REASONS


def assemble_dataset(
    raw: RawDataset, extra_inputs: ExtraInputs | None = None, schema_builder: SchemaBuilder | None = None
) -> Dataset:
    """Build a Dataset from `raw` and `extra_inputs`, and record how it was read in `schema_builder`."""
    extra_inputs, schema_builder = extra_inputs or ExtraInputs(), schema_builder or SchemaBuilder()
    join = NodeJoin(raw, extra_inputs, schema_builder)
    if raw.edges is not None:
        check_endpoints(raw.edges, len(join.primary_ids))
    features, labels = _add_inputs(raw, extra_inputs, join, schema_builder)
    join_keys = join.get_ids()
    if not len(join_keys):
        raise InputError(f"{raw.name} holds no {'rows' if raw.edges is None else 'nodes or edges'}.")
    if schema_builder.source.id_column and not any(column.role == "id" for column in schema_builder.columns):
        message = f"id_column does not apply: {raw.name} has its own ids, and there is no node table. See node_key."
        raise InputError(message, "id_column")
    ids = join_keys if raw.sides is None else join_keys.str.removeprefix(OTHER_SIDE_PREFIX)
    columns, feature_file_columns = join.take_columns(join_keys)

    edges, adjacency, sides = None, None, None
    if (raw_edges := raw.edges) is not None:
        schema_builder.report_progress("Building the graph")
        if not join.primary_ids.equals(join_keys[: len(join.primary_ids)]):
            raw_edges = raw_edges.renumber_nodes(locate_ids(join.primary_ids, join_keys))
        if (node_sides := join.get_sides(join_keys)) is None:
            sides = find_bipartition(raw_edges, len(ids), columns, schema_builder)
        elif schema_builder.resolve_default("two_mode", True, "the data says so") or not ids.is_unique:
            sides = Bipartition(node_sides, raw.side_names)
        edges, adjacency = build_graph(raw_edges, ids, schema_builder)

    schema_builder.report_progress("Reading the columns")
    splits = None if raw.splits is None else _reindex_rows(raw.splits.T, join.primary_ids, join_keys, UNUSED).T
    target = None if labels is None else labels.values
    if labels and not join_keys.equals(labels.ids):
        target = replace(labels.values, values=labels.values.take_values(locate_ids(join_keys, labels.ids)))
    positions = _reindex_rows(raw.positions, join.primary_ids, join_keys)
    node_columns = NodeColumnReader(ids, columns, schema_builder, target, splits, positions)
    node_columns.read_columns(edges is not None, feature_file_columns, sides)
    schema_builder.check_settings_used()
    target = node_columns.build_target()
    if node_columns.splits is not None:
        is_usable = True if node_columns.target is None else target.is_labelled
        node_columns.splits = np.where(is_usable, node_columns.splits, UNUSED).astype(np.int8, order="C")
    blocks = [replace(features, values=_reindex_rows(features.values, features.ids, join_keys))] if features else []
    matrix, feature_names = _concatenate_features(blocks + node_columns.feature_blocks)
    notes = (*schema_builder.notes, *_describe_excluded_columns(schema_builder.columns))
    return Dataset(
        name=raw.name,
        ids=ids.rename(None),
        target=target,
        adjacency=adjacency,
        edges=edges,
        sides=sides.node_sides if sides else None,
        side_names=sides.names if sides else (),
        features=matrix,
        feature_names=feature_names,
        table=pd.DataFrame(node_columns.table, copy=False) if node_columns.table else None,
        key_table=pd.DataFrame(node_columns.key_table, copy=False) if node_columns.key_table else None,
        splits=node_columns.splits,
        names=node_columns.names,
        positions=node_columns.positions,
        provenance=Provenance(schema_builder.schema, notes, tuple(raw.files)),
    )


def _add_inputs(
    raw: RawDataset, extra_inputs: ExtraInputs, join: NodeJoin, schema_builder: SchemaBuilder
) -> tuple[RowData | None, RowData | None]:
    """Add every input to `join`. Returns the feature matrix and the target, if any, each with its ids."""
    features = None if raw.features is None else RowData("features", raw.features, join.primary_ids)
    for table in (extra_inputs.nodes, raw.node_table):
        if table is not None:
            join.add_table(table, "nodes")
    if isinstance(extra_inputs.features, RawTable):
        join.add_table(extra_inputs.features, "features")
    elif extra_inputs.features is not None:
        if features:
            schema_builder.notes.append(
                f"Left out the features of {raw.name}: {extra_inputs.features.name} replaces them."
            )
        features = replace(extra_inputs.features, ids=join.add_rows(extra_inputs.features, "features"))
    if raw.labels is not None and (extra_inputs.labels is not None or schema_builder.source.label):
        schema_builder.notes.append(f"Left out the labels of {raw.name}: the setting label replaces them.")
    if extra_inputs.labels is not None:
        label_ids = join.add_rows(extra_inputs.labels, "label")
        values, class_names = extra_inputs.labels.values, extra_inputs.labels.feature_names
        target = labelling.parse_label_array(values, len(label_ids), schema_builder, class_names)
        return features, RowData("labels", target, label_ids)
    if raw.labels is None or schema_builder.source.label:
        return features, None
    if isinstance(raw.labels, pd.Categorical):
        return features, RowData("labels", labelling.convert_classes(raw.labels), join.primary_ids)
    label_values = labelling.parse_label_array(raw.labels, len(join.primary_ids), schema_builder, raw.class_names)
    return features, RowData("labels", label_values, join.primary_ids)


def _reindex_rows(values: Any, row_ids: Any, target_ids: pd.Index, fill_value: float = 0) -> Any:
    """Reorder `values` from `row_ids` to `target_ids`. Absent rows are `fill_value` if dense, 0 if sparse."""
    if values is None or row_ids.equals(target_ids):
        return values
    indices = locate_ids(target_ids, row_ids)
    if sparse.issparse(values):
        return sparse.vstack([values, sparse.csr_array((1, values.shape[1]), dtype=values.dtype)], "csr")[indices]
    return np.vstack([values, np.full((1, values.shape[1]), fill_value, values.dtype)])[indices]


def _concatenate_features(blocks: list[RowData]) -> tuple[Matrix | None, tuple[str, ...]]:
    """Concatenate the feature `blocks` horizontally. Returns the matrix and its column names."""
    if not blocks or (len(blocks) == 1 and blocks[0].ids is not None):
        return (blocks[0].values, blocks[0].feature_names) if blocks else (None, ())
    matrices = [to_feature_matrix(block.values, f"The column {block.name!r}") for block in blocks]
    block_names = [block.feature_names or [f"x{index}" for index in range(block.values.shape[1])] for block in blocks]
    is_sparse = any(map(sparse.issparse, matrices))
    matrix = sparse.hstack(list(map(sparse.csr_array, matrices)), "csr") if is_sparse else np.hstack(matrices)
    return matrix, tuple(name for names in block_names for name in names)


def _describe_excluded_columns(columns: list[ColumnRole]) -> list[str]:
    descriptions = [
        f"{column.name!r} ({column.reason})"
        for column in columns
        if column.role == LEFT_OUT and column.reason not in UNREPORTED_REASONS
    ]
    suffix = " and more" if len(descriptions) > 6 else ""
    return [f"Left out: {', '.join(descriptions[:6])}{suffix}."] if descriptions else []
