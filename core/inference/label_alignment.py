"""Align the labels of new data with those of a model's training data."""

from dataclasses import replace

import numpy as np

from core.data.dataset import Dataset
from core.data.key_matching import match_keys


def _locate_training_rows(data: Dataset, training_data: Dataset) -> np.ndarray:
    """Return the index in `training_data` of each row of `data`, or -1. Sides that share ids are matched separately."""
    if data.sides is None or training_data.sides is None or (data.ids.is_unique and training_data.ids.is_unique):
        return match_keys(data.ids, training_data.ids).indices
    indices = np.full(len(data), -1)
    for side in (0, 1):
        is_on_side, training_rows = data.sides == side, np.flatnonzero(training_data.sides == side)
        match = match_keys(data.ids[is_on_side], training_data.ids[training_rows])
        indices[is_on_side] = np.append(training_rows, -1)[match.indices]
    return indices


def merge_training_labels(data: Dataset, training_data: Dataset) -> tuple[Dataset, np.ndarray]:
    """Restrict `data` to the classes of `training_data`, and fill its missing labels from there by id.

    Also returns each row's index in `training_data`, or -1 if it is absent.
    """
    training_indices = _locate_training_rows(data, training_data)
    target, training_target = data.target.align_to(training_data.target), training_data.target
    values = np.where(data.target.is_labelled, target.values.T, training_target.take_values(training_indices).T).T
    return data.replace_target(replace(target, values=values)), training_indices
