"""Validate matrices from files and scripts, and convert them to the format that a Dataset holds."""

from typing import Any

import numpy as np
from scipy import sparse

from core.data import limits
from core.data.dataset import MIN_SPARSE_FEATURE_COUNT, Matrix
from core.errors import InputError

MAX_FLOAT32 = float(np.finfo(np.float32).max)


def to_feature_matrix(values: Any, description: str = "The feature matrix") -> Matrix:
    """Convert `values` to a float32 (rows, features) matrix, sparse if it has many columns and is mostly zeros."""
    if not sparse.issparse(values):
        values = np.asarray(values)
        values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            f"{description} must hold numbers, a row per node; it is {values.dtype} of shape {values.shape}."
        )
    row_count, column_count = values.shape
    limits.check_count(column_count, limits.MAX_FEATURE_COUNT, "features")
    if not sparse.issparse(values):
        limits.check_bytes(4 * row_count * column_count, f"{description}, dense and {row_count:,} by {column_count:,},")
    with np.errstate(over="ignore"):
        if sparse.issparse(values) or (
            column_count >= MIN_SPARSE_FEATURE_COUNT and np.count_nonzero(values) < 0.1 * values.size
        ):
            matrix = sparse.csr_array(values.astype(np.float32))
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        else:
            matrix = np.array(values, dtype=np.float32, order="C")
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        raise InputError(
            f"{description} holds NaN or infinite values. Fill them in, or give a table, which is imputed."
        )
    return matrix


def build_validated_csr(data: Any, indices: Any, indptr: Any, shape: Any) -> sparse.csr_array:
    """Build a matrix from CSR arrays read from a file. Validated, since SciPy reads out of bounds on a bad index."""
    matrix = sparse.csr_array((data, indices, indptr), shape=tuple(map(int, shape)))
    matrix.check_format(full_check=True)
    return matrix
