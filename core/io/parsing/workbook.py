"""Parse the sheets of an Excel workbook as tables, including merged cells and formulas without stored values."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from core.data import limits
from core.data.text_format import format_count
from core.errors import InputError
from core.io.file_access import ZIP_MAGIC, open_zip_archive, read_first_bytes, wrap_parser_errors
from core.io.parsing.cleanup import build_table
from core.io.schema.dialect import MAX_SAMPLE_ROW_COUNT, TextRows
from core.io.schema.header import Header
from core.io.tables.cells import PADDING, STRING_TYPE, format_cell
from core.io.tables.table import RawTable

FORMAT_NAME = "an Excel workbook"
# openpyxl's fast read-only mode reports neither merged ranges nor formulas beside their values.
_MERGED_RANGE_PATTERN = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA_CELL_PATTERN = re.compile(
    rb'c r="([A-Z]+\d+)"([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?'
)


@dataclass(frozen=True)
class Sheet:
    """The trimmed text of a sheet's cells. All indices start at 0."""

    rows: TextRows  # of equal length
    merged_ranges: list[tuple[range, range]]  # row indices and column indices
    unevaluated_cells: list[tuple[int, int]]  # row index and column index of each formula without a value

    @property
    def is_table(self) -> bool:
        """Whether two rows have several cells, which excludes a title page."""
        return sum(sum(map(bool, row)) > 1 for row in self.rows[:MAX_SAMPLE_ROW_COUNT]) > 1

    def to_table(
        self,
        name: str,
        find_header: Callable[[TextRows], Header],
        is_ignored: Callable[[str], bool],
        skip_count: int = 0,
    ) -> RawTable:
        """Build the table `name` from the rows after the first `skip_count`.

        Raises InputError if a column is mostly formulas without values, unless `is_ignored` accepts its name.
        """
        first_index = next((index for index in range(skip_count, len(self.rows)) if any(self.rows[index])), None)
        if first_index is None and skip_count:
            raise InputError(f"{name} has no rows after the {skip_count} that are skipped.", "skip_lines")
        if first_index is None:
            raise InputError(f"{name} is empty.")
        header = find_header(self.rows[first_index : first_index + MAX_SAMPLE_ROW_COUNT])
        start = first_index + header.data_start
        columns = [[row[index] or None for row in self.rows[start:]] for index in range(len(self.rows[0]))]
        merged_ranges = [merged_range for merged_range in self.merged_ranges if merged_range[0].start >= start]
        for row_indices, column_indices in merged_ranges:
            for row_index in row_indices:
                if any(self.rows[row_index][: column_indices.start]):  # otherwise a section title or "Total"
                    for column_index in column_indices:
                        columns[column_index][row_index - start] = self.rows[row_index][column_indices.start] or None
        body = [pa.chunked_array([column], STRING_TYPE) for column in columns]
        table = build_table(name, body, pd.RangeIndex(start + 1, len(self.rows) + 1), header)
        notes = list(table.notes)
        if merged_ranges:
            notes.append(f"Applied {format_count(len(merged_ranges), 'merged cell')} of {name} to every row covered.")
        for index, count in Counter(column for row, column in self.unevaluated_cells if row >= start).items():
            column_name = (header.names and header.names[index]) or f"column {index + 1}"
            if is_ignored(column_name):
                continue
            problem = f"In {name}, {column_name!r} has {format_count(count, 'formula')} with no stored value"
            if count > len(body[index]) - body[index].null_count:
                remedy = "Open and save the workbook in a spreadsheet program to compute them, or ignore the column."
                raise InputError(f"{problem}. {remedy}", "ignore")
            notes.append(f"{problem}, read as missing.")
        return replace(table, notes=notes)


class Workbook:
    """An open workbook. Each sheet is parsed once, on first use."""

    def __init__(self, path: Path, reader: Any) -> None:
        self.path, self._reader = path, reader
        self.sheet_names: list[str] = [sheet.title for sheet in reader.wb.worksheets]
        self.visible_names = [sheet.title for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"]
        self._members = {sheet.name: relationship.target for sheet, relationship in reader.parser.find_sheets()}
        self._sheets: dict[str, Sheet] = {}

    def read_sheet(self, name: str) -> Sheet:
        """Return the sheet `name`, with each merged cell repeated downwards."""
        if name not in self._sheets:
            with wrap_parser_errors(self.path, FORMAT_NAME):
                self._sheets[name] = self._parse_sheet(name)
        return self._sheets[name]

    def _parse_sheet(self, name: str) -> Sheet:
        from openpyxl.utils import range_boundaries

        worksheet, xml = self._reader.wb[name], self._reader.archive.read(self._members[name])
        worksheet.reset_dimensions()  # the stored dimensions are often wrong
        rows = [[format_cell(cell).strip(PADDING) for cell in row] for row in worksheet.values]
        width = max(map(len, rows), default=0)
        limits.check_bytes(16 * width * len(rows), f"Reading {self.path}")
        rows = [row + [""] * (width - len(row)) for row in rows]
        unevaluated_cells = self._find_unevaluated_cells(xml)
        for row_index, column_index in unevaluated_cells:
            rows[row_index][column_index] = ""
        merged_ranges = [
            (range(top - 1, min(bottom, len(rows))), range(left - 1, min(right, width)))
            for reference in _MERGED_RANGE_PATTERN.findall(xml)
            for left, top, right, bottom in [range_boundaries(reference.decode())]
            if top <= len(rows) and left <= width
        ]
        is_filled = [any(row) for row in rows] if merged_ranges else []
        for row_indices, column_indices in merged_ranges:
            for row_index in filter(is_filled.__getitem__, row_indices):
                rows[row_index][column_indices.start] = rows[row_indices.start][column_indices.start]
        return Sheet(rows, merged_ranges, unevaluated_cells)

    def _find_unevaluated_cells(self, xml: bytes) -> list[tuple[int, int]]:
        """Return the indices of the formulas that were never computed. openpyxl stores no value, XlsxWriter 0."""
        from openpyxl.utils import coordinate_to_tuple

        formulas = _FORMULA_CELL_PATTERN.findall(xml)
        has_placeholders = all(value == b"0" for _, _, value in formulas) and (
            b'fullCalcOnLoad="1"' in self._reader.archive.read(self._reader.parser.workbook_part_name)
        )
        positions = (
            coordinate_to_tuple(reference.decode())
            for reference, attributes, value in formulas
            if has_placeholders or not (value or b't="str"' in attributes)
        )
        return [(row - 1, column - 1) for row, column in positions]


def is_workbook(path: Path) -> bool:
    """Return whether `path` is a zip archive with the content of an xlsx file, whatever its suffix."""
    if not (read_first_bytes(path).startswith(ZIP_MAGIC) and zipfile.is_zipfile(path)):
        return False
    with open_zip_archive(path, "a zip file", memory_factor=0) as archive:
        return "xl/workbook.xml" in archive.namelist()


@contextmanager
def open_workbook(path: Path) -> Iterator[Workbook]:
    """Open the xlsx file at `path`, after checking that it fits in memory."""
    from openpyxl.reader.excel import ExcelReader

    with open_zip_archive(path, FORMAT_NAME, memory_factor=3), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no data
        reader = ExcelReader(file, read_only=True, data_only=True)
        reader.read()
        yield Workbook(path, reader)
