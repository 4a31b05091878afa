"""Serialise a Dataset as safetensors with JSON metadata, for run directories and model files."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.dataset import Dataset, Provenance
from core.data.edges import Edges
from core.data.matrices import build_validated_csr
from core.data.schema import Schema
from core.data.target import Target
from core.errors import InputError
from core.io.file_access import wrap_parser_errors
from core.settings.source import Source
from core.storage import migration
from core.storage.arrays import pack_arrays, unpack_arrays

FORMAT_VERSION = 2
ARRAY_FIELDS = ("adjacency", "features", "splits", "positions", "sides")
TABLE_FIELDS = ("table", "key_table")
TUPLE_FIELDS = ("side_names", "feature_names")
EDGE_ARRAY_FIELDS = ("sources", "targets", "weights", "times")
EDGE_METADATA_FIELDS = ("directed", "dated", "summarised", "names")
CSR_COMPONENTS = ("data", "indices", "indptr", "shape")
Arrays = dict[str, Any]


def _serialize_columns(prefix: str, columns: Iterable[tuple[Any, Any]], arrays: Arrays) -> list[list[Any]]:
    """Add each column's numeric values or category codes to `arrays`, under `prefix`.

    Returns a descriptor per column: its name, its categories, and its dtype unless float64 or category.
    """
    descriptors = []
    for index, (name, values) in enumerate(columns):
        column = pd.Series(values)
        if column.dtype.kind in "fM":
            category_names = None
            stored_values = column.to_numpy().view(np.int64) if column.dtype.kind == "M" else column
        else:
            categorical = column.astype("category").cat
            category_names, stored_values = categorical.categories.tolist(), categorical.codes
        arrays[f"{prefix}.{index}"] = stored_values
        dtype_names = [] if column.dtype in ("float64", "category") else [column.dtype.name]
        descriptors.append([name, category_names, *dtype_names])
    return descriptors


def _deserialize_columns(prefix: str, descriptors: list[list[Any]], arrays: Arrays) -> dict[str, Any]:
    columns = {}
    for index, (name, category_names, *dtype) in enumerate(descriptors):
        values = arrays[f"{prefix}.{index}"]
        if category_names is not None:
            values = pd.Categorical.from_codes(values, pd.Index(category_names, dtype="str"))
        columns[name] = values.astype(dtype[0]) if dtype else values
    return columns


def _serialize_edges(edges: Edges, arrays: Arrays) -> dict[str, Any]:
    arrays |= {f"edges.{name}": array for name in EDGE_ARRAY_FIELDS if (array := getattr(edges, name)) is not None}
    return {name: getattr(edges, name) for name in EDGE_METADATA_FIELDS} | {
        "types": _serialize_columns("edges.types", [] if edges.types is None else [("types", edges.types)], arrays),
        "columns": _serialize_columns("edges.columns", edges.columns.items(), arrays),
    }


def _deserialize_edges(metadata: dict[str, Any], arrays: Arrays) -> Edges:
    fields: dict[str, Any] = {name: arrays.get(f"edges.{name}") for name in EDGE_ARRAY_FIELDS}
    fields |= {name: metadata[name] for name in EDGE_METADATA_FIELDS}
    fields |= _deserialize_columns("edges.types", metadata["types"], arrays)
    return Edges(columns=_deserialize_columns("edges.columns", metadata["columns"], arrays), **fields)


def serialize_dataset(data: Dataset) -> bytes:
    """Encode `data` as the content of a safetensors file."""
    arrays: Arrays = {}
    target, provenance = data.target, data.provenance
    target_arrays = {"quantities" if target.is_numeric else "labels": target.values, "chosen": target.is_selected}
    for name, value in ({name: getattr(data, name) for name in ARRAY_FIELDS} | target_arrays).items():
        if sparse.issparse(value):
            arrays |= {f"{name}.{component}": getattr(value, component) for component in CSR_COMPONENTS}
        elif value is not None:
            arrays[name] = value
    metadata = {
        "version": FORMAT_VERSION,
        "table": [],  # earlier releases require this key
        **{name: getattr(data, name) for name in ("name", *TUPLE_FIELDS)},
        "label": target.name,
        "classes": target.classes,
        "topics": target.class_descriptions,
        "label_candidates": target.candidate_columns,
        "notes": provenance.notes,
        "files": provenance.files,
        "ids": data.ids.tolist(),
        "names": None if data.names is None else data.names.tolist(),
        **{
            name: _serialize_columns(name, table.items(), arrays)
            for name in TABLE_FIELDS
            if (table := getattr(data, name)) is not None
        },
        "edges": None if data.edges is None else _serialize_edges(data.edges, arrays),
        "reading": data.reading.to_json(),
        "source": provenance.source and provenance.source.get_non_default_values(),
    }
    return pack_arrays(arrays, json.dumps(metadata), "facts")


def deserialize_dataset(content: bytes) -> Dataset:
    """Decode `content` from `serialize_dataset`. Raises InputError if it is corrupt or in a newer format."""
    with wrap_parser_errors("the stored copy of the training data", "a dataset"):
        arrays, document = unpack_arrays(content, "facts")
        metadata = migration.migrate_dataset(json.loads(document))
        if metadata["version"] > FORMAT_VERSION:
            raise InputError("This data was stored by a newer graphlearn-tui. Upgrade to read it.")
        for name in ARRAY_FIELDS:
            if f"{name}.indptr" in arrays:
                arrays[name] = build_validated_csr(*(arrays[f"{name}.{component}"] for component in CSR_COMPONENTS))
        fields: dict[str, Any] = {name: arrays.get(name) for name in ARRAY_FIELDS}
        fields |= {name: tuple(metadata.get(name, ())) for name in TUPLE_FIELDS}
        fields |= {
            name: pd.DataFrame(_deserialize_columns(name, metadata[name], arrays))
            for name in TABLE_FIELDS
            if metadata.get(name)
        }
        return Dataset(
            name=metadata["name"],
            ids=pd.Index(metadata["ids"], dtype="str"),
            edges=_deserialize_edges(metadata["edges"], arrays) if metadata.get("edges") else None,
            names=None if metadata["names"] is None else pd.Index(metadata["names"], dtype="str"),
            target=Target(
                values=arrays.get("quantities", arrays.get("labels")),
                classes=tuple(metadata["classes"]),
                name=metadata["label"],
                class_descriptions=tuple(metadata.get("topics", ())),
                is_selected=arrays.get("chosen"),
                candidate_columns=tuple(metadata["label_candidates"]),
            ),
            provenance=Provenance(
                schema=Schema.from_json(metadata["reading"]),
                notes=tuple(metadata["notes"]),
                files=tuple(metadata["files"]),
                source=None if metadata["source"] is None else Source.from_values(metadata["source"]),
            ),
            **fields,
        )
