"""The encoder for numeric columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from core.data.dataset import Dataset
from core.data.text_format import format_list
from core.errors import InputError
from core.features.encoders.base import ColumnEncoder, get_table_column, select_columns_by_dtype
from core.features.encoders.scaling import (
    TailTransform,
    compute_clip_limit,
    compute_safe_scale,
    has_heavy_tail,
    standardize_values,
)


@dataclass(frozen=True)
class NumericEncoder(ColumnEncoder):
    """Standardises a column. Missing values are imputed with the training mean, or the median if heavy-tailed."""

    name: str
    fill: float
    centre: float = 0.0
    scale: float = 1.0
    limit: float | None = None
    curve: TailTransform | None = None

    @classmethod
    def fit(cls, data: Dataset, rows: np.ndarray, scaling: str) -> list[Self]:
        return [
            cls.fit_values(str(column.name), column.to_numpy()[rows], scaling)
            for column in select_columns_by_dtype(data, "float")
        ]

    @classmethod
    def fit_values(cls, name: str, train_values: np.ndarray, scaling: str) -> Self:
        """Fit an encoder for the column `name` on `train_values`, which may contain NaN."""
        train_values = train_values[~np.isnan(train_values)] if not np.isnan(train_values).all() else np.zeros(1)
        fill_value, tail_transform = float(train_values.mean()), None
        if scaling == "none":
            return cls(name, fill_value)
        if scaling == "auto" and has_heavy_tail(train_values):
            fill_value, tail_transform = float(np.median(train_values)), TailTransform.fit(train_values)
            train_values = tail_transform.transform(train_values)
        center = float(train_values.mean())
        scale = float(compute_safe_scale(train_values.std(), center))
        limit = float(compute_clip_limit(train_values, center, scale)) if scaling == "auto" else None
        return cls(name, fill_value, center, scale, limit, tail_transform)

    @property
    def feature_names(self) -> list[str]:
        return [self.name]

    @property
    def source_columns(self) -> list[str]:
        return [self.name]

    @property
    def required_columns(self) -> list[str]:
        return [self.name]

    def get_raw_values(self, data: Dataset, output_index: int = 0) -> pd.Series:
        column = get_table_column(data, self.name)
        if column.dtype.kind == "f":
            return column
        text = column.astype("str")
        numbers = pd.to_numeric(text, errors="coerce").astype(np.float64)
        if len(non_numeric := text[numbers.isna() & text.notna()]):
            raise InputError(
                f"The column {self.name!r} held numbers in training, but has {format_list(non_numeric.array)}."
            )
        return numbers

    def transform(self, data: Dataset) -> np.ndarray:
        return self.transform_values(self.get_raw_values(data).to_numpy())[:, None]

    def transform_values(self, values: np.ndarray) -> np.ndarray:
        """Impute and standardise `values`, returning a float32 array of the same shape."""
        values = np.where(np.isnan(values), self.fill, values)
        return standardize_values(
            self.curve.transform(values) if self.curve else values, self.centre, self.scale, self.limit
        )

    def invert_transform(self, encoded: np.ndarray, output_index: int = 0) -> np.ndarray:
        """Map `encoded` values back to the original units."""
        values = encoded * self.scale + self.centre
        return self.curve.invert_transform(values) if self.curve else values
