"""Training labels as input features (masked label prediction, Shi et al. 2021).

Each step shows a random fraction of the labels, and trains the model to predict the masked ones.
"""

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from core.data.dataset import Matrix
from core.features.neighbor_aggregates import ObservedLabels
from core.graph.sparse import Features, SparseMatrix, to_constant_features

VISIBLE_LABEL_LOSS_WEIGHT = 0.05  # large enough that a row with a visible label is predicted to have that label


def append_label_columns(matrix: Matrix, observed_labels: ObservedLabels) -> Matrix:
    """Append the `observed_labels` to `matrix`, followed by an indicator column for the labelled rows."""
    columns = np.zeros((matrix.shape[0], observed_labels.values.shape[1] + 1), np.float32)
    columns[observed_labels.rows, :-1], columns[observed_labels.rows, -1] = observed_labels.values, 1
    if isinstance(matrix, np.ndarray):
        return np.hstack([matrix, columns])
    return sparse.hstack([matrix, sparse.csr_array(columns)], format="csr")


def split_label_columns(x: Features, label_column_count: int) -> tuple[Features, np.ndarray]:
    """Invert `append_label_columns`: return the features in `x`, and its trailing label columns as a dense array."""
    if isinstance(x, Tensor):
        return x[:, :-label_column_count].contiguous(), x[:, -label_column_count:].contiguous().cpu().numpy()
    features = to_constant_features(x.scipy[:, :-label_column_count], x.values.device)
    return features, x.scipy[:, -label_column_count:].toarray()


def mask_labels(x: Features, label_column_count: int, visible_fraction: float) -> tuple[Features, Tensor]:
    """Return `x` with about `visible_fraction` of its labels unmasked, and the loss weights of shape (rows, 1)."""
    first_label_column = x.shape[1] - label_column_count
    values = x.values if isinstance(x, SparseMatrix) else x
    visible_mask = (torch.rand(x.shape[0], 1, device=values.device) < visible_fraction).float()
    loss_weights = 1 - (1 - VISIBLE_LABEL_LOSS_WEIGHT) * visible_mask
    if isinstance(x, Tensor):
        return torch.cat([x[:, :first_label_column], x[:, first_label_column:] * visible_mask], dim=1), loss_weights
    value_mask = torch.where(
        x.pattern.columns < first_label_column, 1.0, visible_mask[:, 0].index_select(0, x.pattern.rows)
    )
    return x.replace_values(values * value_mask), loss_weights
