"""Read numpy archives: CSR arrays (Bojchevski and Günnemann 2018), or edges and masks (Platonov et al. 2023)."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from scipy import sparse

from core.data import limits
from core.data.dataset import make_default_ids
from core.data.matrices import build_validated_csr, to_feature_matrix
from core.data.text_format import format_list
from core.errors import InputError
from core.io.file_access import get_format_suffix, open_zip_archive
from core.io.raw import ExtraInputs, RawDataset, RawEdges, make_edges_from_pairs
from core.io.readers import accounting
from core.io.readers.named_arrays import describe_shapes, pop_splits, to_dense_labels
from core.io.schema_builder import SchemaBuilder
from core.io.table_conversion import convert_matrix
from core.io.tables import cells
from core.io.tables.table import RawTable

Arrays = dict[str, np.ndarray]
PYG_FEATURE_NAMES, PYG_LABEL_NAMES = ("x", "features"), ("y", "label")  # read only beside edge_index
WEIGHT_NAMES = ("edge_weight", "edge_weights", "weights", "weight")
PICKLED_REASON = "pickled, and unpickling can run any code"


def can_read(path: Path) -> bool:
    """Return whether `path` is a .npz file."""
    return get_format_suffix(path) == ".npz" and path.is_file()


def read_arrays(zip_file: zipfile.ZipFile) -> tuple[Arrays, dict[str, str]]:
    """Return the arrays in `zip_file`, and the reason for each that is skipped: object arrays require unpickling."""
    arrays, unused = {}, {}
    for member in zip_file.namelist():
        with zip_file.open(member) as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            limits.check_bytes(math.prod(shape) * dtype.itemsize, f"The array {member} in {zip_file.filename}")
            if dtype.hasobject:
                unused[member.removesuffix(".npy")] = PICKLED_REASON
            else:
                file.seek(0)
                arrays[member.removesuffix(".npy")] = npy.read_array(file, allow_pickle=False)
    return arrays, unused


def pop_matrix(arrays: Arrays, schema_builder: SchemaBuilder, *prefixes: str) -> Any:
    """Remove and return the first matrix in `arrays` under one of `prefixes`, dense or as scipy saves it; or None."""
    for prefix in prefixes:
        if f"{prefix}data" in arrays and f"{prefix}shape" in arrays:
            return _pop_sparse_matrix(arrays, schema_builder, prefix)
        if prefix in arrays:
            return arrays.pop(prefix)
    return None


def _pop_sparse_matrix(arrays: Arrays, schema_builder: SchemaBuilder, prefix: str) -> sparse.sparray:
    """Build a matrix in its declared format, by default CSR. Validated: scipy reads out of bounds on a bad index."""
    names = ("format", "data", "shape", "indices", "indptr", "row", "col", "coords", "offsets", "_is_array")
    parts = {name: arrays.pop(prefix + name) for name in names if prefix + name in arrays}
    shape = tuple(map(int, parts["shape"]))
    limits.check_graph_size(shape[0], 0)
    match cells.format_cell(parts["format"].item()) if "format" in parts else "csr":
        case "coo":
            coordinates = tuple(parts["coords"]) if "coords" in parts else (parts["row"], parts["col"])
            return sparse.coo_array((parts["data"], coordinates), shape)
        case "dia":
            return sparse.dia_array((parts["data"], parts["offsets"]), shape).tocoo()
        case "bsr":
            matrix = sparse.bsr_array((parts["data"], parts["indices"], parts["indptr"]), shape)
        case "csc" if schema_builder.is_part_enabled("csc_format"):
            matrix = sparse.csc_array((parts["data"], parts["indices"], parts["indptr"]), shape)
        case _:
            return build_validated_csr(parts["data"], parts["indices"], parts["indptr"], shape)
    matrix.check_format(full_check=True)
    matrix = matrix.tocsr()
    matrix.eliminate_zeros()  # BSR stores the zeros inside each block
    return matrix


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read the edges, and any weights, features, labels, names and splits, from `path`."""
    with open_zip_archive(path, "a numpy archive", memory_factor=1) as zip_file:
        arrays, unused = read_arrays(zip_file)
        array_names, has_pyg_names = list(arrays), "edge_index" in arrays and "edges" not in arrays
        feature_names = "attr_matrix.", "attr_", "attr_matrix", "node_features", *(PYG_FEATURE_NAMES * has_pyg_names)
        features = pop_matrix(arrays, schema_builder, *feature_names)
        labels = pop_matrix(
            arrays, schema_builder, "labels", "node_labels", "labels_", *(PYG_LABEL_NAMES * has_pyg_names)
        )
        if (adjacency := pop_matrix(arrays, schema_builder, "adj_matrix.", "adj_", "")) is not None:
            edges, node_count = convert_matrix(path.name, adjacency).edges, adjacency.shape[0]
        elif (pairs := accounting.pop_first(arrays, "edges", "edge_index")) is not None:
            edges = _build_edges(pairs.T if has_pyg_names else pairs, arrays, schema_builder)
            row_counts = [item.shape[0] for item in (features, labels) if item is not None]
            node_count = row_counts[0] if row_counts else int(pairs.max()) + 1
        else:
            raise InputError(
                f"{path} holds no graph: expected 'edges', 'edge_index', or the CSR parts 'adj_data', 'adj_indices', "
                f"'adj_indptr' and 'adj_shape'. It has {format_list(array_names, 10) or 'no plain arrays'}."
            )
        limits.check_graph_size(node_count, 0)
        if features is not None and features.shape[0] != node_count:
            raise InputError(f"{path} has {node_count:,} nodes, but features for {features.shape[0]:,}.")
        ids = pd.Index([name.strip() for name in _pop_strings(arrays, "node_names")], dtype="str")
        if len(ids) != node_count or not ids.is_unique:
            unused |= {"node_names": "not one distinct name per node"} if len(ids) else {}
            ids = make_default_ids(node_count)
        raw = RawDataset(
            path.name,
            ids,
            edges,
            features=None if features is None else to_feature_matrix(features, f"The feature matrix of {path.name}"),
            labels=to_dense_labels(labels),
            class_names=_pop_strings(arrays, "class_names"),
            splits=pop_splits(arrays, node_count, schema_builder),
        )
    accounting.report_unused(schema_builder, path.name, describe_shapes(arrays) | unused)
    return raw


def _build_edges(pairs: np.ndarray, arrays: Arrays, schema_builder: SchemaBuilder) -> RawEdges:
    """Build edges from `pairs`, and remove their weights from `arrays` if it has one per edge."""
    edge_count = pairs.size // 2
    weight_names = [name for name in WEIGHT_NAMES if name in arrays and arrays[name].shape == (edge_count,)]
    if not (weight_names and schema_builder.is_part_enabled("edge_weights")):
        return make_edges_from_pairs(pairs)
    return make_edges_from_pairs(pairs, RawTable.from_columns("", {"weight": arrays.pop(weight_names[0])}, edge_count))


def _pop_strings(arrays: Arrays, name: str) -> list[str]:
    return [cells.format_cell(value) for value in arrays.pop(name, np.empty(0)).tolist()]
