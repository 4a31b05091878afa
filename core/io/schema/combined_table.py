"""Detect a table that holds both the nodes and the edges."""

import numpy as np

from core.data.key_matching import canonicalize_keys, match_keys
from core.io.schema import column_names
from core.io.schema.ids import find_id_name, infer_id_column
from core.io.schema.roles import is_date_column
from core.io.tables.cells import MISSING_NUMBER_MARKERS, Cells
from core.io.tables.table import RawTable

MAX_COLUMN_COUNT = 100
HEAD_ROW_COUNT = 2000


def find_row_kinds(table: RawTable) -> list[str] | None:
    """Return [id, source, target] columns if each row fills either the id or both endpoints, as in Neo4j's export."""
    pair, id_name = column_names.find_endpoint_names(table.names), find_id_name(table)
    if not pair or not id_name or id_name in pair or not 0 < table[id_name].null_count < len(table):
        return None
    is_edge_row = table[id_name].values.is_null()
    return [id_name, *pair] if all(table[name].values.is_valid().equals(is_edge_row) for name in pair) else None


def find_self_references(table: RawTable) -> dict[tuple[str, str], float]:
    """Map (key, column) to the fraction of rows that `column` fills, for each column that refers to the table's key."""
    key_name = infer_id_column(table, ()).value if table.has_header else None
    if key_name is None:
        return {}
    references = {}
    for name in table.names[:MAX_COLUMN_COUNT]:
        if name != key_name and _is_key_reference(name, table[name], key_name, table[key_name]):
            references[key_name, name] = table[name].mask_values(MISSING_NUMBER_MARKERS).non_null_count / len(table)
    return references


def _is_key_reference(name: str, column: Cells, key_name: str, key: Cells) -> bool:
    """Return whether `column` holds other rows' values of `key`.

    Any small number is among the ids 1, 2, 3, ..., so these need a `name` such as manager or parent_id too.
    """
    if column.is_fractional or (key.float_values is None and column.sample.float_values is not None):
        return False
    has_reference_name = column_names.is_reference(name, key_name)
    is_dense = key.float_values is not None and np.ptp(key.float_values) < 10 * len(key)
    if (is_dense and not has_reference_name) or is_date_column(column):
        return False
    head, min_count = column.take_first(HEAD_ROW_COUNT), 2 if has_reference_name else 5
    if key.to_index().isin(canonicalize_keys(head.to_index().unique())).sum() < min_count:
        return False
    match = match_keys(head.mask_values(MISSING_NUMBER_MARKERS).to_index().dropna().unique(), key.to_index())
    if is_dense and not column_names.is_id(name) and match.matched_count <= min(15, len(key) / 4):
        return False  # a count, such as that of children
    is_copy = (column.to_series()[:1000] == key.to_series()[:1000]).sum() > min(column.non_null_count, 1000) / 2
    return match.coverage >= (0.5 if has_reference_name else 0.9) and not is_copy
