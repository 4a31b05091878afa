"""The rows on which a sampled run is evaluated each epoch. Evaluating all could take longer than training."""

import numpy as np

from core.data.metadata import SPLIT_NAMES, UNUSED
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.levels.base import Problem
from core.tasks.registry import get_task

MAX_ROW_COUNTS = {"train": 5_000, "validation": 20_000, "test": 5_000}  # only validation affects model selection
RARE_CLASS_FRACTION = 0.02  # a rarer class raises the limits proportionally


def subsample_evaluation_rows(problem: Problem, settings: Settings) -> np.ndarray:
    """Return the split assignment of `problem`, with each large split reduced to a fixed random sample."""
    min_class_fraction = problem.objective.prior.min() if get_task(settings).has_trait(Trait.CLASSES) else 1
    split_assignment, rng = problem.split_assignment.copy(), np.random.default_rng(0)
    for split_index, name in enumerate(SPLIT_NAMES):
        max_row_count = int(MAX_ROW_COUNTS[name] * max(1, RARE_CLASS_FRACTION / min_class_fraction))
        split_assignment[rng.permutation(np.flatnonzero(split_assignment == split_index))[max_row_count:]] = UNUSED
    return split_assignment
