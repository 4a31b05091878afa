"""The plane of the boundary plot: the input space if it is 2-D, otherwise a projection. Needs only numpy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.inspection.frames import Frame, Scene, compute_softmax

RADIAL_HALF_WIDTH = 1.55  # half the width of the multiclass projection, whose class anchors are at radius 1
SOFTMAX_SHARPNESS = 9


@dataclass(frozen=True)
class Projection:
    """Rows placed in a plane, with a function that gives the model's outputs over that plane."""

    points: np.ndarray  # (rows, 2)
    extent: tuple[float, float, float, float]  # left, right, bottom, top
    axis_labels: tuple[str, str]
    # Maps xs and ys to shape (len(ys), len(xs), outputs).
    compute_outputs: Callable[[np.ndarray, np.ndarray], np.ndarray]
    agreement: float | None  # fraction of points inside the region of their predicted class; None in the input space
    plot_kind: str = "boundary"

    @property
    def title(self) -> str:
        if self.agreement is None:
            return f"exact {self.plot_kind}"
        return f"projection: agrees with the model on {np.floor(self.agreement * 100):.0f}% of points"

    @property
    def short_title(self) -> str:
        return self.title if self.agreement is None else f"projection, {np.floor(self.agreement * 100):.0f}% agree"


def compute_projection(scene: Scene, frame: Frame, rows: np.ndarray | slice = slice(None)) -> Projection:
    """Project the `rows` of `scene` onto a plane, using the outputs in `frame`."""
    if frame.grid is not None and scene.points is not None and scene.extent and scene.axes:
        left, right, bottom, top = scene.extent
        grid = frame.apply_offsets(frame.grid.astype(np.float32))

        def interpolate_outputs(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
            return interpolate_axis(
                interpolate_axis(grid, (ys - bottom) / (top - bottom), 0), (xs - left) / (right - left), 1
            )

        extent, plot_kind = (left, right, bottom, top), "boundary" if scene.classes else "surface"
        return Projection(
            scene.points[rows], extent, (scene.axes[0], scene.axes[1]), interpolate_outputs, None, plot_kind
        )
    if not scene.classes:
        return _project_regression(scene, frame, rows)

    logits = frame.apply_offsets(frame.outputs.astype(np.float32))
    if frame.secondary_coordinates is not None:
        points, basis = np.column_stack([logits[:, 0], frame.secondary_coordinates]), np.array([[1.0, 0.0]], np.float32)
        # Centre on the boundary and scale by a quantile, so that an outlier does not rescale the plot.
        x, y = np.maximum(1.15 * np.quantile(np.abs(points), 0.995, axis=0), 1e-3).tolist()
        axis_labels = f"score for {scene.classes[-1]}", frame.secondary_name or "main spread of the representation"
    else:
        (points, basis), x, y = _project_radially(logits), RADIAL_HALF_WIDTH, RADIAL_HALF_WIDTH
        axis_labels = "class scores 1", "class scores 2"
    agreement = float(np.mean(_predict_classes(points @ basis.T) == _predict_classes(logits)))

    def compute_plane_logits(xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
        return np.stack(np.meshgrid(xs, ys), axis=-1) @ basis.T

    return Projection(
        np.clip(points[rows], [-x, -y], [x, y]), (-x, x, -y, y), axis_labels, compute_plane_logits, agreement
    )


def _project_regression(scene: Scene, frame: Frame, rows: np.ndarray | slice) -> Projection:
    assert frame.secondary_coordinates is not None
    points = np.column_stack([frame.outputs[:, 0], frame.secondary_coordinates])
    low, high = np.quantile(points, (0.005, 0.995), axis=0)
    margin = 0.05 * (high - low) + 1e-6 * (1 + np.abs(high))
    (left, bottom), (right, top) = (low - margin).tolist(), (high + margin).tolist()
    axis_labels = f"predicted {scene.label or 'value'}", "main spread of the representation"
    clipped_points = np.clip(points[rows], low - margin, high + margin)
    return Projection(
        clipped_points, (left, right, bottom, top), axis_labels, lambda xs, ys: np.meshgrid(xs, ys)[0][..., None], 1.0
    )


def _predict_classes(logits: np.ndarray) -> np.ndarray:
    return logits[:, 0] > 0 if logits.shape[1] == 1 else logits.argmax(axis=1)


def interpolate_axis(grid: np.ndarray, fractions: np.ndarray, axis: int) -> np.ndarray:
    """Interpolate `grid` linearly along `axis`, at `fractions` (0 to 1) of its length."""
    positions = np.clip(fractions, 0, 1) * (grid.shape[axis] - 1)
    lower_indices = np.minimum(positions.astype(int), grid.shape[axis] - 2)
    weight = (
        (positions - lower_indices)
        .reshape([-1 if dimension == axis else 1 for dimension in range(grid.ndim)])
        .astype(np.float32)
    )
    return grid.take(lower_indices, axis) * (1 - weight) + grid.take(lower_indices + 1, axis) * weight


def _project_radially(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Project `logits` (rows, classes) onto a plane. Return the points and the basis that maps them to logits.

    The class anchors are evenly spaced on a circle, so the plane is the same in every frame. An orthogonal
    projection alone would cluster the rows at the centre, many in the wrong region. So each row is placed at
    the softmax-weighted mean of the anchors, and the orthogonal projection only separates coincident rows.
    Scaling by the mean top-two margin makes the plot equally clear at any level of confidence.
    """
    class_count = logits.shape[1]
    angles = np.pi / 2 - 2 * np.pi * np.arange(class_count) / class_count
    anchors = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    second, best = np.sort(logits, axis=1)[:, -2:].T
    mean_margin = max(float(np.mean(best - second)), 1e-6)
    orthogonal_projection = logits @ anchors
    norms = np.linalg.norm(orthogonal_projection, axis=1, keepdims=True)
    spread = orthogonal_projection / np.hypot(norms, 1.5 * norms.mean() + 1e-9) * min(0.6, 4 / class_count)
    # The basis is scaled so that the logit margin at an anchor equals `mean_margin`.
    return compute_softmax(logits * (SOFTMAX_SHARPNESS / mean_margin)) @ anchors + spread, anchors * mean_margin / (
        1 - np.cos(2 * np.pi / class_count)
    )
