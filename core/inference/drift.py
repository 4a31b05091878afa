"""Detect drift: input columns of new data that have moved away from their values in the training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from core import progress
from core.data import name_matching
from core.data.dataset import Dataset
from core.errors import InputError
from core.features.encoders.base import ColumnEncoder
from core.features.encoders.edges import EdgeAggregateEncoder
from core.features.encoders.matrix import MatrixEncoder
from core.inference import column_shift
from core.inference.column_shift import Shift
from core.settings.training import Settings

MAX_SAMPLE_ROW_COUNT = 20_000
MAX_LISTED_COLUMN_COUNT = 6  # also the number of columns whose importance is measured one at a time
# The model relies on columns whose imputation changes its predictions by this fraction of their mean deviation.
MIN_RELATIVE_IMPORTANCE = 0.2


class DriftError(InputError):
    """A column that the model relies on is far outside its training range."""


class Block(Enum):
    """The part of a Dataset that holds a column."""

    TABLE = auto()
    FEATURES = auto()
    EDGES = auto()


@dataclass(frozen=True)
class ShiftedColumn:
    """A column whose values have shifted, with its median or mode in the training data."""

    block: Block
    name: str
    shift: Shift
    fill_value: Any


def _get_block(data: Dataset, block: Block) -> pd.DataFrame:
    """Return the columns of `block`. Sparse features have no range, and edge times grow, so both are omitted."""
    if block is Block.TABLE and data.table is not None:
        return data.table.reset_index(drop=True)
    if block is Block.FEATURES and isinstance(data.features, np.ndarray):
        names = data.feature_names or [f"x{index}" for index in range(data.features.shape[1])]
        return pd.DataFrame(data.features, columns=list(names), copy=False)
    if block is Block.EDGES and (edges := data.edges) is not None:
        weights = {} if edges.weights is None else {edges.get_column_name("weight"): edges.weights}
        return pd.DataFrame(weights | dict(edges.columns))
    return pd.DataFrame()


def _list_input_columns(encoders: Sequence[ColumnEncoder], block: Block) -> set[str]:
    names: set[str] = set()
    for encoder in encoders:
        if block is Block.TABLE:
            names.update(encoder.required_columns)
        elif block is Block.FEATURES and isinstance(encoder, MatrixEncoder) and not encoder.norm:
            names.update(encoder.feature_names)
        elif block is Block.EDGES and isinstance(encoder, EdgeAggregateEncoder):
            names.update(encoder.source_columns)
    return names


def _hash_rows(frame: pd.DataFrame, data: Dataset, block: Block) -> pd.Series:
    """Hash each row of `frame` with its id, or for an edge with the ids of its endpoints."""
    id_hashes = pd.util.hash_array(data.ids.to_numpy(object))
    if block is Block.EDGES and data.edges is not None:
        id_hashes = 3 * id_hashes[data.edges.sources] + id_hashes[data.edges.targets]
    return pd.util.hash_pandas_object(frame, index=False) + (id_hashes if len(id_hashes) == len(frame) else 0)


def _sample_rows(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.sample(min(len(frame), MAX_SAMPLE_ROW_COUNT), random_state=0)


def _match_columns(training_frame: pd.DataFrame, frame: pd.DataFrame, block: Block) -> dict[str, str]:
    """Map each column of `training_frame` to the matching column of `frame`, if there is one."""
    if block is Block.FEATURES:
        return dict(zip(training_frame, frame, strict=True)) if training_frame.shape[1] == frame.shape[1] else {}
    return {name: match for name in training_frame if (match := name_matching.find_column(name, frame.columns))}


def _find_block_shifts(
    training_data: Dataset, data: Dataset, block: Block, input_names: set[str], time_column: str | None
) -> list[ShiftedColumn]:
    training_frame, frame = _get_block(training_data, block), _get_block(data, block)
    matches = {
        name: match
        for name, match in _match_columns(training_frame, frame, block).items()
        if name in input_names and (training_frame[name].dtype.kind == "f" or training_frame[name].dtype == "category")
    }
    if not matches or training_frame.empty:
        return []
    frame = frame[list(matches.values())].set_axis(list(matches), axis=1)
    # In a grown graph the unchanged training rows would hide a shift of the new ones.
    is_unchanged = _hash_rows(frame, data, block).isin(_hash_rows(training_frame[list(matches)], training_data, block))
    if is_unchanged.all():
        return []
    training_frame, frame = _sample_rows(training_frame), _sample_rows(frame[~is_unchanged])
    dates = [column for name, column in training_frame.items() if column.dtype.kind == "M" or name == time_column]
    shifted_columns = []
    for name, column in frame.items():
        training_column = training_frame[name]
        if is_numeric := training_column.dtype.kind == "f":
            numbers = column if column.dtype.kind == "f" else pd.to_numeric(column.astype("str"), errors="coerce")
            shift = column_shift.compare_numbers(str(name), training_column, numbers, dates)
        else:
            shift = column_shift.compare_categories(str(name), training_column, column)
        if shift := shift or column_shift.compare_missing_fractions(training_column, column):
            fill_value = training_column.median() if is_numeric else training_column.mode().iloc[0]
            shifted_columns.append(ShiftedColumn(block, str(name), shift, fill_value))
    return shifted_columns


def find_shifted_columns(
    training_data: Dataset, data: Dataset, encoders: Sequence[ColumnEncoder], settings: Settings
) -> list[ShiftedColumn]:
    """Return the columns that `encoders` read and whose values in the new rows of `data` have shifted.

    New rows are expected to have later values of `settings.split_time`, and new values of `settings.split_group`.
    """
    time_column, group_column = (
        name and name_matching.find_column(name, _get_block(training_data, Block.TABLE).columns)
        for name in (settings.split_time, settings.split_group)
    )
    return [
        column
        for block in Block
        if (input_names := _list_input_columns(encoders, block) - {group_column})
        for column in _find_block_shifts(training_data, data, block, input_names, time_column)
    ]


def impute_columns(data: Dataset, training_data: Dataset, columns: Sequence[ShiftedColumn]) -> Dataset:
    """Return `data` with every value of each of `columns` replaced by its `fill_value`."""
    for block in {column.block for column in columns}:
        frame = _get_block(data, block).copy()
        matches = _match_columns(_get_block(training_data, block), frame, block)
        for column in columns:
            if column.block is block:
                dtype = "category" if isinstance(column.fill_value, str) else float
                frame[matches[column.name]] = pd.Series(column.fill_value, frame.index, dtype)
        if block is Block.TABLE:
            data = replace(data, table=frame)
        elif block is Block.FEATURES:
            data = replace(data, features=np.ascontiguousarray(frame, np.float32))
        elif (edges := data.edges) is not None:
            values = {str(name): series.values for name, series in frame.items()}
            weights = None if edges.weights is None else values.pop(edges.get_column_name("weight"))
            data = replace(data, edges=replace(edges, weights=weights, columns=values))
    return data


def _select_important_columns(
    columns: list[ShiftedColumn], training_data: Dataset, predict_training_rows: Callable[[Dataset], np.ndarray]
) -> list[ShiftedColumn]:
    """Return those of `columns` that the model relies on; all of them if they matter only together."""
    progress.report_progress("Checking for drift")
    predictions = predict_training_rows(training_data)
    min_change = MIN_RELATIVE_IMPORTANCE * np.abs(predictions - predictions.mean(axis=0)).mean()

    @cache
    def has_importance(*imputed_columns: ShiftedColumn) -> bool:
        imputed_predictions = predict_training_rows(impute_columns(training_data, training_data, imputed_columns))
        return bool(np.abs(imputed_predictions - predictions).mean() > min_change)

    if not has_importance(*columns):
        return []
    if len(columns) > MAX_LISTED_COLUMN_COUNT:
        return columns
    return list(filter(has_importance, columns)) or columns


def _format_columns(columns: Sequence[ShiftedColumn]) -> str:
    descriptions = [f"{column.name!r} ({column.shift.description})" for column in columns[:MAX_LISTED_COLUMN_COUNT]]
    overflow_count = len(columns) - len(descriptions)
    return ", ".join(descriptions) + (f" and {overflow_count:,} more" if overflow_count else "")


def check_drift(
    training_data: Dataset,
    data: Dataset,
    shifted_columns: list[ShiftedColumn],
    predict_training_rows: Callable[[Dataset], np.ndarray] | None,
    allow_drift: bool,
) -> tuple[Dataset, list[str]]:
    """Return `data`, with drifted columns imputed where that is safe, and notes on its `shifted_columns`.

    Unless `allow_drift`, a column far outside its training range raises DriftError if the model relies on it, and
    is imputed otherwise: even a small weight distorts a prediction there. `predict_training_rows` maps a modified
    `training_data` to predictions of shape (samples, outputs); if it is None, the model relies on every column.
    """
    notes = []
    severe_columns = [column for column in shifted_columns if column.shift.is_severe]
    if severe_columns and allow_drift:
        notes.append(
            f"Far outside the training range, so predictions and confidences may be wrong: "
            f"{_format_columns(severe_columns)}."
        )
    elif severe_columns:
        important_columns = severe_columns
        if predict_training_rows:
            important_columns = _select_important_columns(severe_columns, training_data, predict_training_rows)
        if important_columns:
            raise DriftError(
                f"Drift in {data.name}: the model relies on {_format_columns(important_columns)}, now far outside the "
                "training range. Check the units, or train on recent data. To predict anyway, pass --allow-drift "
                "(in Python, allow_drift=True).",
                "allow_drift",
            )
        data = impute_columns(data, training_data, severe_columns)
        notes.append(
            "Far outside the training range but of little importance to the model, so replaced by the typical "
            f"training value: {_format_columns(severe_columns)}."
        )
    if mild_columns := [column for column in shifted_columns if not column.shift.is_severe]:
        notes.append(f"Shifted since training: {_format_columns(mild_columns)}.")
    return data, notes
