"""The encoder for edge columns, which are aggregated per node."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from core.data.dataset import Dataset
from core.data.edge_aggregates import EdgeAggregate, compute_aggregates, select_aggregates
from core.errors import InputError
from core.features.encoders.base import ColumnEncoder
from core.features.encoders.numeric import NumericEncoder


def _compute_dataset_aggregates(aggregates: list[EdgeAggregate], data: Dataset) -> list[np.ndarray]:
    if data.edges is None:
        raise InputError(f"The model needs the columns of the edges, and {data.name} has no edges.")
    return compute_aggregates(aggregates, data.edges, len(data))


@dataclass(frozen=True)
class EdgeAggregateEncoder(ColumnEncoder):
    """Scaled edge aggregates, always recomputed from `data.edges` so that held-out edges do not leak into them."""

    summaries: list[EdgeAggregate]
    numbers: list[NumericEncoder]

    @classmethod
    def fit(cls, data: Dataset, rows: np.ndarray, scaling: str) -> list[Self]:
        if not (aggregates := select_aggregates(data.edges)):
            return []
        columns = zip(aggregates, _compute_dataset_aggregates(aggregates, data), strict=True)
        return [
            cls(
                aggregates,
                [NumericEncoder.fit_values(aggregate.name, values[rows], scaling) for aggregate, values in columns],
            )
        ]

    @property
    def feature_names(self) -> list[str]:
        return [aggregate.name for aggregate in self.summaries]

    @property
    def source_columns(self) -> list[str]:
        return [aggregate.source_column for aggregate in self.summaries]

    def get_raw_values(self, data: Dataset, output_index: int) -> pd.Series:
        aggregate = self.summaries[output_index]
        values = pd.Series(_compute_dataset_aggregates([aggregate], data)[0])
        return pd.to_datetime(values, unit="s") if aggregate.is_time and data.edges and data.edges.dated else values

    def transform(self, data: Dataset) -> np.ndarray:
        columns = zip(self.numbers, _compute_dataset_aggregates(self.summaries, data), strict=True)
        return np.column_stack([encoder.transform_values(values) for encoder, values in columns])
