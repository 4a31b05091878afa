"""Notes for the user on how the rows were split, why, and which setting changes that."""

from collections.abc import Iterator

import numpy as np

from core.data import split_columns
from core.data.dataset import Dataset
from core.data.metadata import SPLIT_NAMES, TEST, TRAIN, UNUSED, VALIDATION
from core.data.text_format import format_count
from core.settings.split_syntax import GROUP_SPLIT, MATCHED_SPLIT, RANDOM_SPLIT
from core.settings.training import Settings
from core.tasks.split_inference.default_split import MAX_SPREAD_LATE_FRACTION
from core.tasks.split_inference.groups import get_duplicates
from core.tasks.split_inference.times import compute_late_fraction, list_time_columns


def _iter_time_notes(data: Dataset, settings: Settings, split_assignment: np.ndarray) -> Iterator[str]:
    column_name = settings.split_time
    times = split_columns.get_row_times(data, column_name)
    periods = [
        f"{SPLIT_NAMES[index]} from {split_columns.format_time(data, column_name, times[is_in_split].min())}"
        for index in (VALIDATION, TEST)
        if (is_in_split := split_assignment == index).any()
    ]
    source = repr(column_name) if column_name else "each node's first edge"
    yield (
        f"Split by the time of {source} ({', '.join(periods)}), because a model is used on rows later than those it "
        "learnt from. Unlabelled and new rows are predicted after a refit on all labels. Set split_time to use "
        "another column, or split random to ignore time."
    )
    if data.edges is not None:
        yield "Each node's features use only the edges, nodes and labels up to its own time."
    if undated_count := int((np.isnan(times) & data.target.is_labelled & (split_assignment == UNUSED)).sum()):
        yield f"Only the refit uses the {format_count(undated_count, 'labelled row')} without a time."


def _iter_group_notes(data: Dataset, settings: Settings) -> Iterator[str]:
    if settings.split_group:
        yield (
            f"Rows with the same {settings.split_group!r} stay in one split, because a model could otherwise score by "
            "recognising them. Set split_group to use another column, or split random to ignore groups."
        )
    if (duplicates := get_duplicates(data)) is not None:
        yield (
            f"{format_count(len(data) - int(duplicates.max()) - 1, 'row')} duplicate others, exactly or nearly. Copies "
            "stay in one split, because a model could otherwise score by recognising them. Set split random to "
            "ignore that."
        )


def iter_split_notes(data: Dataset, settings: Settings, split_assignment: np.ndarray) -> Iterator[str]:
    """Yield the notes on `split_assignment`, which `settings` produced. A plain or given split has none."""
    if not (split_assignment > TRAIN).any():
        return
    if settings.splits_by_time:
        yield from _iter_time_notes(data, settings, split_assignment)
    elif settings.split_method == MATCHED_SPLIT and not settings.lacks_matched_test:
        yield (
            f"The test rows are {(split_assignment == TEST).sum():,} labelled rows drawn to resemble the unlabelled "
            "ones, because a score on other rows would not hold for those. Set split random to draw them uniformly."
        )
    elif settings.split_method == MATCHED_SPLIT:
        yield (
            "Almost no labelled row resembles the unlabelled ones, so there is no test score, and their confidence is "
            "withheld. The validation score holds only for rows like the labelled ones. Label some rows drawn at "
            "random, or set split random to score the labelled rows."
        )
    if settings.splits_by_time or settings.split_method in (GROUP_SPLIT, MATCHED_SPLIT):
        yield from _iter_group_notes(data, settings)
    if settings.split_method in (RANDOM_SPLIT, GROUP_SPLIT) and (names := list_time_columns(data)):
        is_spread = compute_late_fraction(data, split_columns.get_row_times(data, names[0])) <= MAX_SPREAD_LATE_FRACTION
        reason = ", because the unlabelled rows are spread among the labelled ones in time" if is_spread else ""
        yield f"Not split by {names[0]!r}{reason}. To score predictions for later rows, set split time."
