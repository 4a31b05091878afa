"""Read Matrix Market and MATLAB files with scipy."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from core.data import limits
from core.data.dataset import make_default_ids
from core.data.matrices import to_feature_matrix
from core.data.text_format import format_list
from core.errors import InputError
from core.io.file_access import read_bytes, read_first_bytes, wrap_parser_errors
from core.io.parsing.unsupported_formats import reject_unsupported_format
from core.io.raw import ExtraInputs, RawDataset, RawEdges
from core.io.readers import accounting
from core.io.readers.named_arrays import describe_shapes, to_dense_labels
from core.io.schema_builder import SchemaBuilder
from core.io.table_conversion import convert_matrix
from core.io.tables.table import RawTable

ADJACENCY_NAMES = ("network", "net", "a", "adj", "adjacency", "homo", "w", "g", "graph")
FEATURE_NAMES = ("attributes", "features", "feature", "attr", "attrb", "fea", "x")
LABEL_NAMES = ("label", "labels", "group", "gnd", "class", "y")


def can_read(path: Path) -> bool:
    """Return whether `path` starts with a Matrix Market or MATLAB signature."""
    return bool(re.match(rb"(?i)\s*%%?MatrixMarket|MATLAB \d", read_first_bytes(path)))


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read `path` as MATLAB or Matrix Market, according to its signature."""
    reject_unsupported_format(path)
    content = read_bytes(path, memory_factor=6)
    read_content = _read_matlab if content.startswith(b"MATLAB") else _read_matrix_market
    return read_content(path, content, schema_builder)


def _read_matrix_market(path: Path, content: bytes, schema_builder: SchemaBuilder) -> RawDataset:
    """Read a Matrix Market file. Ids start at 1, as in the file. A non-square matrix is bipartite."""
    from scipy.io import mminfo, mmread

    content = re.sub(rb"^[^%]*%+", b"%%", content, count=1)  # Network Repository writes one %
    content = content if b"\n" in content else content.replace(b"\r", b"\n")
    content = content.replace(b"\0", b" ") + b"\n"  # scipy's parser crashes on an unterminated line
    with wrap_parser_errors(path, "Matrix Market"):
        row_count, column_count, entry_count, _, _, symmetry = mminfo(io.BytesIO(content))
        limits.check_graph_size(max(row_count, column_count), entry_count)
        matrix = mmread(io.BytesIO(content), spmatrix=False)
    is_bipartite = row_count != column_count or schema_builder.get_value("two_mode")
    if symmetry == "symmetric" and not is_bipartite:
        matrix = sparse.tril(sparse.coo_array(matrix))
    column_ids = make_default_ids(column_count + 1)[1:] if is_bipartite else None
    raw = convert_matrix(path.name, matrix, make_default_ids(row_count + 1)[1:], column_ids)
    assert raw.edges is not None
    return replace(raw, edges=replace(raw.edges, directed=symmetry != "symmetric", is_mirrored_undirected=True))


def _flatten_structs(stored: dict[str, Any]) -> dict[str, Any]:
    """Return the variables in `stored`, including the fields of a struct such as SuiteSparse's Problem."""
    variables: dict[str, Any] = {}
    for name, value in stored.items():
        if isinstance(value, dict):
            for field_name, field_value in _flatten_structs(value).items():
                is_duplicate = field_name in variables or field_name in stored.keys() - {name}
                variables[f"{name}.{field_name}" if is_duplicate else field_name] = field_value
        elif not name.startswith("__"):  # scipy adds __header__, __version__ and __globals__
            variables[name] = value
    return variables


def _is_numeric_array(value: Any) -> bool:
    return sparse.issparse(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "biuf")


def _pop_variable(variables: dict[str, Any], candidate_names: tuple[str, ...]) -> dict[str, Any]:
    """Remove the first of `candidate_names`, in any letter case, from `variables`. Returns {name: value}, or {}."""
    names = [name for candidate_name in candidate_names for name in variables if name.lower() == candidate_name]
    return {name: variables.pop(name) for name in names[:1]}


def _read_matlab(path: Path, content: bytes, schema_builder: SchemaBuilder) -> RawDataset:
    """Read a MATLAB file. The graph is the square matrix in ADJACENCY_NAMES, or else all of them as edge types."""
    from scipy.io import loadmat, whosmat

    with wrap_parser_errors(path, "a MATLAB file"):
        element_count = sum(
            np.prod(shape, dtype=float) for _, shape, kind in whosmat(io.BytesIO(content)) if kind != "sparse"
        )
        limits.check_bytes(8 * element_count, f"Unpacking {path}")
        variables = _flatten_structs(loadmat(io.BytesIO(content), simplify_cells=True, spmatrix=False))
        for value in variables.values():
            if sparse.issparse(value):
                # An invalid index would make scipy access memory out of bounds.
                value.tocsc().check_format(full_check=True)
    arrays = {name: value for name, value in variables.items() if _is_numeric_array(value)}
    square_matrices = {
        name: value for name, value in arrays.items() if value.ndim == 2 and value.shape[0] == value.shape[1] > 1
    }
    adjacency_matrices = _pop_variable(square_matrices, ADJACENCY_NAMES) or {
        name: value for name, value in square_matrices.items() if name.lower() not in FEATURE_NAMES
    }
    if len(shapes := {matrix.shape for matrix in adjacency_matrices.values()}) != 1:
        raise InputError(
            f"{path} should hold one square matrix, or one called A or network. It has "
            f"{format_list(list(variables), 10)}."
        )
    node_count = shapes.pop()[0]
    node_arrays = {
        name: value
        for name, value in arrays.items()
        if value.shape[:1] == (node_count,) and name not in adjacency_matrices
    }
    features, labels = (_pop_variable(node_arrays, names) for names in (FEATURE_NAMES, LABEL_NAMES))
    labels = {
        name: dense
        for name, value in labels.items()
        if _is_label_array(dense := to_dense_labels(value), schema_builder)
    }
    further_graph_names = {
        name
        for name in node_arrays.keys() & square_matrices.keys()
        if sparse.issparse(node_arrays[name]) or schema_builder.is_part_enabled("square_matrices")
    }
    columns = {
        name: value
        for name, value in node_arrays.items()
        if not (sparse.issparse(value) or name in further_graph_names)
    }
    used_names = {*adjacency_matrices, *features, *labels, *columns}
    unused = describe_shapes({name: value for name, value in variables.items() if name not in used_names})
    unused |= accounting.assign_reason(sorted(further_graph_names), accounting.FURTHER_GRAPH)
    accounting.report_unused(schema_builder, path.name, unused)
    return replace(
        _merge_matrices(path.name, adjacency_matrices),
        attributes=RawTable.from_columns(path.name, columns, node_count),
        labels=next(iter(labels.values()), None),
        features=next(map(to_feature_matrix, features.values()), None),
    )


def _is_label_array(values: np.ndarray, schema_builder: SchemaBuilder) -> bool:
    """Return whether `values` are a label vector, or a 0/1 matrix with one or several labels per row."""
    if values.ndim != 2 or (np.count_nonzero(values, axis=1) <= 1).all():
        return True
    return bool(np.isin(values, (0, 1)).all()) and schema_builder.is_part_enabled("multilabel")


def _merge_matrices(name: str, matrices: dict[str, Any]) -> RawDataset:
    if len(matrices) == 1:
        return convert_matrix(name, *matrices.values())
    coo_matrices = [sparse.coo_array(matrix) for matrix in matrices.values()]
    sources, targets = (np.concatenate([coo_matrix.coords[axis] for coo_matrix in coo_matrices]) for axis in (0, 1))
    edge_types = np.repeat(list(matrices), [coo_matrix.nnz for coo_matrix in coo_matrices])
    weights = np.concatenate([coo_matrix.data for coo_matrix in coo_matrices])
    table = RawTable.from_columns("", {"weight": weights, "type": edge_types}, len(edge_types))
    return RawDataset(name, make_default_ids(coo_matrices[0].shape[0]), RawEdges(sources, targets, table))
