"""Select the split of a dataset's rows that best imitates predicting its unlabelled rows, or new ones."""

import numpy as np

from core.data import split_columns
from core.data.dataset import Dataset
from core.data.metadata import TEST, TRAIN, SplitEvidence
from core.errors import InputError
from core.settings.split_syntax import DEFAULT_PERCENTAGES, GROUP_SPLIT, MATCHED_SPLIT, RANDOM_SPLIT, TIME_SPLIT
from core.settings.training import Settings
from core.tasks.split_inference import groups as grouping
from core.tasks.split_inference.covariate_shift import estimate_density_ratios, has_labelled_support
from core.tasks.split_inference.times import compute_late_fraction, list_time_columns
from core.tasks.splitters import split_rows

MIN_LABEL_COUNT = 30  # with fewer, no evidence is decisive
MAX_SPREAD_LATE_FRACTION = 0.5  # with more of the unlabelled rows late, they are not spread among the labelled
MIN_TEST_FRACTION = 0.05
MAX_UNSEEN_CLASS_FRACTION = 0.9
UNSUPPORTED_PERCENTAGES = "80/20/0"


def _can_split_by_time(data: Dataset, time_column: str | None, group_column: str | None) -> bool:
    """Return whether a time split leaves enough test rows, and the time does not simply separate the classes."""
    settings = Settings(split=TIME_SPLIT, split_time=time_column, split_group=group_column)
    try:
        split_assignment = split_rows(data, settings, 0)
    except InputError:
        return False
    if (split_assignment == TEST).sum() < MIN_TEST_FRACTION * data.summary.labelled:
        return False
    if data.target.is_numeric or data.target.is_multilabel:
        return True
    training_labels, test_labels = (data.target.values[split_assignment == index] for index in (TRAIN, TEST))
    counts = np.bincount(data.target.values[data.target.is_labelled])
    is_one_minor_class = np.ptp(test_labels) == 0 and counts[test_labels[0]] < 0.8 * counts.sum()
    unseen_fraction = 1 - np.isin(test_labels, training_labels).mean()
    return bool(np.ptp(training_labels) and not is_one_minor_class and unseen_fraction < MAX_UNSEEN_CLASS_FRACTION)


def _select_method(data: Dataset, time_column: str | None, group_column: str | None) -> tuple[str, bool]:
    """Return the split method, or "" for a plain stratified split, and whether it uses `group_column`."""
    has_edge_times = time_column is None and data.summary.timed
    if time_column or (has_edge_times and _can_split_by_time(data, None, None)):
        late_fraction = compute_late_fraction(data, split_columns.get_row_times(data, time_column))
        # A node's first edge is weak evidence of its time, so the unlabelled nodes must confirm it.
        if late_fraction > 0.9 if has_edge_times else not late_fraction <= MAX_SPREAD_LATE_FRACTION:
            if group_column is None or _can_split_by_time(data, time_column, group_column):
                return TIME_SPLIT, True
            # The same groups recur in every period. New rows will be of those groups too, unless the label is a
            # property of the group, or the unlabelled rows show otherwise.
            groups = split_columns.get_row_groups(data, group_column)
            is_label_constant = grouping.compute_intraclass_correlation(data, groups) > grouping.CONSTANT_CORRELATION
            if not (is_label_constant or grouping.compute_group_overlap(data, groups) < 0.5):
                return TIME_SPLIT, False
    if estimate_density_ratios(data, group_column) is not None:
        return MATCHED_SPLIT, True
    if group_column or grouping.get_duplicates(data) is not None:
        return GROUP_SPLIT, True
    return RANDOM_SPLIT if time_column else "", False


def infer_row_split(data: Dataset) -> SplitEvidence:
    """Return the default split of the rows of `data`, and the columns that a time or group split would use."""
    if data.summary.labelled - data.summary.chosen < MIN_LABEL_COUNT:
        return SplitEvidence(time_column=next(iter(list_time_columns(data)), None) if data.summary.labelled else None)
    time_column = next((name for name in list_time_columns(data) if _can_split_by_time(data, name, None)), None)
    group_column = grouping.find_group_column(data)
    if data.summary.own_splits or data.summary.chosen:
        return SplitEvidence(time_column=time_column, group_column=group_column)
    method, uses_groups = _select_method(data, time_column, group_column)
    split = method and f"{method} {DEFAULT_PERCENTAGES[method]}"
    if method == MATCHED_SPLIT:
        ratios = estimate_density_ratios(data, group_column)
        assert ratios is not None
        split = split if has_labelled_support(data, ratios) else f"{method} {UNSUPPORTED_PERCENTAGES}"
    return SplitEvidence(split, time_column, group_column, bool(group_column) and uses_groups and method == TIME_SPLIT)
