"""Splits and labels among named arrays, as PyG graphs, numpy archives and MATLAB files store them."""

from typing import Any

import numpy as np
from scipy import sparse

from core.data.metadata import SPLIT_NAMES
from core.errors import InputError
from core.io.labels import MASK_PREFIXES, parse_split_masks
from core.io.readers.accounting import pop_first
from core.io.schema_builder import SchemaBuilder

MASK_PATTERNS = ("{}_masks", "{}_mask")
INDEX_PATTERNS = ("{}_idx", "{}_index", "{}_indices", "{}_ids", "idx_{}")


def pop_splits(arrays: dict[str, Any], node_count: int, schema_builder: SchemaBuilder) -> np.ndarray | None:
    """Remove the split masks or node indices from `arrays`, and return an assignment of shape (splits, node_count).

    Returns None, and removes nothing, if there is no training split.
    """
    remaining_arrays, masks = dict(arrays), []
    for split_name, prefixes in zip(SPLIT_NAMES, MASK_PREFIXES, strict=False):
        mask_names, index_names = (
            [name for prefix in prefixes for pattern in patterns if (name := pattern.format(prefix)) in arrays]
            for patterns in (MASK_PATTERNS, INDEX_PATTERNS)
        )
        mask = pop_first(remaining_arrays, *mask_names)
        if mask is None and index_names and schema_builder.is_part_enabled("split_indices"):
            mask = _convert_indices_to_mask(split_name, np.asarray(remaining_arrays.pop(index_names[0])), node_count)
        masks.append(mask)
    if masks[0] is None:
        return None
    for name in arrays.keys() - remaining_arrays.keys():
        del arrays[name]
    return parse_split_masks(masks, node_count)


def _convert_indices_to_mask(split_name: str, indices: np.ndarray, node_count: int) -> np.ndarray:
    """Convert `indices` of shape (nodes,) or (splits, nodes) to a mask of shape (splits, node_count)."""
    if indices.dtype == bool:
        return indices
    if not np.isin(indices, np.arange(node_count)).all():
        raise InputError(f"The {split_name} indices must be node numbers from 0 to {node_count - 1}.")
    indices = np.atleast_2d(indices.squeeze()).astype(np.int64)
    mask = np.zeros((len(indices), node_count), bool)
    np.put_along_axis(mask, indices, True, axis=1)
    return mask


def to_dense_labels(labels: Any) -> Any:
    """Return `labels` as a dense array if they are a sparse indicator matrix, and otherwise unchanged."""
    return labels.toarray() if sparse.issparse(labels) else labels


def describe_shapes(arrays: dict[str, Any]) -> dict[str, str]:
    """Return the reason that each of the remaining `arrays` is unused, for `report_unused`."""
    return {
        name: f"no role for this name and the shape {value.shape}" if getattr(value, "ndim", 0) else "not an array"
        for name, value in arrays.items()
    }
