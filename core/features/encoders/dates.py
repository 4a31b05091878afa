"""The encoder for date columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from core.data.dataset import Dataset
from core.errors import InputError
from core.features.encoders.base import get_table_column, select_columns_by_dtype
from core.features.encoders.numeric import NumericEncoder


def _to_epoch_days(dates: pd.Series) -> np.ndarray:
    return ((dates - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)).to_numpy(np.float64)


@dataclass(frozen=True)
class DateEncoder(NumericEncoder):
    """Encodes dates as days since 1970, scaled like a numeric column."""

    @classmethod
    def fit(cls, data: Dataset, rows: np.ndarray, scaling: str) -> list[Self]:
        return [
            cls.fit_values(str(column.name), _to_epoch_days(column)[rows], scaling)
            for column in select_columns_by_dtype(data, "datetime")
        ]

    def get_raw_values(self, data: Dataset, output_index: int = 0) -> pd.Series:
        column = get_table_column(data, self.name)
        if column.dtype.kind != "M":
            raise InputError(f"The column {self.name!r} held dates in training, and here it does not.")
        return column

    def transform(self, data: Dataset) -> np.ndarray:
        return self.transform_values(_to_epoch_days(self.get_raw_values(data)))[:, None]
