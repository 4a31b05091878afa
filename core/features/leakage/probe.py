"""The leakage probe. It reduces a feature to a category per row, and asks two questions of that.

Does it determine the training labels? Do the unlabelled rows have it too? A feature leaks if it determines the
labels and the unlabelled rows do not show it to be available, or if it predicts them and those rows lack it.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from core.data.name_matching import tokenize_name
from core.features.leakage import availability, dependence
from core.features.leakage.dependence import COLUMN_SIGNIFICANCE, SEARCH_SIGNIFICANCE
from core.features.leakage.leak import Reason
from core.features.leakage.markers import find_markers
from core.features.leakage.sample import Sample

QUANTILE_COUNT = 8
MAX_CODE_COUNT = 32  # a numeric column with more distinct values is binned by quantiles


def _to_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0).as_unit("s")) / pd.Timedelta(days=1)
    return column.to_numpy(np.float64)


def _encode_column(column: pd.Series, train_count: int) -> np.ndarray:
    """Return a code per row: the value's own, or that of its quantile in the training rows; -1 if it is missing."""
    codes, values = pd.factorize(column.array)
    if column.dtype.kind not in "fM" or len(values) <= MAX_CODE_COUNT or (codes[:train_count] < 0).all():
        return codes
    numbers = _to_numbers(column)
    edges = np.unique(np.nanquantile(numbers[:train_count], np.linspace(0, 1, QUANTILE_COUNT + 1)[1:-1]))
    return np.where(codes < 0, -1, np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, "right"))


def is_label_copy(column: pd.Series, sample: Sample, significance: float = COLUMN_SIGNIFICANCE) -> bool:
    """Return whether `column` is the label in other terms: a code, a finer category, or another unit.

    A numeric column that merely separates the classes, or is strongly correlated with the target, is no copy.
    """
    column, target = column.iloc[: sample.train_count], sample.target
    if target.is_numeric:
        return column.dtype.kind == "f" and dependence.is_rescaled_target(column.to_numpy(), target.values)
    codes, values = pd.factorize(column.array)
    is_category = column.dtype == "category"
    if target.is_multilabel and len(values) + (codes < 0).any() == 2:
        return dependence.find_copied_indicator(codes == 0, target.values, significance) is not None
    if not is_category and (target.is_multilabel or len(values) > sample.class_count):
        return False
    assert sample.labels is not None
    return dependence.is_label_determined(codes, sample.labels, significance)


def _encode_class_intervals(numbers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cut `numbers` into one interval per class, in the order of the classes' medians, each with the class's size."""
    train_numbers = pd.Series(numbers[: len(labels)])
    classes = train_numbers.groupby(labels).agg(["median", "count"]).dropna().sort_values("median")
    cuts = np.sort(train_numbers.dropna())[classes["count"].cumsum().to_numpy()[:-1] - 1]
    return np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers))


def _iter_determining_codes(column: pd.Series, sample: Sample, significance: float) -> Iterator[np.ndarray]:
    """Yield each encoding of `column` as a category that determines the training labels."""
    train_count, target, labels = sample.train_count, sample.target, sample.labels
    codes = pd.factorize(column.array)[0]
    train_codes = codes[:train_count]
    if (train_codes < 0).all():
        return
    is_category, is_mostly_filled = column.dtype == "category", (train_codes >= 0).mean() > 0.5
    if is_label_copy(column, sample, significance):
        yield _encode_column(column, train_count) if target.is_numeric else codes
    if target.is_numeric and is_mostly_filled and (is_category or train_codes.max() < MAX_CODE_COUNT):
        if dependence.is_binned_target(train_codes, target.values) or (
            labels is not None and dependence.is_label_determined(train_codes, labels)
        ):
            yield codes
    elif (
        target.is_numeric
        and is_mostly_filled
        and dependence.is_monotonic_in_target(_to_numbers(column)[:train_count], target.values)
    ):
        yield _encode_column(column, train_count)
    if labels is None:
        return

    # A placeholder is the missing value, or the value that one class has in place of a number or a date.
    placeholders = [-1] if (train_codes < 0).any() else []
    if not is_category and train_codes.max() > 2:
        placeholders.append(int(np.bincount(train_codes[train_codes >= 0]).argmax()))
    is_named_flag = train_codes.max() == 1 and _contains_class_name(str(column.name), target.classes)
    for placeholder in [*placeholders, *([0] if is_named_flag else [])]:
        is_placeholder = codes == placeholder
        if dependence.find_copied_indicator(is_placeholder[:train_count], sample.outputs, SEARCH_SIGNIFICANCE) is None:
            continue
        yield np.where(codes < 0, -1, is_placeholder)
    if column.dtype.kind == "M" and not target.is_multilabel:  # a date that separates the classes follows from them
        periods = _encode_class_intervals(_to_numbers(column), labels)
        if dependence.is_label_determined(periods[:train_count], labels):
            yield periods


def _contains_class_name(column_name: str, classes: tuple[str, ...]) -> bool:
    words = set(tokenize_name(column_name))
    return any(len(name) > 2 and set() < set(tokenize_name(name)) <= words for name in classes)


def probe_column(column: pd.Series, sample: Sample, significance: float = COLUMN_SIGNIFICANCE) -> Reason | None:
    """Return why `column`, of numbers, categories or dates for the rows of `sample`, leaks; None if it does not."""
    if not sample.train_count:
        return None
    if (codes := next(_iter_determining_codes(column, sample, significance), None)) is not None:
        return None if availability.is_available(codes, sample) else Reason.DETERMINES
    if len(sample.rows) > sample.train_count and availability.is_column_recorded_later(
        _encode_column(column, sample.train_count), sample
    ):
        return Reason.RECORDED_LATER
    return None


def find_leaking_indicators(indicators: sparse.csr_array, sample: Sample, max_per_class: int) -> np.ndarray:
    """Return the columns of the 0/1 matrix `indicators` that together leak, with up to `max_per_class` markers."""
    markers = find_markers(indicators, sample, max_per_class) if sample.train_count else None
    if markers is None or availability.is_available(markers.codes, sample):
        return np.empty(0, np.int64)
    return markers.indices


def probe_indicators(indicators: sparse.csr_array, sample: Sample, max_per_class: int) -> Reason | None:
    """Return why the one column whose terms or items are `indicators` leaks; None if it does not."""
    if len(find_leaking_indicators(indicators, sample, max_per_class)):
        return Reason.DETERMINES
    return Reason.RECORDED_LATER if availability.are_indicators_recorded_later(indicators, sample) else None
