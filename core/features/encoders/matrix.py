"""The encoder for the feature matrix: coordinates, embeddings or bags of words."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.dataset import Dataset, Matrix
from core.errors import InputError
from core.features.encoders.base import ColumnEncoder
from core.features.encoders.scaling import (
    TailTransform,
    compute_clip_limit,
    compute_safe_scale,
    has_heavy_tail,
    standardize_values,
)

BLOCK_ELEMENT_COUNT = 2**22  # elements per block, which bounds the size of the float64 copy


@dataclass(frozen=True)
class MatrixEncoder(ColumnEncoder):
    """Scales the feature matrix. Sparse features are never centred, because that would make them dense."""

    width: int
    is_sparse: bool
    norm: int | None = None  # 1 or 2: divide each row by its L1 or L2 norm
    centre: list[float] | None = None
    scale: list[float] | None = None
    limit: list[float] | None = None
    # Transforms of the heavy-tailed columns, by column index.
    curves: dict[int, TailTransform] = field(default_factory=dict)
    titles: list[str] | None = None  # the feature names, by which the columns of new data are matched
    excluded_indices: list[int] = field(default_factory=list)  # columns with target leakage, which are read as zeros

    @classmethod
    def fit(cls, data: Dataset, rows: np.ndarray, scaling: str) -> list[Self]:
        if (features := data.features) is None:
            return []
        width, is_sparse, column_names = features.shape[1], sparse.issparse(features), list(data.feature_names) or None
        if scaling == "none":
            return [cls(width, is_sparse, titles=column_names)]
        if scaling == "rows" or (scaling != "standard" and is_sparse):
            return [cls(width, is_sparse, norm=1 if scaling == "rows" else 2, titles=column_names)]
        train_values = features[rows].astype(np.float64)
        if is_sparse:
            mean = train_values.mean(axis=0)
            std = np.sqrt(np.maximum((train_values * train_values).mean(axis=0) - mean**2 * (1 + 1e-12), 0))
            return [cls(width, True, scale=compute_safe_scale(std, mean).tolist(), titles=column_names)]
        tail_transforms = {}
        for index, column in enumerate(train_values.T if scaling == "auto" else ()):
            if has_heavy_tail(column):
                tail_transforms[index] = TailTransform.fit(column)
                column[:] = tail_transforms[index].transform(column)
        mean = train_values.mean(axis=0)
        scale = compute_safe_scale(train_values.std(axis=0), mean)
        limit = compute_clip_limit(train_values, mean, scale).tolist() if scaling == "auto" else None
        return [cls(width, False, None, mean.tolist(), scale.tolist(), limit, tail_transforms, column_names)]

    @property
    def feature_names(self) -> list[str]:
        return self.titles or [f"x{index}" for index in range(self.width)]

    @property
    def source_columns(self) -> list[str]:
        return self.feature_names

    @property
    def needs_sparse_output(self) -> bool:
        return self.is_sparse

    def get_raw_values(self, data: Dataset, output_index: int) -> pd.Series:
        column = self._align_features(data)[:, [output_index]]
        return pd.Series((column if isinstance(column, np.ndarray) else column.toarray()).ravel())

    def transform(self, data: Dataset) -> Matrix:
        features = self._align_features(data)
        if self.excluded_indices:
            is_included = ~np.isin(np.arange(self.width), self.excluded_indices)
            features = features @ sparse.diags_array(is_included, dtype=np.float32, format="csr")
        if self.is_sparse:
            return self._encode_sparse(sparse.csr_array(features, copy=True))
        dense = features.toarray() if isinstance(features, sparse.csr_array) else features
        if self.norm:
            row_norms = np.linalg.norm(dense, self.norm, axis=1, keepdims=True)
            return dense / np.where(row_norms > 0, row_norms, 1)
        if self.scale is None:
            return dense
        encoded, block_row_count = np.empty(dense.shape, np.float32), BLOCK_ELEMENT_COUNT // max(self.width, 1) + 1
        for start in range(0, len(dense), block_row_count):
            block = dense[start : start + block_row_count].astype(np.float64)
            for index, tail_transform in self.curves.items():
                block[:, index] = tail_transform.transform(block[:, index])
            encoded[start : start + block_row_count] = standardize_values(block, self.centre, self.scale, self.limit)
        return encoded

    def invert_transform(self, encoded: np.ndarray, output_index: int) -> np.ndarray:
        """Map `encoded` values of the feature at `output_index` back to the original units."""
        values = encoded * (self.scale[output_index] if self.scale else 1) + (
            self.centre[output_index] if self.centre else 0
        )
        return self.curves[output_index].invert_transform(values) if output_index in self.curves else values

    def _align_features(self, data: Dataset) -> Matrix:
        """Return the features of `data` with the training columns. Sparse features unseen in training are dropped."""
        if (features := data.features) is None:
            raise InputError(f"The model was trained on {self.width:,} features, and this data has none.", "features")
        if self.titles and data.feature_names and self.is_sparse:
            target_indices = pd.Index(self.titles).get_indexer(data.feature_names)
            matched_indices = np.flatnonzero(target_indices >= 0)
            selection_entries = (
                np.ones(len(matched_indices), np.float32),
                (matched_indices, target_indices[matched_indices]),
            )
            return sparse.csr_array(features) @ sparse.csr_array(selection_entries, (len(target_indices), self.width))
        if features.shape[1] == self.width:
            return features
        if not (self.is_sparse and sparse.issparse(features)):
            message = f"The model was trained on {self.width:,} features, and this data has {features.shape[1]:,}."
            raise InputError(message, "features")
        resized = sparse.csr_array(features, copy=True)
        resized.resize((len(data), self.width))
        return resized

    def _encode_sparse(self, matrix: sparse.csr_array) -> sparse.csr_array:
        if self.norm:
            row_norms = abs(matrix).astype(np.float64).power(self.norm).sum(axis=1) ** (1 / self.norm)
            matrix.data = standardize_values(
                matrix.data, 0, np.repeat(compute_safe_scale(row_norms, 0), np.diff(matrix.indptr))
            )
        elif self.scale is not None:
            matrix.data = standardize_values(matrix.data, 0, np.array(self.scale)[matrix.indices])
        return matrix
