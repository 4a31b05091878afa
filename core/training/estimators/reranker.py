"""The reranker: a linear model, and boosted trees fitted to its residuals.

Most pair features are monotonic in the link probability, which a linear model learns from few edges and
trees only from many. The linear term also separates candidates that fall in the same leaves.
"""

from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from core import progress
from core.graph.operators import Graph
from core.graph.pairs import iter_blocks
from core.tasks.levels.base import TrainingSet
from core.training.estimators.base import Arrays
from core.training.estimators.trees import BoostingEstimator

L2_PENALTY = 10.0  # on the coefficients of the standardised features
KNEE_FRACTION = 0.3  # a feature is scaled logarithmically above this fraction of its mean non-zero magnitude


class RerankerEstimator(BoostingEstimator):
    """Boosts trees from the outputs of a linear model."""

    linear_model: Arrays  # "knee" and "slope" per feature, and one "intercept"

    def _compress_features(self, x: np.ndarray, knees: np.ndarray) -> np.ndarray:
        return np.copysign(np.log1p(np.abs(x) / knees), x)

    def _fit_linear_model(self, x: np.ndarray) -> Arrays:
        magnitudes = np.abs(x).sum(axis=0, dtype=np.float64) / np.count_nonzero(x, axis=0).clip(1)
        knees = np.where(magnitudes > 0, KNEE_FRACTION * magnitudes, 1).astype(np.float32)
        design_matrix = torch.from_numpy(self._compress_features(x, knees)).double()
        center, scale = design_matrix.mean(0), design_matrix.std(0, correction=0).clamp_min(1e-3)
        design_matrix = torch.hstack([design_matrix.sub_(center).div_(scale), design_matrix.new_ones(len(x), 1)])
        penalties = np.append(np.full(x.shape[1], L2_PENALTY), 0.01)

        def compute_logits(weights: np.ndarray) -> Tensor:
            progress.check_cancelled()
            return design_matrix @ torch.from_numpy(weights)[:, None] + torch.from_numpy(self.prior_outputs)

        def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
            total_loss = self.objective.compute_losses(logits := compute_logits(weights), self.targets).sum().item()
            gradient = design_matrix.T @ self.objective.compute_gradient_and_hessian(logits, self.targets)[0]
            return total_loss + penalties @ weights**2 / 2, gradient[:, 0].numpy() + penalties * weights

        def compute_hessian(weights: np.ndarray) -> np.ndarray:
            weighted_design = (
                design_matrix * self.objective.compute_gradient_and_hessian(compute_logits(weights), self.targets)[1]
            )
            return (weighted_design.T @ design_matrix).numpy() + np.diag(penalties)

        options = {"gtol": 1e-5 * len(x), "maxiter": 40}
        weights = minimize(
            compute_loss_and_gradient,
            0 * penalties,
            method="trust-exact",
            jac=True,
            hess=compute_hessian,
            options=options,
        ).x
        slopes = weights[:-1] / scale.numpy()
        return {"knee": knees, "slope": slopes, "intercept": weights[-1:] - slopes @ center.numpy()}

    def _predict_linear(self, x: Tensor) -> np.ndarray:
        features, outputs = x.cpu().numpy(), np.empty((len(x), 1))
        for block in iter_blocks(np.full(len(x), x.shape[1]), 100_000):
            outputs[block, 0] = (
                self._compress_features(features[block], self.linear_model["knee"]) @ self.linear_model["slope"]
            )
        return outputs + self.linear_model["intercept"]

    def _add_linear_outputs(self, linear_outputs: np.ndarray, tree_outputs: Tensor) -> Tensor:
        return tree_outputs + torch.from_numpy(linear_outputs).to(tree_outputs)

    def start_training(self, training_set: TrainingSet) -> None:
        super().start_training(training_set)
        progress.report_progress("Fitting the linear part")
        self.linear_model = self._fit_linear_model(self.features[self.rows])
        self.linear_outputs = self._predict_linear(self.x)

    def _compute_gradient_and_hessian(self, raw_scores: np.ndarray, data: Any) -> tuple[np.ndarray, np.ndarray]:
        return super()._compute_gradient_and_hessian(raw_scores + self.linear_outputs[self.rows, 0], data)

    def compute_outputs(self) -> Tensor:
        return (
            super().compute_outputs()
            if self.raw_scores is None
            else self._add_linear_outputs(self.linear_outputs, super().compute_outputs())
        )

    def predict_outputs(self, x: Any, graph: Graph | None) -> Tensor:
        return self._add_linear_outputs(self._predict_linear(x), super().predict_outputs(x, graph))

    def get_weights(self) -> Arrays:
        return super().get_weights() | self.linear_model

    def load_weights(self, weights: Arrays) -> None:
        super().load_weights(weights)
        self.linear_model = {name: weights[name] for name in ("knee", "slope", "intercept")}
