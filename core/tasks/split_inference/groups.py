"""Find the column that identifies groups of dependent rows, and build the groups of a split."""

import numpy as np
import pandas as pd

from core.data import split_columns
from core.data.dataset import Dataset
from core.data.name_matching import tokenize_name
from core.features.cache import get_cached
from core.tasks.split_inference.duplicates import find_duplicates, merge_groups

SUBJECT_WORDS = frozenset(
    """patient subject participant respondent person individual donor household hh family customer client user
    member student pupil employee speaker animal""".split()  # noqa: SIM905
)
KEY_WORDS = frozenset({"id", "uuid", "key", "number", "no", "nr", "num", "code", "ref", "name"})
COUNT_WORDS = frozenset({"n", "num", "number", "count", "total"})
MIN_SUBJECT_COUNT, MIN_GROUP_COUNT = 5, 20
MAX_GROUP_FRACTION = 0.3
MIN_REPEAT_FRACTION = 0.02
DEPENDENT_CORRELATION, CONSTANT_CORRELATION = 0.1, 0.9  # intraclass correlations of the label
MAX_CONSTANT_GROUP_SIZE = 20  # mean size; larger categories that determine the label are features


def get_duplicates(data: Dataset) -> np.ndarray | None:
    """Return the cached result of `find_duplicates`."""
    return get_cached(data, "duplicates", lambda: find_duplicates(data))


def build_groups(data: Dataset, column_name: str | None) -> np.ndarray | None:
    """Return a group index per row, shared by duplicates and by equal values of `column_name`; None if neither."""
    groupings = [] if column_name is None else [split_columns.get_row_groups(data, column_name)]
    groupings += [] if (duplicates := get_duplicates(data)) is None else [duplicates]
    return merge_groups(*groupings) if groupings else None


def compute_intraclass_correlation(data: Dataset, groups: np.ndarray) -> float:
    """Return how much more alike the labels within `groups` are than any two labels: 0 is no more, 1 is identical.

    Two standard errors are subtracted, so that chance agreement does not count.
    """
    rows = np.flatnonzero(data.target.is_labelled)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    values = data.target.values[rows].reshape(len(rows), -1)
    is_same_group = np.diff(groups[rows]) == 0

    def compute_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (np.abs(first - second) if data.target.is_numeric else first != second).sum(axis=1)

    within = compute_distances(values[:-1][is_same_group], values[1:][is_same_group])
    overall = compute_distances(values, np.random.default_rng(0).permutation(values)).mean()
    if not len(within) or not overall:
        return 0.0
    return float(1 - (within.mean() + 2 * within.std() / np.sqrt(len(within))) / overall)


def compute_group_overlap(data: Dataset, groups: np.ndarray) -> float:
    """Return the fraction of the unlabelled rows whose group has a labelled row; NaN if all rows are labelled."""
    is_unlabelled = split_columns.mask_rows_to_predict(data)
    has_labelled_group = np.isin(groups[is_unlabelled], groups[data.target.is_labelled])
    return float(has_labelled_group.mean()) if len(has_labelled_group) else np.nan


def _is_subject_name(name: str) -> bool:
    """Return whether `name` is such as patient, household_no or PatientID, but not customer_type."""
    words = tokenize_name(name)
    words = words[:-1] if KEY_WORDS.intersection(words[-1:]) else words[1:] if words[:1] == ("id",) else words
    return bool(words) and (words[-1] in SUBJECT_WORDS or words[-1].removesuffix("id") in SUBJECT_WORDS)


def _is_group_column(data: Dataset, name: str, column: pd.Series) -> bool:
    is_feature = data.table is not None and name in data.table
    is_numeric_key = column.dtype.kind == "f" and (
        not is_feature or (_is_subject_name(name) and tokenize_name(name)[0] not in COUNT_WORDS)
    )
    if not (column.dtype == "category" or (is_numeric_key and (column.dropna() % 1 == 0).all())):
        return False
    groups = split_columns.get_row_groups(data, name)
    sizes = np.bincount(groups[data.target.is_labelled])
    row_count, group_count = int(sizes.sum()), int(np.count_nonzero(sizes))
    if group_count > (1 - MIN_REPEAT_FRACTION) * row_count or sizes.max() > MAX_GROUP_FRACTION * row_count:
        return False
    if _is_subject_name(name):
        return group_count >= (MIN_GROUP_COUNT if is_feature and is_numeric_key else MIN_SUBJECT_COUNT)
    overlap = compute_group_overlap(data, groups)
    are_groups_new = overlap < 0.5
    if overlap >= 0.5 or group_count < (MIN_SUBJECT_COUNT if are_groups_new else MIN_GROUP_COUNT):
        return False
    correlation = compute_intraclass_correlation(data, groups)
    if is_feature and not are_groups_new:
        return correlation > CONSTANT_CORRELATION and row_count <= MAX_CONSTANT_GROUP_SIZE * group_count
    return correlation > DEPENDENT_CORRELATION


def find_group_column(data: Dataset) -> str | None:
    """Return the column whose rows must stay in one split, or None. Of several, return that with fewest groups.

    It names a subject such as a patient, or else its groups have similar labels and new rows are not known to
    belong to them.
    """
    names = [name for name, column in split_columns.get_columns(data).items() if _is_group_column(data, name, column)]
    return min(
        names,
        key=lambda name: (not _is_subject_name(name), split_columns.get_row_groups(data, name).max()),
        default=None,
    )
