"""Read formats with one edge or node per line: Cytoscape's SIF, KONECT's out.* files, and adjacency lists."""

import re
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io.edge_list import convert_edge_list, merge_unicode_variants, resolve_null_markers
from core.io.file_access import get_format_suffix, read_first_bytes, read_text
from core.io.id_matching import describe_similar_ids
from core.io.node_indices import factorize_endpoints
from core.io.parsing.table_files import open_text
from core.io.raw import ExtraInputs, RawDataset, RawEdges
from core.io.schema.dialect import TextRows
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import PADDING, Cells
from core.io.tables.table import RawTable

MEMORY_FACTOR = 12
_KONECT_HEADER_PATTERN = re.compile(rb"% *(sym|asym|bip) +([a-z]+)")
# Other types are ratings or signs.
_KONECT_WEIGHT_TYPES = (b"unweighted", b"positive", b"posweighted", b"multiposweighted")


def can_read(path: Path) -> bool:
    """Return whether `path` is a .sif file or starts with a KONECT header."""
    is_sif = get_format_suffix(path) == ".sif" and path.is_file()
    return is_sif or bool(_KONECT_HEADER_PATTERN.match(read_first_bytes(path)))


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read `path` as KONECT if it has that header, and otherwise as SIF."""
    if header_match := _KONECT_HEADER_PATTERN.match(read_first_bytes(path)):
        return _read_konect(path, header_match[1], header_match[2], extra_inputs, schema_builder)
    return _read_sif(path, schema_builder)


def convert_adjacency_lists(
    name: str, rows: TextRows, schema_builder: SchemaBuilder, edge_types: list[str] | None = None
) -> RawDataset:
    """Build a graph from `rows`, each a node followed by its neighbours. `edge_types` has one entry per row."""
    row_ids = [row[0].removesuffix(":") if edge_types is None else row[0] for row in rows]
    # A temporary self-loop gives every node an index, including nodes without neighbours.
    target_lists = [
        [row_id, *(cell for cell in row[1:] if cell not in ("", ":", "->"))]
        for row_id, row in zip(row_ids, rows, strict=True)
    ]
    lengths = np.array(list(map(len, target_lists)), int)
    source_cells = Cells.from_strings(row_ids).take_rows(np.repeat(np.arange(len(rows)), lengths))
    target_cells = Cells.from_strings(list(chain.from_iterable(target_lists)))
    ids, sources, targets = merge_unicode_variants(*factorize_endpoints(source_cells, target_cells), schema_builder)
    own_indices = np.cumsum(lengths) - lengths
    listed_ids = ids[sources[own_indices]]
    sources, targets = np.delete([sources, targets], own_indices, axis=1)
    columns = {} if edge_types is None else {"interaction": pd.Series(edge_types, dtype="str").repeat(lengths - 1)}
    table = RawTable.from_columns("", columns, len(sources))
    if markers := resolve_null_markers(ids, sources, targets, [listed_ids], schema_builder):
        is_node = ~ids.isin(markers)
        edge_indices, node_indices = np.flatnonzero(is_node[targets]), np.cumsum(is_node) - 1
        skipped_count = len(targets) - len(edge_indices)
        schema_builder.notes.append(f"Skipped {format_count(skipped_count, 'edge')} to {format_list(markers)}.")
        sources, targets = node_indices[sources[edge_indices]], node_indices[targets[edge_indices]]
        ids, table = ids[is_node], table.take_rows(edge_indices)
    schema_builder.notes += describe_similar_ids(ids)
    return RawDataset(name, ids, RawEdges(sources, targets, table), has_node_order=False)


def _read_sif(path: Path, schema_builder: SchemaBuilder) -> RawDataset:
    """Read lines of a node, an interaction type and targets, separated by tabs if the file has any, else spaces."""
    text = read_text(path, schema_builder.get_value("encoding"), MEMORY_FACTOR)
    separator: str | None = "\t" if "\t" in text else " "
    if separator == " " and not schema_builder.is_part_enabled("no_break_spaces"):
        separator = None  # any Unicode whitespace
    rows, edge_types = [], []
    for line_number, line in enumerate(text.splitlines(), 1):
        cells = [stripped for cell in line.split(separator) if (stripped := cell.strip(PADDING))]
        if len(cells) == 2:
            raise InputError(
                f"Line {line_number} of {path.name} has two cells. In SIF a line is a node, a type and a target."
            )
        if cells:
            rows.append([cells[0], *cells[2:]])
            edge_types.append(cells[1] if cells[1:] else "")
    return convert_adjacency_lists(path.name, rows, schema_builder, edge_types)


def _read_konect(
    path: Path, structure: bytes, weight_type: bytes, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder
) -> RawDataset:
    """Read a KONECT file. `structure` is sym, asym or bip; `weight_type` describes column 3. Column 4 is the time."""
    for setting, value in {"skip_lines": 0, "delimiter": "space", "two_mode": structure == b"bip"}.items():
        schema_builder.resolve_default(setting, value, "its first line says so")
    table = open_text(path, schema_builder, "edges").read_table()
    column_names = "source", "target", "weight" if weight_type in _KONECT_WEIGHT_TYPES else "rating", "time"
    columns = dict(zip((*column_names, *table.names[4:]), table.columns.values(), strict=False))
    return convert_edge_list(
        replace(table, columns=columns, has_header=True), extra_inputs.nodes, schema_builder, structure == b"asym"
    )
