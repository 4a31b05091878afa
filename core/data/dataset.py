"""The Dataset type, to which every data source is converted."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from core.data.adjacency import build_directed_adjacency, build_symmetric_adjacency
from core.data.edge_aggregates import select_aggregates
from core.data.edges import Edges
from core.data.metadata import UNLABELLED, DatasetSummary
from core.data.schema import ColumnRole, Schema
from core.data.target import Target
from core.settings.source import Source

type Matrix = np.ndarray | sparse.csr_array
MIN_SPARSE_FEATURE_COUNT = 100


def make_default_ids(count: int) -> pd.Index:
    """Return the ids "0", "1", ... for `count` rows that have no ids."""
    return pd.Index(pa.array(np.arange(count)).cast(pa.large_string()).to_pandas(), dtype="str")


@dataclass(frozen=True)
class Provenance:
    """Where a dataset came from, and how it was read."""

    schema: Schema = field(default_factory=Schema)  # every decision made while reading
    notes: tuple[str, ...] = ()  # transformations applied during loading
    files: tuple[str, ...] = ()  # every input file, so that none is overwritten
    source: Source | None = None  # settings that reload the data; None if any of it came from memory


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Rows (nodes, if there is a graph) with their target, features and edges. Nothing is fitted to a split."""

    name: str
    ids: pd.Index  # strings, as given; unique, except that the two sides of a bipartite graph may share an id
    target: Target
    provenance: Provenance = field(default_factory=Provenance)

    features: Matrix | None = None  # float32 and finite: coordinates, embeddings, bags of words
    feature_names: tuple[str, ...] = ()  # column names of `features`, if any
    table: pd.DataFrame | None = None  # unencoded columns: float64, category, datetime or text; missing values allowed
    key_table: pd.DataFrame | None = None  # columns that are no features, but may group or order the rows in a split
    splits: np.ndarray | None = None  # given splits: int8, (splits, rows), TRAIN, VALIDATION, TEST or UNUSED
    names: pd.Index | None = None  # display name of each row, if it differs from the id
    positions: np.ndarray | None = None  # (rows, 2), used only for plots, never as a model input

    edges: Edges | None = None  # as given
    adjacency: sparse.csr_array | None = None  # of `edges`: float32, symmetric, positive, sorted, without loops
    sides: np.ndarray | None = None  # int8, 0 or 1 for each node of a bipartite graph
    side_names: tuple[str, ...] = ()
    _graph: tuple[Any, Any] = field(default=(None, None))  # the last consistent pair of `adjacency` and `edges`

    def __post_init__(self) -> None:
        """Derive `adjacency` from `edges` or the reverse, whichever was passed to the constructor or `replace`."""
        adjacency, edges = self.adjacency, self.edges
        has_new_adjacency, has_new_edges = adjacency is not self._graph[0], edges is not self._graph[1]
        if edges is not None and has_new_edges and (adjacency is None or not has_new_adjacency):
            adjacency = build_symmetric_adjacency(edges, len(self))
        elif adjacency is None:
            edges = None
        elif edges is None:
            edges = Edges.from_adjacency(adjacency)
        elif has_new_adjacency and not has_new_edges:  # a removed edge must also leave the edge features
            edges = edges.select_edges(edges.is_in_matrix(adjacency))
        for name, value in {"adjacency": adjacency, "edges": edges, "_graph": (adjacency, edges)}.items():
            object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        summary = self.summary
        sizes = (
            f"{summary.nodes} nodes, {summary.edges or 0} edges, {summary.features} features, {summary.classes} classes"
        )
        return f"<Dataset {self.name}: {sizes}>"

    @cached_property
    def summary(self) -> DatasetSummary:
        edge_feature_count = len(select_aggregates(self.edges))
        has_text = self.table is not None and any(dtype == "str" for dtype in set(self.table.dtypes))
        return DatasetSummary(
            nodes=len(self),
            edges=None if self.adjacency is None else self.adjacency.nnz // 2,
            features=sum(block.shape[1] for block in (self.features, self.table) if block is not None)
            + edge_feature_count,
            classes=len(self.classes),
            labelled=int(self.target.is_labelled.sum()),
            chosen=0 if self.target.is_selected is None else int(self.target.is_selected.sum()),
            own_splits=0 if self.splits is None else len(self.splits),
            label_candidates=list(self.target.candidate_columns),
            quantity=self.target.is_numeric,
            numbered_classes=self.target.is_multiclass and bool(np.isfinite(self.target.class_values).all()),
            multilabel=self.target.is_multilabel,
            directed=self.edges is not None and self.edges.directed,
            two_mode=self.sides is not None,
            timed=self.edges is not None and self.edges.times is not None,
            sparse_features=has_text
            or (isinstance(self.features, sparse.csr_array) and self.features.shape[1] >= MIN_SPARSE_FEATURE_COUNT),
            edge_features=edge_feature_count,
        )

    @cached_property
    def directed_adjacency(self) -> sparse.csr_array | None:
        """The matrix with sources as rows and targets as columns; `adjacency` itself for an undirected graph."""
        return (
            build_directed_adjacency(self.edges, len(self))
            if self.edges is not None and self.edges.directed
            else self.adjacency
        )

    def select_edges(self, mask: np.ndarray) -> "Dataset":
        """Return a copy with only the edges in `mask`. Nothing in the copy is derived from the other edges."""
        if self.edges is None:
            raise ValueError(f"{self.name} has no edges.")
        return replace(self, edges=self.edges.select_edges(mask))

    def replace_features(self, features: Matrix) -> "Dataset":
        """Return a copy whose only features are `features`, without table columns or edge aggregates."""
        edges = None if self.edges is None else replace(self.edges, summarised=False)
        consistent_graph = self.adjacency, edges
        return replace(self, features=features, feature_names=(), table=None, edges=edges, _graph=consistent_graph)

    def replace_target(self, target: Target) -> "Dataset":
        """Return the dataset with `target`. If that is its own, cached values such as `fingerprint` are retained."""
        return self if target is self.target else replace(self, target=target)

    def replace_provenance(self, **changes: Any) -> "Dataset":
        """Return a copy with `changes` to the fields of `provenance`."""
        return replace(self, provenance=replace(self.provenance, **changes))

    def without_labels(self) -> "Dataset":
        """Return a copy in which every row is unlabelled."""
        return replace(self, target=Target(np.full(len(self), UNLABELLED)))

    @property
    def labels(self) -> np.ndarray:
        """The values of `target`: for classes, each row's index into `classes`, or UNLABELLED."""
        return self.target.values

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def reading(self) -> Schema:
        return self.provenance.schema

    @property
    def notes(self) -> tuple[str, ...]:
        return self.provenance.notes

    @property
    def columns(self) -> tuple[ColumnRole, ...]:
        return self.reading.columns

    @cached_property
    def unique_ids(self) -> pd.Index:
        """The ids, prefixed with the side's name if the two sides of a bipartite graph share any id."""
        if self.sides is None or self.ids.is_unique:
            return self.ids
        return pd.Index(self.side_names, dtype="str")[self.sides] + ":" + self.ids

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all data that affects training. Stored runs record it, so its computation must not change."""
        digest = hashlib.sha256("\0".join([*self.ids.tolist(), *self.classes]).encode())
        arrays = [self.target.values, self.splits]
        for matrix in (self.adjacency, self.features):
            if isinstance(matrix, sparse.csr_array):
                arrays += [matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data]
            else:
                arrays.append(matrix)
        columns = [] if self.table is None else [(str(name), column) for name, column in self.table.items()]
        if (edges := self.edges) is not None and (edges.directed or edges.provides_features or edges.times is not None):
            arrays += [edges.sources.astype(np.int32), edges.targets.astype(np.int32), edges.weights, edges.times]
            columns += [(name, pd.Series(values)) for name, values in edges.columns.items()]
            columns += [] if edges.types is None else [("type", pd.Series(edges.types))]
            digest.update(bytes([edges.directed, edges.provides_features]))
        digest.update("\0".join(self.feature_names).encode())
        for name, column in columns:
            if column.dtype.kind != "f":
                categorical = column.astype("category")
                digest.update("\0".join(map(str, categorical.cat.categories)).encode())
                column = categorical.cat.codes
            digest.update(name.encode())
            arrays.append(column.to_numpy(np.float64))
        for array in arrays + [array for array in (self.sides, self.target.is_selected) if array is not None]:
            digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()[:16]
