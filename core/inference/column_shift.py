"""Compare the values of one column in new data with its values in the training data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.data import name_matching
from core.data.text_format import format_list
from core.features.ks_distance import compute_ks_distance
from core.inspection.explanations.attributions import format_display_value
from core.settings.declarations import format_value

MIN_BATCH_ROW_COUNT = 10  # with fewer values, only each value's distance from the training range is tested
MAX_OUTLIER_FRACTION = 0.1  # of values that are further from the training range than its width
MAX_MAGNITUDE_RATIO = 30  # a value this many times closer to 0 than any training value is an outlier
TAIL_QUANTILES = 0.01, 0.99
MAX_MEDIAN_DISTANCE = 0.25  # beyond the TAIL_QUANTILES, as a fraction of the distance between them
MIN_REPORTED_DISTANCE = 0.25  # Kolmogorov-Smirnov distance, or difference between two fractions of rows
KS_CRITICAL_VALUE = 1.95  # at a significance level of 0.001
MIN_TIME_CORRELATION = 0.95
MAX_GROWTH_SPAN_COUNT = 10  # how far beyond its training range a time column may grow, in widths of that range
TIME_TOKENS = frozenset(
    {"year", "yr", "quarter", "month", "week", "day", "date", "time", "timestamp", "ts", "epoch", "period", "season"}
    | {"step", "tenure", "since", "cumulative", "lifetime", "created", "updated"}
)
CALENDAR_RANGES = (1900, 2100), (190001, 210012), (19000101, 21001231), (6e8, 4e9), (6e11, 4e12)


@dataclass(frozen=True)
class Shift:
    """How a column differs from its training values."""

    description: str
    is_severe: bool  # its values are far outside the training range


def _has_time_name(name: str) -> bool:
    return not TIME_TOKENS.isdisjoint(name_matching.tokenize_name(name))


def _is_time_like(name: str, training_values: pd.Series, dates: list[pd.Series]) -> bool:
    """Return whether a column measures time, by its name, calendar values or correlation with row order or `dates`."""
    values = training_values.dropna()
    is_calendar = (values % 1 == 0).all() and any(values.between(*bounds).all() for bounds in CALENDAR_RANGES)
    if _has_time_name(name) or is_calendar:
        return True
    ranks = training_values.rank()
    orders = [training_values.index.to_series(), *(column.rank() for column in dates if column.nunique() > 1)]
    return values.nunique() > 1 and any(abs(ranks.corr(order)) > MIN_TIME_CORRELATION for order in orders)


def _is_upward_trend(training_values: np.ndarray, values: np.ndarray) -> bool:
    """Return whether `values` continue `training_values` upwards. A change of unit would scale the spread too."""
    low, first_quartile, median, third_quartile, high = np.quantile(training_values, [0, 0.25, 0.5, 0.75, 1])
    new_first_quartile, new_median, new_third_quartile = np.quantile(values, [0.25, 0.5, 0.75])
    scaled_spread = (third_quartile - first_quartile) * new_median / median if median > 0 else 0
    is_rescaled = (
        new_median > 1.5 * median
        and abs(new_third_quartile - new_first_quartile - scaled_spread) < 0.25 * scaled_spread
    )
    return median < new_median <= max(high + MAX_GROWTH_SPAN_COUNT * (high - low), 1.5 * high) and not is_rescaled


def _find_outliers(training_values: np.ndarray, values: np.ndarray) -> np.ndarray:
    low, high = training_values.min(), training_values.max()
    is_outlier = (values > 2 * high - low) | (values < 2 * low - high)
    if low > 0 or high < 0:
        is_outlier |= (values != 0) & (np.abs(values) * MAX_MAGNITUDE_RATIO < np.abs(training_values).min())
    return is_outlier


def _has_distant_median(training_values: np.ndarray, values: np.ndarray) -> bool:
    """Return whether most non-zero `values` lie far beyond a tail of `training_values`. No unit affects a zero."""
    values, nonzero_values = values[values != 0], training_values[training_values != 0]
    if len(values) < MIN_BATCH_ROW_COUNT:
        return False
    low, high = np.quantile(nonzero_values, TAIL_QUANTILES)
    margin = MAX_MEDIAN_DISTANCE * ((high - low) or np.ptp(training_values))
    has_shrunk = 2 * np.median(np.abs(values)) < np.quantile(np.abs(nonzero_values), TAIL_QUANTILES[0])
    return bool(has_shrunk or not low - margin <= np.median(values) <= high + margin)


def _is_significant(distance: float, training_count: int, count: int) -> bool:
    return distance > max(MIN_REPORTED_DISTANCE, KS_CRITICAL_VALUE * np.sqrt(1 / training_count + 1 / count))


def _format_range(values: np.ndarray) -> str:
    low, median, high = (format_display_value(float(value)) for value in np.quantile(values, [0, 0.5, 1]))
    return low if low == high else f"{low} to {high}, median {median}"


def compare_numbers(name: str, training_column: pd.Series, column: pd.Series, dates: list[pd.Series]) -> Shift | None:
    """Return the shift of the numeric `column`, or None. `dates` are time columns aligned with `training_column`."""
    training_values, values = (item[np.isfinite(item)].to_numpy(np.float64) for item in (training_column, column))
    if not len(values) or not len(training_values) or not np.ptp(training_values):
        return None
    outlier_fraction = _find_outliers(training_values, values).mean()
    is_severe = outlier_fraction > MAX_OUTLIER_FRACTION or _has_distant_median(training_values, values)
    has_shifted = _is_significant(compute_ks_distance(training_values, values), len(training_values), len(values))
    if not (is_severe or has_shifted or outlier_fraction):
        return None
    if _is_upward_trend(training_values, values) and _is_time_like(name, training_column, dates):
        return None
    return Shift(f"{_format_range(values)}; in training {_format_range(training_values)}", is_severe)


def compare_categories(name: str, training_column: pd.Series, column: pd.Series) -> Shift | None:
    """Return the shift of the categorical `column`, or None. It is severe if most values are new categories."""
    training_counts, counts = (
        item.astype(object).value_counts().groupby(lambda value: format_value(value).casefold()).sum()
        for item in (training_column, column)
    )
    if training_counts.empty or counts.empty or _has_time_name(name):
        return None
    unseen_counts = counts[~counts.index.isin(training_counts.index)].sort_values(ascending=False)
    unseen_fraction = unseen_counts.sum() / counts.sum()
    # The Good-Turing estimate of the fraction of new categories without any shift.
    excess_fraction = unseen_fraction - (training_counts == 1).sum() / training_counts.sum()
    if excess_fraction <= MAX_OUTLIER_FRACTION:
        return None
    examples = format_list(unseen_counts.index.tolist())
    description = f"{unseen_fraction:.0%} of the values were not seen in training: {examples}"
    is_period = training_counts.index.str.match(r"(19|20)\d\d(\D|$)").all()  # such as 2024-07 or 2024Q3
    return None if is_period else Shift(description, excess_fraction > 0.5 and counts.sum() >= MIN_BATCH_ROW_COUNT)


def compare_missing_fractions(training_column: pd.Series, column: pd.Series) -> Shift | None:
    """Return a shift if far more of `column` is missing than of `training_column`, or None."""
    training_fraction, fraction = training_column.isna().mean(), column.isna().mean()
    if not _is_significant(fraction - training_fraction, len(training_column), len(column)):
        return None
    return Shift(f"{fraction:.0%} missing; in training {training_fraction:.0%}", False)
