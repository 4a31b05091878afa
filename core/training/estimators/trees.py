"""Gradient-boosted trees with LightGBM. An epoch is one boosting round, which adds a tree per output."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from core.graph.operators import Graph
from core.tasks.levels.base import TrainingSet
from core.training.estimators.base import Arrays, Estimator, EstimatorInputs

MAX_BIN_COUNT = 63


def _to_lightgbm_input(x: Any) -> Any:
    return x.cpu().numpy() if isinstance(x, Tensor) else csr_matrix(x.scipy)  # LightGBM takes no csr_array


class BoostingEstimator(Estimator):
    """Boosts trees on the gradients that the objective supplies, so it supports any objective."""

    def __init__(self, inputs: EstimatorInputs) -> None:
        import lightgbm  # imported lazily: it takes a second, which other models need not pay

        super().__init__(inputs)
        self.lightgbm = lightgbm
        self.booster: Any = None
        self.round_count = self.best_round_count = 0  # a round that finds no split is not counted
        self.prior_outputs = self.objective.to_outputs(self.objective.prior).numpy()
        # Maps raw scores to outputs, so that the order of the trees does not depend on the class names.
        self.output_permutation = (
            self.objective.permute_output_weights(torch.eye(self.objective.output_count)).numpy().astype(np.float64)
        )
        self.raw_scores: np.ndarray | None = None  # for all rows, during training

    def _to_output_array(self, raw_scores: np.ndarray) -> np.ndarray:
        return raw_scores.reshape(len(raw_scores), -1) @ self.output_permutation + self.prior_outputs

    def _to_output_tensor(self, raw_scores: np.ndarray) -> Tensor:
        return torch.from_numpy(self._to_output_array(raw_scores)).float()

    def start_training(self, training_set: TrainingSet) -> None:
        self.features = _to_lightgbm_input(self.x)
        self.rows = training_set.rows
        self.targets = self.objective.encode_targets(training_set.y_true)
        self.raw_scores = self.best_raw_scores = np.zeros((self.x.shape[0], self.objective.output_count))
        self.has_training_booster = False
        training_data = self.features[self.rows]
        self.has_varying_feature = (training_data.max(axis=0) - training_data.min(axis=0)).sum() > 0

    def _get_round_parameters(self, epoch: int) -> dict[str, Any]:
        """Return LightGBM's parameters for `epoch`. A per-round seed makes a resumed run sample the same features."""
        seed = zlib.crc32(b"%d %d" % (self.seed, epoch)) >> 2
        return {"learning_rate": self.settings.get_lr(epoch), "feature_fraction_seed": seed, "extra_seed": seed}

    def _compute_gradient_and_hessian(self, raw_scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        gradient, hessian = self.objective.compute_gradient_and_hessian(
            torch.from_numpy(self._to_output_array(raw_scores)), self.targets
        )
        inverse_permutation = self.output_permutation.T
        return (gradient.numpy() @ inverse_permutation).reshape(raw_scores.shape), (
            hessian.numpy() @ np.abs(inverse_permutation)
        ).reshape(raw_scores.shape)

    def _create_training_booster(self) -> Any:
        """Create a booster that continues from the current trees. LightGBM requires training, so run an empty round."""
        settings, row_count = self.settings, len(self.rows)
        parameters = self._get_round_parameters(0) | {
            "objective": lambda raw_scores, _: (np.zeros_like(raw_scores), np.ones_like(raw_scores)),
            "num_class": self.objective.output_count,
            "metric": "None",
            "num_leaves": settings.leaves,
            "min_data_in_leaf": max(1, min(settings.leaf_rows, row_count // 8)),
            "feature_fraction": max(settings.column_share, min(1, 4 / self.x.shape[1])),
            "extra_trees": settings.cuts == "random",
            "lambda_l2": settings.penalty,
            "max_bin": MAX_BIN_COUNT,
            "min_data_in_bin": 1,
            "feature_pre_filter": False,
            "num_threads": torch.get_num_threads(),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        training_data = self.lightgbm.Dataset(self.features[self.rows], np.zeros(row_count))
        evaluation_data = training_data.create_valid(self.features, np.zeros(self.features.shape[0]))
        return self.lightgbm.train(
            parameters, training_data, 1, [evaluation_data], init_model=self.booster, keep_training_booster=True
        )

    def train_epoch(self, epoch: int) -> bool:
        if not self.has_varying_feature:
            return True
        if not self.has_training_booster:
            self.booster, self.has_training_booster = self._create_training_booster(), True
        self.booster.reset_parameter(self._get_round_parameters(epoch)).update(fobj=self._compute_gradient_and_hessian)

        def capture_raw_scores(raw_scores: np.ndarray, _: Any) -> tuple[str, float, bool]:
            self.raw_scores = raw_scores.reshape(len(raw_scores), -1).copy()
            return "", 0, False

        # LightGBM updates the raw scores incrementally, far faster than predicting.
        self.booster.eval_valid(capture_raw_scores)
        self.round_count = self.booster.current_iteration()
        return False

    def compute_outputs(self) -> Tensor:
        return super().compute_outputs() if self.raw_scores is None else self._to_output_tensor(self.raw_scores)

    def predict_outputs(self, x: Any, graph: Graph | None) -> Tensor:
        if not self.round_count:
            return self._to_output_tensor(np.zeros((x.shape[0], self.objective.output_count)))
        thread_count = torch.get_num_threads()
        return self._to_output_tensor(
            self.booster.predict(
                _to_lightgbm_input(x), num_iteration=self.round_count, raw_score=True, num_threads=thread_count
            )
        )

    def save_best_weights(self) -> None:
        assert self.raw_scores is not None
        self.best_round_count, self.best_raw_scores = self.round_count, self.raw_scores

    @contextmanager
    def use_best_weights(self) -> Iterator[None]:
        saved_state = self.round_count, self.raw_scores
        self.round_count, self.raw_scores = self.best_round_count, self.best_raw_scores
        try:
            yield
        finally:
            self.round_count, self.raw_scores = saved_state

    def get_weights(self) -> Arrays:
        """Return LightGBM's text serialisation of the model, as a byte array."""
        text = self.booster.model_to_string(num_iteration=self.round_count) if self.round_count else ""
        return {"trees": np.frombuffer(text.encode(), np.uint8)}

    def load_weights(self, weights: Arrays) -> None:
        if text := weights["trees"].tobytes().decode():
            self.booster = self.lightgbm.Booster(model_str=text)
            self.round_count = self.booster.current_iteration()

    def create_checkpoint(self) -> Arrays:
        assert self.raw_scores is not None
        return self.get_weights() | {
            "sums": self.raw_scores,
            "best_sums": self.best_raw_scores,
            "best": np.array([self.best_round_count]),
        }

    def restore_checkpoint(self, checkpoint: Arrays) -> None:
        self.load_weights(checkpoint)
        self.raw_scores = checkpoint["sums"]
        self.best_raw_scores = checkpoint["best_sums"]
        self.best_round_count = int(checkpoint["best"][0])

    @property
    def trained_model(self) -> Any:
        return self.booster

    def get_divergence_advice(self, epoch: int) -> str:
        return "Try a smaller lr, or a larger penalty"
