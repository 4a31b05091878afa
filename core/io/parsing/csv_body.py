"""Parse the data rows of a delimited file with Arrow, with every cell as a string."""

from collections.abc import Callable
from mmap import mmap

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from core.data.text_format import format_count
from core.errors import InputError
from core.io.file_access import make_encoding_error
from core.io.schema.dialect import COMMENT_PATTERN
from core.io.tables.cells import PADDING, STRING_TYPE, trim_cells

MAX_LINE_BYTES = 1 << 22
BLOCK_SIZE_BYTES = MAX_LINE_BYTES + 2  # Arrow can fail on a row that is longer than a block


def make_row_width_error(name: str, row_number: int, cell_count: int, width: int, is_last: bool = False) -> InputError:
    """Build the error for a row of the file `name` that has `cell_count` cells instead of `width`."""
    cause = "A cell may need to be quoted" if cell_count > width else "A cell may be missing"
    if cell_count < width and is_last:
        cause = "It is the last row, so the file may be truncated"
    return InputError(
        f"Row {row_number} of {name} has {format_count(cell_count, 'cell')} where the others have {width}. {cause}. "
        "If each line is a node and then its neighbours, pass --form adjacency-list."
    )


def _make_unclosed_quote_error(name: str, row_number: int) -> InputError:
    return InputError(
        f"A quote in row {row_number} of {name} is never closed. The file may be truncated. "
        "If the quote is part of the text, pass --multiline-cells false.",
        "multiline_cells",
    )


def check_line_lengths(name: str, content: bytes | mmap, skipped_line_count: int) -> None:
    """Raise InputError if a line of `content` exceeds MAX_LINE_BYTES. Only a few bytes per block are scanned."""
    start = 0
    while len(content) - start > MAX_LINE_BYTES:
        end = start + MAX_LINE_BYTES + 1
        if (index := content.rfind(b"\n", start, end)) < 0 and (index := content.rfind(b"\r", start, end)) < 0:
            line_number = skipped_line_count + len(content[: start + 1].splitlines())
            raise InputError(
                f"Line {line_number} of {name} is longer than the limit of {MAX_LINE_BYTES >> 20} MB. If it is a table "
                "row, save the table as Parquet."
            )
        start = index + 1


def read_cells(
    name: str,
    body: memoryview,
    width: int,
    first_row_number: int,
    delimiter: str,
    escape_char: str | None,
    has_quotes: bool,
) -> tuple[list[pa.ChunkedArray], pd.Index]:
    """Parse `body` into `width` columns. Returns them and the row numbers. Parsing is faster without `has_quotes`."""
    if not len(body):
        return [pa.chunked_array([], STRING_TYPE)] * width, pd.RangeIndex(0)
    buffer, names = pa.py_buffer(body), list(map(str, range(width)))
    skipped_indices: list[int] = []
    errors: list[InputError] = []

    def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(PADDING + delimiter + "\x1a") or COMMENT_PATTERN.match(row.text):
            skipped_indices.append(row.number - 1)
            return "skip"
        is_last = bytes(body[-len(row.text.encode()) - 2 :]).rstrip().endswith(row.text.rstrip().encode())
        row_number = first_row_number + row.number - 1
        if is_last and has_quotes and row.text.count('"') % 2 and "\n" in row.text.rstrip():
            errors.append(_make_unclosed_quote_error(name, row_number))
        errors.append(make_row_width_error(name, row_number, row.actual_columns, width, is_last))
        return "error"

    def parse_csv(handler: Callable[[pyarrow.csv.InvalidRow], str] | None, block_size: int) -> pa.Table:
        # With threads, the handler receives no row number.
        use_threads = handler is None and len(body) > 4 * BLOCK_SIZE_BYTES
        return pyarrow.csv.read_csv(
            pa.BufferReader(buffer),
            pyarrow.csv.ReadOptions(use_threads=use_threads, block_size=block_size, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if has_quotes else False,
                escape_char=escape_char or False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,  # so that row numbers in messages match the file
                invalid_row_handler=handler,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, STRING_TYPE),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    try:  # Validate UTF-8 first, so that `handle_invalid_row` never receives undecodable text.
        pa.LargeStringArray.from_buffers(1, pa.py_buffer(np.array([0, len(body)])), buffer).validate(full=True)
    except pa.ArrowInvalid as error:
        raise make_encoding_error(name) from error
    try:
        columns = parse_csv(None, BLOCK_SIZE_BYTES).columns
    except pa.ArrowInvalid:  # an invalid row, or a quoted cell of many lines that exceeds a block
        try:
            columns = parse_csv(handle_invalid_row, min(len(body), 1 << 30) if has_quotes else BLOCK_SIZE_BYTES).columns
        except pa.ArrowInvalid as error:
            raise (errors[0] if errors else error) from None
    row_count = len(columns[0])
    row_numbers = pd.RangeIndex(first_row_number, first_row_number + row_count + len(skipped_indices))
    row_numbers = row_numbers.delete(skipped_indices) if skipped_indices else row_numbers
    if row_count and _has_unclosed_quote(body, columns[-1][-1].as_py() or "", delimiter):
        raise _make_unclosed_quote_error(name, row_numbers[-1])
    columns.reverse()  # popped one at a time, so that each is freed once trimmed
    trimmed = [trim_cells(column) if _has_padding_bytes(column := columns.pop()) else column for _ in range(width)]
    return trimmed, row_numbers


def _has_padding_bytes(column: pa.ChunkedArray) -> bool:
    """Return whether `column` may need trimming, which copies it. As int8, every byte of PADDING is at most 32."""
    return any(np.frombuffer(chunk.buffers()[2] or b"", np.int8).min(initial=127) <= 32 for chunk in column.chunks)


def _has_unclosed_quote(body: memoryview, last_cell: str, delimiter: str) -> bool:
    unclosed_suffix = (delimiter + '"' + last_cell.replace('"', '""')).encode()
    return body[-len(unclosed_suffix) :] == unclosed_suffix
