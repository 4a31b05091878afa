"""Reader output: a graph or rows as stored in the source, before column roles are assigned."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from core.data import limits
from core.data.dataset import Matrix
from core.errors import InputError
from core.io.tables.table import RawTable


@dataclass(frozen=True, eq=False)
class RawEdges:
    """The edges of a RawDataset."""

    sources: np.ndarray  # indices into the node ids
    targets: np.ndarray
    table: RawTable | None = None  # the edge attribute columns
    directed: bool | None = None  # as declared by the source, if it does
    is_mirrored_undirected: bool = False  # the format stores an undirected edge as two directed ones, as a matrix does

    def renumber_nodes(self, new_indices: np.ndarray) -> "RawEdges":
        """Return the edges with each node index `i` replaced by `new_indices[i]`."""
        return replace(self, sources=new_indices[self.sources], targets=new_indices[self.targets])


@dataclass(frozen=True, eq=False)
class RawDataset:
    """A dataset as a reader returns it. Every per-node field has one row for each of `ids`."""

    name: str
    ids: pd.Index | None  # None for a plain table, whose ids, if any, are among its attributes
    edges: RawEdges | None = None
    attributes: RawTable | None = None  # columns without a role yet
    node_table: RawTable | None = None  # supplied with the edges, and not yet joined to them
    id_attribute: str | None = None  # holds the user's ids if the file's ids are only sequential
    sides: np.ndarray | None = None
    side_names: tuple[str, ...] = ()
    features: Matrix | None = None
    labels: Any = None  # a vector, a one-hot matrix, or an already parsed Categorical
    class_names: list[str] = field(default_factory=list)  # for labels numbered from 0
    splits: np.ndarray | None = None
    positions: np.ndarray | None = None
    has_node_order: bool = True  # False for an edge list, which defines no node order
    files: list[str] = field(default_factory=list)  # files read in addition to the one the user named


@dataclass(frozen=True, eq=False)
class RowData:
    """Features or labels, aligned by id if `ids` is set and by position otherwise."""

    name: str
    values: Any
    ids: pd.Index | None = None
    feature_names: tuple[str, ...] = ()  # empty if the features are unnamed
    has_range_index: bool = False  # the ids are 0, 1, 2, ..., so they may be only positions


@dataclass(frozen=True, eq=False)
class ExtraInputs:
    """The node table, features and labels supplied in addition to the dataset."""

    nodes: RawTable | None = None
    features: RawTable | RowData | None = None
    labels: RowData | None = None


def make_string_ids(nodes: Iterable[Any]) -> pd.Index:
    """Convert `nodes` to an index of strings. Raises InputError if two are equal as strings."""
    ids = pd.Index([str(node) for node in nodes], dtype="str")
    if not ids.is_unique:
        raise InputError(f"Ids are text, and as text two nodes have the id {ids[ids.duplicated()][0]!r}. Rename one.")
    return ids


def make_edges_from_pairs(pairs: np.ndarray, table: RawTable | None = None) -> RawEdges:
    """Build edges from integer node indices in `pairs`, of shape (edges, 2) or (2, edges)."""
    if pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
        raise InputError(f"Edges must be pairs of node numbers; these are {pairs.dtype} of shape {pairs.shape}.")
    limits.check_graph_size(int(pairs.max(initial=0)), pairs.size // 2)
    sources, targets = pairs.T if pairs.shape[1] == 2 else pairs
    return RawEdges(sources, targets, table)
