"""Reduce a multi-label Scene and Frame to binary classification, which the plots for two classes can draw."""

from dataclasses import replace

import numpy as np

from core.data.metadata import UNLABELLED
from core.inspection.frames import Frame, Scene


def _to_binary_frame(frame: Frame, logits: np.ndarray) -> Frame:
    assert frame.threshold is not None
    offsets = [float(np.log(frame.threshold / (1 - frame.threshold))), 0.0]
    return replace(frame, outputs=logits.reshape(-1, 1), offsets=offsets, threshold=None, label_counts=None)


def _to_binary_scene(scene: Scene, labels: np.ndarray, classes: list[str]) -> Scene:
    return replace(scene, classes=classes, labels=labels, positive=1, class_descriptions=None, indicators=None)


def select_label(scene: Scene, frame: Frame, label_index: int) -> tuple[Scene, Frame]:
    """Return the binary problem of whether each row has the label `label_index`."""
    assert scene.indicators is not None
    name, logits = scene.legend[label_index], frame.outputs.astype(np.float32)
    binary_frame = _to_binary_frame(frame, logits[:, label_index])
    if frame.grid is not None:
        binary_frame = replace(binary_frame, grid=frame.grid[..., label_index : label_index + 1])
    elif logits.shape[1] > 1:  # the second axis is the highest score of any other label
        other_logits = np.delete(logits, label_index, axis=1).max(axis=1)
        standardized = (other_logits - other_logits.mean()) / (other_logits.std() + 1e-12)
        binary_frame = replace(binary_frame, secondary_coordinates=standardized, secondary_name="best other label")
    return _to_binary_scene(scene, scene.indicators[:, label_index], [f"not {name}", name]), binary_frame


def pool_labels(scene: Scene, frame: Frame) -> tuple[Scene, Frame]:
    """Return the binary problem over all (row, label) pairs, which micro averages score.

    Only the labels, the split assignment and the outputs are per pair, so the result suits plots of scores alone.
    """
    assert scene.indicators is not None
    pooled_scene = _to_binary_scene(scene, scene.indicators.ravel(), ["absent", "all labels"])
    split_assignment = np.repeat(scene.split_assignment, len(scene.classes))
    return replace(pooled_scene, split_assignment=split_assignment), _to_binary_frame(frame, frame.outputs)


def find_errors(scene: Scene, frame: Frame) -> np.ndarray:
    """Return the mask of labelled rows whose predicted class, or most probable label, is not a true one."""
    if scene.indicators is None:
        return (scene.labels != UNLABELLED) & (scene.labels != frame.predicted)
    is_absent = np.take_along_axis(scene.indicators, frame.predicted[:, None], axis=1)[:, 0] == 0
    return is_absent & (scene.labels != UNLABELLED)
