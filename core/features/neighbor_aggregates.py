"""Aggregates of the features and observed labels of each node's neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from scipy import sparse

from core.graph.operators import normalize_adjacency
from core.graph.sparse import SparseMatrix

FOLD_COUNT = 8
MAX_DETAILED_COLUMN_COUNT = 24  # up to this many columns also get minimum, maximum and sum aggregates
MAX_DETAILED_CLASS_COUNT = 12  # up to this many classes get every label aggregate
PROPAGATION_HOP_COUNT, TELEPORT_PROBABILITY = 10, 0.15
PRIOR_WEIGHT_FRACTION = 0.05  # weight of the global mean label, as a fraction of a typical node's labelled neighbours


@dataclass(frozen=True)
class ObservedLabels:
    """The labels that features may use, and their row indices."""

    rows: np.ndarray
    values: np.ndarray  # (rows, columns), in an encoding that can be averaged, such as one-hot


@dataclass(frozen=True)
class LabelFolds:
    """Observed labels assigned to folds, so that no row's features depend on its own label."""

    node_folds: np.ndarray  # each node's fold, or -1 if its label is not observed
    label_counts: np.ndarray  # (nodes, columns + 1): an observed label followed by 1, otherwise zeros
    prior_means: list[np.ndarray]  # for each fold, the mean label of the other folds
    prior_weights: list[np.float32]  # for each fold, the weight of that mean

    @classmethod
    def from_labels(cls, observed_labels: ObservedLabels, node_count: int) -> Self:
        """Assign `observed_labels` to FOLD_COUNT folds, in a fixed random order."""
        node_folds = np.full(node_count, -1, np.int8)
        label_counts = np.zeros((node_count, observed_labels.values.shape[1] + 1), np.float32)
        node_folds[observed_labels.rows] = np.random.default_rng(0).permutation(len(observed_labels.rows)) % FOLD_COUNT
        label_counts[observed_labels.rows] = np.column_stack(
            [observed_labels.values, np.ones(len(observed_labels.rows))]
        )
        prior_means, prior_weights = [], []
        for fold in range(FOLD_COUNT):
            visible_count = max(np.sum(node_folds[observed_labels.rows] != fold), np.int64(1))
            prior_means.append(
                np.where((node_folds == fold)[:, None], 0, label_counts)[:, :-1].sum(axis=0) / visible_count
            )
            prior_weights.append(np.float32(PRIOR_WEIGHT_FRACTION * visible_count / node_count))
        return cls(node_folds, label_counts, prior_means, prior_weights)

    def select_nodes(self, nodes: np.ndarray) -> Self:
        """Return the folds for another graph, whose node i corresponds to `nodes[i]`."""
        return replace(self, node_folds=self.node_folds[nodes], label_counts=self.label_counts[nodes])


class _Operator:
    """A sparse matrix that multiplies numpy arrays with the faster torch kernel."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.matrix = SparseMatrix.from_scipy(matrix, torch.device("cpu"))

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        return (self.matrix @ torch.from_numpy(np.ascontiguousarray(values, np.float32))).numpy()


def _iter_neighbor_extremes(adjacency: sparse.csr_array, values: np.ndarray) -> Iterator[np.ndarray]:
    has_neighbors = np.diff(adjacency.indptr) > 0
    for column in values.T:
        neighbor_values, extremes = column[adjacency.indices], np.zeros((len(values), 2), np.float32)
        for index, reduction in enumerate((np.minimum, np.maximum) if adjacency.nnz else ()):
            extremes[has_neighbors, index] = reduction.reduceat(neighbor_values, adjacency.indptr[:-1][has_neighbors])
        yield extremes


def iter_feature_aggregates(adjacencies: Sequence[sparse.csr_array], values: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the one-hop and two-hop means of `values` for each of `adjacencies` (one per direction).

    With few columns, also yield the sum, minimum and maximum over the neighbours.
    """
    for adjacency in adjacencies:
        mean = _Operator(normalize_adjacency(adjacency, -1, 0))
        yield (one_hop := mean @ values)
        yield mean @ one_hop
        if values.shape[1] <= MAX_DETAILED_COLUMN_COUNT:
            yield _Operator(adjacency) @ values
            yield from _iter_neighbor_extremes(adjacency, values)


def _propagate_labels(
    mean_operators: Sequence[_Operator], normalized_operator: _Operator, label_counts: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield `label_counts` as propagated along each route: one hop, two hops and personalised PageRank."""
    is_detailed = label_counts.shape[1] - 1 <= MAX_DETAILED_CLASS_COUNT
    one_hop = [mean @ label_counts for mean in mean_operators]
    yield from one_hop if is_detailed else one_hop[:1]
    if is_detailed:
        yield mean_operators[0] @ one_hop[0]
        if len(mean_operators) > 1:  # through a shared target, and through a shared source
            yield from (mean_operators[1] @ one_hop[2], mean_operators[2] @ one_hop[1])
    propagated = label_counts
    for _ in range(PROPAGATION_HOP_COUNT):
        propagated = (1 - TELEPORT_PROBABILITY) * (
            normalized_operator @ propagated
        ) + TELEPORT_PROBABILITY * label_counts
    yield propagated


def iter_label_aggregates(adjacencies: Sequence[sparse.csr_array], folds: LabelFolds) -> Iterator[np.ndarray]:
    """Yield the mean propagated label and its log mass, for each route over `adjacencies`.

    A row's own label would return to it after two hops, so a labelled row uses only the other `folds`. An
    unlabelled row gets the mean over all folds.
    """
    mean_operators = [_Operator(normalize_adjacency(adjacency, -1, 0)) for adjacency in adjacencies]
    normalized_operator = _Operator(normalize_adjacency(adjacencies[0], -0.5, -0.5))
    labelled_rows = np.flatnonzero(folds.node_folds >= 0)
    totals: list[np.ndarray] = []
    out_of_fold: list[np.ndarray] = []
    for fold, (prior_mean, prior_weight) in enumerate(zip(folds.prior_means, folds.prior_weights, strict=True)):
        is_in_fold = folds.node_folds == fold
        for route, propagated in enumerate(
            _propagate_labels(mean_operators, normalized_operator, np.where(is_in_fold[:, None], 0, folds.label_counts))
        ):
            # Subtract the prior mean, which would otherwise identify the fold.
            label_mass = propagated[:, -1:]
            aggregate = np.hstack(
                [
                    (propagated[:, :-1] - label_mass * prior_mean) / (label_mass + prior_weight),
                    np.log1p(label_mass / prior_weight),
                ]
            )
            if not fold:
                totals.append(np.zeros_like(aggregate))
                out_of_fold.append(np.zeros((len(labelled_rows), aggregate.shape[1]), np.float32))
            totals[route] += aggregate / FOLD_COUNT
            out_of_fold[route][is_in_fold[labelled_rows]] = aggregate[is_in_fold]
    for total, labelled_values in zip(totals, out_of_fold, strict=True):
        total[labelled_rows] = labelled_values
        yield total
