"""Add new edges and nodes to a link model's training graph."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from core.data import name_matching
from core.data.dataset import Dataset, Matrix
from core.data.edges import EdgeColumn, Edges
from core.data.key_matching import locate_ids
from core.data.metadata import UNLABELLED
from core.data.target import Target
from core.features.encoders.matrix import MatrixEncoder


def _align_sides(training: Dataset, new: Dataset) -> np.ndarray | None:
    """Return the sides of the nodes of `new` in the numbering of `training`; None unless both have sides."""
    if training.sides is None or new.sides is None:
        return None
    if set(new.side_names) == set(training.side_names):
        return new.sides ^ np.int8(new.side_names != training.side_names)
    if not training.ids.is_unique:
        return new.sides
    indices = locate_ids(new.ids, training.ids)
    is_different = (training.sides[indices] != new.sides)[indices >= 0]
    return new.sides ^ np.int8(2 * is_different.sum() > len(is_different))


def _locate_nodes(training: Dataset, new: Dataset, new_sides: np.ndarray | None) -> np.ndarray:
    """Return the index in `training` of each node of `new`, or -1. Ids are matched within each side."""
    if new_sides is None:
        return locate_ids(new.unique_ids, training.unique_ids)
    indices = np.full(len(new), -1)
    for side in (0, 1):
        rows = np.flatnonzero(training.sides == side)
        indices[new_sides == side] = np.append(rows, -1)[locate_ids(new.ids[new_sides == side], training.ids[rows])]
    return indices


def _concatenate_values(old: EdgeColumn, new: EdgeColumn | None, new_count: int, fill_value: float) -> EdgeColumn:
    if isinstance(old, pd.Categorical):
        return pd.Categorical(np.append(old.astype(object), [None] * new_count if new is None else new.astype(object)))
    return np.append(old, np.full(new_count, fill_value) if new is None else new)


def _encode_edges(edges: Edges, node_count: int, with_times: bool) -> pd.MultiIndex:
    endpoints = (edges.endpoints if edges.directed else np.sort(edges.endpoints)).astype(np.int64)
    codes = endpoints[:, 0] * node_count + endpoints[:, 1]
    return pd.MultiIndex.from_arrays([codes, *([edges.times] if with_times else [])])


def _concatenate_edges(old: Edges, new: Edges, latest_time: float) -> Edges:
    """Return `old` followed by `new`, in the columns of `old`. A new edge without a time gets `latest_time`."""
    count = len(new)
    new_columns = {name: new.columns.get(name_matching.find_column(name, new.columns) or "") for name in old.columns}
    return replace(
        old,
        sources=np.append(old.sources, new.sources),
        targets=np.append(old.targets, new.targets),
        weights=None if old.weights is None else _concatenate_values(old.weights, new.weights, count, 1),
        times=None if old.times is None else _concatenate_values(old.times, new.times, count, latest_time),
        types=None if old.types is None else _concatenate_values(old.types, new.types, count, np.nan),
        columns={
            name: _concatenate_values(values, new_columns[name], count, np.nan) for name, values in old.columns.items()
        },
    )


def _merge_column(old: pd.Series, new: pd.Series | None, indices: np.ndarray, node_count: int) -> pd.Series:
    """Return `old` with `node_count` rows, overwritten at `indices` by the values that `new` has."""
    merged = old.reset_index(drop=True).reindex(range(node_count))
    if new is None:
        return merged
    if old.dtype == "category":
        return new.astype(object).set_axis(indices).combine_first(merged.astype(object)).sort_index().astype("category")
    return new.set_axis(indices).combine_first(merged).sort_index()


def _merge_features(training: Dataset, new: Dataset, indices: np.ndarray, node_count: int) -> Matrix | None:
    """Return the feature matrix of `training` with `node_count` rows, overwritten by the non-zero rows of `new`."""
    if (old := training.features) is None:
        return None
    width, is_sparse = old.shape[1], sparse.issparse(old)
    rows, blocks = np.arange(node_count).clip(max=len(training)), [old, np.zeros((1, width), np.float32)]
    if new.features is not None:
        blocks.append(MatrixEncoder(width, is_sparse, titles=list(training.feature_names) or None).transform(new))
        filled_rows = np.flatnonzero(abs(blocks[-1]).sum(axis=1))
        rows[indices[filled_rows]] = len(training) + 1 + filled_rows
    return (sparse.vstack(list(map(sparse.csr_array, blocks)), "csr") if is_sparse else np.vstack(blocks))[rows]


def merge_graphs(training: Dataset, new: Dataset) -> Dataset | None:
    """Return the union of both graphs, where the attributes of `new` take precedence; None if they share no node.

    An edge that both have, at the same time if they have times, is taken once, from `new`.
    """
    assert training.edges is not None and new.edges is not None
    new_sides = _align_sides(training, new)
    indices = _locate_nodes(training, new, new_sides)
    if (is_added := indices < 0).all():
        return None
    node_count = len(training) + int(is_added.sum())
    indices = np.where(is_added, len(training) + np.cumsum(is_added) - 1, indices)
    old_edges = training.edges
    new_edges = replace(
        new.edges, sources=indices[new.edges.sources], targets=indices[new.edges.targets], directed=old_edges.directed
    )
    with_times = old_edges.times is not None and new_edges.times is not None
    is_repeated = _encode_edges(old_edges, node_count, with_times).isin(
        _encode_edges(new_edges, node_count, with_times)
    )
    latest_time = 0.0 if old_edges.times is None else float(old_edges.times.max())
    ids, table, names = training.ids.append(new.ids[is_added]), None, None
    if training.table is not None:
        new_table = pd.DataFrame() if new.table is None else new.table
        table = pd.DataFrame(
            {
                name: _merge_column(
                    column, new_table.get(name_matching.find_column(str(name), new_table.columns)), indices, node_count
                )
                for name, column in training.table.items()
            }
        )
    if training.names is not None:
        names = training.names.append((new.ids if new.names is None else new.names)[is_added])
    sides = None if new_sides is None or training.sides is None else np.append(training.sides, new_sides[is_added])
    return Dataset(
        new.name,
        ids,
        Target(np.full(node_count, UNLABELLED)),
        replace(new.provenance, schema=training.reading, source=None),
        features=_merge_features(training, new, indices, node_count),
        feature_names=training.feature_names,
        table=table,
        names=names,
        edges=_concatenate_edges(old_edges.select_edges(~is_repeated), new_edges, latest_time),
        sides=sides,
        side_names=() if sides is None else training.side_names,
    )
