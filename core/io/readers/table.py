"""Read a single table file: an edge list, an adjacency matrix, an adjacency list, or independent rows."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from core.data.schema import Decision
from core.errors import InputError
from core.io.file_access import get_format_suffix
from core.io.id_matching import index_by_column
from core.io.parsing.csv_body import check_line_lengths
from core.io.parsing.sheets import SheetSelector
from core.io.parsing.table_files import detect_table_format, open_text, read_table
from core.io.parsing.workbook import open_workbook
from core.io.raw import ExtraInputs, RawDataset
from core.io.readers.line_formats import convert_adjacency_lists
from core.io.schema.table_form import detect_adjacency_list, is_edge_index
from core.io.schema_builder import SchemaBuilder
from core.io.table_conversion import convert_table
from core.io.tables.cells import Cells
from core.io.tables.table import RawTable, make_default_names


def can_read(path: Path) -> bool:
    """Return whether `path` exists and is not a directory. This is the fallback reader."""
    return path.exists() and not path.is_dir()


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read the table at `path` according to the `form` setting, which is inferred if unset."""
    table_format, source = detect_table_format(path), schema_builder.source
    if table_format == "workbook":
        return _read_workbook(path, extra_inputs, schema_builder)
    if table_format != "text":
        return convert_table(read_table(path, schema_builder, "edges"), extra_inputs.nodes, schema_builder)
    text = open_text(path, schema_builder, "edges")
    rows = text.sample.get_non_empty_rows(text.delimiter)
    if text.edge_attributes and not schema_builder.get_decision("form"):
        schema_builder.decisions["form"] = Decision("edges", "NetworkX wrote it")
        schema_builder.decisions["ends"] = Decision(make_default_names(2), "NetworkX wrote it")
    if get_format_suffix(path) == ".adjlist":
        schema_builder.resolve_default("form", "adjacency-list", "going by its suffix")
    if not schema_builder.get_decision("form") and (decision := detect_adjacency_list(rows)):
        schema_builder.decisions["form"] = decision
    if schema_builder.get_value("form") == "adjacency-list":
        schema_builder.record_setting("form")
        return convert_adjacency_lists(path.name, list(map(_split_adjacency_row, text.read_all_rows())), schema_builder)
    can_be_edge_index = schema_builder.get_value("form") in (None, "edges") and not (
        source.ends or source.keep or source.header is False
    )
    if can_be_edge_index and not schema_builder.previous_schema.is_tabular and is_edge_index(rows):
        check_line_lengths(path.name, text.content, text.skipped_line_count)
        schema_builder.notes.append(f"Read the two rows of {path.name} as the sources and the targets of edges.")
        sources, targets = map(Cells.from_strings, rows[-2:])
        table = RawTable(path.name, {"source": sources, "target": targets}, pd.RangeIndex(1, len(sources) + 1))
        return convert_table(table, extra_inputs.nodes, schema_builder)
    return convert_table(text.read_table(), extra_inputs.nodes, schema_builder)


def _read_workbook(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    with open_workbook(path) as workbook:
        table, node_table = SheetSelector(workbook, schema_builder).read_main_tables(extra_inputs.nodes is not None)
    source = schema_builder.source
    if node_table is not None and not (source.node_sheet or source.label or source.id_column):
        _check_optional_node_sheet(node_table)
    raw = convert_table(table, extra_inputs.nodes if node_table is None else node_table, schema_builder)
    return raw if node_table is None else replace(raw, node_table=node_table)


def _check_optional_node_sheet(node_table: RawTable) -> None:
    """Raise an InputError that names `node_sheet` if the key of a sheet that the user did not request has errors."""
    key = node_table.names[0]
    if node_table[key].unique_count > 0.9 * len(node_table):
        try:
            index_by_column(node_table, key)
        except InputError as error:
            raise InputError(f"{error} To read only the edges, pass --node-sheet none.", "node_sheet") from error


def _split_adjacency_row(row: list[str]) -> list[str]:
    """Split the cells of a line such as "a: b, c" or "a -> b, c" at the separator that is not the delimiter."""
    node, *neighbors = row
    return [*re.split(r":\s+|\s+->\s+", node, maxsplit=1), *(cell.removesuffix(",") for cell in neighbors)]
