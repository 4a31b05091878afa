"""The nodes' source columns, unencoded, for display."""

from typing import Any

import numpy as np
import pandas as pd

from core.data.dataset import Dataset
from core.data.edge_aggregates import compute_aggregates, select_aggregates

MAX_COLUMN_COUNT = 40
MAX_EDGE_AGGREGATE_COUNT = 4
MAX_LISTED_FEATURE_COUNT = 50  # a wider feature matrix is presented as a single column


def to_display_value(value: Any) -> float | str | None:
    """Convert a pandas or numpy `value` to a float or a string, or None if it is missing."""
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timestamp):
        return value.isoformat(" ", "minutes").removesuffix(" 00:00")
    return value if isinstance(value, str) else float(value)


def collect_source_columns(data: Dataset) -> pd.DataFrame:
    """Return the node table of `data`, its features if there are few, and the counts and totals of its edges."""
    columns: dict[str, Any] = {}
    if data.table is not None:
        columns |= {str(name): column.array for name, column in data.table.items()}
    if isinstance(data.features, np.ndarray) and data.features.shape[1] <= MAX_LISTED_FEATURE_COUNT:
        names = data.feature_names or [f"x{index}" for index in range(data.features.shape[1])]
        columns |= dict(zip(names, data.features.T, strict=True))
    aggregates = [
        aggregate
        for aggregate in select_aggregates(data.edges)
        if aggregate.statistic in ("count", "total") and not aggregate.where
    ]
    if data.edges is not None and (aggregates := aggregates[:MAX_EDGE_AGGREGATE_COUNT]):
        columns |= dict(
            zip(
                (aggregate.name for aggregate in aggregates),
                compute_aggregates(aggregates, data.edges, len(data)),
                strict=True,
            )
        )
    return pd.DataFrame(dict(list(columns.items())[:MAX_COLUMN_COUNT]), pd.RangeIndex(len(data)))


def concatenate_columns(table: pd.DataFrame, extra_columns: pd.DataFrame, suffix: str) -> pd.DataFrame:
    """Append `extra_columns` to `table` by position. A duplicate name gets `suffix`, as in "label (column)"."""
    extra_columns = extra_columns.reset_index(drop=True).rename(
        columns=lambda name: f"{name} ({suffix})" if name in table else name
    )
    return pd.concat([table, extra_columns], axis=1)
