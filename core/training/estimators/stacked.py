"""Stacking for multi-label nodes: one set of boosted trees, shared by all labels, corrects a logistic regression.

The trees' samples are (node, label) pairs, so a rare label benefits from what the common ones show about how far to
trust the regression and the neighbours' labels. An epoch is one boosting round.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core import progress
from core.features.label_inputs import split_label_columns
from core.features.label_pair_features import LabelPairs, build_label_pairs
from core.graph.operators import Graph
from core.graph.sparse import Features
from core.tasks.levels.base import TrainingSet
from core.tasks.objectives.multilabel import Multilabel
from core.training.estimators.base import Arrays, Estimator, EstimatorInputs
from core.training.estimators.lbfgs import LbfgsEstimator
from core.training.estimators.trees import BoostingEstimator

FOLD_COUNT = 5
MAX_FOLD_ROW_COUNT = 20_000  # once the folds have supplied this many training nodes, the remaining folds are skipped
MAX_SOLVER_ITERATION_COUNT = 60
RELATIVE_PENALTY = 0.3  # of the regression, as a multiple of the mean squared norm of an input row
LINEAR_PREFIX = "linear."


@dataclass(frozen=True)
class _ResidualObjective(Multilabel):
    """The logistic loss of a correction. A target has two columns: the indicator, and the logit to correct."""

    classes: tuple[str, ...] = ("pair",)
    frequencies: tuple[float, ...] = (0.5,)

    def compute_gradient_and_hessian(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        return super().compute_gradient_and_hessian(outputs + targets[:, 1:], targets[:, :1])


class StackedEstimator(Estimator):
    """Trains the trees on out-of-fold pair features, which use neither a node's own labels nor a model of them."""

    is_rowwise = False

    def __init__(self, inputs: EstimatorInputs) -> None:
        super().__init__(inputs)
        self.inputs = inputs
        self.features, self.label_columns = split_label_columns(self.x, self.label_column_count)
        values = self.features if isinstance(self.features, Tensor) else self.features.values
        penalty = RELATIVE_PENALTY * float(values.square().sum()) / self.x.shape[0]
        settings = self.settings.model_copy(update={"model": "logistic", "penalty": penalty})
        self.linear_inputs = replace(inputs, settings=settings, x=self.features, label_column_count=0)
        self.linear = LbfgsEstimator(self.linear_inputs)
        self.trees = self._create_trees(None)
        self.pairs: LabelPairs | None = None  # of all nodes, during training

    def _create_trees(self, x: Tensor | None) -> BoostingEstimator:
        return BoostingEstimator(replace(self.inputs, objective=_ResidualObjective(), x=x, label_column_count=0))

    def _fit_linear_model(self, rows: np.ndarray, y_true: np.ndarray) -> LbfgsEstimator:
        linear = LbfgsEstimator(self.linear_inputs)
        linear.start_training(TrainingSet(rows, y_true))
        for iteration in range(MAX_SOLVER_ITERATION_COUNT):
            progress.check_cancelled()
            if linear.train_epoch(iteration + 1):
                break
        return linear

    def _build_pairs(
        self, linear: Estimator, features: Features, label_columns: np.ndarray, graph: Graph | None, rows: Any = None
    ) -> LabelPairs:
        assert graph is not None
        outputs = linear.predict_outputs(features, None)
        return build_label_pairs(graph, outputs, self.objective.prior, label_columns, rows)

    def start_training(self, training_set: TrainingSet) -> None:
        rows, y_true = training_set.rows, training_set.y_true
        folds = np.random.default_rng(self.seed).permutation(len(rows)) % FOLD_COUNT
        pair_features, pair_targets = [], []
        for fold in range(min(FOLD_COUNT, len(rows))):
            if (folds < fold).sum() >= MAX_FOLD_ROW_COUNT:
                break
            is_held_out, label_columns = folds == fold, self.label_columns.copy()
            label_columns[rows[is_held_out]] = 0
            is_fitted = ~is_held_out | is_held_out.all()
            linear = self._fit_linear_model(rows[is_fitted], y_true[is_fitted])
            pairs = self._build_pairs(linear, self.features, label_columns, self.graph, rows[is_held_out])
            indicators = np.take_along_axis(y_true[is_held_out], pairs.labels.numpy(), axis=1)
            pair_features.append(pairs.features)
            pair_targets.append(np.column_stack([indicators.ravel(), pairs.logits.numpy()]))
        self.linear = self._fit_linear_model(rows, y_true)
        self.pairs = self._build_pairs(self.linear, self.features, self.label_columns, self.graph)
        self.trees, targets = (
            self._create_trees(torch.cat([*pair_features, self.pairs.features])),
            np.vstack(pair_targets),
        )
        self.trees.start_training(TrainingSet(np.arange(len(targets)), targets))

    def train_epoch(self, epoch: int) -> bool:
        self.trees.settings = self.settings  # `lr_changes` can change during training
        return self.trees.train_epoch(epoch)

    def compute_outputs(self) -> Tensor:
        if self.pairs is None:
            return super().compute_outputs()
        return self.pairs.apply_corrections(self.trees.compute_outputs()[-len(self.pairs.features) :])

    def predict_outputs(self, x: Any, graph: Graph | None) -> Tensor:
        pairs = self._build_pairs(self.linear, *split_label_columns(x, self.label_column_count), graph)
        return pairs.apply_corrections(self.trees.predict_outputs(pairs.features, None))

    def save_best_weights(self) -> None:
        self.trees.save_best_weights()

    def use_best_weights(self) -> AbstractContextManager[None]:
        return self.trees.use_best_weights()

    def get_weights(self) -> Arrays:
        linear_weights = {LINEAR_PREFIX + name: array for name, array in self.linear.get_weights().items()}
        return self.trees.get_weights() | linear_weights

    def load_weights(self, weights: Arrays) -> None:
        self.linear.load_weights({name: weights[LINEAR_PREFIX + name] for name in self.linear.get_weights()})
        self.trees.load_weights(weights)

    def create_checkpoint(self) -> Arrays:
        return self.trees.create_checkpoint()  # `start_training` fits the same regression again

    def restore_checkpoint(self, checkpoint: Arrays) -> None:
        self.trees.restore_checkpoint(checkpoint)

    @property
    def trained_model(self) -> Any:
        return self.trees.trained_model

    def get_divergence_advice(self, epoch: int) -> str:
        return self.trees.get_divergence_advice(epoch)
