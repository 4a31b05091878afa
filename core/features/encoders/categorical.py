"""The encoder for categorical columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.dataset import Dataset
from core.features.encoders.base import ColumnEncoder, get_table_column, select_columns_by_dtype
from core.settings.declarations import format_value


@dataclass(frozen=True)
class CategoricalEncoder(ColumnEncoder):
    """One-hot encoding. A missing value, or a category not seen in fitting, is encoded as all zeros."""

    name: str
    values: list[str]

    @classmethod
    def fit(cls, data: Dataset, rows: np.ndarray, scaling: str) -> list[Self]:
        columns = select_columns_by_dtype(data, "category")
        return [cls(str(column.name), sorted(map(str, column.iloc[rows].dropna().unique()))) for column in columns]

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={value}" for value in self.values]

    @property
    def source_columns(self) -> list[str]:
        return [self.name] * len(self.values)

    @property
    def required_columns(self) -> list[str]:
        return [self.name]

    def get_raw_values(self, data: Dataset, output_index: int = 0) -> pd.Series:
        return get_table_column(data, self.name)

    def transform(self, data: Dataset) -> sparse.csr_array:
        column = self.get_raw_values(data)
        # In a small new file, a column of category codes may have been parsed as numeric.
        codes, uniques = pd.factorize(column)
        index_by_value = {value.casefold(): index for index, value in enumerate(self.values)}
        if column.dtype != "category":
            numbers = pd.to_numeric(pd.Series(self.values, dtype=object), errors="coerce").dropna()
            index_by_value = {format_value(float(number)): index for index, number in numbers.items()}
        index_by_value |= {value: index for index, value in enumerate(self.values)}
        formatted_values = [format_value(category) for category in uniques.tolist()]
        category_indices = np.array(
            [
                *(
                    index_by_value.get(category, index_by_value.get(category.casefold(), -1))
                    for category in formatted_values
                ),
                -1,
            ]
        )[codes]
        rows = np.flatnonzero(category_indices >= 0)
        return sparse.csr_array(
            (np.ones(len(rows), np.float32), (rows, category_indices[rows])), (len(codes), len(self.values))
        )
