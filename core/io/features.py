"""Read the `features` setting: a table, (node, feature, value) triples, JSON lists, or an array."""

import json
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from core.data import limits
from core.data.matrices import to_feature_matrix
from core.data.text_format import format_count
from core.errors import InputError
from core.io.file_access import get_format_suffix, open_zip_archive, read_text, wrap_parser_errors
from core.io.parsing.table_files import read_table
from core.io.raw import RowData, make_string_ids
from core.io.readers.accounting import report_unused
from core.io.readers.named_arrays import describe_shapes
from core.io.readers.npz import pop_matrix, read_arrays
from core.io.schema import formats
from core.io.schema_builder import SchemaBuilder
from core.io.tables import cells
from core.io.tables.lists import is_index_matrix
from core.io.tables.numbers import parse_numbers
from core.io.tables.table import RawTable

FORMAT_HINT = 'Expected a list of feature indices for each id, as in {"a": [0, 7], "b": [3]}.'


def read_features(path: Path, schema_builder: SchemaBuilder) -> RawTable | RowData:
    """Read the feature file at `path`: JSON, .npy, .npz or a table."""
    if get_format_suffix(path) == ".json":
        with wrap_parser_errors(path, "JSON"):
            text = read_text(path, schema_builder.get_value("encoding"), memory_factor=8)
            lists = json.loads(text, object_pairs_hook=lambda pairs: _merge_duplicate_ids(path, pairs))
        return convert_feature_lists(path.name, lists)
    if get_format_suffix(path) == ".npy":
        with wrap_parser_errors(path, "a numpy array"):
            return RowData(path.name, to_feature_matrix(np.load(path, mmap_mode="r"), path.name))
    if get_format_suffix(path) == ".npz":
        with open_zip_archive(path, "a numpy archive", memory_factor=1) as zip_file:
            arrays, unused = read_arrays(zip_file)
            if (matrix := pop_matrix(arrays, schema_builder, "", *(arrays if len(arrays) == 1 else ()))) is None:
                raise InputError(f"{path} should hold one array, or one sparse matrix as scipy saves it.", "features")
        report_unused(schema_builder, path.name, describe_shapes(arrays) | unused)
        return RowData(path.name, to_feature_matrix(matrix, path.name))
    return convert_if_triples(read_table(path, schema_builder, "features"), schema_builder)


def convert_if_triples(table: RawTable, schema_builder: SchemaBuilder) -> RawTable | RowData:
    """Pivot (node, feature[, value]) rows into a sparse (nodes, features) matrix. Other tables are unchanged."""
    if not schema_builder.resolve_setting("triples", lambda: formats.infer_triples(table)):
        return table
    node_column, feature_column, *value_columns = table.names
    values = np.ones(len(table))
    if value_columns:
        values = parse_numbers(table[value_columns[0]], "", table[value_columns[0]].decimal)[0]
    is_invalid = ~np.isfinite(values) | table[node_column].to_series().isna() | table[feature_column].to_series().isna()
    if is_invalid.any():
        problem = f"{table.describe_row(int(is_invalid.argmax()))} should hold a node, a feature and a number."
        if not cells.is_rare(is_invalid.sum(), len(table)):
            raise InputError(problem, "features")
        schema_builder.notes.append(f"{problem} Skipped {format_count(is_invalid.sum(), 'such row')}.")
        valid_rows = np.flatnonzero(~is_invalid)
        table, values = table.take_rows(valid_rows), values[valid_rows]
    rows, ids = pd.factorize(table[node_column].to_index())
    feature_categories = cells.to_categorical(table[feature_column], exact=True)[0]
    matrix = sparse.csr_array(
        (values, (rows, feature_categories.codes)), (len(ids), len(feature_categories.categories))
    )
    feature_names = tuple(f"{feature_column}={name}" for name in feature_categories.categories)
    return RowData(table.name, to_feature_matrix(matrix, table.name), ids, feature_names)


def _merge_duplicate_ids(path: Path, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    features_by_id: dict[str, Any] = {}
    for node_id, value in pairs:
        if features_by_id.setdefault(node_id.strip(cells.PADDING), value) != value:
            raise InputError(f"{path} gives the id {node_id!r} twice, with different features.", "features")
    return features_by_id


def convert_feature_lists(name: str, lists: Any) -> RowData:
    """Convert per-node `lists` of feature indices, or of equal-length vectors, to a feature matrix."""
    ids: pd.Index | None = make_string_ids(lists) if isinstance(lists, Mapping) else None
    rows = list(lists.values()) if isinstance(lists, Mapping) else lists
    if not isinstance(rows, list) or not rows:
        raise InputError(f"{name} holds no features. {FORMAT_HINT}", "features")
    rows = [[] if row is None else row.tolist() if isinstance(row, np.ndarray) else row for row in rows]

    def make_row_error(row_index: int | np.integer, problem: str) -> InputError:
        row_description = f"row {row_index + 1}" if ids is None else repr(ids[row_index])
        return InputError(f"In {name}, {row_description} has {problem}. {FORMAT_HINT}", "features")

    for row_index, row in enumerate(rows):
        if not isinstance(row, list | tuple | set) or not set(map(type, row)) <= {int, float}:
            raise make_row_error(row_index, f"{str(row)[:40]}, which is not a list of numbers")
    lengths = np.array([len(row) for row in rows])
    with wrap_parser_errors(name, "lists of numbers"):
        values = np.fromiter(chain.from_iterable(rows), np.float64, lengths.sum())
    is_index = np.isfinite(values) & (values >= 0) & (values == np.round(values))
    if lengths.min() == lengths.max() > 0:
        vectors = values.reshape(len(rows), -1)
        if not (is_index.all() and is_index_matrix(vectors)):
            return RowData(name, to_feature_matrix(vectors, name), ids)
    row_indices = np.repeat(np.arange(len(rows)), lengths)
    if len(invalid_indices := np.flatnonzero(~is_index)):
        raise make_row_error(row_indices[invalid_indices[0]], f"{values[invalid_indices[0]]:g}, which is not an index")
    feature_count = int(values.max(initial=0)) + 1
    limits.check_count(feature_count, limits.MAX_FEATURE_COUNT, "features")
    multi_hot = sparse.csr_array(
        (np.ones(len(values), bool), (row_indices, values.astype(np.int32))), (len(rows), feature_count)
    )
    return RowData(name, to_feature_matrix(multi_hot, name), ids)
