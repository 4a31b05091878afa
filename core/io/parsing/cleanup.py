"""Name the parsed columns, and drop spreadsheet artefacts: blank rows and columns, repeated headers and totals."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from core.data.schema import AmbiguousInputError, Answer, Decision
from core.data.text_format import format_count
from core.io.schema.dialect import TextRows
from core.io.schema.header import Header, apply_header_setting
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import NUMBER_PATTERN, Cells, normalize_text
from core.io.tables.numbers import parse_numbers
from core.io.tables.table import RawTable, deduplicate_names, make_default_names

Body = list[pa.ChunkedArray]


def get_dialect_setting_name(name: str, table_kind: str) -> str:
    """Return the name of the setting `name` (delimiter or header) for a file of `table_kind`."""
    return name if table_kind == "edges" else f"{table_kind.removesuffix('s')}_{name}"


def resolve_header(header: Header, rows: TextRows, schema_builder: SchemaBuilder, table_kind: str) -> Header:
    """Apply the header setting, if any, to the inferred `header`, and record the decision."""
    setting = get_dialect_setting_name("header", table_kind)
    if (has_header := schema_builder.get_value(setting)) is not None:
        header = apply_header_setting(header, rows, has_header)
    reason = "the first row is like no other" if header.names else "the first row is like the rest"
    schema_builder.resolve_default(setting, bool(header.names), reason)
    return header


def resolve_uncertain_header(
    table: RawTable, id_columns: Iterable[Cells], schema_builder: SchemaBuilder, table_kind: str
) -> RawTable:
    """Convert an uncertain header to a data row if one of its first two cells occurs in `id_columns`.

    Of the header 0, 1, 2, ..., only the 0 counts. Without `id_columns`, it raises AmbiguousInputError.
    """
    if not table.is_header_uncertain:
        return table
    setting, id_columns = get_dialect_setting_name("header", table_kind), list(id_columns)
    is_numbered = table.names[0] == "0"
    if any(column.to_series().isin(table.names[: 1 if is_numbered else 2]).any() for column in id_columns):
        schema_builder.decisions[setting] = Decision(False, "the first row holds ids")
        return table.convert_header_to_row()
    if is_numbered and not id_columns:
        answers = [Answer("it is data", {setting: False}), Answer("it names the columns", {setting: True})]
        raise AmbiguousInputError(f"The first row of {table.name} is 0, 1, 2 and so on.", answers)
    schema_builder.notes.append(f"Took the first row of {table.name} for column names: {', '.join(table.names[:5])}.")
    return table


def build_table(name: str, body: Body, row_numbers: pd.Index, header: Header, decimal: str | None = None) -> RawTable:
    """Build a table from the columns in `body`, without blank rows and columns, repeated headers or a totals row."""
    notes = []
    if header.skipped_row_count:
        notes.append(f"Skipped {format_count(header.skipped_row_count, 'row')} at the top of {name}.")
    header_names = header.names or [""] * len(body)
    drop_groups = [_find_equal_rows(body, [""] * len(body))]
    if header.names and not header.is_uncertain:
        drop_groups.append(_find_equal_rows(body, header_names))  # concatenated files repeat their header
    if len(dropped_indices := np.concatenate(drop_groups)):
        keep_mask = np.ones(len(row_numbers), bool)
        keep_mask[dropped_indices] = False
        body, row_numbers = [column.filter(keep_mask) for column in body], row_numbers[keep_mask]
    if len(row_numbers) > 2 and _has_totals_row(body, decimal):
        notes.append(f"Skipped the totals in row {row_numbers[-1]} of {name}.")
        body, row_numbers = [column[:-1] for column in body], row_numbers[:-1]
    used_indices = [
        index
        for index, column_name in enumerate(header_names)
        if column_name or body[index].null_count < len(row_numbers)
    ]
    column_names = [
        header_names[index] or default_name
        for index, default_name in zip(used_indices, make_default_names(len(used_indices)), strict=True)
    ]
    if header.names and used_indices[0] == 0 and not header_names[0]:
        column_names[0] = "index"  # pandas and R leave the row-name column unnamed
    columns = {
        column_name: Cells(body[index], decimal)
        for column_name, index in zip(deduplicate_names(column_names), used_indices, strict=True)
    }
    return RawTable(name, columns, row_numbers, bool(header.names), header.is_uncertain, notes)


def _find_equal_rows(body: Body, row: list[str]) -> np.ndarray:
    """Return the indices of the rows equal to `row`. Usually returns early, after scanning the first column."""
    row_mask = None
    for column, cell in zip(body, row, strict=True):
        if not (pc.index(column, cell).as_py() >= 0 if cell else column.null_count):
            return np.empty(0, np.int64)
        column_mask = pc.equal(column, cell).fill_null(False) if cell else column.is_null()
        row_mask = column_mask if row_mask is None else pc.and_(row_mask, column_mask)
    return np.flatnonzero(np.asarray(row_mask))


def _has_totals_row(body: Body, decimal: str | None) -> bool:
    last_row_cells = (cell for column in body if (cell := column[-1].as_py()))
    if normalize_text(next(last_row_cells)).rstrip(":") not in ("total", "totals", "grand total", "sum"):
        return False
    remaining_cells = list(last_row_cells)
    numeric_columns = (parse_numbers(Cells(column), "", decimal)[0] for column in body)
    sum_matches = (np.isclose(np.nansum(values[:-1]), values[-1], 1e-3) for values in numeric_columns)
    return all(map(NUMBER_PATTERN.fullmatch, remaining_cells)) and (
        len(remaining_cells) + 1 < len(body) or any(sum_matches)
    )
