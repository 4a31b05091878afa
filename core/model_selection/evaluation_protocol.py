"""The splits, folds and seeds on which `compare` ranks its candidates."""

import math
from typing import Any

from core.data.dataset import Dataset
from core.data.metadata import TRAIN, VALIDATION
from core.model_selection.sweeps import get_shared_split_settings
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.registry import TaskEntry

DEFAULT_SEED_COUNT, MAX_FOLD_COUNT = 3, 5
MIN_HOLDOUT_LABEL_COUNT = 2000  # with fewer labels, a single validation set is too small for model selection
MIN_BEST_EPOCH_LABEL_COUNT = 500  # with fewer labels, selecting an epoch overfits the validation rows
MIN_VALIDATION_ROW_COUNT, MIN_VALIDATION_ROWS_PER_CLASS = 150, 5  # for one validation set to rank candidates
SMALL_GRAPH_EDGE_COUNT = 2000
MIN_MULTITHREAD_SIZE = 4_000_000  # nodes plus edges; below this, one single-threaded trial per core is faster


def _has_given_split(data: Dataset, settings: Settings) -> bool:
    return data.splits is not None and settings.split in ("auto", "own", "each")


def _count_labels(data: Dataset, settings: Settings) -> tuple[int, float]:
    """Return the number of labels that may be held out, and the size of one validation set."""
    if data.splits is None or not _has_given_split(data, settings):
        label_count = data.summary.labelled - data.summary.chosen
        return label_count, label_count / MAX_FOLD_COUNT
    split_assignment = data.splits[settings.seed % len(data.splits)][data.target.is_labelled]
    validation_count = int((split_assignment == VALIDATION).sum())
    return int((split_assignment == TRAIN).sum()) + validation_count, validation_count


def _is_too_small(validation_count: float, data: Dataset) -> bool:
    return validation_count < max(MIN_VALIDATION_ROW_COUNT, MIN_VALIDATION_ROWS_PER_CLASS * len(data.classes))


def _choose_folds(data: Dataset, user_settings: Settings) -> dict[str, Any]:
    """Return the settings that cross-validate over all non-test rows, or none if one validation set suffices."""
    label_count, validation_count = _count_labels(data, user_settings)
    has_few_labels = label_count < MIN_HOLDOUT_LABEL_COUNT and not _has_given_split(data, user_settings)
    if user_settings.split == "each" or not (has_few_labels or _is_too_small(validation_count, data)):
        return {}
    fold_count = max(2, min(MAX_FOLD_COUNT, label_count // 4))
    if label_count >= MIN_BEST_EPOCH_LABEL_COUNT:
        return {"folds": fold_count, "seeds": fold_count}
    # Selecting the best of hundreds of epochs on few rows favours models with many epochs.
    last_epoch_settings = {} if user_settings.patience else {"weights": "last", "patience": 0, "epochs": 200}
    return {"folds": fold_count, "seeds": 2 * fold_count} | last_epoch_settings


def choose_evaluation_protocol(task: TaskEntry, data: Dataset, user_settings: Settings) -> dict[str, Any]:
    """Return the settings that all candidates for `task` share, before `user_settings` override them."""
    edge_count = data.summary.edges or 0
    shared_settings = (
        get_shared_split_settings(user_settings)
        | {"task": task.name}
        | ({} if user_settings.split == "each" else {"seeds": DEFAULT_SEED_COUNT})
    )
    if len(data) + edge_count < MIN_MULTITHREAD_SIZE:
        shared_settings["threads"] = 1
    if task.has_trait(Trait.PAIRS):
        return shared_settings | ({"split": "70/20/10"} if edge_count < SMALL_GRAPH_EDGE_COUNT else {})
    shared_settings |= _choose_folds(data, user_settings)
    if user_settings.folds > 1 and "seeds" in shared_settings:
        # Each seed trains one fold, so round up to a multiple of `folds`.
        shared_settings["seeds"] = math.ceil(int(shared_settings["seeds"]) / user_settings.folds) * user_settings.folds
    return shared_settings


def count_initial_seeds(data: Dataset, settings: Settings) -> int:
    """Return how many seeds of `settings` every candidate trains before the adaptive search drops any.

    If one fold has too few rows to rank on, that is all of them, so that every non-test row is scored out of fold.
    """
    has_small_folds = settings.folds > 1 and _is_too_small(_count_labels(data, settings)[0] / settings.folds, data)
    return settings.seeds if has_small_folds or settings.weights == "last" else 1
