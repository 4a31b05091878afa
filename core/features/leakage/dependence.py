"""Statistical tests of whether a feature determines the label. Every argument holds training rows only."""

import numpy as np
import pandas as pd
from scipy import sparse

MAX_ERROR_FRACTION = 0.02  # of the errors of predicting the most frequent class
COLUMN_SIGNIFICANCE = 0.05  # for the values of a table column, which are tested once
SEARCH_SIGNIFICANCE = 1e-4  # for codes that were derived or selected, where there are many alternatives
MIN_DISTINCT_VALUE_COUNT = 8  # fewer distinct numbers can be linear or monotonic by chance
MAX_BIN_GAP = 8  # between two adjacent bins, in mean distances between the target values within a bin


def is_label_determined(codes: np.ndarray, labels: np.ndarray, significance: float = SEARCH_SIGNIFICANCE) -> bool:
    """Return whether `codes` determine the class indices `labels`. A finer category counts.

    The code -1 is a missing value. It counts as a category, or is ignored if it is in under half of the rows.
    """
    is_present = codes >= 0
    return _is_function_of(codes + 1, labels, significance) or (
        0.5 < float(is_present.mean()) < 1 and _is_function_of(codes[is_present], labels[is_present], significance)
    )


def _is_function_of(codes: np.ndarray, labels: np.ndarray, significance: float) -> bool:
    is_repeated = np.bincount(codes)[codes] > 1  # a value that occurs once is consistent with any label
    if is_repeated.mean() < 0.5:
        return False
    codes, labels, class_count = codes[is_repeated], labels[is_repeated], labels.max() + 1
    pairs, counts = np.unique(codes * class_count + labels, return_counts=True)
    majority_counts = np.maximum.reduceat(counts, np.flatnonzero(np.diff(pairs // class_count, prepend=-1)))
    class_fractions = np.bincount(labels) / len(labels)
    chance_probability = float(class_fractions @ class_fractions) ** (len(labels) - len(majority_counts))
    error_fraction = 1 - majority_counts.sum() / len(labels)
    return bool(
        error_fraction <= MAX_ERROR_FRACTION * (1 - class_fractions.max()) and chance_probability < significance
    )


def find_copied_indicator(is_set: np.ndarray, indicators: np.ndarray, significance: float) -> int | None:
    """Return the column of `indicators` (rows, labels) that the mask `is_set` or its complement copies, or None."""
    mismatch_counts = (indicators != is_set[:, None]).sum(axis=0)
    label_index = int(np.minimum(mismatch_counts, len(is_set) - mismatch_counts).argmin())
    is_copy = _is_function_of(is_set.astype(np.int64), indicators[:, label_index].astype(np.int64), significance)
    return label_index if is_copy else None


def is_binned_target(codes: np.ndarray, target_values: np.ndarray) -> bool:
    """Return whether `codes` are adjacent, disjoint intervals of `target_values`; -1 is a missing value.

    A category whose groups lie far apart is a valid feature: unlike bins, it leaves gaps between them.
    """
    groups = pd.Series(target_values[codes >= 0]).groupby(codes[codes >= 0])
    bins = groups.agg(["min", "max", "nunique"]).sort_values("min")
    if len(bins) < 2 or bins["nunique"].sum() < max(30, 2 * len(bins)) or bins["nunique"].nlargest(2).min() < 4:
        return False
    lows, highs, counts = bins.to_numpy(np.float64).T
    gaps, spacings = lows[1:] - highs[:-1], (highs - lows) / np.maximum(counts - 1, 1)
    is_adjacent = gaps <= MAX_BIN_GAP * np.maximum(spacings[1:], spacings[:-1])
    return bool((gaps >= 0).all() and is_adjacent.mean() > 0.75)


def is_monotonic_in_target(column: np.ndarray, target_values: np.ndarray) -> bool:
    """Return whether `column` is a strictly or weakly monotonic function of `target_values`, such as their rank."""
    is_present = ~np.isnan(column)
    distinct_values, first_indices = np.unique(target_values[is_present], return_index=True)
    steps = np.diff(column[is_present][first_indices])
    is_monotonic = (steps >= 0).all() or (steps <= 0).all()
    return bool(is_monotonic and np.count_nonzero(steps) >= max(30, len(distinct_values) / 10))


def compute_explained_variance(indicators: sparse.csr_array, targets: np.ndarray) -> float:
    """Return the leave-one-out R² of predicting `targets` (rows, outputs) by their means in each of `indicators`."""
    centered = targets - targets.mean(axis=0)
    weights = 1 / indicators.sum(axis=0).clip(1)
    predictions = indicators @ (weights[:, None] * (indicators.T @ centered))
    predictions -= (indicators @ weights)[:, None] * centered
    predictions -= predictions.mean(axis=0)
    covariance = (predictions * centered).sum()
    return float(covariance**2 / (np.square(predictions).sum() * np.square(centered).sum())) if covariance > 0 else 0.0


def is_rescaled_target(column: np.ndarray, target_values: np.ndarray) -> bool:
    """Return whether `column` and `target_values` are linearly related, on linear or log scales, up to rounding.

    A column that is only strongly correlated with the target is a valid feature.
    """
    is_present = ~np.isnan(column)
    column, target_values = column[is_present], target_values[is_present]
    if min(len(np.unique(column)), len(np.unique(target_values))) < MIN_DISTINCT_VALUE_COUNT:
        return False
    pairs = [(x, y) for x in _compute_scale_variants(column) for y in _compute_scale_variants(target_values)]
    return any(_is_linear_within_error(*x, *y) for x, y in pairs)


def _compute_scale_variants(values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return `values` and, if defined, their logarithms, each paired with its rounding error."""
    steps = (10.0**power for power in range(9, -10, -1))
    step = next((step for step in steps if _is_multiple_of(values, step)), 0.0)
    error = step / 2 + 1e-6 * np.abs(values)
    shifted = values + (values.min() == 0)  # counts that start at 0 use log(1 + x)
    return [(values, error), *([(np.log(shifted), error / shifted)] if shifted.min() > 0 else [])]


def _is_multiple_of(values: np.ndarray, step: float) -> bool:
    return step <= np.ptp(values) and bool(np.abs(values / step - np.round(values / step)).max() < 1e-4)


def _is_linear_within_error(x: np.ndarray, x_error: np.ndarray, y: np.ndarray, y_error: np.ndarray) -> bool:
    if abs(np.corrcoef(x, y)[0, 1]) < 0.99:
        return False
    error = y_error + y.std() / x.std() * x_error
    error = error + 0.1 * np.median(error)
    line = np.polynomial.Polynomial.fit(x, y, 1, w=1 / error)
    return bool((np.abs(y - line(x)) <= 1.5 * error).mean() >= 0.98)
