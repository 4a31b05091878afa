"""Parse the table formats whose cells have types: Parquet and JSON Lines."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from core.data import limits
from core.errors import InputError
from core.io.file_access import read_text, wrap_parser_errors
from core.io.tables.table import RawTable, flatten_record

# Nullable integers keep long ids exact when some are missing.
_NULLABLE_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


def read_parquet(path: Path) -> RawTable:
    """Read the Parquet file at `path`, after checking that it fits in memory. Struct fields become columns."""
    from pyarrow import parquet

    with wrap_parser_errors(path, "Parquet"), parquet.ParquetFile(path) as file:
        metadata = file.metadata
        uncompressed_size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        limits.check_bytes(max(uncompressed_size, 8 * metadata.num_rows * metadata.num_columns), f"Unpacking {path}")
        table = file.read()
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        frame = table.to_pandas(types_mapper=_NULLABLE_DTYPES.get)
    return RawTable.from_frame(path.name, frame)


def read_json_lines(path: Path, encoding: str | None) -> RawTable:
    """Read one JSON object per line of `path`. Nested objects become columns such as user.age."""
    records, line_numbers = [], []
    for line_number, line in enumerate(read_text(path, encoding, memory_factor=12).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise InputError(f"Line {line_number} of {path.name} is not valid JSON: {cause}.") from error
        if not isinstance(record, dict):
            raise InputError(f"Line {line_number} of {path.name} is not a JSON object, which each row must be.")
        records.append(flatten_record(record) if dict in map(type, record.values()) else record)
        line_numbers.append(line_number)
    with wrap_parser_errors(path, "JSON Lines"):
        return replace(RawTable.from_records(path.name, records), row_numbers=pd.Index(line_numbers))
