"""Write tables as CSV, TSV or Parquet files."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path
from typing import Final

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from core import files
from core.data.key_matching import FORMULA_PATTERN, SAFE_VALUE_PATTERN
from core.errors import InputError

DELIMITERS = {".csv": ",", ".tsv": "\t"}


def check_table_path(
    path: str | Path, input_paths: Iterable[str | Path] = (), *, updates_answers: bool = False
) -> Path:
    """Validate `path` as `write_table` does, so that errors are raised before any work. Returns it as absolute."""
    output_path = files.check_output_path(path, input_paths, updates_answers=updates_answers)
    if output_path.suffix.lower() not in (*DELIMITERS, ".parquet"):
        raise InputError(f"Cannot infer the format of {output_path.name}. End its name in .csv, .tsv or .parquet.")
    return output_path


def write_table(
    frame: pd.DataFrame,
    path: str | Path,
    input_paths: Iterable[str | Path] = (),
    *,
    encoding: str | None = None,
    updates_answers: bool = False,
) -> Path:
    """Write `frame` to `path` as delimited text or Parquet, by suffix. Only delimited text has formulas escaped."""
    output_path = check_table_path(path, input_paths, updates_answers=updates_answers)
    columns = [_to_arrow_array(column) for _, column in frame.items()]
    # Combine the chunks: for an empty chunk, Arrow writes stale buffer contents into delimited text.
    table = pa.Table.from_arrays(columns, [str(name) for name in frame.columns]).combine_chunks()
    with (
        files.write_user_file(output_path, updates_answers=updates_answers) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        delimiter = DELIMITERS.get(output_path.suffix.lower())
        if delimiter and encoding:
            file.write(_encode_delimited(table, delimiter, encoding))
        elif delimiter:
            _write_delimited(table, file, delimiter)
        else:
            from pyarrow import parquet

            parquet.write_table(table, file)
    return output_path


def _to_arrow_array(column: pd.Series) -> pa.Array:
    return pa.array(column if column.dtype.kind in "biuf" else column.astype("str"), from_pandas=True)


def _escape_formulas(text: pa.Array) -> pa.Array:
    """Prefix an apostrophe to values that a spreadsheet would evaluate as a formula (CSV injection)."""
    is_formula = pc.and_not(
        pc.match_substring_regex(text, FORMULA_PATTERN), pc.match_substring_regex(text, SAFE_VALUE_PATTERN)
    )
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text) if pc.any(is_formula).as_py() else text


def _needs_quotes(text: pa.Array) -> bool:
    # A spreadsheet may split on any of these characters, whichever delimiter the file uses, and so start a new cell
    # inside a value.
    return bool(pc.any(pc.match_substring_regex(text, '[,;\t"\r\n]')).as_py())


def _encode_delimited(table: pa.Table, delimiter: str, encoding: str) -> bytes:
    _write_delimited(table, buffer := io.BytesIO(), delimiter)
    try:
        return buffer.getvalue().decode().encode(encoding)
    except UnicodeEncodeError as error:
        characters = error.object[error.start : error.end]
        raise InputError(f"Cannot write {characters!r} in the encoding {encoding}.", "encoding") from error


def _write_delimited(table: pa.Table, file: io.BufferedIOBase, delimiter: str) -> None:
    names = _escape_formulas(pa.array(table.column_names, pa.string()))
    header = io.StringIO()
    quoting: Final = csv.QUOTE_ALL if _needs_quotes(names) else csv.QUOTE_MINIMAL
    csv.writer(header, delimiter=delimiter, lineterminator="\n", quoting=quoting).writerow(names.to_pylist())
    file.write(header.getvalue().encode())
    text_columns = {
        index: _escape_formulas(column)
        for index, column in enumerate(table.columns)
        if column.type == pa.large_string()
    }
    columns = [text_columns.get(index, column) for index, column in enumerate(table.columns)]
    quoting_style = "needed" if any(map(_needs_quotes, text_columns.values())) else "none"
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting_style)
    pyarrow.csv.write_csv(pa.Table.from_arrays(columns, table.column_names), file, options)
