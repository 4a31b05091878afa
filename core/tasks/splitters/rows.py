"""Split the rows of a dataset with the splitter that the settings name."""

import numpy as np

from core.data.dataset import Dataset
from core.data.metadata import TRAIN
from core.data.split_columns import get_row_times
from core.errors import InputError
from core.settings.split_syntax import GROUP_SPLIT, MATCHED_SPLIT
from core.settings.training import Settings
from core.tasks.split_inference.covariate_shift import estimate_density_ratios
from core.tasks.split_inference.groups import build_groups
from core.tasks.splitters.base import GivenSplitter, KFoldSplitter, Splitter, StratifiedSplitter
from core.tasks.splitters.group import GroupSplitter
from core.tasks.splitters.matched import MatchedSplitter
from core.tasks.splitters.temporal import TimeSplitter


def compute_class_ranks(labels: np.ndarray, class_count: int, settings: Settings) -> np.ndarray:
    """Return each class's position in the order of random draws, according to `settings.class_order`.

    With "rows", classes are ordered by first occurrence, so renaming a class changes no draw.
    """
    if settings.class_order == "names":
        return np.arange(class_count)
    first_rows = np.full(class_count, len(labels))
    present_classes, rows = np.unique(labels[labels >= 0], return_index=True)
    first_rows[present_classes] = rows
    return np.argsort(np.argsort(first_rows, kind="stable"))


def compute_strata(data: Dataset, settings: Settings) -> np.ndarray:
    """Return the stratum of each row for stratified splitting, or -1 for an unlabelled row."""
    if data.target.is_numeric or data.target.is_multilabel:
        return np.where(data.target.is_labelled, 0, -1)
    return np.append(compute_class_ranks(data.target.values, len(data.classes), settings), -1)[data.target.values]


def _create_holdout_splitter(data: Dataset, settings: Settings, seed: int) -> Splitter:
    if data.splits is not None and settings.split in ("own", "each"):
        return GivenSplitter(data.splits[seed % len(data.splits)])
    fractions = settings.split_fractions
    if not (settings.splits_by_time or settings.split_method in (GROUP_SPLIT, MATCHED_SPLIT)):
        return StratifiedSplitter(fractions, seed)
    groups = build_groups(data, settings.split_group)
    if settings.splits_by_time:
        return TimeSplitter(get_row_times(data, settings.split_time), fractions, groups)
    if settings.split_method == MATCHED_SPLIT:
        groups = np.arange(len(data)) if groups is None else groups
        ratios = estimate_density_ratios(data, settings.split_group)
        return (
            GroupSplitter(groups, fractions, seed)
            if ratios is None
            else MatchedSplitter(groups, fractions, seed, ratios)
        )
    if groups is None:
        raise InputError(
            "split group found no groups and no duplicates. Name the column with split_group.", "split_group"
        )
    return GroupSplitter(groups, fractions, seed)


def create_splitter(data: Dataset, settings: Settings, seed: int) -> Splitter:
    """Return the splitter that `settings` name, for `seed`. In cross-validation all seeds share the test samples."""
    split_seed = settings.split_seed
    if split_seed is None:
        split_seed = settings.seed if settings.folds > 1 else seed
    splitter = _create_holdout_splitter(data, settings, split_seed)
    return KFoldSplitter(splitter, settings.folds, seed - settings.seed, split_seed) if settings.folds > 1 else splitter


def split_rows(data: Dataset, settings: Settings, seed: int) -> np.ndarray:
    """Return the int8 split assignment of the rows of `data` for `seed`."""
    target = data.target
    # Actively selected rows are a biased sample, so they train in every split and fold.
    is_selected = target.is_labelled & (False if target.is_selected is None else target.is_selected)
    strata = np.where(is_selected, -1, compute_strata(data, settings))
    split_assignment = create_splitter(data, settings, seed).assign_splits(strata)
    split_assignment[is_selected] = TRAIN
    if not (split_assignment == TRAIN).any():
        raise InputError("The split has no labelled training row. Give percentages instead, such as 60/20/20.", "split")
    return split_assignment
