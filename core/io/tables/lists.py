"""Parse cells with several values: a vector such as 0.5,1,0, or a list of items such as 12,305 or jazz;pop."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from core.io.tables.cells import FLOAT_PATTERN, Cells, is_rare

_ITEMS_PATTERN = rf"{FLOAT_PATTERN}(?:(?:\s*[,;|]\s*|\s+){FLOAT_PATTERN})*"
NUMBER_LIST_PATTERN = rf"{_ITEMS_PATTERN}|(?:array\()?[\[({{]\s*(?:{_ITEMS_PATTERN})?,?\s*[\])}}]\)?"


def split_items(column: Cells) -> tuple[Cells, np.ndarray]:
    """Split every cell of `column`. Returns the items and the row index of each."""
    separator = r"[,;|\s]+" if column.sample.compute_match_fraction(NUMBER_LIST_PATTERN) > 0.5 else r"[,;|]"
    unbracketed = pc.replace_substring_regex(column.text.fill_null(""), r"^(array\()?[\[({]|[\])}]\)?$", "")
    lists = pc.split_pattern_regex(unbracketed, separator).combine_chunks()
    item_cells, row_indices = pc.utf8_trim(lists.flatten(), " '\""), pc.list_parent_indices(lists).to_numpy()
    is_non_empty = pc.not_equal(item_cells, "")
    return Cells(pa.chunked_array([item_cells.filter(is_non_empty)])), row_indices[is_non_empty.to_numpy(False)]


def parse_vectors(column: Cells) -> tuple[np.ndarray, np.ndarray] | None:
    """Return a (rows, length) matrix with NaN rows for missing and invalid cells, and a mask of the invalid cells.

    A cell is invalid unless it holds the most frequent count of numbers. Returns None if that is not rare.
    """
    item_cells, row_indices = split_items(column)
    lengths = np.bincount(row_indices, minlength=len(column))
    length = np.bincount(lengths[lengths > 0], minlength=1).argmax()
    is_invalid = (lengths > 0) & (lengths != length)
    if item_cells.float_values is None:
        is_invalid[row_indices[~item_cells.match_pattern(f"{FLOAT_PATTERN}|(?i:nan)")]] = True
    if not length or not is_rare(is_invalid.sum(), np.count_nonzero(lengths)):
        return None
    if is_invalid.any():
        item_cells = Cells(item_cells.values.filter(~is_invalid[row_indices]))
    assert item_cells.float_values is not None
    matrix = np.full((len(column), length), np.nan)
    matrix[(lengths > 0) & ~is_invalid] = item_cells.float_values.reshape(-1, length)
    return matrix, is_invalid


def encode_multi_hot(column: Cells) -> tuple[sparse.csr_array, list[str]]:
    """Return the sparse (rows, items) multi-hot matrix of `column`, and the item names."""
    item_cells, row_indices = split_items(column)
    codes, item_names = pd.factorize(item_cells.to_series(), sort=True)
    matrix = sparse.csr_array((np.ones(len(row_indices), bool), (row_indices, codes)), (len(column), len(item_names)))
    return matrix.astype(np.float32), item_names.tolist()


def is_index_matrix(matrix: np.ndarray) -> bool:
    """Return whether the rows of `matrix` are index lists: non-negative integers that rarely repeat within a row."""
    has_duplicates = (np.diff(np.sort(matrix), axis=1) == 0).any(axis=1)
    return bool(((matrix >= 0) & (matrix == matrix.round())).all() and has_duplicates.mean() <= 0.5)
