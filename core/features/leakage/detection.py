"""Find a dataset's leaking columns, and remove them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from core.data.dataset import Dataset
from core.data.metadata import DatasetSummary
from core.data.schema import EDGES, NODES
from core.features.leakage import edge_columns, node_columns
from core.features.leakage.leak import Leak, Reason, get_input_name
from core.features.leakage.probe import is_label_copy
from core.features.leakage.sample import Sample


def _add_keep_name(leak: Leak, data: Dataset) -> Leak:
    input_names = {column.name for column in data.columns if column.part == leak.part}
    if (name := get_input_name(leak.name, input_names)) not in input_names:
        return leak
    is_ambiguous = any(column.name == name and column.part != leak.part for column in data.columns)
    return replace(leak, keep_name=f"{leak.part}:{name}" if is_ambiguous else name)


def find_target_leakage(data: Dataset, train_rows: np.ndarray, scope: str = "all") -> list[Leak]:
    """Return the columns that leak the labels of `train_rows`, except those in the `keep` setting.

    `scope` is the `leakage` setting: "columns" tests only whether a table column copies the label.
    """
    if scope == "none" or not data.target.is_labelled[train_rows].any():
        return []
    sample = Sample.from_dataset(data, train_rows)
    node_sample = sample.select_described_rows(data)
    exempt_node_names, exempt_edge_names = (
        {column.name for column in data.columns if column.kept and column.part == part} for part in (NODES, EDGES)
    )
    leaks: list[Leak] = []
    if data.table is not None:
        table = data.table[
            [name for name in data.table if get_input_name(str(name), exempt_node_names) not in exempt_node_names]
        ]
        if scope == "columns":
            columns = table.iloc[sample.rows].items()
            leaks += [Leak(str(name), Reason.DETERMINES) for name, column in columns if is_label_copy(column, sample)]
        else:
            leaks += node_columns.iter_table_leaks(table, node_sample)
    if scope == "all" and data.features is not None:
        leaks += node_columns.iter_matrix_leaks(data, node_sample)
    if scope == "all" and data.edges is not None:
        leaks += edge_columns.iter_edge_leaks(data, sample, exempt_edge_names)
    return [_add_keep_name(leak, data) for leak in leaks]


def drop_leaks(data: Dataset, leaks: Sequence[Leak]) -> tuple[Dataset, list[int]]:
    """Return `data` without `leaks`, to fit encoders on, and the leaking columns that remain in its feature matrix.

    The matrix retains its width, by which that of new data is matched, unless all of it leaks.
    """
    table_names = [leak.name for leak in leaks if leak.part == NODES and not leak.matrix_indices]
    if table_names and data.table is not None:
        data = replace(data, table=data.table.drop(columns=table_names))
    matrix_indices = sorted(index for leak in leaks for index in leak.matrix_indices)
    if matrix_indices and data.features is not None and len(matrix_indices) == data.features.shape[1]:
        data, matrix_indices = replace(data, features=None, feature_names=()), []
    if (edge_names := {leak.name for leak in leaks if leak.part == EDGES}) and (edges := data.edges) is not None:
        edges = replace(
            edges,
            weights=None if edges.get_column_name("weight") in edge_names else edges.weights,
            times=None if edges.get_column_name("time") in edge_names else edges.times,
            types=None if edges.get_column_name("type") in edge_names else edges.types,
            columns={name: values for name, values in edges.columns.items() if name not in edge_names},
        )
        data = replace(data, edges=edges, _graph=(data.adjacency, edges))
    return data, matrix_indices


def summarize_without_leaks(data: Dataset, leaks: Sequence[Leak]) -> DatasetSummary:
    """Return the summary of `data`, with feature counts that exclude `leaks`."""
    remaining_data, matrix_indices = drop_leaks(data, leaks)
    remaining, edges = remaining_data.summary, data.edges
    weight_name = edges.get_column_name("weight") if edges is not None and edges.weights is not None else None
    return replace(
        data.summary,
        features=remaining.features - len(matrix_indices),
        edge_features=remaining.edge_features,
        sparse_features=remaining.sparse_features,
        leaking_weights=any((leak.part, leak.name) == (EDGES, weight_name) for leak in leaks),
    )
