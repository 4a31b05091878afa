"""Read the columns that order or group the rows of a dataset, as arrays for splitters."""

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.dataset import Dataset
from core.errors import InputError, make_unknown_name_error

EPOCH_SECONDS = 3e8, 4.2e9  # the years 1979 to 2103


def get_columns(data: Dataset) -> dict[str, pd.Series]:
    """Return the feature columns and the key columns of `data`, by name."""
    tables = [table for table in (data.table, data.key_table) if table is not None]
    return {str(name): column for table in tables for name, column in table.items()}


def find_column(data: Dataset, name: str, setting: str) -> pd.Series:
    """Return the column `name`, which is the value of `setting`. Raises InputError if `data` has none."""
    columns = get_columns(data)
    if match := name_matching.find_column(name, columns):
        return columns[match]
    if name_matching.find_column(name, [column.name for column in data.columns]):
        raise InputError(f"{setting} cannot be {name!r}: that column is not read as a feature or a key.", setting)
    raise make_unknown_name_error("column", name, list(columns), setting)


def get_row_groups(data: Dataset, name: str) -> np.ndarray:
    """Return a group index per row, shared by equal values of the column `name`. A missing value is its own group."""
    codes = pd.factorize(find_column(data, name, "split_group"))[0]
    return np.where(codes >= 0, codes, codes.max() + np.cumsum(codes < 0))


def compute_first_edge_times(data: Dataset, edge_times: np.ndarray) -> np.ndarray:
    """Return the earliest of `edge_times` at each node, or NaN for a node without an edge."""
    assert data.edges is not None
    times = np.full(len(data), np.nan)
    for nodes in (data.edges.sources, data.edges.targets):
        np.fmin.at(times, nodes, edge_times)
    return times


def get_row_times(data: Dataset, name: str | None) -> np.ndarray:
    """Return each row's time in the column `name`, NaN if it is missing. Dates are seconds since 1970.

    If `name` is None or the edges' time column, a node's time is that of its first edge.
    """
    edges = data.edges
    if edges is not None and edges.times is not None:
        is_node_column = name is not None and name_matching.find_column(name, get_columns(data))
        if not is_node_column and name in (None, edges.get_column_name("time")):
            return compute_first_edge_times(data, edges.times)
    if name is None:
        raise InputError("split time found no column that dates the rows. Name it with split_time.", "split_time")
    column = find_column(data, name, "split_time")
    if column.dtype.kind == "M":
        return ((column - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(seconds=1)).to_numpy(np.float64)
    if column.dtype.kind != "f":
        raise InputError(f"split_time needs dates or numbers, and {name!r} holds text.", "split_time")
    return column.to_numpy(np.float64)


def has_dates(data: Dataset, name: str | None, times: np.ndarray) -> bool:
    """Return whether `times`, which are from `get_row_times(data, name)`, are seconds since 1970."""
    columns = get_columns(data)
    if not (match := name and name_matching.find_column(name, columns)):
        return data.edges is not None and data.edges.dated
    return columns[match].dtype.kind == "M" or bool(EPOCH_SECONDS[0] <= np.nanmedian(times) <= EPOCH_SECONDS[1])


def format_time(data: Dataset, name: str | None, time: float) -> str:
    """Format `time`, a value of `get_row_times(data, name)`."""
    is_date = has_dates(data, name, np.array([time]))
    return str(np.datetime64(int(time), "s")).removesuffix("T00:00:00") if is_date else f"{time:.15g}"


def mask_rows_to_predict(data: Dataset) -> np.ndarray:
    """Return a mask of the unlabelled rows, without those that are only context for the labelled ones.

    Those are the nodes of a side that has no labels, and rows without any feature where labelled rows have some.
    """
    is_labelled = data.target.is_labelled
    mask = ~is_labelled
    if not mask.any():
        return mask
    if data.sides is not None:
        mask &= np.isin(data.sides, np.unique(data.sides[is_labelled]))
    has_features = np.zeros(len(data), bool) if data.table is None else data.table.notna().any(axis=1).to_numpy()
    if (matrix := data.features) is not None:
        has_features = has_features | (
            matrix.any(axis=1) if isinstance(matrix, np.ndarray) else np.diff(matrix.indptr) > 0
        )
    return mask & has_features if has_features[is_labelled].sum() > 0.9 * is_labelled.sum() else mask
