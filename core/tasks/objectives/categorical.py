"""The softmax and logistic losses, shared by classification and ranking.

A binary objective has one output, the logit of the second class. It goes through a sigmoid, because a
softmax over one output has no gradient.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.data.metadata import SPLIT_NAMES
from core.data.target import Target
from core.tasks.objectives.base import Objective, decode_indices
from core.tasks.objectives.classification_scorer import ClassificationScorer
from core.tasks.objectives.scorer import Scorer

FIXED_COLUMNS = ("id", "split", "label", "predicted", "confidence")


def compute_probabilities(logits: Tensor) -> Tensor:
    """Convert `logits` of shape (samples, outputs) to probabilities of shape (samples, classes)."""
    if logits.shape[1] == 1:
        return torch.cat([-logits, logits], dim=1).sigmoid()
    # torch's softmax is several times faster over the first axis than over a short last one.
    return logits.T.contiguous().softmax(0).T


def build_probability_columns(classes: tuple[str, ...], probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns of `probabilities` (samples, classes), under headers that differ from FIXED_COLUMNS."""
    headers = [f"{name} (class)" if name in FIXED_COLUMNS else name for name in classes]
    return dict(zip(headers, probabilities.T, strict=True))


@dataclass(frozen=True)
class CategoricalObjective(Objective):
    """An objective whose outputs are the logits of mutually exclusive classes."""

    classes: tuple[str, ...]
    counts: tuple[int, ...]  # training samples per class
    ranks: tuple[int, ...]  # each class's position in a name-independent order, used for random draws
    positive: int | None = None
    loss: str = "cross-entropy"
    calibrate: bool = False
    threshold: float | None = 0.5  # None: select it on the validation samples
    # Calibration: probabilities are computed from `slope * logits + shift`. `offsets` are added to the log
    # probabilities before the argmax.
    slope: float = 1.0
    shift: float = 0.0
    offsets: tuple[float, ...] | None = None

    @property
    def output_count(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    @property
    def accepted_output_counts(self) -> tuple[int, ...]:
        return self.output_count, len(self.classes)

    def standardize_outputs(self, outputs: Tensor) -> Tensor:
        return outputs[:, 1:] - outputs[:, :1] if outputs.shape[1] == 2 else outputs

    def permute_output_weights(self, weights: Tensor) -> Tensor:
        if self.output_count == 1:
            return -weights if self.ranks[0] else weights
        return weights.reshape(-1, self.output_count)[:, list(self.ranks)].view_as(weights)

    def encode_targets(self, y_true: np.ndarray) -> Tensor:
        return torch.tensor(y_true[:, None], dtype=torch.float32 if self.output_count == 1 else torch.int64)

    def compute_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Compute the cross-entropy, or the Brier score if `loss` is "squared"."""
        if self.output_count == 1:
            if self.loss == "squared":
                error = outputs.sigmoid() - targets
                return error * error
            return functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
        if self.loss == "squared":
            probabilities = compute_probabilities(outputs)
            return probabilities.square().sum(1, keepdim=True) - 2 * probabilities.gather(1, targets) + 1
        return -outputs.T.contiguous().log_softmax(0).gather(0, targets.T).T

    def compute_gradient_and_hessian(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        if self.output_count == 1:
            probabilities = outputs.sigmoid()
            return probabilities - targets, probabilities * (1 - probabilities)
        probabilities = compute_probabilities(outputs)
        return probabilities - functional.one_hot(targets[:, 0], self.output_count), probabilities * (1 - probabilities)

    def encode_labels(self, y_true: np.ndarray) -> np.ndarray:
        """One-hot encode `y_true`, with columns ordered by `ranks`. Two classes need only one column."""
        return np.array(self.ranks)[y_true, None] == np.arange(len(self.classes))[-self.output_count :]

    def compute_consistency_loss(self, passes: list[Tensor], temperature: float) -> Tensor:
        """Compute GRAND's loss: the mean squared distance of each pass's probabilities from their sharpened mean."""
        probabilities = torch.stack([compute_probabilities(logits).T for logits in passes])
        sharpened_mean = (probabilities.detach().mean(0).log() / temperature).softmax(0)
        return (probabilities - sharpened_mean).square().sum() / (len(passes) * len(passes[0]))

    def calibrate_logits(self, outputs: Tensor) -> Tensor:
        """Apply `slope` and `shift` to `outputs`."""
        return outputs if (self.slope, self.shift) == (1, 0) else self.slope * outputs + self.shift

    def predict_classes(self, logits: Tensor) -> Tensor:
        """Return the predicted class index for each row of calibrated `logits`, after adding `offsets`."""
        if self.output_count == 1:
            return (logits[:, 0] > (self.offsets[0] - self.offsets[1] if self.offsets else 0)).long()
        return (logits + logits.new_tensor(self.offsets) if self.offsets else logits).max(1).indices

    def create_scorer(self, y_true: np.ndarray, split_assignment: np.ndarray, device: torch.device) -> Scorer:
        return ClassificationScorer(self, y_true, split_assignment, device)

    def to_predictions(self, outputs: Tensor) -> np.ndarray:
        return compute_probabilities(self.calibrate_logits(outputs)).contiguous().cpu().numpy()

    def to_outputs(self, predictions: np.ndarray) -> Tensor:
        return self.standardize_outputs(torch.tensor(predictions, dtype=torch.float32).clamp_min(1e-30).log())

    @property
    def prior(self) -> np.ndarray:
        counts = np.array([self.counts]) + 0.5
        return counts / counts.sum()

    def to_frame_outputs(self, outputs: Tensor) -> np.ndarray:
        return self.calibrate_logits(outputs).nan_to_num().clamp(-6e4, 6e4).half().cpu().numpy()

    def build_prediction_columns(self, target: Target, predictions: np.ndarray) -> dict[str, Any]:
        predicted = self.predict_classes(self.to_outputs(predictions)).numpy()
        return {
            "label": decode_indices(target.class_indices, target.classes),
            "predicted": decode_indices(predicted, self.classes),
            "confidence": predictions[np.arange(len(predicted)), predicted],
        } | build_probability_columns(self.classes, predictions)

    def build_scene_fields(self, y_true: np.ndarray) -> dict[str, Any]:
        return {"classes": list(self.classes), "positive": self.positive, "labels": y_true.astype(np.int32)}

    @property
    def decision_fields(self) -> dict[str, Any]:
        return {"offsets": list(self.offsets or ())}

    def build_frame_fields(self, outputs: Tensor, y_true: np.ndarray, split_assignment: np.ndarray) -> dict[str, Any]:
        predicted = self.predict_classes(self.calibrate_logits(outputs)).cpu().numpy()
        shape = len(SPLIT_NAMES), len(self.classes), len(self.classes)
        cells = np.ravel_multi_index(np.stack([split_assignment, y_true, predicted])[:, split_assignment >= 0], shape)
        confusion = np.bincount(cells, minlength=np.prod(shape)).astype(np.int32).reshape(shape)
        return {"confusion": confusion} | self.decision_fields
