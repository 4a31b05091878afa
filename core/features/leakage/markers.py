"""Search a set of indicators (terms, list items, 0/1 columns) for markers: those that spell out the label."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from core.features.leakage import dependence
from core.features.leakage.dependence import MAX_ERROR_FRACTION, SEARCH_SIGNIFICANCE
from core.features.leakage.sample import Sample, encode_one_hot

# Markers per class. Topical text has many class-specific terms; a one-hot set may encode a finer category.
MAX_TERM_MARKER_COUNT, MAX_ONE_HOT_MARKER_COUNT = 3, 16
MAX_CANDIDATE_COUNT = 2000  # the pure indicators with the most rows
MAX_OVERLAP_FRACTION = 0.05  # markers are mutually exclusive, like the columns of a one-hot encoding
CHANCE_PURITY = 0.05  # expected number of indicators that are pure by chance
BIN_COUNT = 10  # takes the role of the class count for a continuous target


@dataclass(frozen=True)
class Markers:
    """Indicators that together determine the label."""

    indices: np.ndarray  # the markers, and the pure indicators that accompany them
    codes: np.ndarray  # for each row of the sample, a category that says which marker it has, or that it has none


def _find_pure_indicators(train: sparse.csc_array, sample: Sample) -> np.ndarray:
    """Return the indicators whose rows have one class, or form an interval of the target, by descending row count."""
    supports = np.diff(train.indptr)
    if sample.labels is None:
        ranks, starts = sample.ranks[train.indices], train.indptr[:-1]
        purities = supports / (np.maximum.reduceat(ranks, starts) - np.minimum.reduceat(ranks, starts) + 1)
        priors = supports / sample.train_count
    else:
        class_counts = sparse.csr_array(train.T @ encode_one_hot(sample.labels))
        purities = class_counts.max(axis=1).toarray() / supports
        candidates, priors = np.flatnonzero(purities >= 1 - MAX_ERROR_FRACTION), np.ones(len(supports))
        if len(candidates):
            classes = class_counts[candidates].argmax(axis=1)
            priors[candidates] = np.bincount(sample.labels)[classes] / sample.train_count
    is_pure = (purities >= 1 - MAX_ERROR_FRACTION) & (priors**supports * len(supports) < CHANCE_PURITY)
    indices = np.flatnonzero(is_pure)
    return indices[np.argsort(-supports[indices], kind="stable")][:MAX_CANDIDATE_COUNT]


def _assign_markers(indicators: sparse.csc_array, train_count: int, max_count: int) -> np.ndarray:
    """Greedily select up to `max_count` exclusive `indicators`. Returns each row's marker number, or -1."""
    codes, marker_count = np.full(indicators.shape[0], -1), 0
    for rows in np.split(indicators.indices, indicators.indptr[1:-1]):
        if marker_count < max_count and (codes[rows[rows < train_count]] >= 0).mean() <= MAX_OVERLAP_FRACTION:
            codes[rows[codes[rows] < 0]] = marker_count
            marker_count += 1
    return codes


def _find_label_copies(indicators: sparse.csc_array, sample: Sample) -> Markers | None:
    """Find indicators that equal single labels. They must cover half of the labels: a rare one may match a term."""
    train, labels = indicators[: sample.train_count], sparse.csc_array(sample.target.values, dtype=np.float64)
    shared, label_counts = (train.T @ labels).tocoo(), labels.sum(axis=0)
    mismatch_counts = np.diff(train.indptr)[shared.row] + label_counts[shared.col] - 2 * shared.data
    minority_counts = np.minimum(label_counts, sample.train_count - label_counts)[shared.col]
    is_copy = (mismatch_counts <= MAX_ERROR_FRACTION * minority_counts) & (
        0.5**minority_counts < SEARCH_SIGNIFICANCE**0.5
    )
    if not is_copy.any() or label_counts[np.unique(shared.col[is_copy])].sum() < label_counts.sum() / 2:
        return None
    most_frequent = shared.row[is_copy][minority_counts[is_copy].argmax()]
    return Markers(np.unique(shared.row[is_copy]), indicators[:, [most_frequent]].toarray()[:, 0].astype(np.int64))


def _find_class_markers(indicators: sparse.csc_array, sample: Sample, max_per_class: int) -> Markers | None:
    train_count = sample.train_count
    if not len(pure_indices := _find_pure_indicators(indicators[:train_count], sample)):
        return None
    pure = indicators[:, pure_indices]
    codes = _assign_markers(pure, train_count, max_per_class * (sample.class_count or BIN_COUNT))
    train_codes = codes[:train_count]
    is_marked = train_codes >= 0
    if sample.labels is None:
        is_determined = dependence.is_binned_target(train_codes + 1, sample.target.values)
    else:
        is_determined = dependence.is_label_determined(train_codes + 1, sample.labels)
        # Markers on most rows count too, unless the other rows have pure terms as well, as topical text does.
        if not is_determined and 0.5 < is_marked.mean() < 1:
            is_topical = (pure[:train_count].sum(axis=1)[~is_marked] > 0).mean() > 0.25
            is_determined = not is_topical and dependence.is_label_determined(train_codes, sample.labels)
    # Where each training row has a marker, a row without one has a missing value.
    return Markers(pure_indices, codes if is_marked.mean() > 0.98 else codes + 1) if is_determined else None


def find_markers(indicators: sparse.csr_array, sample: Sample, max_per_class: int) -> Markers | None:
    """Find up to `max_per_class` markers per class in the 0/1 matrix `indicators` (rows of `sample`, features)."""
    supports = indicators[: sample.train_count].sum(axis=0)
    if not len(indices := np.flatnonzero((supports > 1) & (supports < sample.train_count))):
        return None
    candidates = sparse.csc_array(indicators[:, indices])
    markers = _find_label_copies(candidates, sample) if sample.target.is_multilabel else None
    markers = markers or _find_class_markers(candidates, sample, max_per_class)
    return markers and Markers(indices[markers.indices], markers.codes)
