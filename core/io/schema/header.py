"""Infer where a table starts and whether its first row is a header."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace

from core.data import name_matching
from core.io.schema import column_names
from core.io.schema.dialect import COMMENT_PATTERN, TextRows, TextSample
from core.io.tables.cells import MISSING_NUMBER_MARKERS, NUMBER_PATTERN

MAX_INSPECTED_COLUMN_COUNT = 64
_ORANGE_TYPES = {"", "c", "d", "s", "t", "continuous", "discrete", "string", "time"}
_ORANGE_FLAGS = {"", "c", "m", "i", "w", "class", "meta", "ignore", "weight"}


@dataclass(frozen=True)
class Header:
    """The column names of a table and the position of its data."""

    names: list[str]  # empty if there is no header
    data_start: int  # index of the first data row
    skipped_row_count: int = 0  # titles and other rows that are neither names nor data
    is_uncertain: bool = False  # the names could also be data


def find_header(rows: TextRows, width: int, expected_names: Collection[str] = ()) -> Header:
    """Find the header in the first `rows`, whose cells are trimmed. One must be non-blank and `width` cells long."""
    full_width_indices = [index for index, row in enumerate(rows) if len(row) == width and any(row)]
    cell_counts = {index: sum(map(bool, rows[index])) for index in full_width_indices}
    max_cell_count = max(cell_counts.values())
    candidate_indices = [
        index
        for index in full_width_indices
        if 2 * cell_counts[index] > max_cell_count or (max_cell_count == 2 and rows[index][-1])
    ]
    expected_keys = set(map(name_matching.normalize_name, expected_names)) - {""}

    def get_rows_below(index: int) -> TextRows:
        return [rows[other][:MAX_INSPECTED_COLUMN_COUNT] for other in full_width_indices if other > index]

    def count_skipped_rows(index: int) -> int:
        return sum(map(any, rows[:index]))

    def score_row(index: int, last_excluded_index: int) -> int:
        return _score_header_row(
            rows[index][:MAX_INSPECTED_COLUMN_COUNT], get_rows_below(last_excluded_index), expected_keys
        )

    header_index = (candidate_indices or full_width_indices)[0]
    for index in candidate_indices[1:10]:
        # An export preamble ends at a blank row; a row of group names has empty cells.
        follows_preamble = not any(rows[index - 1]) or (
            index == header_index + 1 and cell_counts[header_index] < cell_counts[index] == max_cell_count
        )
        if follows_preamble and score_row(index, index) > score_row(header_index, index):
            header_index = index
    row, rows_below = rows[header_index], get_rows_below(header_index)
    is_certain = score_row(header_index, header_index) > 0 or _is_matrix_header(row[1:], rows_below)
    if not is_certain and _is_data_row(row[:MAX_INSPECTED_COLUMN_COUNT], rows_below):
        return Header([], full_width_indices[0], count_skipped_rows(full_width_indices[0]))
    if _can_be_first_record(row, rows_below):
        is_certain = False
    metadata_row_count = _count_metadata_rows(
        [later_row[:MAX_INSPECTED_COLUMN_COUNT] for later_row in rows[header_index + 1 : header_index + 3]], rows_below
    )
    header_names = [" ".join(name.lstrip("#").split()) or name for name in row]
    skipped_row_count = count_skipped_rows(header_index) + metadata_row_count
    return Header(header_names, header_index + 1 + metadata_row_count, skipped_row_count, is_uncertain=not is_certain)


def adjust_text_header(sample: TextSample, delimiter: str, header: Header) -> Header:
    """Adjust `header` for a text file whose names are in a comment, or on a line with one cell fewer than the data."""
    (rows, start_lines), width = sample.parse_rows(delimiter), sample.compute_modal_width(delimiter)[0]
    first_row_index = header.data_start - bool(header.names)
    if first_row_index == 0 or (header.names and not header.is_uncertain):
        return header
    line = sample.lines[start_lines[first_row_index - 1]]
    preceding_row = next(iter(TextSample([line.lstrip("#% ")]).get_non_empty_rows(delimiter)), [])
    if COMMENT_PATTERN.match(line):  # SNAP, numpy and Netzschleuder write the header as a comment
        has_common_names = column_names.find_endpoint_names(preceding_row) or any(
            map(column_names.is_common_name, preceding_row)
        )
        is_header = len(preceding_row) == width and (has_common_names or (delimiter != " " and not header.names))
        return Header(preceding_row, first_row_index) if is_header else header
    if len(preceding_row) == width - 1 > 1:
        data_rows = [row for row in rows[first_row_index:] if row]
        if not header.names and not any(row[-1] for row in data_rows):  # each has a trailing delimiter
            return Header([*preceding_row, ""], first_row_index, header.skipped_row_count - 1)
        if (not header.names and line.startswith('"')) or _is_matrix_header(preceding_row, data_rows):
            # R writes no name for its row-name column.
            return Header(["", *preceding_row], first_row_index, header.skipped_row_count - 1)
    return header


def apply_header_setting(header: Header, rows: TextRows, has_header: bool) -> Header:
    """Return the inferred `header`, changed to agree with the setting `has_header`."""
    if has_header == bool(header.names):
        return replace(header, is_uncertain=False)
    if has_header:
        return Header(rows[header.data_start], header.data_start + 1, header.skipped_row_count)
    width = len(header.names)
    start = next(index for index, row in enumerate(rows) if len(row) == width and any(row))
    return Header([], start, sum(map(any, rows[:start])))


def _is_matrix_header(header_names: list[str], rows_below: TextRows) -> bool:
    """Return whether `rows_below` start with `header_names`, in the same order."""
    first_cells = [row[0] for row in rows_below]
    return len(first_cells) > 2 and header_names[: len(first_cells)] == first_cells


def _count_metadata_rows(next_rows: TextRows, rows_below: TextRows) -> int:
    """Count the rows under the header that give units, or types and flags as in Orange's files."""
    if len(rows_below) > 2 and set(next_rows[0]) & _ORANGE_TYPES - {""} and set(next_rows[1]) <= _ORANGE_FLAGS:
        are_types = all(cell in _ORANGE_TYPES or " " in cell for cell in next_rows[0])
        if are_types and not any(set(row) <= _ORANGE_FLAGS | _ORANGE_TYPES for row in rows_below[2:]):
            return 2
    return int(len(rows_below) > 2 and next_rows[0] == rows_below[0] and _is_units_row(rows_below[0], rows_below[1:]))


def _can_be_first_record(row: list[str], rows_below: TextRows) -> bool:
    """Return whether `row` is 0, 1, 2, ..., as pandas names columns, but could also be the record with id 0."""
    first_cells = ["0", *(other[0] for other in rows_below)]
    return (
        row == list(map(str, range(len(row))))
        and len(set(first_cells)) == len(first_cells) > 5
        and all(cell.lstrip("-").isdecimal() or not cell for other in rows_below for cell in other)
    )


def _is_word(cell: str) -> bool:
    return bool(cell) and not NUMBER_PATTERN.fullmatch(cell) and cell.lower() not in MISSING_NUMBER_MARKERS


def _find_numeric_columns(rows: TextRows) -> list[int]:
    indices = []
    for index, column in enumerate(zip(*rows[:30], strict=True)):
        number_count = sum(bool(NUMBER_PATTERN.fullmatch(cell)) for cell in column)
        if number_count > 2 * sum(map(_is_word, column)):
            indices.append(index)
    return indices


def _score_header_row(row: list[str], rows_below: TextRows, expected_keys: set[str]) -> int:
    """Count the cells of `row` that must be column names: common or expected names, and words above numbers."""
    values_below = {cell for other in rows_below if other != row for cell in other}
    common_names = {
        cell
        for cell in row
        if column_names.is_common_name(cell) or (_is_word(cell) and name_matching.normalize_name(cell) in expected_keys)
    }
    numeric_column_cells = [row[index] for index in _find_numeric_columns(rows_below)]
    words_above_numbers = {cell for cell in numeric_column_cells if _is_word(cell)} - values_below
    if len(words_above_numbers) <= sum(bool(NUMBER_PATTERN.fullmatch(cell)) for cell in numeric_column_cells):
        words_above_numbers = set()
    is_sequential = [cell for cell in row if cell] == [str(index) for index in range(len(row) - (not row[0]))]
    is_pandas_header = is_sequential and (len(row) > 4 or not row[0])
    common_names = common_names if len(common_names) > 1 else common_names - values_below
    return len(common_names | words_above_numbers) + is_pandas_header


def _is_data_row(row: list[str], rows_below: TextRows) -> bool:
    """Return whether `row` holds a number, a value that recurs in `rows_below`, or a code with the same pattern."""
    if any(cell and not _is_word(cell) for cell in row):
        return True
    if not rows_below:
        return not column_names.find_endpoint_names(row)
    shapes = {re.sub(r"\d+", "0", cell) for other in rows_below for cell in other if cell}
    return any(re.sub(r"\d+", "0", cell) in shapes for cell in row) or all(len(shape) == 1 for shape in [*row, *shapes])


def _is_units_row(row: list[str], rows_below: TextRows) -> bool:
    """Return whether `row` has no number in any numeric column, and only dashes or brackets in the others."""
    numeric_indices = _find_numeric_columns(rows_below)
    values_below = {cell for other in rows_below for cell in other}
    numeric_column_cells = [row[index] for index in numeric_indices if row[index]]
    other_cells = [cell for index, cell in enumerate(row) if index not in numeric_indices]
    has_units = any(_is_word(cell) and cell not in values_below for cell in numeric_column_cells)
    return (
        (has_units or set("".join(row)) == {"-"})
        and not any(map(NUMBER_PATTERN.fullmatch, numeric_column_cells))
        and all(re.fullmatch(r"-*|[(\[].*[)\]]", cell) for cell in other_cells)
        and len(row) > 2
    )
