"""The multi-label objective: an independent sigmoid per label, and one decision threshold for all of them.

An output is a label's logit minus the logit of its training frequency. So an untrained model starts at the baseline,
and does not spend its first epochs learning that most labels are absent.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from core.data.metadata import SPLIT_NAMES
from core.data.target import Target, join_labels
from core.settings.training import Settings
from core.tasks.curves import compute_label_scores, compute_ranking_metrics
from core.tasks.metrics import Metrics
from core.tasks.objectives import calibration
from core.tasks.objectives.base import Objective, decode_indices
from core.tasks.objectives.categorical import build_probability_columns
from core.tasks.objectives.scorer import Scorer

MAX_LOGIT = 15.0  # a float32 probability cannot distinguish larger logits


@dataclass(frozen=True)
class Multilabel(Objective):
    """Predicts any number of `classes` per sample. `y_true` holds indicators of shape (samples, labels)."""

    CALIBRATION_FIELDS = "slope", "shift", "selected_threshold"

    classes: tuple[str, ...]
    frequencies: tuple[float, ...]  # of each label in the training samples, smoothed
    loss: str = "cross-entropy"
    calibrate: bool = False
    threshold: float | None = None  # None: select it on the validation samples
    # Calibration: probabilities are computed from `slope * logits + shift`.
    slope: float = 1.0
    shift: float = 0.0
    selected_threshold: float | None = None

    @classmethod
    def fit(cls, target: Target, train_rows: np.ndarray, settings: Settings) -> Self:
        frequencies = (target.values[train_rows].sum(axis=0) + 0.5) / (len(train_rows) + 1)
        return cls(target.classes, tuple(frequencies.tolist()), settings.loss, settings.calibrate, settings.threshold)

    @property
    def output_count(self) -> int:
        return len(self.classes)

    @property
    def prior(self) -> np.ndarray:
        return np.array([self.frequencies])

    @cached_property
    def _prior_logits(self) -> Tensor:
        return torch.tensor(self.prior, dtype=torch.float32).logit()

    def to_logits(self, outputs: Tensor) -> Tensor:
        """Convert `outputs` to uncalibrated logits."""
        return outputs + self._prior_logits.to(outputs.device)

    def to_calibrated_logits(self, outputs: Tensor) -> Tensor:
        """Convert `outputs` to logits, and apply `slope` and `shift`."""
        return self.slope * self.to_logits(outputs) + self.shift

    def encode_targets(self, y_true: np.ndarray) -> Tensor:
        return torch.tensor(y_true, dtype=torch.float32)

    def encode_labels(self, y_true: np.ndarray) -> np.ndarray:
        return y_true > 0

    def compute_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.compute_logit_losses(self.to_logits(outputs), targets)

    def compute_logit_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Sum the binary cross-entropy of `logits` over the labels, or the Brier score if `loss` is "squared"."""
        if self.loss == "squared":
            return (logits.sigmoid() - targets).square().sum(1, keepdim=True)
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(1, keepdim=True)

    def compute_gradient_and_hessian(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        probabilities = self.to_logits(outputs).sigmoid()
        return probabilities - targets, probabilities * (1 - probabilities)

    def compute_consistency_loss(self, passes: list[Tensor], temperature: float) -> Tensor:
        """Compute GRAND's loss. Sharpening is away from the label's frequency, so that rare labels are not erased."""
        probabilities = self.to_logits(outputs := torch.stack(passes)).sigmoid()
        sharpened_mean = self.to_logits(outputs.detach().mean(0) / temperature).sigmoid()
        return (probabilities - sharpened_mean).square().sum() / (len(passes) * len(passes[0]))

    def create_scorer(self, y_true: np.ndarray, split_assignment: np.ndarray, device: torch.device) -> Scorer:
        return _MultilabelScorer(self, y_true, split_assignment, device)

    def fit_calibration(self, outputs: Tensor, y_true: np.ndarray) -> Self:
        """Fit one Platt scaling and one threshold to all labels: a rare label has too few samples for its own."""
        stride = y_true.size // calibration.MAX_LOGIT_COUNT + 1
        logits = self.to_logits(outputs[::stride]).nan_to_num().cpu().numpy().astype(np.float64).ravel()
        is_positive, slope, shift, selected_threshold = y_true[::stride].ravel() > 0, 1.0, 0.0, None
        if self.calibrate:
            slope, shift = calibration.fit_platt_scaling(logits, is_positive.astype(np.int64))
        if self.threshold is None and len(logits):
            margins = np.clip(slope * logits + shift, -MAX_LOGIT, MAX_LOGIT)
            logit_threshold = calibration.select_logit_threshold(margins, is_positive, None, float(self.prior.mean()))
            selected_threshold = float(expit(logit_threshold))
        return replace(self, slope=slope, shift=shift, selected_threshold=selected_threshold)

    @property
    def decision_threshold(self) -> float:
        """The probability above which a label is predicted."""
        return self.threshold or self.selected_threshold or 0.5

    @property
    def notes(self) -> list[str]:
        suffix = ", which was chosen on the validation rows" if self.selected_threshold else ""
        return [f"A label is predicted above a probability of {self.decision_threshold:.3g}{suffix}."]

    def to_predictions(self, outputs: Tensor) -> np.ndarray:
        return self.to_calibrated_logits(outputs).sigmoid().cpu().numpy()

    def to_outputs(self, predictions: np.ndarray) -> Tensor:
        return torch.tensor(predictions, dtype=torch.float32).clamp(1e-30, 1 - 1e-7).logit() - self._prior_logits

    def build_prediction_columns(self, target: Target, predictions: np.ndarray) -> dict[str, Any]:
        # In new data, the label column may be absent or hold one label per row.
        label_column = (
            join_labels(target.values, target.classes)
            if target.is_multilabel
            else decode_indices(target.class_indices, target.classes)
        )
        return {
            "label": label_column,
            "predicted": join_labels(predictions > self.decision_threshold, self.classes),
        } | build_probability_columns(self.classes, predictions)

    def to_frame_outputs(self, outputs: Tensor) -> np.ndarray:
        return self.to_calibrated_logits(outputs).nan_to_num().clamp(-60, 60).half().cpu().numpy()

    def build_scene_fields(self, y_true: np.ndarray) -> dict[str, Any]:
        labels = Target(y_true, self.classes).primary_class_indices.astype(np.int32)
        return {"classes": list(self.classes), "labels": labels, "indicators": y_true}

    @property
    def decision_fields(self) -> dict[str, Any]:
        return {"threshold": self.decision_threshold}

    def build_frame_fields(self, outputs: Tensor, y_true: np.ndarray, split_assignment: np.ndarray) -> dict[str, Any]:
        is_predicted, is_true = self.to_predictions(outputs) > self.decision_threshold, y_true > 0
        counts = [
            [mask[split_assignment == index].sum(axis=0) for mask in (is_predicted & is_true, is_predicted, is_true)]
            for index in range(len(SPLIT_NAMES))
        ]
        return {"confusion": None, "label_counts": np.array(counts, np.int32)} | self.decision_fields


class _MultilabelScorer(Scorer):
    """Computes micro and macro F1, and the mean over labels of average precision.

    During training there is no threshold yet, so each evaluation selects one on the validation samples.
    """

    def __init__(
        self, objective: Multilabel, y_true: np.ndarray, split_assignment: np.ndarray, device: torch.device
    ) -> None:
        super().__init__(y_true, split_assignment, device)
        self.objective, self.targets = objective, objective.encode_targets(self.y_true).to(device)

    def compute_statistics(self, outputs: Tensor) -> tuple[Tensor, ...]:
        return (outputs.index_select(0, self.rows),)

    def compute_metrics(
        self, statistics: tuple[Tensor, ...], requested_metrics: set[str] | None
    ) -> tuple[Metrics, float]:
        objective, outputs = self.objective, statistics[0]
        if not (objective.threshold or objective.selected_threshold):
            rows = self.split_slices.get("validation", slice(0))
            objective = replace(objective, calibrate=False).fit_calibration(outputs[rows], self.y_true[rows])
        metrics: Metrics = {}
        for name, rows in self.split_slices.items():
            logits, targets = objective.to_calibrated_logits(outputs[rows]), self.targets[rows]
            is_predicted, is_true = logits.sigmoid() > objective.decision_threshold, targets > 0
            counts = torch.stack([(is_predicted & is_true).sum(0), is_predicted.sum(0), is_true.sum(0)]).cpu().numpy()
            metrics[name] = {
                "loss": float(objective.compute_logit_losses(logits, targets).mean()),
                "micro_f1": float(compute_label_scores(counts.sum(axis=1))[2]),
                "macro_f1": float(compute_label_scores(counts)[2].sum() / max(counts.any(axis=0).sum(), 1)),
            }
            if requested_metrics is None or "average_precision" in requested_metrics:
                metrics[name]["average_precision"] = _compute_mean_average_precision(
                    self.y_true[rows] > 0, outputs[rows].cpu().numpy()
                )
        return metrics, float(outputs[next(iter(self.split_slices.values()))].abs().mean())


def _compute_mean_average_precision(indicators: np.ndarray, scores: np.ndarray) -> float:
    """Average over the labels that occur in `indicators`. Both arguments have shape (samples, labels)."""
    precisions = [
        compute_ranking_metrics(is_positive, label_scores).get("average_precision", 1.0)
        for is_positive, label_scores in zip(indicators.T, scores.T, strict=True)
        if is_positive.any()
    ]
    return sum(precisions) / max(len(precisions), 1)
