"""Infer which edge columns hold the time, the weight and the edge type."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from core.data.name_matching import normalize_name
from core.data.schema import AmbiguousInputError, Answer, Decision
from core.io.schema import column_names
from core.io.schema.roles import is_date_column, is_numeric_column
from core.io.tables.cells import Cells, is_rare, normalize_text
from core.io.tables.numbers import parse_numbers

Columns = Mapping[str, Cells]
UNIX_TIME_RANGE_SECONDS = 3e8, 2.5e9  # 1979 to 2049
FIRST_COLUMN_NAME = "column 1"
ALIAS_ROW_COUNT = 5000  # rows that are compared to find an alias
TICKS_PER_SECOND = 1, 1e3, 1e6, 1e9


def infer_ticks_per_second(values: np.ndarray | None) -> float | None:
    """Return the ticks per second (1, 1e3, 1e6 or 1e9) at which nearly all `values` are Unix times, or None."""
    if values is None or not len(values):
        return None
    (earliest, latest), sample = UNIX_TIME_RANGE_SECONDS, values[:: len(values) // 10_000 + 1]
    for ticks in TICKS_PER_SECOND:
        if is_rare(len(sample) - ((earliest * ticks < sample) & (sample < latest * ticks)).sum(), len(sample)):
            return ticks
    return None


def is_time_column(name: str, column: Cells) -> bool:
    """Return whether `column` holds dates, or numbers under a `name` such as time or created_at."""
    return is_date_column(column) or (
        column_names.is_time(name) and column.non_null_count > 0 and is_numeric_column(column)
    )


def is_alias(column: Cells, other: Cells) -> bool:
    """Return whether the values of `column` and `other` repeat and correspond one to one, as names and ids do."""
    if column.is_fractional or other.is_fractional:
        return False
    first, second = (pd.factorize(cells.values[:ALIAS_ROW_COUNT].to_pandas())[0] for cells in (column, other))
    pairs = (first * ALIAS_ROW_COUNT + second)[(first >= 0) & (second >= 0)]
    pair_count = len(pd.unique(pairs))
    unique_count = min(len(pd.unique(codes)) for codes in np.divmod(pairs, ALIAS_ROW_COUNT))
    return bool(unique_count >= 10 and len(pairs) - pair_count >= 10 and pair_count <= 1.05 * unique_count)


def infer_time_column(columns: Columns, has_header: bool) -> Decision:
    """Choose a time column with few missing values or, without a header, a column of Unix times.

    Increasing numbers before the endpoints are times. After them they may be sorted weights, so it asks.
    """
    columns = {name: cells for name, cells in columns.items() if len(cells) and is_rare(cells.null_count, len(cells))}
    if candidate_names := [name for name, column in columns.items() if is_time_column(name, column)]:
        name = min(candidate_names, key=lambda name: (not column_names.is_time(name), columns[name].null_count > 0))
        return Decision(name, "going by its name or its dates")
    for name, column in {} if has_header else columns.items():
        if not is_numeric_column(column):
            continue
        if infer_ticks_per_second(values := parse_numbers(column)[0]):
            return Decision(name, "its numbers are Unix times")
        differences = np.diff(values)
        if not (differences >= 0).all() or (differences == 1).all():  # Consecutive numbers are the edges' ids.
            continue
        if name == FIRST_COLUMN_NAME:
            return Decision(name, "it comes first, and rises from row to row")
        if len(values) >= 20 and len(np.unique(values)) > 10:
            answers = [Answer("a time", {"time": name}), Answer("a weight", {"weight": name})]
            raise AmbiguousInputError(f"The numbers in {name!r} rise from row to row. What are they?", answers)
    return Decision(None)


def infer_weight_column(columns: Columns, has_header: bool) -> Decision:
    """Choose the column named weight, value or count or, without a header, the first of `columns`.

    A column named sign or rating qualifies if it has both signs. One without positive numbers never does, nor does
    a text column unless it is named weight, nor one that numbers the edges.
    """
    candidate_names = column_names.WEIGHT_NAMES | column_names.SIGN_NAMES
    names = [name for name in columns if normalize_name(name) in candidate_names] if has_header else list(columns)[:1]
    for name in sorted(names, key=lambda name: "weight" not in name.lower()):
        column = columns[name]
        if not (column.non_null_count and (is_numeric_column(column) or "weight" in name.lower())):
            continue
        values = parse_numbers(column, "", column.decimal)[0]
        is_signed = bool((values < 0).any())
        if (is_signed or not has_header) and not (values > 0).any():
            continue
        if has_header and (is_signed or normalize_name(name) in column_names.WEIGHT_NAMES):
            return Decision(name, "going by its name")
        if not has_header and not _are_edge_ids(column, values):
            return Decision(name, "it follows the ends")
    return Decision(None)


def _are_edge_ids(column: Cells, values: np.ndarray) -> bool:
    """Return whether the `values` of `column` are distinct integers in a range too narrow for measurements."""
    is_narrow = len(values) >= 20 and np.ptp(values) < max(2 * len(values), values.min())
    return is_narrow and not column.is_fractional and column.is_unique


def check_negative_pairs(columns: Columns) -> None:
    """Raise AmbiguousInputError for a 0/1 label column: 0 may mark a non-edge or an edge class."""
    for name, column in columns.items():
        is_label = normalize_name(name) in column_names.LABEL_NAMES | {"link", "edge", "exists", "isedge", "connected"}
        if is_label and column.float_values is not None and np.array_equal(np.unique(column.float_values), [0, 1]):
            answers = [
                Answer("pairs that are not edges, to be dropped", {"weight": name}),
                Answer("edges of another type", {"edge_type": name}),
            ]
            raise AmbiguousInputError(f"Some rows have 0 in the column {name!r}. What are they?", answers)


def infer_edge_type_column(columns: Columns, has_header: bool) -> Decision:
    """Choose a low-cardinality column with a name such as type or relation or, without a header, with text values."""
    for name, column in columns.items():
        is_likely = (
            normalize_name(name) in column_names.TYPE_NAMES if has_header else column.sample.float_values is None
        )
        if is_likely and 1 < column.unique_count <= max(10, len(column) / 2) and not column.is_fractional:
            return Decision(name, "going by its name" if has_header else "it holds a few words")
    return Decision(None)


def find_direction_column(columns: Columns) -> tuple[str, bool] | None:
    """Find Gephi's Type column (Directed or Undirected). Returns its name and whether any edge is directed."""
    for name, column in columns.items():
        if normalize_name(name) == "type" and column.non_null_count and column.unique_count <= 3:
            values = {normalize_text(value) for value in column.text.unique().drop_null().to_pylist()}
            if values <= {"directed", "undirected", "mixed", "mutual"}:
                return name, "directed" in values
    return None
