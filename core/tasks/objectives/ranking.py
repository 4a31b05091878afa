"""The ranking objective: a logistic loss on positive and sampled negative pairs, evaluated by the order of scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from core.data.target import Target
from core.settings.training import Settings
from core.tasks.objectives.categorical import CategoricalObjective

LINK_CLASSES = ("no link", "link")


@dataclass(frozen=True)
class LinkRanking(CategoricalObjective):
    """One output per pair: its logit under balanced classes.

    Labels are 0 or 1; or, for the reranker, rows of a label, a logit offset and a weight (`TrainingPairs.targets`).
    """

    graph_kind: tuple[bool, ...] = ()  # (directed, bipartite, temporal) of the training graph
    weighted: bool = False
    log_odds_offset: float = 0.0  # added to an output to give the log odds of a missing edge, if the model learns those
    evaluation_notes: tuple[str, ...] = ()

    @classmethod
    def fit(cls, target: Target, train_rows: np.ndarray, settings: Settings) -> Self:
        counts = np.bincount(target.values[train_rows], minlength=2)
        return cls(LINK_CLASSES, tuple(counts.tolist()), ranks=(0, 1), positive=1, loss=settings.loss)

    def encode_targets(self, y_true: np.ndarray) -> Tensor:
        return super().encode_targets(y_true) if y_true.ndim == 1 else torch.from_numpy(y_true)

    def compute_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if targets.shape[1] == 1:
            return super().compute_losses(outputs, targets)
        y_true, offsets, weights = targets.split(1, dim=1)
        return weights * super().compute_losses(outputs + self.log_odds_offset + offsets, y_true)

    def compute_gradient_and_hessian(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        y_true, offsets, weights = targets.split(1, dim=1)
        gradient, hessian = super().compute_gradient_and_hessian(outputs + self.log_odds_offset + offsets, y_true)
        return weights * gradient, weights * hessian

    @property
    def notes(self) -> list[str]:
        return list(self.evaluation_notes)
