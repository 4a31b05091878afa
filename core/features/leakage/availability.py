"""Use the unlabelled rows to tell a leak from a good feature: a good feature is known before the label is."""

import numpy as np
from scipy import sparse

from core.features.leakage.dependence import compute_explained_variance
from core.features.leakage.sample import Sample, encode_one_hot

# Fewer unlabelled rows than these may be labelled rows whose label was lost, and are no evidence.
MIN_UNLABELLED_COUNT, MIN_UNLABELLED_FRACTION = 5, 0.01
MIN_FILL_RATIO = 0.8  # of the fraction of usable values among unlabelled rows to that among training rows
MIN_CLASS_RATIO = 0.2  # of a class's count among unlabelled rows to its expected count
MIN_EXPECTED_COUNT = 8  # a class that is expected less often may be absent by chance
MIN_ABSENCE_COUNT = 20  # unlabelled rows, before a feature is excluded only for being absent from them
MAX_ABSENT_RATIO = 0.1  # a feature is absent if it is filled in less than this fraction of the expected rows
MIN_MISSING_VARIANCE = 0.1  # the R² from which a feature that is missing in unlabelled rows inflates the score
MIN_CONSTANT_VARIANCE = 0.6  # the same for a constant one, which may be valid: the current year, say


def _count_unlabelled_rows(sample: Sample) -> int:
    return len(sample.rows) - sample.train_count if sample.unlabelled_fraction >= MIN_UNLABELLED_FRACTION else 0


def is_available(codes: np.ndarray, sample: Sample) -> bool:
    """Return whether the unlabelled rows have the values of the training rows, and so predict varied labels.

    `codes` has a category for each row of `sample`, or -1 for a missing value.
    """
    if _count_unlabelled_rows(sample) < MIN_UNLABELLED_COUNT:
        return False
    train_codes, new_codes = np.split(codes + 1, [sample.train_count])
    counts = np.bincount(train_codes, minlength=codes.max() + 2)
    train_fill = ((train_codes > 0) & (counts[train_codes] > 1)).mean()
    if ((new_codes > 0) & (counts[new_codes] > 0)).mean() < MIN_FILL_RATIO * train_fill:
        return False
    outcomes = np.arange(len(counts))
    if sample.target.is_multiclass:
        outcomes = (encode_one_hot(train_codes).T @ encode_one_hot(sample.target.values)).argmax(axis=1)
    new_outcomes = outcomes[new_codes[counts[new_codes] > 0]]
    expected = np.bincount(outcomes[train_codes]) * len(new_outcomes) / sample.train_count
    observed = np.bincount(new_outcomes, minlength=len(expected))
    is_underrepresented = (expected >= MIN_EXPECTED_COUNT) & (observed < MIN_CLASS_RATIO * expected)
    return int(np.count_nonzero(observed)) > 1 and not is_underrepresented.any()


def _is_absent(is_filled: np.ndarray, sample: Sample) -> bool:
    unlabelled_count = _count_unlabelled_rows(sample)
    expected_count = is_filled[: sample.train_count].mean() * unlabelled_count
    return bool(
        unlabelled_count >= MIN_ABSENCE_COUNT
        and expected_count >= MIN_EXPECTED_COUNT
        and is_filled[sample.train_count :].sum() < MAX_ABSENT_RATIO * expected_count
    )


def is_column_recorded_later(codes: np.ndarray, sample: Sample) -> bool:
    """Return whether `codes` predict the training labels, but are missing or constant in the unlabelled rows."""
    if not _count_unlabelled_rows(sample):
        return False
    placeholder = np.bincount(codes[sample.train_count :] + 1).argmax() - 1
    if not _is_absent(codes != placeholder, sample):
        return False
    variance = compute_explained_variance(encode_one_hot(codes[: sample.train_count] + 1), sample.outputs)
    return variance >= (MIN_MISSING_VARIANCE if placeholder < 0 else MIN_CONSTANT_VARIANCE)


def are_indicators_recorded_later(indicators: sparse.csr_array, sample: Sample) -> bool:
    """Return whether `indicators` (rows, terms) predict the training labels, but are empty in the unlabelled rows."""
    return (
        _is_absent(np.diff(indicators.indptr) > 0, sample)
        and compute_explained_variance(indicators[: sample.train_count], sample.outputs) >= MIN_MISSING_VARIANCE
    )
