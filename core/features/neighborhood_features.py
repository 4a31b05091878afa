"""The `surroundings` input: features of a node, its neighbours and their labels, for models without edges."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse

from core import progress
from core.data.dataset import Matrix
from core.features.neighbor_aggregates import LabelFolds, iter_feature_aggregates, iter_label_aggregates
from core.graph.pairs import compute_principal_directions
from core.graph.structure import StructuralFeature

MAX_RAW_COLUMN_COUNT = 96  # of high-dimensional sparse features, this many of the densest columns are kept unchanged
COMPONENT_COUNT = 48  # number of SVD components that represent all the columns


@dataclass(frozen=True)
class FeatureReduction:
    """Reduces high-dimensional features for aggregation over neighbours. Fitted on all rows, without labels."""

    columns: np.ndarray
    directions: np.ndarray  # (features, COMPONENT_COUNT)

    @classmethod
    def fit(cls, features: Matrix) -> Self | None:
        """Fit the reduction to `features`, or return None if they have at most MAX_RAW_COLUMN_COUNT columns."""
        if features.shape[1] <= MAX_RAW_COLUMN_COUNT:
            return None
        matrix = sparse.csr_array(features)
        columns_by_density = np.argsort(-np.bincount(matrix.indices, minlength=matrix.shape[1]), kind="stable")
        columns = (
            np.sort(columns_by_density[:MAX_RAW_COLUMN_COUNT])
            if sparse.issparse(features)
            else np.arange(matrix.shape[1])
        )
        basis = compute_principal_directions(matrix, COMPONENT_COUNT)
        rotation = torch.linalg.svd(torch.from_numpy(matrix @ basis.numpy()), full_matrices=False).Vh
        return cls(columns, (basis @ rotation.T).numpy())


def _to_dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True)
class NeighborhoodFeatures:
    """The components from which the `surroundings` input is built."""

    features: Matrix  # encoded
    measures: list[StructuralFeature]
    structural_features: np.ndarray  # the columns of `measures`, followed by those of the eigenmap, if any
    # The symmetric matrix and, for a directed graph, the outgoing and incoming matrices.
    adjacencies: list[sparse.csr_array]
    folds: LabelFolds
    reduction: FeatureReduction | None

    def build_matrix(self) -> np.ndarray:
        """Build the float32 matrix of shape (nodes, features), before standardisation."""
        progress.report_progress("Summarising the neighbours")
        if self.reduction:
            neighbor_inputs = np.asarray(self.features @ self.reduction.directions, np.float32)
            columns = [_to_dense(self.features[:, self.reduction.columns]), neighbor_inputs]
        else:
            columns = [neighbor_inputs := _to_dense(self.features)]
        columns += [
            self.structural_features,
            *iter_feature_aggregates(self.adjacencies, self.structural_features[:, :1]),
        ]
        columns += iter_feature_aggregates(self.adjacencies, neighbor_inputs) if neighbor_inputs.size else ()
        progress.report_progress("Summarising the neighbours' labels")
        return np.hstack([*columns, *iter_label_aggregates(self.adjacencies, self.folds)], dtype=np.float32)
