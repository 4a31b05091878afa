"""Convert lists, tensors, and numpy and scipy arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from core.data import limits
from core.data.dataset import make_default_ids
from core.data.matrices import to_feature_matrix
from core.errors import InputError
from core.io.edge_list import convert_edge_list
from core.io.raw import ExtraInputs, RawDataset
from core.io.schema.table_form import infer_array_form
from core.io.schema_builder import SchemaBuilder
from core.io.table_conversion import convert_matrix
from core.io.tables.table import RawTable, make_default_names


def is_from_package(value: Any, package: str) -> bool:
    """Return whether the class of `value`, or one of its bases, is defined in `package`."""
    return any(base_class.__module__.partition(".")[0] == package for base_class in type(value).__mro__)


def as_array(value: Any) -> Any:
    """Convert `value` (a list, tensor or array) to a numpy array or a scipy sparse array. None stays None."""
    if value is None or sparse.issparse(value):
        return value
    if is_from_package(value, "torch_sparse"):
        value = value.to_torch_sparse_coo_tensor()
    if is_from_package(value, "torch"):
        value = value.detach().cpu()
        if "sparse" in str(value.layout):
            entries = value.to_sparse_coo().coalesce()
            if entries.ndim != 2 or entries.dense_dim():  # scipy's matrices have exactly two sparse dimensions
                limits.check_bytes(entries.element_size() * entries.numel(), f"A tensor of shape {tuple(value.shape)}")
                return as_array(entries.to_dense())
            values = entries.values()
            values = as_array(values.float() if "float16" in str(values.dtype) else values)  # scipy has no float16
            matrix = sparse.coo_array((values, tuple(as_array(entries.indices()))), tuple(value.shape))
            matrix.eliminate_zeros()  # the block layouts store the zeros inside each block
            return matrix
        value = value.as_tensor() if hasattr(value, "as_tensor") else value  # PyG's EdgeIndex
        return (value.float() if "bfloat" in str(value.dtype) else value).numpy()
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError("Expected an array, but the rows differ in length.") from error


def convert_array(array: Any, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Convert a 2-D `array` as an edge list, an adjacency matrix or feature rows, according to the `form` setting."""
    if array.ndim != 2:
        raise InputError(f"Expected a matrix, but the array has the shape {array.shape}.")
    (row_count, column_count), is_dense = array.shape, not sparse.issparse(array)
    if is_dense:
        limits.check_bytes(4 * row_count * column_count, f"A dense matrix of {row_count:,} by {column_count:,}")
    form = schema_builder.resolve_setting("form", lambda: infer_array_form(array, extra_inputs, schema_builder))
    if form == "edges" and is_dense and min(row_count, column_count) > 0:
        columns = array if row_count == 2 != column_count else array.T
        column_names = ["source", "target", *make_default_names(len(columns))[2:]]
        table = RawTable.from_columns("array", list(zip(column_names, columns, strict=False)), columns.shape[1])
        return convert_edge_list(replace(table, has_header=len(columns) == 2), extra_inputs.nodes, schema_builder)
    if form != "rows":
        is_bipartite = row_count != column_count or schema_builder.get_value("two_mode")
        return convert_matrix("array", array, column_ids=make_default_ids(column_count) if is_bipartite else None)
    if is_dense and (array.dtype.kind not in "biuf" or np.isnan(array).any()):  # A table's missing values are imputed.
        table = RawTable.from_frame("array", pd.DataFrame(array).add_prefix("x"))
        return RawDataset("array", make_default_ids(row_count), attributes=table)
    limits.check_graph_size(row_count, 0)
    return RawDataset("array", make_default_ids(row_count), features=to_feature_matrix(array))
