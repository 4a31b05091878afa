"""Find the column that dates the rows, and where the unlabelled rows lie in time."""

import numpy as np
import pandas as pd

from core.data import split_columns
from core.data.dataset import Dataset
from core.data.name_matching import tokenize_name

TIME_WORDS = frozenset(
    {"time", "timestamp", "ts", "date", "datetime", "at", "year", "quarter", "month", "week", "day", "period", "step"}
)
# These dates are attributes of a row, and do not say when it was observed.
ATTRIBUTE_WORDS = frozenset(
    """birth birthday birthdate born dob death died expiry expires expiration due built founded established
    manufactured""".split()  # noqa: SIM905
)
# These dates follow a row's creation, so another date is preferred.
LATER_EVENT_WORDS = frozenset({"last", "latest", "updated", "modified", "closed", "end", "ended", "resolved"})
# Seconds and milliseconds since 1970, YYYYMMDD and YYYYMM.
EPOCH_RANGES = (split_columns.EPOCH_SECONDS, (3e11, 4.2e12), (19000101, 21001231), (190001, 210012))
MIN_TIME_COUNT, MIN_YEAR_COUNT = 3, 5
MIN_DATED_FRACTION = 0.8
MAX_TIE_FRACTION = 0.6
MIN_UNLABELLED_COUNT, MIN_UNLABELLED_FRACTION = 5, 0.01  # fewer are missing labels, not the rows to be predicted
LATE_QUANTILE = 0.8


def compute_late_fraction(data: Dataset, times: np.ndarray) -> float:
    """Return the fraction of the unlabelled rows after the LATE_QUANTILE of the labelled `times`; NaN if too few."""
    is_dated = ~np.isnan(times)
    unlabelled_times = times[split_columns.mask_rows_to_predict(data) & is_dated]
    if len(unlabelled_times) < max(MIN_UNLABELLED_COUNT, MIN_UNLABELLED_FRACTION * data.summary.labelled):
        return np.nan
    return float((unlabelled_times > np.quantile(times[data.target.is_labelled & is_dated], LATE_QUANTILE)).mean())


def _is_time_column(data: Dataset, name: str, column: pd.Series) -> bool:
    words, is_date = tokenize_name(name), column.dtype.kind == "M"
    has_time_name = column.dtype.kind == "f" and not TIME_WORDS.isdisjoint(words[-1:])
    if not (is_date or has_time_name) or not ATTRIBUTE_WORDS.isdisjoint(words):
        return False
    all_times = split_columns.get_row_times(data, name)
    times = all_times[data.target.is_labelled & ~np.isnan(all_times)]
    counts = np.unique(times, return_counts=True)[1]
    if len(times) < MIN_DATED_FRACTION * data.summary.labelled or len(counts) < MIN_TIME_COUNT:
        return False
    if counts.max() > MAX_TIE_FRACTION * len(times):
        return False
    if is_date:
        return True
    low, high = np.quantile(times, (0.02, 0.98))
    if any(start <= low and high <= end for start, end in EPOCH_RANGES):
        return True
    if words == ("year",) and 1900 <= low <= high <= 2100 and len(counts) >= MIN_YEAR_COUNT:
        return True
    # A plain number may be a duration or a day of the month, so it needs more evidence than its name.
    is_sorted = len(counts) >= MIN_YEAR_COUNT and (np.diff(times) < 0).mean() < 0.01 / MIN_YEAR_COUNT
    return bool(is_sorted or compute_late_fraction(data, all_times) > 0.9)


def list_time_columns(data: Dataset) -> list[str]:
    """Return the columns that may say when each row was observed, the most plausible first."""

    def get_sort_key(name: str) -> tuple[bool, ...]:
        words = tokenize_name(name)
        are_unlabelled_late = compute_late_fraction(data, split_columns.get_row_times(data, name)) > 0.9
        return not are_unlabelled_late, not LATER_EVENT_WORDS.isdisjoint(words), columns[name].dtype.kind != "M"

    columns = split_columns.get_columns(data)
    return sorted((name for name, column in columns.items() if _is_time_column(data, name, column)), key=get_sort_key)
