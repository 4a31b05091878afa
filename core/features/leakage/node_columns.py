"""Apply the probe to the node features: table columns, text, one-hot sets, lists and the feature matrix."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.dataset import Dataset
from core.data.schema import NODES
from core.features.leakage import probe
from core.features.leakage.dependence import SEARCH_SIGNIFICANCE
from core.features.leakage.leak import Leak, Reason, get_input_name
from core.features.leakage.markers import MAX_ONE_HOT_MARKER_COUNT, MAX_TERM_MARKER_COUNT
from core.features.leakage.sample import MAX_WIDE_ROW_COUNT, Sample
from core.features.tokenization import normalize_text, tokenize_text

SCREENING_ROW_COUNT = 200
MAX_SCREENED_COLUMN_COUNT = 8  # columns of the feature matrix that are probed individually


def _encode_terms(texts: pd.Series) -> sparse.csr_array:
    terms = [list(dict.fromkeys(tokenize_text(text))) for text in normalize_text(texts)]
    codes, vocabulary = pd.factorize(np.fromiter(chain.from_iterable(terms), object))
    row_starts = np.cumsum([0, *map(len, terms)])
    return sparse.csr_array((np.ones(len(codes)), codes, row_starts), (len(terms), len(vocabulary)))


def _iter_one_hot_leaks(indicators: sparse.csr_array, sample: Sample, max_per_class: int) -> Iterator[int]:
    """Yield the leaking columns of `indicators`. Search again after each set, since there may be a second one."""
    indices = np.arange(indicators.shape[1])
    while len(leaking := probe.find_leaking_indicators(indicators[:, indices], sample, max_per_class)):
        yield from indices[leaking].tolist()
        indices = np.delete(indices, leaking)


def iter_table_leaks(table: pd.DataFrame, sample: Sample) -> Iterator[Leak]:
    """Yield the leaks among the columns of `table`, singly or as sets of two-valued columns."""
    flags, wide_sample = {}, sample.limit_training_rows(MAX_WIDE_ROW_COUNT)
    for name, column in table.iloc[sample.rows].items():
        if column.dtype == "str":
            terms = _encode_terms(table[name].iloc[wide_sample.rows])
            reason = probe.probe_indicators(terms, wide_sample, MAX_TERM_MARKER_COUNT)
        else:
            reason = probe.probe_column(column, sample)
            codes = pd.factorize(column.array)[0]
            counts = np.bincount(codes[: sample.train_count] + 1)
            if not reason and np.count_nonzero(counts) == 2:
                flags[str(name)] = codes + 1 == np.flatnonzero(counts)[counts[counts > 0].argmin()]
        if reason:
            yield Leak(str(name), reason)
    if len(flags) > 1:
        # Either value of a flag may be the marker.
        is_rarer_value = np.column_stack(list(flags.values()))
        indicators = sparse.csr_array(np.hstack([is_rarer_value, ~is_rarer_value]), dtype=np.float32)
        leaking = {index % len(flags) for index in _iter_one_hot_leaks(indicators, sample, MAX_ONE_HOT_MARKER_COUNT)}
        yield from (Leak(name, Reason.DETERMINES) for index, name in enumerate(flags) if index in leaking)


def _screen_matrix_columns(matrix: np.ndarray | sparse.csr_array, sample: Sample) -> np.ndarray:
    """Return the columns of `matrix` whose variance the target explains best on a few rows, as it would a copy's."""
    rows = np.linspace(0, sample.train_count - 1, min(SCREENING_ROW_COUNT, sample.train_count)).astype(np.int64)
    outputs = sample.outputs[rows] - sample.outputs[rows].mean(axis=0)
    outputs /= np.linalg.norm(outputs, axis=0).clip(1e-12)
    values = matrix[rows].astype(np.float64)
    variances = (values * values).sum(axis=0) - values.sum(axis=0) ** 2 / len(rows)
    scores = np.square(values.T @ outputs).sum(axis=1) / variances.clip(1e-9)
    indices = np.argsort(-scores, kind="stable")[:MAX_SCREENED_COLUMN_COUNT]
    return indices[scores[indices] > 0.25]


def iter_matrix_leaks(data: Dataset, sample: Sample) -> Iterator[Leak]:
    """Yield the leaks in `data.features`. A list or vector column is excluded as a whole."""
    assert data.features is not None
    sample = sample.limit_training_rows(MAX_WIDE_ROW_COUNT)
    matrix, width = data.features[sample.rows], data.features.shape[1]
    columns = {column.name: column for column in data.columns if column.part == NODES}
    indices_by_name = defaultdict(list)
    for index, feature_name in enumerate(data.feature_names or (f"x{index}" for index in range(width))):
        indices_by_name[get_input_name(feature_name, columns)].append(index)
    names = {
        index: name
        for name, indices in indices_by_name.items()
        if not (name in columns and columns[name].kept)
        for index in indices
    }
    if not names:
        return
    indices = np.array(sorted(names))
    matrix, reasons = matrix[:, indices] if len(indices) < width else matrix, {}
    for position in _screen_matrix_columns(matrix, sample):
        values = sparse.csr_array(matrix[:, [position]]).toarray()[:, 0].astype(np.float64)
        if reason := probe.probe_column(pd.Series(values), sample, SEARCH_SIGNIFICANCE):
            reasons[names[indices.item(position)]] = reason
    # Any entry of a sparse matrix marks a row; a dense column does so only if it is sometimes zero.
    is_set = matrix != 0
    positions = np.flatnonzero(is_set.sum(axis=0) < len(sample.rows))
    indicators, indices = sparse.csr_array(is_set[:, positions], dtype=np.float32), indices[positions]
    marker_count = MAX_TERM_MARKER_COUNT if sparse.issparse(matrix) else MAX_ONE_HOT_MARKER_COUNT
    for name in (name for name in indices_by_name if name in columns and columns[name].role == "list"):
        is_item = np.isin(indices, indices_by_name[name])
        if is_item.any() and (reason := probe.probe_indicators(indicators[:, is_item], sample, marker_count)):
            reasons[name] = reason
        indicators, indices = indicators[:, ~is_item], indices[~is_item]
    for position in _iter_one_hot_leaks(indicators, sample, marker_count):
        reasons[names[indices.item(position)]] = Reason.DETERMINES
    for name, reason in reasons.items():
        yield Leak(name, reason, matrix_indices=tuple(indices_by_name[name]))
