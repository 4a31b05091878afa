"""Subsample a large dataset, so that the cost of selecting a model on it is bounded."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from core.data.dataset import Dataset
from core.data.metadata import TRAIN, VALIDATION

MAX_NODE_COUNT = 30_000
MAX_TABLE_ROW_COUNT = 10_000
MIN_SEED_NODE_COUNT = 2000  # on a dense graph, neighbours are dropped to retain this many
MAX_SEED_NODE_COUNT = 10_000
CLASS_QUOTA_FRACTION = 0.1  # of MIN_SEED_NODE_COUNT, divided equally among the classes, so that rare ones are present
MAX_HOP_COUNT = 3


@dataclass(frozen=True)
class Holdout:
    """A dataset with one train/validation split."""

    data: Dataset
    split_assignment: np.ndarray  # every TRAIN row's label may be an input of its neighbours
    is_seed: np.ndarray  # the rows to fit and score; the other rows of a subgraph lack some of their neighbours


def _shuffle_rows(data: Dataset, split_assignment: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the training and validation rows in random order, starting with a quota of each split and class."""
    rows = rng.permutation(np.flatnonzero(np.isin(split_assignment, (TRAIN, VALIDATION))))
    strata = 2 * data.target.class_indices[rows] + split_assignment[rows]
    order = np.argsort(strata, kind="stable")
    _, starts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    ranks = np.empty(len(rows), np.int64)
    ranks[order] = np.arange(len(rows)) - np.repeat(starts, sizes)
    return rows[np.argsort(ranks >= CLASS_QUOTA_FRACTION * MIN_SEED_NODE_COUNT // len(sizes), kind="stable")]


def _add_neighbors(adjacency: sparse.csr_array, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `nodes` followed by their neighbours, hop by hop, up to MAX_NODE_COUNT nodes in total."""
    frontier = nodes
    for _ in range(MAX_HOP_COUNT):
        frontier = rng.permutation(np.setdiff1d(adjacency[frontier].indices, nodes))[: MAX_NODE_COUNT - len(nodes)]
        nodes = np.concatenate([nodes, frontier])
    return nodes


def _select_nodes(data: Dataset, nodes: np.ndarray) -> Dataset:
    """Return the dataset induced by the indices `nodes`, without the fields that no model reads."""
    if (edges := data.edges) is not None:
        new_indices = np.full(len(data), -1)
        new_indices[nodes] = np.arange(len(nodes))
        edges = replace(edges, sources=new_indices[edges.sources], targets=new_indices[edges.targets])
        edges = edges.select_edges((edges.sources >= 0) & (edges.targets >= 0))
    return Dataset(
        data.name,
        data.ids[nodes],
        replace(data.target, values=data.target.values[nodes], is_selected=None),
        data.provenance,
        features=None if data.features is None else data.features[nodes],
        feature_names=data.feature_names,
        table=None if data.table is None else data.table.iloc[nodes].reset_index(drop=True),
        edges=edges,
    )


def subsample_holdout(data: Dataset, split_assignment: np.ndarray, seed: int) -> Holdout:
    """Return `data` with `split_assignment`, reduced to at most MAX_NODE_COUNT nodes or MAX_TABLE_ROW_COUNT rows.

    A graph is reduced to random training and validation nodes (the seed nodes) with their neighbours. A uniform
    sample of its nodes would retain almost no edge. Takes time linear in the size of `data`.
    """
    if len(data) <= (MAX_TABLE_ROW_COUNT if data.adjacency is None else MAX_NODE_COUNT):
        return Holdout(data, split_assignment, np.ones(len(data), bool))
    rng = np.random.default_rng(seed)
    rows = _shuffle_rows(data, split_assignment, rng)
    if data.adjacency is None:
        nodes = seed_nodes = rows[:MAX_TABLE_ROW_COUNT]
    else:
        neighborhood_sizes = 1 + np.diff(data.adjacency.indptr)[rows[:MAX_SEED_NODE_COUNT]]
        seed_nodes = rows[: max(MIN_SEED_NODE_COUNT, np.searchsorted(neighborhood_sizes.cumsum(), MAX_NODE_COUNT))]
        nodes = _add_neighbors(data.adjacency, seed_nodes, rng)
    return Holdout(_select_nodes(data, nodes), split_assignment[nodes], np.arange(len(nodes)) < len(seed_nodes))
