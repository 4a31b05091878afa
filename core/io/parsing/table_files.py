"""Entry point for parsing a table file of any supported format."""

from pathlib import Path

from core.io.file_access import get_format_suffix, map_bytes, read_first_bytes
from core.io.parsing.delimited import MEMORY_FACTOR, DelimitedText
from core.io.parsing.sheets import SheetSelector
from core.io.parsing.typed_tables import read_json_lines, read_parquet
from core.io.parsing.unsupported_formats import reject_unsupported_format
from core.io.parsing.workbook import is_workbook, open_workbook
from core.io.schema_builder import SchemaBuilder
from core.io.tables.table import RawTable


def detect_table_format(path: Path) -> str:
    """Return "parquet", "workbook", "json-lines" or "text", from the signature or suffix of `path`."""
    suffix = get_format_suffix(path)
    if suffix in (".parquet", ".pq") or read_first_bytes(path).startswith(b"PAR1\x15"):
        return "parquet"
    if suffix in (".xlsx", ".xlsm") or is_workbook(path):
        return "workbook"
    return "json-lines" if suffix in (".jsonl", ".ndjson") else "text"


def read_table(path: Path, schema_builder: SchemaBuilder, table_kind: str) -> RawTable:
    """Read the table at `path`. `table_kind` is "edges" (the main file), "nodes" or "features"."""
    match detect_table_format(path):
        case "parquet":
            return read_parquet(path)
        case "json-lines":
            return read_json_lines(path, schema_builder.get_value("encoding"))
        case "workbook":
            with open_workbook(path) as workbook:
                return SheetSelector(workbook, schema_builder).read_table(table_kind)
    return open_text(path, schema_builder, table_kind).read_table()


def open_text(path: Path, schema_builder: SchemaBuilder, table_kind: str) -> DelimitedText:
    """Open `path` as delimited text. Raises InputError for a recognised but unsupported format."""
    reject_unsupported_format(path)
    return DelimitedText(path.name, map_bytes(path, MEMORY_FACTOR), schema_builder, table_kind)
