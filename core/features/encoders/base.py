"""The base class of column encoders."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.dataset import Dataset, Matrix
from core.errors import InputError


class ColumnEncoder(ABC):
    """Encodes one input column, or a block of columns, as features. Subclasses are dataclasses of JSON values."""

    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset, rows: np.ndarray, scaling: str) -> list[Self]:
        """Return one encoder, fitted on `rows`, for each column or block of `data` that this class handles."""

    @property
    @abstractmethod
    def feature_names(self) -> list[str]:
        """The name of each output feature, derived from the user's column names."""

    @property
    @abstractmethod
    def source_columns(self) -> list[str]:
        """The input column that each output feature is derived from."""

    @abstractmethod
    def transform(self, data: Dataset) -> Matrix:
        """Encode `data` as a float32 matrix of shape (nodes, len(feature_names))."""

    @abstractmethod
    def get_raw_values(self, data: Dataset, output_index: int) -> pd.Series:
        """Return each node's unencoded value for the feature at `output_index`, in the original units."""

    @property
    def required_columns(self) -> list[str]:
        """The table columns that `transform` requires."""
        return []

    @property
    def needs_sparse_output(self) -> bool:
        """Whether this encoder requires the concatenated feature matrix to be sparse."""
        return False


def select_columns_by_dtype(data: Dataset, dtype: str) -> list[pd.Series]:
    """Return the table columns whose dtype name starts with `dtype`: "float", "category", "datetime" or "str"."""
    if data.table is None:
        return []
    return [column for _, column in data.table.items() if column.dtype.name.startswith(dtype)]


def get_table_column(data: Dataset, name: str) -> pd.Series:
    """Return the table column of `data` that matches `name`; raise InputError if there is none."""
    if data.table is None or not (match := name_matching.find_column(name, data.table.columns)):
        raise InputError(f"The model needs a column that {data.name} lacks: {name!r}. Add it.")
    return data.table[match]
