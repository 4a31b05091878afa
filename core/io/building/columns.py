"""Resolve the role and format of one node or edge feature column, and parse its values."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from core.data.matrices import MAX_FLOAT32
from core.data.schema import AS_SET, EDGES, FEATURE_ROLES, LEFT_OUT, ColumnRole, Decision
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io.schema import formats, roles
from core.io.schema_builder import KEEP, SchemaBuilder
from core.io.tables import dates, lists
from core.io.tables.cells import MISSING_MARKERS, MISSING_NUMBER_MARKERS, Cells, is_rare, to_categorical
from core.io.tables.numbers import parse_numbers

MAX_MARKER_COUNT = 100


@dataclass(frozen=True)
class ColumnReader:
    """Parses the feature columns of the node table or the edge table, according to `table_kind`."""

    schema_builder: SchemaBuilder
    table_kind: str
    describe_row: Callable[[int], str]  # formats a row index for messages

    def resolve_role(
        self, name: str, cells: Cells, requested_role: str | None, exclude_unseen: bool = False
    ) -> ColumnRole:
        """Return the column's `requested_role`, else its role in the previous schema, else the inferred role.

        With `exclude_unseen`, a column that is not in the previous schema is excluded.
        """
        previous_column = self.schema_builder.get_previous_column(self.table_kind, name)
        role = requested_role
        reason = "ignored" if requested_role == LEFT_OUT else AS_SET
        force_include = requested_role not in (None, LEFT_OUT)
        if previous_column and (
            requested_role is None or (requested_role == KEEP and previous_column.role in FEATURE_ROLES)
        ):
            role = previous_column.role if previous_column.role in (*FEATURE_ROLES, "name") else LEFT_OUT
            reason, force_include = previous_column.reason, force_include or previous_column.kept
        elif requested_role is None and exclude_unseen:
            role, reason = LEFT_OUT, "not in the training data"
        elif requested_role in (None, KEEP):
            role, reason = roles.infer_role(name, cells, force_include)
            if role == "list" and self.table_kind == EDGES and roles.has_repeats(cells.sample):
                role = "category"  # edge columns cannot be lists
        return ColumnRole(name, str(role), reason, cells.get_examples(), self.table_kind, force_include)

    def read_values(self, column: ColumnRole, cells: Cells) -> tuple[ColumnRole, Any]:
        """Parse `cells` according to the role of `column`. Returns `column` with its format set, and the values."""
        match column.role:
            case "numeric":
                return self.read_numbers(column, cells)
            case "date":
                return self.read_dates(column, cells)
            case "category":
                categorical, normalizations = to_categorical(cells)
                if merged := [change for change in normalizations if not change.endswith(" as missing")]:
                    self.schema_builder.notes.append(f"In {column.name!r}, read {', '.join(merged[:5])}.")
                return column, categorical
            case "text":
                if not (self.schema_builder.previous_schema.of_other_files or roles.has_shared_words(cells)):
                    self.schema_builder.notes.append(
                        f"No word of {column.name!r} occurs in two rows, so the column gives no TF-IDF feature."
                    )
                return column, cells.mask_values(MISSING_MARKERS).to_series().array
            case "list":
                return column, lists.encode_multi_hot(cells.mask_values(MISSING_MARKERS))
        if (vectors := lists.parse_vectors(cells.mask_values(MISSING_NUMBER_MARKERS))) is None:
            raise InputError(f"{column.name!r} has the role vector, but its cells are not numeric lists of one length.")
        matrix, is_invalid = vectors
        return self._record_invalid_cells(column, cells, is_invalid, None), matrix

    def read_numbers(self, column: ColumnRole, cells: Cells) -> tuple[ColumnRole, np.ndarray]:
        """Parse `cells` as float64. Returns `column` with its unit and decimal mark set, and the values."""
        previous_column = self.schema_builder.get_previous_column(self.table_kind, column.name)
        unit, decimal = formats.resolve_number_format(
            column.name, cells, self.schema_builder.source.decimal, previous_column
        )
        values, is_invalid = parse_numbers(cells, unit, decimal)
        if unit == "%" and cells.float_values is not None and np.nanmax(values, initial=0) <= 1 and cells.is_fractional:
            raise InputError(
                f"{column.name!r} was in per cent in training, and here it has no % sign. Write 50% for 0.5."
            )
        is_invalid |= np.abs(values) > MAX_FLOAT32
        if is_invalid.any():
            column = self._record_invalid_cells(column, cells, is_invalid, previous_column)
            values = np.where(is_invalid, np.nan, values)
        return replace(column, unit=unit, decimal=decimal), values

    def read_dates(self, column: ColumnRole, cells: Cells) -> tuple[ColumnRole, np.ndarray]:
        """Parse `cells` as Unix seconds. Returns `column` with `day_first` set, and the values."""
        previous_column = self.schema_builder.get_previous_column(self.table_kind, column.name)
        day_first = formats.infer_day_first(column.name, cells, self.schema_builder.source.day_first, previous_column)
        latest_year = self._resolve_latest_year(column.name, cells, previous_column)
        values, is_invalid = dates.parse_dates(cells, day_first, latest_year)
        column = self._record_invalid_cells(column, cells, is_invalid, previous_column)
        return replace(column, day_first=day_first), values

    def _resolve_latest_year(self, name: str, cells: Cells, previous_column: ColumnRole | None) -> int:
        """Return the latest year that a two-digit year in `cells` can mean. It is recorded per column."""
        schema_builder, years = self.schema_builder, dates.find_two_digit_years(cells)
        latest_year = schema_builder.get_value("latest_year") or schema_builder.resolve_setting(
            f"latest_year:{self.table_kind}:{previous_column.name if previous_column else name}",
            lambda: Decision(dates.DEFAULT_LATEST_YEAR) if previous_column else formats.infer_latest_year(name, years),
        )
        schema_builder.record_setting("latest_year")
        if len(years := dates.expand_years(years, latest_year)):
            schema_builder.notes.append(
                f"In {name!r}, read two-digit years as {years.min()} to {years.max()}. "
                "For another century, set latest_year."
            )
        return latest_year

    def _record_invalid_cells(
        self, column: ColumnRole, cells: Cells, is_invalid: np.ndarray, previous_column: ColumnRole | None
    ) -> ColumnRole:
        """Record the cells in `is_invalid` as missing-value markers of `column`.

        In new data, raise InputError if markers unseen in training are the majority, or suggest another unit or
        format: numbers that contain digits, or dates that do and are not rare.
        """
        if not is_invalid.any():
            return column
        type_name = column.role if column.role in ("date", "vector") else "number"
        invalid_values = pd.Series(cells.text.filter(is_invalid).to_pylist(), dtype="str")
        if previous_column and self.schema_builder.previous_schema.of_other_files:
            unseen_values = invalid_values[~invalid_values.isin([*previous_column.markers, "inf", "-inf"])]
            digit_count = unseen_values.str.contains(r"\d").sum()
            has_other_format = not is_rare(digit_count, cells.non_null_count) if type_name == "date" else digit_count
            if 2 * len(unseen_values) > cells.non_null_count or has_other_format:
                unit = f" in {previous_column.unit}" if previous_column.unit else ""
                raise InputError(
                    f"The column {column.name!r} held {type_name}s{unit} in training, but has "
                    f"{format_list(unseen_values.unique())}, which cannot be converted. "
                    "Use the format of the training data."
                )
        self.schema_builder.notes.append(
            f"In {column.name!r}, read {format_count(len(invalid_values), 'cell')} with no usable {type_name} as "
            f"missing, the first being {invalid_values[0][:40]!r} ({self.describe_row(int(is_invalid.argmax()))})."
        )
        return replace(column, markers=invalid_values.unique()[:MAX_MARKER_COUNT].tolist())
