"""The regression objective. Models learn the standardised target, on a logarithmic scale if it is skewed."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from core.data.metadata import UNLABELLED, UNUSED
from core.data.target import Target
from core.data.text_format import format_count
from core.settings.declarations import format_value
from core.settings.training import Settings
from core.tasks.metrics import Metrics
from core.tasks.objectives.base import Objective
from core.tasks.objectives.scorer import Scorer

INTERVAL_COVERAGE = 0.9
SKEWNESS_THRESHOLD = 2.0  # the skewness of an exponential distribution
MAX_OUTLIER_VALUE_COUNT, MAX_OUTLIER_FRACTION = 3, 0.03  # more extreme labels than these are a population
MIN_OUTLIER_FACTOR = 8.0  # times the deviation of the most extreme ordinary label
OUTLIER_LOG_ODDS = 8.0  # a label of a power-law tail is beyond the bound in about one dataset of exp(8)
MIN_TAIL_VALUE_COUNT = 10


def _compute_inlier_range(values: np.ndarray) -> tuple[float, float] | None:
    """Return the range outside which a label is an error, such as a sentinel; None if `values` cannot tell.

    The bound extrapolates the tail of the other values by the Hill estimator, so a heavy tail lies within it.
    """
    median = float(np.median(values))
    deviations, counts = (array[::-1] for array in np.unique(np.abs(values - median), return_counts=True))
    max_row_count = max(1, MAX_OUTLIER_FRACTION * len(values))
    start = min(MAX_OUTLIER_VALUE_COUNT, int(np.searchsorted(np.cumsum(counts), max_row_count, "right")))
    tail = deviations[deviations > 0][start : start + max(MIN_TAIL_VALUE_COUNT, len(deviations) // 10)]
    if len(values) < 2 * MIN_TAIL_VALUE_COUNT or not len(tail) or (values == median).mean() > 0.9:
        return None
    tail_index = float(np.log(tail / tail[-1]).mean())
    bound = float(tail[0]) * max(MIN_OUTLIER_FACTOR, math.exp(min(tail_index * OUTLIER_LOG_ODDS, 30)))
    return median - bound, median + bound


def _is_outside(values: np.ndarray, inlier_range: tuple[float, float] | None) -> np.ndarray:
    low, high = inlier_range or (-np.inf, np.inf)
    return (values < low) | (values > high)


def _compute_skewness(values: np.ndarray) -> float:
    return abs(float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3)))


def _select_arcsinh_unit(values: np.ndarray, label_scale: str) -> float | None:
    """Return the magnitude above which `values` are scaled logarithmically, or None for a linear scale."""
    if label_scale == "plain" or not values.any():
        return None
    # A target that changes sign has no natural small unit, and only its tails need compression.
    unit = float(np.quantile(np.abs(values[values != 0]), 0.05 if values.min() >= 0 else 0.9))
    reduces_skewness = _compute_skewness(values) > max(
        SKEWNESS_THRESHOLD, 2 * _compute_skewness(np.arcsinh(values / unit))
    )
    return unit if reduces_skewness or label_scale == "log" else None


@dataclass(frozen=True)
class Regression(Objective):
    """An output z represents `centre + scale * z`, or with a `unit`, `unit * sinh` of that."""

    CALIBRATION_FIELDS = "gain", "margin"

    mean: float
    unit: float | None
    centre: float
    scale: float
    # Output bounds on a logarithmic scale, where extrapolation errors grow exponentially.
    limits: tuple[float, float] | None
    # Calibration:
    gain: float = 1.0  # converts the median, which a logarithmic scale predicts, to the mean
    margin: float | None = None  # half-width of the 90% prediction interval, in output units
    # Labels outside `inlier_range` are learnt as `centre`, and are not scored.
    inlier_range: tuple[float, float] | None = None
    outlier_count: int = 0
    outlier_values: tuple[float, ...] = ()  # the first few distinct ones

    @classmethod
    def convert_target(cls, target: Target) -> Target:
        return target.to_numbers()

    @classmethod
    def fit(cls, target: Target, train_rows: np.ndarray, settings: Settings) -> Self:
        y_true = target.values[train_rows]
        inlier_range = _compute_inlier_range(y_true) if settings.label_outliers == "ignore" else None
        outliers = target.values[_is_outside(target.values, inlier_range)]
        y_true = y_true[~_is_outside(y_true, inlier_range)]
        unit = _select_arcsinh_unit(y_true, settings.label_scale)
        transformed = y_true if unit is None else np.arcsinh(y_true / unit)
        center, scale = float(transformed.mean()), float(transformed.std()) or 1.0
        low, high = ((np.array([transformed.min(), transformed.max() + 0.5]) - center) / scale).tolist()
        return cls(
            float(y_true.mean()),
            unit,
            center,
            scale,
            None if unit is None else (low, high),
            inlier_range=inlier_range,
            outlier_count=len(outliers),
            outlier_values=tuple(np.unique(outliers)[:MAX_OUTLIER_VALUE_COUNT].tolist()),
        )

    def summarize_labels(self, target: Target, settings: Settings) -> dict[str, Any]:
        return {"skewed": self.unit is not None}

    def _transform_targets(self, values: np.ndarray) -> np.ndarray:
        return ((values if self.unit is None else np.arcsinh(values / self.unit)) - self.centre) / self.scale

    def _invert_transform(self, outputs: np.ndarray) -> np.ndarray:
        outputs = outputs.astype(np.float64)
        if self.unit is None or self.limits is None:
            return self.centre + self.scale * outputs
        return self.unit * np.sinh(self.centre + self.scale * outputs.clip(*self.limits))

    @property
    def output_count(self) -> int:
        return 1

    def encode_targets(self, y_true: np.ndarray) -> Tensor:
        return torch.tensor(self.encode_labels(y_true), dtype=torch.float32)

    def compute_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        error = outputs - targets
        return error * error

    def compute_gradient_and_hessian(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return outputs - targets, torch.ones_like(outputs)

    def encode_labels(self, y_true: np.ndarray) -> np.ndarray:
        return np.where(_is_outside(y_true, self.inlier_range), 0.0, self._transform_targets(y_true))[:, None]

    def compute_consistency_loss(self, passes: list[Tensor], temperature: float) -> Tensor:
        outputs = torch.stack(passes)
        return (outputs - outputs.detach().mean(0)).square().mean()

    def create_scorer(self, y_true: np.ndarray, split_assignment: np.ndarray, device: torch.device) -> Scorer:
        is_scored = ~_is_outside(y_true, self.inlier_range)
        for split_index in np.unique(split_assignment[~is_scored]):  # a split of only outliers is scored as it is
            if not is_scored[split_assignment == split_index].any():
                is_scored[split_assignment == split_index] = True
        return _RegressionScorer(self, y_true, np.where(is_scored, split_assignment, UNUSED), device)

    def fit_calibration(self, outputs: Tensor, y_true: np.ndarray) -> Self:
        """Fit `gain`, and `margin` by split conformal prediction (Lei et al. 2018), given at least nine samples."""
        is_inlier = ~_is_outside(y_true, self.inlier_range)
        predicted, y_true = outputs[:, 0].cpu().numpy()[is_inlier], y_true[is_inlier]
        residuals = self._transform_targets(y_true) - predicted
        quantile_rank = math.ceil(INTERVAL_COVERAGE * (len(y_true) + 1))
        if quantile_rank > len(y_true):
            return self
        gain, total = 1.0, self._invert_transform(predicted).sum()
        if self.unit is not None and y_true.min() >= 0 and total > 0:
            max_gain = np.exp(np.var(self.scale * residuals) / 2)  # the correction for normally distributed residuals
            gain = float(np.clip(y_true.sum() / total, 1, max_gain))
        return replace(self, gain=gain, margin=float(np.sort(np.abs(residuals))[quantile_rank - 1]))

    @property
    def notes(self) -> list[str]:
        notes = (
            [] if self.unit is None else ["The label was learnt on a logarithmic scale. Scores are in its own units."]
        )
        if self.outlier_count:
            notes.append(
                f"Excluded {format_count(self.outlier_count, 'extreme label')} from training and from the scores: "
                f"{', '.join(map(format_value, self.outlier_values))}, far outside the range of the other labels. "
                "Pass --label-outliers keep to include such labels."
            )
        return notes if self.margin is not None else [*notes, "There are too few validation rows for intervals."]

    def to_predictions(self, outputs: Tensor) -> np.ndarray:
        return self.gain * self._invert_transform(outputs.cpu().numpy())

    def to_outputs(self, predictions: np.ndarray) -> Tensor:
        return torch.tensor(self._transform_targets(predictions[:, :1]), dtype=torch.float32)

    @property
    def prior(self) -> np.ndarray:
        return np.array([[self.mean]])

    def compute_interval(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper bounds for `predicted`, which are NaN if there were too few validation samples."""
        outputs = self._transform_targets(predicted / self.gain)
        margin = np.nan if self.margin is None else self.margin
        unbounded = replace(self, limits=self.limits and (self.limits[0], np.inf))
        low, high = unbounded._invert_transform(outputs - margin), unbounded._invert_transform(outputs + margin)
        return np.minimum(low, predicted), np.maximum(high, predicted)

    def build_prediction_columns(self, target: Target, predictions: np.ndarray) -> dict[str, Any]:
        low, high = self.compute_interval(predictions[:, 0])
        return {"label": target.to_numbers().values, "predicted": predictions[:, 0], "low": low, "high": high}

    def build_scene_fields(self, y_true: np.ndarray) -> dict[str, Any]:
        return {"classes": [], "labels": np.full(len(y_true), UNLABELLED, np.int32), "regression_target": y_true}

    def to_frame_outputs(self, outputs: Tensor) -> np.ndarray:
        return np.nan_to_num(self.to_predictions(outputs).astype(np.float32))


class _RegressionScorer(Scorer):
    """Computes the loss on the transformed scale, and all other metrics in the target's original units."""

    def __init__(
        self, objective: Regression, y_true: np.ndarray, split_assignment: np.ndarray, device: torch.device
    ) -> None:
        super().__init__(y_true, split_assignment, device)
        self.objective, self.targets = objective, objective.encode_targets(self.y_true).numpy()
        self.variances = {
            name: float(self.y_true[split_slice].var()) for name, split_slice in self.split_slices.items()
        }

    def compute_statistics(self, outputs: Tensor) -> tuple[Tensor, ...]:
        return (outputs.index_select(0, self.rows),)

    def compute_metrics(
        self, statistics: tuple[Tensor, ...], requested_metrics: set[str] | None
    ) -> tuple[Metrics, float]:
        outputs = statistics[0].cpu()
        losses = np.square(outputs.numpy() - self.targets, dtype=np.float64)
        errors = np.abs(self.objective.to_predictions(outputs)[:, 0] - self.y_true)
        metrics = {}
        for name, split_slice in self.split_slices.items():
            mean_squared_error = float(np.mean(errors[split_slice] ** 2))
            metrics[name] = {
                "loss": float(losses[split_slice].mean()),
                "rmse": mean_squared_error**0.5,
                "mae": float(errors[split_slice].mean()),
            }
            if self.variances[name] > 0:
                metrics[name]["r2"] = 1 - mean_squared_error / self.variances[name]
        return metrics, float(outputs[next(iter(self.split_slices.values()))].abs().mean())
