"""Convert a table to a RawDataset, as an edge list, an adjacency matrix or independent rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from core.data import limits, name_matching
from core.data.dataset import make_default_ids
from core.data.key_matching import locate_ids, match_keys
from core.data.schema import EDGES, NODES, Decision
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io.edge_list import convert_edge_list, make_bipartite
from core.io.id_matching import get_key_columns
from core.io.parsing.cleanup import resolve_uncertain_header
from core.io.raw import RawDataset, RawEdges, make_string_ids
from core.io.schema import column_names, combined_table
from core.io.schema.table_form import infer_table_form, make_form_question
from core.io.schema_builder import SchemaBuilder, resolve_column
from core.io.tables.cells import MISSING_NUMBER_MARKERS
from core.io.tables.numbers import parse_numbers
from core.io.tables.table import RawTable


def convert_table(table: RawTable, node_table: RawTable | None, schema_builder: SchemaBuilder) -> RawDataset:
    """Convert `table` according to the `form` setting, which is inferred if unset."""
    if not len(table) and node_table is None:
        raise InputError(f"{table.name} has a header but no rows.")
    if len(table.names) < 2 and not (schema_builder.source.keep or schema_builder.previous_schema.columns):
        raise InputError(
            f"{table.name} has only one column. Separate the cells with commas, semicolons, tabs or spaces, "
            "the same number on every row, or name the delimiter.",
            "delimiter",
        )
    schema_builder.notes += table.notes
    if node_table is None and (combined_names := _resolve_combined_columns(table, schema_builder)):
        return _convert_combined_table(table, combined_names, schema_builder)
    form_name = schema_builder.resolve_setting(
        "form", lambda: infer_table_form(table, schema_builder, node_table is not None, get_key_columns(node_table))
    )
    if form_name == "rows":
        table = resolve_uncertain_header(table, [], schema_builder, EDGES)
        return RawDataset(table.name, None, attributes=replace(table, notes=[]))
    if form_name == "adjacency-list":
        raise InputError(f"{table.name} is a table, and an adjacency list is a text file.", "form")
    if form_name == "matrix":
        return _convert_matrix_table(table, schema_builder)
    return convert_edge_list(table, node_table, schema_builder)


def _resolve_combined_columns(table: RawTable, schema_builder: SchemaBuilder) -> list[str] | None:
    """Return the id, source and target columns if `table` holds both the nodes and the edges, and otherwise None."""
    source, names = schema_builder.source, schema_builder.get_value("combined")
    if source.form not in (None, "edges"):
        return None
    if schema_builder.previous_schema.decisions:
        matches = [name_matching.find_column(name, table.names) for name in names or ()]
        return list(filter(None, matches)) if matches and all(matches) else None
    ends = [resolve_column(name, table.names, "ends") for name in source.ends]
    if (names := combined_table.find_row_kinds(table)) and ends in ([], names[1:]):
        return names
    has_label = bool(source.label and schema_builder.find_label_columns(table.columns))
    if not has_label and (ends or source.form or source.weight or source.time or source.edge_type or source.two_mode):
        return None
    if len(table.names) == 2 and not column_names.is_id(table.names[0]):  # a plain edge list
        return None
    references = combined_table.find_self_references(table)
    if ends:
        return next(([pair[0], *ends] for pair in references if set(pair) == set(ends)), None)
    if not references or column_names.find_endpoint_names(table.names):
        return None
    if len(references) > 1 and not has_label:
        raise make_form_question(table, *map(list, references))
    (key, name), filled_fraction = next(iter(references.items()))
    if has_label and (
        len(references) > 1 or filled_fraction < 0.5 or name in schema_builder.find_label_columns(table.columns)
    ):
        return None
    return None if schema_builder.get_requested_roles(NODES, [name]) else [key, key, name]


def _convert_combined_table(table: RawTable, names: list[str], schema_builder: SchemaBuilder) -> RawDataset:
    """Split `table` into nodes, the rows with an id, and edges. `names` are its id, source and target columns."""
    id_name, *ends = names
    if id_name in ends:  # Every row is a node, with an edge to the node that it refers to.
        reason, reference_name = "one refers to the table's own key", ends[ends[0] == id_name]
        node_table = table.drop_columns(reference_name)
        reference = table[reference_name]
        is_key = match_keys(reference.to_index(), table[id_name].to_index()).indices >= 0
        is_given = reference.mask_values({*MISSING_NUMBER_MARKERS, "0", "-1"}).values.is_valid().to_numpy(False)
        edge_table = replace(table, columns={name: table[name] for name in ends})
        edge_table = edge_table.take_rows(np.flatnonzero(is_key | is_given))
    else:
        reason = "they are filled on the rows without an id"
        is_edge_row = table[id_name].values.is_null().to_numpy(False)
        node_table, edge_table = (table.take_rows(np.flatnonzero(mask)) for mask in (~is_edge_row, is_edge_row))
        edge_names = [name for name in table.names if edge_table[name].non_null_count]
        edge_table = edge_table.drop_columns(*set(table.names).difference(edge_names))
        node_table = node_table.drop_columns(*(name for name in edge_names if not node_table[name].non_null_count))
    schema_builder.decisions["combined"] = Decision(names, reason)
    for setting, value in {"form": "edges", "ends": ends, "id_column": id_name, "two_mode": False}.items():
        schema_builder.resolve_default(setting, value, reason)
    schema_builder.notes.append(
        f"Read {table.name} as {format_count(len(node_table), 'node')} and {format_count(len(edge_table), 'edge')} "
        f"from {ends[0]!r} to {ends[1]!r}. For a plain table, set form to rows."
    )
    raw = convert_edge_list(edge_table, node_table, schema_builder, directed=True)
    if id_name in ends and raw.edges is not None:  # Mutual references, as in a column of spouses, have no direction.
        raw = replace(raw, edges=replace(raw.edges, is_mirrored_undirected=True))
    return replace(
        raw, node_table=replace(node_table, name=f"the nodes of {table.name}", notes=[], is_header_uncertain=False)
    )


def convert_matrix(
    name: str, matrix: Any, row_ids: pd.Index | None = None, column_ids: pd.Index | None = None
) -> RawDataset:
    """Build a graph from the nonzero entries of `matrix`. With `column_ids`, the graph is bipartite."""
    is_numeric_matrix = matrix.ndim == 2 and matrix.dtype.kind in "biuf"
    if not is_numeric_matrix or (column_ids is None and matrix.shape[0] != matrix.shape[1]):
        raise InputError(f"An adjacency matrix holds numbers and is square; {name} is {matrix.dtype}, {matrix.shape}.")
    limits.check_graph_size(max(matrix.shape), 0)
    entries = sparse.coo_array(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix)
    weights = {} if (entries.data == 1).all() else {"weight": entries.data.astype(np.float64)}
    row_ids = make_default_ids(matrix.shape[0]) if row_ids is None else row_ids
    raw = RawDataset(name, row_ids, RawEdges(entries.row, entries.col, RawTable.from_columns("", weights, entries.nnz)))
    if column_ids is None:
        return raw
    return make_bipartite(raw, row_ids, column_ids, ("row", "column"), keep_isolated=True)


def _convert_matrix_table(table: RawTable, schema_builder: SchemaBuilder) -> RawDataset:
    """Convert an adjacency matrix with optional row and column names. It is bipartite unless those names match."""
    first_column, row_ids = table[table.names[0]], None
    if parse_numbers(first_column)[1].any() or (
        table.has_header and (len(table.names) == len(table) + 1 or table.names[0] == "index")
    ):
        row_ids = make_string_ids(first_column.text.fill_null("").to_pylist())
        table = table.drop_columns(table.names[0])
    limits.check_bytes(8 * len(table) * len(table.names), f"The matrix in {table.name}")
    parsed_columns = []
    for name, column in table.columns.items():
        values, is_non_numeric = parse_numbers(column, "", column.decimal)
        if is_non_numeric.any():
            cell = format_list(column.text.filter(is_non_numeric)[:1].to_pylist())
            raise InputError(
                f"{table.describe_row(int(is_non_numeric.argmax()))} has {cell} in {name!r}, and a matrix holds "
                "numbers."
            )
        parsed_columns.append(np.nan_to_num(values, posinf=np.inf))
    matrix = np.column_stack(parsed_columns)
    column_ids = make_string_ids(table.names) if table.has_header else make_default_ids(len(table.names))
    is_square = len(table) == len(table.names)
    if row_ids is None:
        row_ids = column_ids if is_square else make_default_ids(len(table))
    order = locate_ids(row_ids, column_ids) if table.has_header else np.arange(len(table))
    has_same_ids = is_square and bool((order >= 0).mean() > 0.9)  # tolerates a few blank or misspelt names
    if schema_builder.resolve_default("two_mode", not has_same_ids, "" if has_same_ids else "rows and columns differ"):
        return convert_matrix(table.name, matrix, row_ids, column_ids)
    if not is_square:
        raise InputError(
            f"{table.name} has {len(table)} rows and {len(table.names)} columns, so two_mode must be true.", "two_mode"
        )
    return convert_matrix(table.name, matrix[:, order] if (order >= 0).all() else matrix, row_ids)
