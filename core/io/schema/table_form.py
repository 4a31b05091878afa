"""Infer the form of a table: an edge list, independent rows, an adjacency matrix or an adjacency list."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.key_matching import match_keys
from core.data.schema import FEATURE_ROLES, NODES, AmbiguousInputError, Answer, Decision
from core.io.raw import ExtraInputs
from core.io.schema import column_names
from core.io.schema.dialect import TextRows
from core.io.schema.edge_roles import infer_ticks_per_second
from core.io.schema.endpoints import EndpointCandidates
from core.io.schema.roles import has_sentences
from core.io.schema_builder import SchemaBuilder
from core.io.tables.cells import Cells
from core.io.tables.table import RawTable

MIN_EXPECTED_DUPLICATE_COUNT = 15
ROWS_ANSWER = Answer("each row is a thing to classify", {"form": "rows"})


def infer_table_form(
    table: RawTable, schema_builder: SchemaBuilder, has_node_table: bool, node_keys: Sequence[Cells] = ()
) -> Decision:
    """Choose "matrix", "edges" or "rows" for `table`, or raise AmbiguousInputError. `node_keys` may be node ids."""
    if (
        decision := (None if schema_builder.source.ends else _detect_matrix(table, node_keys))
        or _infer_from_settings(table, schema_builder, has_node_table)
        or _infer_from_previous_schema(table, schema_builder)
    ):
        return decision
    candidates = EndpointCandidates(table)
    label_names = column_names.LABEL_NAMES | column_names.SPLIT_NAMES
    has_labels = not label_names.isdisjoint(map(name_matching.normalize_name, candidates.names))
    if decision := candidates.infer_from_names():
        if has_labels and not column_names.find_endpoint_names(candidates.names):
            raise make_form_question(table, decision.value)
        return Decision("edges", "two columns are named like the ends of edges")
    if len(candidates.names) < 2 or has_labels:
        return Decision("rows", "it has a column of labels")
    if len(candidates.names) == 2:
        first, second = (table[name] for name in candidates.names)
        has_id_column = name_matching.normalize_name(candidates.names[0]) == "id" and first.is_unique
        is_labelled_text = (
            has_sentences(first) != has_sentences(second) and min(first.unique_count, second.unique_count) <= 20
        )
        is_edge_list = not (has_id_column or is_labelled_text or first.is_fractional or second.is_fractional)
        return Decision("edges", "it is two columns of ids") if is_edge_list else Decision("rows")
    return _infer_from_values(table, candidates, schema_builder) or Decision(
        "rows", "no two columns look like the ends of edges"
    )


def _infer_from_settings(table: RawTable, schema_builder: SchemaBuilder, has_node_table: bool) -> Decision | None:
    """A node table or an edge setting implies edges. A setting that names a column of `table` implies rows."""
    source = schema_builder.source
    if has_node_table or source.ends or source.weight or source.time or source.edge_type or source.two_mode:
        return Decision("edges", "the settings are those of a graph")
    role_names = () if column_names.find_endpoint_names(table.names) else (*source.keep, *source.text)
    requested_names = [*filter(None, (source.id_column, *role_names))]
    requested_names += schema_builder.find_label_columns(table.columns) if source.label else []
    is_rows = any(name_matching.find_column(name, table.columns) for name in requested_names)
    return Decision("rows", "the settings name its columns") if is_rows else None


def _infer_from_previous_schema(table: RawTable, schema_builder: SchemaBuilder) -> Decision | None:
    """Use the form of the training data if `table` has its endpoint columns, or else its feature columns."""
    feature_names = [
        column.name
        for column in schema_builder.previous_schema.columns
        if column.part == NODES and column.role in FEATURE_ROLES
    ]
    for form_name, required_names in (
        ("edges", schema_builder.previous_schema.get_value("ends")),
        ("rows", feature_names[:20]),
    ):
        if required_names and all(name_matching.find_column(name, table.columns) for name in required_names):
            return Decision(form_name, "as in training")
    return None


def _infer_from_values(
    table: RawTable, candidates: EndpointCandidates, schema_builder: SchemaBuilder
) -> Decision | None:
    """Choose edges if `table` has two endpoint columns followed by a few numeric columns.

    Two other columns with overlapping values may be ids or scores on one scale, so they raise AmbiguousInputError.
    """
    pair, remaining_columns = candidates.names[:2], [table[name] for name in candidates.names[2:]]
    is_headerless, has_row_ids = not table.has_header or table.is_header_uncertain, candidates.has_row_ids
    has_numeric_tail = len(remaining_columns) <= 2 and all(
        column.sample.float_values is not None for column in remaining_columns
    )
    string_decision = None if has_row_ids else candidates.infer_from_shared_strings(shared_count_threshold=5)
    if string_decision and (
        is_headerless or (string_decision.value == pair and candidates.compute_overlap(*pair) > 0.2)
    ):
        return Decision("edges", "two columns hold the same ids")
    if len(remaining_columns) <= 3 and (entity_decision := candidates.infer_from_entity_types()):
        if has_row_ids:
            raise make_form_question(table, entity_decision.value)
        return Decision("edges", "two columns are named after things with ids")
    if is_headerless and (has_numeric_tail or len(remaining_columns) == 1) and candidates.infer_by_convention():
        return Decision("edges", "two columns hold the same ids")
    if has_numeric_tail and set(pair) <= set(candidates.candidate_names) and not has_row_ids:
        if (
            len(remaining_columns) == 1
            and name_matching.normalize_name(candidates.names[2]) in column_names.WEIGHT_NAMES
        ):
            return Decision("edges", "it is two columns of ids and one of weights")
        if schema_builder.get_value("delimiter") == "::" and candidates.infer_from_rating_layout():
            return Decision("edges", "it is laid out like MovieLens")
        if is_headerless and infer_ticks_per_second(remaining_columns[-1].sample.float_values):
            return Decision("edges", "it is two columns of ids, and ends in times")
        if is_headerless and all(
            2 < len(candidates.unique_values[name]) < 0.8 * len(candidates.heads[name]) for name in pair
        ):
            raise make_form_question(table, pair)
        if _has_improbably_unique_pairs(*(candidates.heads[name] for name in pair)):
            raise make_form_question(table, pair)
    if len(overlapping_pairs := candidates.find_overlapping_pairs() or candidates.find_paired_columns()) == 1:
        raise make_form_question(table, list(overlapping_pairs[0]))
    return None


def _has_improbably_unique_pairs(first: Cells, second: Cells) -> bool:
    """Return whether no value pair repeats although many would by chance, as in an edge list or a grid."""
    pairs = pd.DataFrame({0: first.to_series(), 1: second.to_series()})
    collision_probabilities = [(column.value_counts(normalize=True) ** 2).sum() for _, column in pairs.items()]
    return bool(
        len(pairs) ** 2 / 2 * collision_probabilities[0] * collision_probabilities[1] >= MIN_EXPECTED_DUPLICATE_COUNT
        and not pairs.duplicated().any()
    )


def make_form_question(table: RawTable, *pairs: list[str]) -> AmbiguousInputError:
    """Build the question whether `table` is a plain table, or an edge list with one of `pairs` as its endpoints."""
    answers = [Answer(f"each row is an edge from {pair[0]!r} to {pair[1]!r}", {"ends": pair}) for pair in pairs]
    return AmbiguousInputError(f"{table.name} could be an edge list or a plain table.", [*answers, ROWS_ANSWER])


def _detect_matrix(table: RawTable, node_keys: Sequence[Cells]) -> Decision | None:
    """Detect a matrix: its column names are ids, or it is square and symmetric or headerless with a zero diagonal."""
    first_name, *remaining_names = table.names
    if (
        table.has_header
        and 2 < len(remaining_names) == len(table)
        and len(set(table[first_name].text.to_pylist()) & set(remaining_names)) > 0.9 * len(remaining_names)
    ):
        return Decision("matrix", "its columns are named after its rows")
    if table.has_header and len(remaining_names) > 4 and table[remaining_names[-1]].sample.float_values is not None:
        names = pd.Index(remaining_names, dtype="str")
        if any(match_keys(names, column.to_index()).coverage > 0.9 for column in node_keys):
            return Decision("matrix", "its columns are named after the nodes")
    if not 2 < len(table) == len(table.names) or any(column.float_values is None for column in table.columns.values()):
        return None
    values = np.nan_to_num(np.array([column.float_values for column in table.columns.values()]))
    is_binary = np.isin(values, (0, 1)).all()
    if (values == values.T).all() or (
        not values.diagonal().any() and not table.has_header and (is_binary or len(table) > 4)
    ):
        return Decision("matrix", "it is square, like an adjacency matrix")
    return None


def infer_array_form(array: Any, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> Decision:
    """Choose the form of `array`: edges, a matrix if it is square and numeric, or else feature rows.

    Two columns or rows of ids are edges, unless each row has a label and there is no node table or features.
    """
    if schema_builder.previous_schema.is_tabular:
        return Decision("rows", "as in training")
    (row_count, column_count), labels = array.shape, extra_inputs.labels
    has_node_inputs = extra_inputs.nodes is not None or extra_inputs.features is not None
    has_label_per_row = (
        labels is not None and (labels.ids is None or labels.has_range_index) and len(labels.values) == row_count
    )
    are_pairs = isinstance(array, np.ndarray) and 2 in array.shape and array.dtype.kind not in "fb"
    if schema_builder.source.ends or (are_pairs and (has_node_inputs or not has_label_per_row)):
        return Decision("edges", "it is pairs of ids")
    if (row_count == column_count and array.dtype.kind in "biuf") or schema_builder.source.two_mode:
        return Decision("matrix", "it is square")
    return Decision("rows")


def detect_adjacency_list(rows: TextRows) -> Decision | None:
    """Detect an adjacency list: `rows` vary in length and start with distinct ids that recur as neighbours."""
    widths = Counter(map(len, rows))
    if len(widths) < 3 or max(widths.values()) > 0.8 * len(rows):
        return None
    first_ids, neighbor_ids = {row[0].removesuffix(":") for row in rows}, {cell for row in rows for cell in row[1:]}
    if (
        len(first_ids) == len(rows)
        and len(first_ids & neighbor_ids) >= min(len(first_ids) / 3, 10)
        and not any(map(column_names.is_common_name, rows[0]))
    ):
        return Decision("adjacency-list", "each line is another node, and then any number of others")
    return None


def is_edge_index(rows: TextRows) -> bool:
    """Return whether `rows` are a PyG edge_index: two long, overlapping integer rows, perhaps under 0, 1, 2, ..."""
    if len(rows) == 3 and rows[0] == list(map(str, range(len(rows[0])))):
        rows = rows[1:]
    if len(rows) != 2 or not 4 < len(rows[0]) == len(rows[1]) or not "".join(rows[0] + rows[1]).isdecimal():
        return False
    source_ids, target_ids = map(set, rows)
    return 3 * len(source_ids & target_ids) >= min(len(source_ids), len(target_ids))
