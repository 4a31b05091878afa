"""Classification metrics."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from core.tasks.curves import compute_calibration_error, compute_ranking_metrics, compute_top_k_metrics
from core.tasks.metrics import Metrics, Scores
from core.tasks.objectives.calibration import compute_macro_f1
from core.tasks.objectives.scorer import Scorer


class ClassificationObjective(Protocol):
    """The part of `Classification` that its scorer uses."""

    @property
    def classes(self) -> tuple[str, ...]: ...
    @property
    def positive(self) -> int | None: ...
    @property
    def threshold(self) -> float | None: ...
    def encode_targets(self, y_true: np.ndarray) -> Tensor: ...
    def calibrate_logits(self, outputs: Tensor) -> Tensor: ...
    def predict_classes(self, logits: Tensor) -> Tensor: ...
    def compute_losses(self, outputs: Tensor, targets: Tensor) -> Tensor: ...


class ClassificationScorer(Scorer):
    """Computes classification metrics for each split, mostly from per-class counts accumulated on the device."""

    def __init__(
        self, objective: ClassificationObjective, y_true: np.ndarray, split_assignment: np.ndarray, device: torch.device
    ) -> None:
        super().__init__(y_true, split_assignment, device)
        self.objective, class_count = objective, len(objective.classes)
        # Each split occupies `class_count` consecutive elements of one array of counts.
        count_offsets = np.repeat(np.arange(len(self.split_sizes)) * class_count, list(self.split_sizes.values()))
        self.class_counts = np.bincount(
            count_offsets + self.y_true, minlength=len(self.split_sizes) * class_count
        ).reshape(-1, class_count)
        self.labels, self.count_offsets = (torch.from_numpy(array).to(device) for array in (self.y_true, count_offsets))
        self.targets = objective.encode_targets(self.y_true).to(device)
        # Float32 cannot count beyond 2**24.
        self.ones = torch.ones(len(self.y_true), dtype=torch.float64, device=device)

    def compute_statistics(self, outputs: Tensor) -> tuple[Tensor, ...]:
        logits = self.objective.calibrate_logits(outputs.index_select(0, self.rows))
        predicted, losses = self.objective.predict_classes(logits), self.objective.compute_losses(logits, self.targets)
        count_indices = (self.count_offsets + predicted) * 2 + (predicted == self.labels)
        counts = self.ones.new_zeros(2 * self.class_counts.size).index_add_(0, count_indices, self.ones)
        split_slices = list(self.split_slices.values())
        sums = [logits[split_slices[0]].abs().sum(), *(losses[split_slice].sum() for split_slice in split_slices)]
        return torch.cat([*(total[None] for total in sums), counts]), logits

    def compute_metrics(
        self, statistics: tuple[Tensor, ...], requested_metrics: set[str] | None
    ) -> tuple[Metrics, float]:
        totals, logits = statistics[0].cpu().numpy(), statistics[1]
        split_count, class_counts = len(self.split_sizes), self.class_counts
        counts = totals[1 + split_count :].reshape(*class_counts.shape, 2)
        correct_counts, predicted_counts, split_sizes = counts[..., 1], counts.sum(2), class_counts.sum(1)
        columns = {
            "loss": totals[1 : 1 + split_count] / split_sizes,
            "accuracy": correct_counts.sum(1) / split_sizes,
            "balanced_accuracy": (correct_counts / np.maximum(class_counts, 1)).sum(1) / (class_counts > 0).sum(1),
            "macro_f1": compute_macro_f1(correct_counts, predicted_counts, class_counts),
        }
        if requested_metrics is None and self._has_detection_metrics:
            true_positives = correct_counts[:, self.objective.positive]
            columns["precision"] = true_positives / np.maximum(predicted_counts[:, self.objective.positive], 1)
            columns["recall"] = true_positives / np.maximum(class_counts[:, self.objective.positive], 1)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        metrics = {name: dict(zip(columns, row, strict=True)) for name, row in zip(self.split_sizes, rows, strict=True)}
        if requested_metrics is None or requested_metrics & {"auc", "average_precision"}:
            host_logits = logits.cpu()
            for name, split_slice in self.split_slices.items():
                metrics[name] |= self._compute_sample_metrics(
                    host_logits[split_slice], self.y_true[split_slice], include_all=requested_metrics is None
                )
        return metrics, float(totals[0] / split_sizes[0]) / logits.shape[1]

    @property
    def _has_detection_metrics(self) -> bool:
        """Whether the goal is to detect the positive class, so that precision and recall are reported."""
        return self.objective.positive is not None and (
            self.objective.threshold != 0.5 or len(self.objective.classes) > 2
        )

    def _compute_sample_metrics(self, logits: Tensor, y_true: np.ndarray, include_all: bool) -> Scores:
        """Compute the metrics that need per-sample `logits`: only AUC and average precision unless `include_all`."""
        scores: Scores = {}
        positive, is_binary = self.objective.positive, logits.shape[1] == 1
        if positive is not None:
            margins = (
                logits[:, 0] * (1 if positive else -1) if is_binary else logits.log_softmax(1)[:, positive]
            ).numpy()
            scores |= compute_ranking_metrics(y_true == positive, margins)
            if include_all and self._has_detection_metrics:
                scores |= compute_top_k_metrics(y_true == positive, margins)
        if include_all:
            probabilities = (torch.cat([-logits, logits], 1).sigmoid() if is_binary else logits.softmax(1)).numpy()
            scores["calibration_error"] = compute_calibration_error(
                probabilities.max(1), probabilities.argmax(1) == y_true
            )
        return scores
