"""Convert a table with one edge per row to a RawDataset."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.key_matching import canonicalize_keys, match_keys, normalize_unicode
from core.data.schema import AS_SET, EDGES, LEFT_OUT, NODES, ColumnRole, Decision
from core.data.text_format import format_count, format_list
from core.errors import InputError
from core.io import id_matching
from core.io.node_indices import factorize_endpoints
from core.io.parsing.cleanup import resolve_uncertain_header
from core.io.raw import RawDataset, RawEdges
from core.io.schema import bipartite, endpoint_ids
from core.io.schema.endpoints import infer_endpoints
from core.io.schema_builder import SchemaBuilder, resolve_column
from core.io.tables.cells import Cells, to_arrow
from core.io.tables.table import RawTable


def convert_edge_list(
    table: RawTable, node_table: RawTable | None, schema_builder: SchemaBuilder, directed: bool | None = None
) -> RawDataset:
    """Convert `table` to a graph with one edge per row. `directed` is what the file format declares, if anything."""
    tables = [table] if node_table is None else [table, node_table]
    first_columns = [candidate[name] for candidate in tables for name in candidate.names[:2]]
    table = resolve_uncertain_header(table, first_columns, schema_builder, EDGES)
    endpoint_names = _resolve_endpoints(table, node_table, schema_builder)
    requested_roles = schema_builder.get_requested_roles(EDGES, endpoint_names)
    if LEFT_OUT in requested_roles.values() and not (
        node_table is not None and schema_builder.get_requested_roles(NODES, node_table.names)
    ):
        raise InputError(
            f"The endpoint columns, {format_list(endpoint_names)}, cannot be ignored. Name others as ends.", "ignore"
        )
    for role, name in zip(("source", "target"), endpoint_names, strict=True):
        reason = schema_builder.decisions["ends"].reason
        schema_builder.columns.append(ColumnRole(name, role, reason, table[name].get_examples(), EDGES))

    node_keys = [column.to_index() for column in id_matching.get_key_columns(node_table)]
    table = _skip_rows(table, _find_rows_with(table, endpoint_names, []), "a blank endpoint", schema_builder)
    ids, sources, targets = factorize_endpoints(*(table[name] for name in endpoint_names))
    if not requested_roles:  # `keep` takes the ids as written
        if markers := resolve_null_markers(ids, sources, targets, node_keys, schema_builder):
            problem = f"the null marker {' or '.join(markers)} as an endpoint (keep its column to make it a node)"
            table = _skip_rows(table, _find_rows_with(table, endpoint_names, markers), problem, schema_builder)
            ids, sources, targets = factorize_endpoints(*(table[name] for name in endpoint_names))
        id_matching.check_precision(ids, [table[name] for name in endpoint_names], table.name, schema_builder)
        other_keys = [*node_keys, *(table[name].take_first(20).to_index() for name in endpoint_names)]
        ids, sources, targets = _canonicalize_ids(ids, sources, targets, other_keys, schema_builder)
        ids, sources, targets = merge_unicode_variants(ids, sources, targets, schema_builder)
    schema_builder.notes += id_matching.describe_similar_ids(ids)

    edges = RawEdges(sources, targets, table.drop_columns(*endpoint_names), directed)
    raw = RawDataset(table.name, ids, edges, has_node_order=False)
    if not (np.bincount(sources, minlength=len(ids)) * np.bincount(targets, minlength=len(ids))).any():
        return raw  # No id is both a source and a target, so the two sides need no separate ids.

    def infer_two_mode() -> Decision:
        is_in_node_table = any(match_keys(ids, keys).coverage > 0.9 for keys in node_keys)
        is_movielens = not table.has_header and schema_builder.get_value("delimiter") == "::"
        return bipartite.infer_from_shared_ids(endpoint_names, ids, sources, targets, is_in_node_table, is_movielens)

    if schema_builder.resolve_setting("two_mode", infer_two_mode):
        return make_bipartite(raw, ids, ids, endpoint_names if table.has_header else ("source", "target"))
    return raw


def _resolve_endpoints(table: RawTable, node_table: RawTable | None, schema_builder: SchemaBuilder) -> list[str]:
    decision = schema_builder.get_decision("ends")
    if schema_builder.source.ends:
        decision = Decision([resolve_column(name, table.names, "ends") for name in schema_builder.source.ends], AS_SET)
    elif decision:
        matches = [name_matching.find_column(name, table.names) for name in decision.value]
        decision = Decision(matches, decision.reason) if all(matches) else None
    schema_builder.decisions["ends"] = decision or infer_endpoints(table, node_table)
    return schema_builder.decisions["ends"].value


def _find_rows_with(table: RawTable, names: Sequence[str], markers: list[str]) -> np.ndarray:
    """Return a mask of the rows in which one of the columns `names` is blank or holds one of `markers`."""
    mask = np.zeros(len(table), bool)
    for name in names:
        if markers or table[name].null_count:
            mask |= table[name].to_series().isin([*markers, np.nan]).to_numpy()
    return mask


def _skip_rows(table: RawTable, is_skipped: np.ndarray, problem: str, schema_builder: SchemaBuilder) -> RawTable:
    """Return `table` without the rows in `is_skipped`, which have `problem`, and add a note with their count."""
    if not is_skipped.any():
        return table
    if is_skipped.all():
        raise InputError(f"Every row of {table.name} has {problem}, but an edge needs two endpoints.", "ends")
    first_row = int(is_skipped.argmax())
    hint = " It is the last row, so the file may be truncated." if first_row == len(table) - 1 else ""
    schema_builder.notes.append(
        f"Skipped {format_count(int(is_skipped.sum()), 'row')} of {table.name} with {problem}, the first being row "
        f"{table.row_numbers[first_row]}.{hint}"
    )
    return table.take_rows(np.flatnonzero(~is_skipped))


def resolve_null_markers(
    ids: pd.Index, sources: np.ndarray, targets: np.ndarray, node_keys: list[pd.Index], schema_builder: SchemaBuilder
) -> list[str]:
    """Return the `ids` that stand for a missing endpoint. An id that is in `node_keys` is a node."""
    indices = np.flatnonzero(ids.isin(list(endpoint_ids.NULL_MARKERS)))
    for keys in node_keys if len(indices) else ():
        indices = indices[~ids[indices].isin(keys)]
    if not len(indices) or schema_builder.predates_setting("null_ends"):
        return []
    if schema_builder.previous_schema.of_other_files:  # A small new file is no evidence against the stored markers.
        markers = endpoint_ids.infer_null_markers(ids, sources, targets, indices).value
        markers = list(dict.fromkeys([*markers, *(schema_builder.get_value("null_ends") or [])]))
        schema_builder.decisions["null_ends"] = Decision(markers, "as in training, or by their values")
    markers = schema_builder.resolve_setting(
        "null_ends", lambda: endpoint_ids.infer_null_markers(ids, sources, targets, indices)
    )
    if node_ids := [node_id for node_id in ids[indices] if node_id not in markers]:
        schema_builder.notes.append(f"Took {format_list(node_ids)} as an id, and not as a missing value.")
    return [marker for marker in ids[indices] if marker in markers]


def _canonicalize_ids(
    ids: pd.Index, sources: np.ndarray, targets: np.ndarray, other_keys: list[pd.Index], schema_builder: SchemaBuilder
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Rewrite `ids` in their canonical spelling if the files mix spellings, and renumber the endpoints."""
    canonical_ids = canonicalize_keys(ids)
    if (
        canonical_ids is ids
        or schema_builder.predates_setting("whole_ids")
        or not schema_builder.resolve_setting("whole_ids", lambda: endpoint_ids.infer_canonical_ids(ids, other_keys))
    ):
        return ids, sources, targets
    return _rename_ids(ids, canonical_ids, sources, targets, schema_builder)


def merge_unicode_variants(
    ids: pd.Index, sources: np.ndarray, targets: np.ndarray, schema_builder: SchemaBuilder
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    """Merge the `ids` that are equal after `normalize_unicode`, and renumber the endpoints."""
    normalized_ids = normalize_unicode(ids)
    if normalized_ids is ids or normalized_ids.is_unique or not schema_builder.is_part_enabled("unicode_variants"):
        return ids, sources, targets
    return _rename_ids(
        ids, ids.where(~normalized_ids.duplicated(False), normalized_ids), sources, targets, schema_builder
    )


def _rename_ids(
    ids: pd.Index, canonical_ids: pd.Index, sources: np.ndarray, targets: np.ndarray, schema_builder: SchemaBuilder
) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    index = int(np.argmax(canonical_ids != ids))
    schema_builder.notes.append(f"Read ids such as {ids[index]!r} as {canonical_ids[index]!r}.")
    text = to_arrow(canonical_ids)
    return factorize_endpoints(Cells(text.take(sources)), Cells(text.take(targets)))


def make_bipartite(
    raw: RawDataset, source_ids: pd.Index, target_ids: pd.Index, side_names: Sequence[str], keep_isolated: bool = False
) -> RawDataset:
    """Make the sources and targets of `raw` two node sets. Nodes without edges are dropped unless `keep_isolated`."""
    assert raw.edges is not None
    sources, targets = raw.edges.sources, raw.edges.targets
    is_source = keep_isolated | (np.bincount(sources, minlength=len(source_ids)) > 0)
    is_target = keep_isolated | (np.bincount(targets, minlength=len(target_ids)) > 0)
    is_node = np.concatenate([is_source, is_target])
    new_indices = np.cumsum(is_node, dtype=np.int32) - 1
    edges = replace(raw.edges, sources=new_indices[sources], targets=new_indices[len(source_ids) + targets])
    node_sides = (np.flatnonzero(is_node) >= len(source_ids)).astype(np.int8)
    return replace(
        raw, ids=source_ids.append(target_ids)[is_node], edges=edges, sides=node_sides, side_names=tuple(side_names)
    )
