"""A table as read from its source, before column roles are assigned."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from core.data import name_matching
from core.io.tables.cells import STRING_TYPE, Cells, format_cell

# Vectors that are not expanded into columns: they are only drawing coordinates.
LAYOUT_COLUMNS = ("pos", "graphics", "viz")


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Make `names` unique by numbering duplicates: a second "age" becomes "age (2)"."""
    used_names: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for name in names:
        unique_name = name
        while unique_name in used_names:
            counts[name] += 1
            unique_name = f"{name} ({counts[name] + 1})"
        used_names[unique_name] = None
    return list(used_names)


def flatten_record(record: dict[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Return the fields of `record` and of its nested records, under names such as `prefix` + "user.age"."""
    fields: dict[str, Any] = {}
    for key, value in record.items():
        fields |= flatten_record(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return fields


def make_default_names(count: int) -> list[str]:
    """Return `count` default column names: "column 1", "column 2", ..."""
    return [f"column {index + 1}" for index in range(count)]


@dataclass(frozen=True, eq=False)
class RawTable:
    """Named columns of cells, with the source's row numbers for error messages."""

    name: str
    columns: dict[str, Cells]
    row_numbers: pd.Index  # as the user sees them in the file
    has_header: bool = True
    is_header_uncertain: bool = False  # the first row was read as a header, but could be data
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def __getitem__(self, name: str) -> Cells:
        return self.columns[name]

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def describe_row(self, row_index: int) -> str:
        """Describe the row at `row_index` for an error message."""
        return f"Row {self.row_numbers[row_index]} of {self.name}"

    def take_rows(self, indices: np.ndarray) -> Self:
        """Return the rows at `indices`."""
        columns = {name: column.take_rows(indices) for name, column in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[indices])

    def drop_columns(self, *names: str) -> Self:
        """Return the table without the columns `names`."""
        return replace(self, columns={name: column for name, column in self.columns.items() if name not in names})

    def find_key_candidates(self, column_count: int) -> list[Cells]:
        """Return those of the first `column_count` columns whose values are nearly all distinct."""
        return [self[name] for name in self.names[:column_count] if self[name].unique_count > 0.9 * len(self)]

    def find_distinct_rows(self, ignored_names: Collection[str] = ()) -> np.ndarray:
        """Return the indices of the rows that differ from every earlier row outside the columns `ignored_names`."""
        frame = pd.DataFrame({name: self[name].to_series() for name in self.names if name not in ignored_names})
        return np.flatnonzero(~frame.duplicated())

    def convert_header_to_row(self) -> Self:
        """Return the table with its header as the first data row, and default column names."""
        columns = [
            Cells(pa.chunked_array([pa.array([name], STRING_TYPE), *column.values.chunks]), column.decimal)
            for name, column in self.columns.items()
        ]
        row_numbers = self.row_numbers.insert(0, self.row_numbers[0] - 1 if len(self) else 1)
        columns_by_name = dict(zip(make_default_names(len(columns)), columns, strict=True))
        return replace(
            self, columns=columns_by_name, row_numbers=row_numbers, has_header=False, is_header_uncertain=False
        )

    @classmethod
    def from_columns(cls, name: str, columns: Mapping[Any, Any] | Sequence[tuple[Any, Any]], row_count: int) -> Self:
        """Build a table from Series, numpy arrays or lists.

        A column of vectors expands to one column per coordinate.
        """
        named_values = columns.items() if isinstance(columns, Mapping) else columns
        flat_columns = [
            flat_column
            for column_name, values in named_values
            for flat_column in _flatten_column(format_cell(column_name).strip() or "unnamed", values)
        ]
        column_names = deduplicate_names(column_name for column_name, _ in flat_columns)
        cells = (Cells.from_values(values) for _, values in flat_columns)
        return cls(name, dict(zip(column_names, cells, strict=True)), pd.RangeIndex(1, row_count + 1))

    @classmethod
    def from_records(cls, name: str, rows: Sequence[Mapping[Any, Any]]) -> Self:
        """Build a table from `rows`, each a mapping from column name to value."""
        column_names = dict.fromkeys(column_name for row in rows for column_name in row)
        return cls.from_columns(name, {key: [row.get(key) for row in rows] for key in column_names}, len(rows))

    @classmethod
    def from_frame(cls, name: str, frame: pd.DataFrame) -> Self:
        """Build a table from `frame`. The levels of a named or non-default index become the first columns."""
        columns, index = list(frame.items()), frame.index
        if index.name is not None or not index.equals(pd.RangeIndex(len(frame))):
            columns[:0] = [
                (str(level_name or "index"), index.get_level_values(level).to_series())
                for level, level_name in enumerate(index.names)
            ]
        return cls.from_columns(name, columns, len(frame))


def _flatten_column(column_name: str, values: Any) -> list[tuple[str, Any]]:
    if isinstance(values, list):
        values = pd.Series(values, dtype=object)
    has_id_suffix = name_matching.tokenize_name(column_name)[-1:] in (("id",), ("index",))
    is_atomic = has_id_suffix or name_matching.normalize_name(column_name) in LAYOUT_COLUMNS
    if values.ndim == 1 and values.dtype == object and not is_atomic:
        values = _stack_vectors(values)
    if values.ndim == 1:
        return [(column_name, values)]
    matrix = values.reshape(len(values), -1)
    if matrix.shape[1] == 1:
        return [(column_name, matrix[:, 0])]
    return [(f"{column_name}[{index}]", column) for index, column in enumerate(matrix.T)]


def _stack_vectors(values: Any) -> Any:
    """Stack equal-length numeric vectors into a matrix with NaN rows where missing; else return `values`."""
    is_present = np.asarray(pd.notna(values))
    vectors = np.asarray(values)[is_present].tolist()
    if not vectors or isinstance(vectors[0], str):
        return values
    try:
        stacked = np.array(vectors)
    except ValueError:  # the lengths differ
        return values
    if stacked.ndim != 2 or stacked.dtype.kind not in "biuf":
        return values
    matrix = np.full((len(values), stacked.shape[1]), np.nan)
    matrix[is_present] = stacked
    return matrix
