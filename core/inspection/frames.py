"""Plot data: one Scene per run, and one Frame per recorded epoch. Needs only numpy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.tasks.metrics import Metrics

GRID_SHAPE = (61, 91)  # rows (bottom to top) and columns of the grid on which an exact boundary is computed
TILE_STRIDE = 3  # a neuron's tile samples that grid with this stride


def format_class_names(classes: Sequence[str], topics: Sequence[str] | None) -> list[str]:
    """Return the display names of `classes`, each followed by its item of `class_descriptions` if given."""
    return (
        [f"{name} {topic}".rstrip() for name, topic in zip(classes, topics, strict=True)] if topics else list(classes)
    )


@dataclass(frozen=True)
class Scene:
    """The plotted rows: all of them, or a sample of `sample_count`. For link prediction a row is a node pair."""

    task: str
    sample_count: int
    classes: list[str]  # empty for regression
    ids: list[str]
    names: list[str] | None
    labels: np.ndarray  # indices into `classes`, or UNLABELLED
    split_assignment: np.ndarray  # TRAIN, VALIDATION, TEST or UNUSED
    probed_rows: np.ndarray  # the rows whose hidden activations are stored in a frame without a grid
    shape: list[int]  # the widths of the input, the hidden layers and the output
    notes: list[str]
    edges: np.ndarray | None = None  # (edges, 2) between the plotted rows; a sample includes a connected subgraph
    degrees: np.ndarray | None = None  # in the full graph
    # Set only for a row-wise model with two inputs, which has an exact decision boundary:
    points: np.ndarray | None = None  # (rows, 2) in the source columns' units
    extent: list[float] | None = None  # left, right, bottom, top: the outermost points of the grid
    axes: list[str] | None = None
    regression_target: np.ndarray | None = None  # regression targets; NaN where unlabelled
    label: str | None = None  # name of the label column
    positive: int | None = None  # index of the positive class
    class_descriptions: list[str] | None = None  # a description of each class
    indicators: np.ndarray | None = None  # multi-label: (rows, classes); `labels` then holds one label of each row

    @property
    def legend(self) -> list[str]:
        return format_class_names(self.classes, self.class_descriptions)

    @property
    def value_range(self) -> tuple[float, float]:
        """The 2nd and 98th percentiles of the regression target, as limits for a colour scale."""
        assert self.regression_target is not None
        low, high = (
            np.nanquantile(self.regression_target, (0.02, 0.98)).tolist()
            if (self.split_assignment >= 0).any()
            else (0.0, 1.0)
        )
        return (low, high) if high > low else (low - 0.5, low + 0.5)


@dataclass(frozen=True)
class Frame:
    """The model's outputs and activations after one epoch."""

    epoch: int
    metrics: Metrics
    # (rows, outputs): calibrated logits (one, for the second class, if binary), or regression predictions
    outputs: np.ndarray
    confusion: np.ndarray | None  # (split, true class, predicted class), over all rows, not only the plotted ones
    # One list item per hidden layer:
    responses: list[np.ndarray]  # uint8 (units, tile rows, tile columns) or (units, probed), scaled per unit
    outgoing_weights: list[np.ndarray]  # per unit: its weight if it feeds one output, otherwise its weights' norm
    is_dead: list[np.ndarray]  # per unit: whether its activation is constant across rows
    grid: np.ndarray | None = None  # (*GRID_SHAPE, outputs): the outputs over the Scene's extent
    secondary_coordinates: np.ndarray | None = (
        None  # with one output and no grid: each row's residual principal component
    )
    secondary_name: str | None = None  # the title of those coordinates, if they are something else
    offsets: list[float] | None = None  # added to each class's logit before the argmax
    # Multi-label only:
    threshold: float | None = None  # the probability above which a label is predicted
    label_counts: np.ndarray | None = None  # (split, correct / predicted / true, label), over all rows

    @property
    def probabilities(self) -> np.ndarray:
        if self.threshold is not None:
            return compute_softmax(self.outputs[..., None])[..., 1]
        return compute_softmax(self.outputs)

    @property
    def predicted(self) -> np.ndarray:
        """Each row's predicted class, or its most probable label."""
        if self.threshold is not None:
            return self.outputs.argmax(axis=-1)
        return compute_softmax(self.apply_offsets(self.outputs)).argmax(axis=-1)

    def apply_offsets(self, logits: np.ndarray) -> np.ndarray:
        """Add `offsets` to `logits`, so that their argmax is the predicted class even if it is not the most
        probable.
        """
        if not self.offsets:
            return logits
        return logits + np.array(np.diff(self.offsets) if logits.shape[-1] == 1 else self.offsets, np.float32)


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Return class probabilities along the last axis of `logits`, which has one output or one per class."""
    scores = logits.astype(np.float32)
    if scores.shape[-1] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return scores / scores.sum(axis=-1, keepdims=True)
