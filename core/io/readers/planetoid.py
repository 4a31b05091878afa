"""Read Planetoid files, given their directory, DIRECTORY/ind.NAME, or any file of one dataset."""

import io
import pickle
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from core.data import limits
from core.data.dataset import make_default_ids
from core.data.matrices import build_validated_csr, to_feature_matrix
from core.data.metadata import TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION
from core.errors import InputError
from core.io.file_access import read_bytes, wrap_parser_errors
from core.io.raw import ExtraInputs, RawDataset, RawEdges
from core.io.schema_builder import SchemaBuilder

VALIDATION_NODE_COUNT = 500


def _find_graph_files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted([*path.glob("ind.*.graph"), *path.glob("raw/ind.*.graph")])  # PyG stores them in "raw"
    name_match = re.fullmatch(r"(ind\..+?)(\.(x|y|tx|ty|allx|ally|graph|test\.index))?", path.name)
    graph_path = name_match and path.with_name(f"{name_match[1]}.graph")
    return [graph_path] if graph_path and graph_path.is_file() else []


def can_read(path: Path) -> bool:
    """Return whether `path` refers to a Planetoid dataset."""
    return bool(_find_graph_files(path))


def read_dataset(path: Path, extra_inputs: ExtraInputs, schema_builder: SchemaBuilder) -> RawDataset:
    """Read the Planetoid dataset at `path`. Raises InputError if there are several."""
    graph_path, *other_paths = _find_graph_files(path)
    if other_paths:
        dataset_list = ", ".join(str(dataset_path.with_suffix("")) for dataset_path in (graph_path, *other_paths))
        raise InputError(f"{path} holds several Planetoid datasets. Name one: {dataset_list}.", "dataset")
    raw = read_planetoid_files(
        graph_path.stem.removeprefix("ind."), lambda suffix: graph_path.with_name(f"{graph_path.stem}.{suffix}")
    )
    if raw.features is None:
        schema_builder.notes.append(f"{graph_path.stem}.allx is missing, so there are no features.")
    return raw


class _StoredMatrix:
    """Receives the fields of a pickled csr_matrix, so that they are validated before scipy uses them as indices."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    _shape: tuple[int, int]


class _RestrictedUnpickler(pickle.Unpickler):
    """Unpickles only lists, dictionaries and arrays."""

    _reconstruct = np.empty(0).__reduce__()[0]
    allowed_globals = {  # under both their Python 2 and current names
        ("__builtin__", "list"): list,
        ("builtins", "list"): list,
        ("collections", "defaultdict"): defaultdict,
        ("numpy", "dtype"): np.dtype,
        ("numpy", "ndarray"): np.ndarray,
        ("numpy.core.multiarray", "_reconstruct"): _reconstruct,
        ("numpy._core.multiarray", "_reconstruct"): _reconstruct,
        ("scipy.sparse.csr", "csr_matrix"): _StoredMatrix,
        ("scipy.sparse._csr", "csr_matrix"): _StoredMatrix,
    }

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self.allowed_globals:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return self.allowed_globals[module, name]


def _read_file(path: Path) -> Any:
    with wrap_parser_errors(path, "a Planetoid file"):
        content = read_bytes(path, memory_factor=3)
        if path.name.endswith("test.index"):
            return np.array(content.split(), np.int64)
        value = _RestrictedUnpickler(io.BytesIO(content), encoding="latin1").load()
        if isinstance(value, _StoredMatrix):
            return build_validated_csr(value.data, value.indices, value.indptr, value._shape)
        return value


def read_planetoid_files(name: str, get_path: Callable[[str], Path]) -> RawDataset:
    """Read a dataset whose files `get_path` locates by suffix. Without "allx", there are no features."""
    feature_suffixes = ("allx", "tx") if get_path("allx").exists() else ()
    paths = {suffix: get_path(suffix) for suffix in ("y", "ty", "ally", "graph", "test.index", *feature_suffixes)}
    contents = {suffix: _read_file(path) for suffix, path in paths.items()}
    with wrap_parser_errors(paths["graph"].with_suffix(".*"), "one Planetoid dataset"):
        graph, test_indices, non_test_count = contents["graph"], contents["test.index"], len(contents["ally"])
        sources = np.repeat(list(graph), [len(neighbors) for neighbors in graph.values()])
        targets = np.array([node for neighbors in graph.values() for node in neighbors], np.int64)
        # Row i of "tx" and "ty" belongs to node test.index[i].
        node_indices = np.concatenate([np.arange(non_test_count), test_indices])
        node_count = int(max(node_indices.max(), max(graph), targets.max(initial=0))) + 1
        limits.check_graph_size(node_count, len(targets))

        one_hot = np.vstack([contents["ally"], contents["ty"]])
        codes = np.full(node_count, UNLABELLED)
        codes[node_indices] = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), UNLABELLED)

        split, train_count = np.full(node_count, UNUSED, np.int8), len(contents["y"])
        split[:train_count] = TRAIN
        split[train_count : min(non_test_count, train_count + VALIDATION_NODE_COUNT)] = VALIDATION
        split[test_indices] = TEST

        features = None
        if feature_suffixes:
            stacked = sparse.vstack([sparse.csr_array(contents[suffix]) for suffix in feature_suffixes]).tocoo()
            reindexed = sparse.coo_array(
                (stacked.data, (node_indices[stacked.row], stacked.col)), (node_count, stacked.shape[1])
            )
            features = to_feature_matrix(reindexed)
    return RawDataset(
        name,
        make_default_ids(node_count),
        RawEdges(sources, targets, directed=False),
        features=features,
        labels=pd.Categorical.from_codes(codes, make_default_ids(one_hot.shape[1])),
        splits=split[None],
        files=list(map(str, paths.values())),
    )
