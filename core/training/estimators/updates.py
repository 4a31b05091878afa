"""Training of non-parametric models."""

import torch

from core.training.estimators.base import Arrays
from core.training.estimators.network import ModuleEstimator


class NonparametricEstimator(ModuleEstimator):
    """For models that receive the training labels at the start, and update their own state once per epoch."""

    def prepare_training(self) -> None:
        self.model.set_training_labels(self.x.shape[0], self.rows, self.targets[self.rows])

    def train_epoch(self, epoch: int) -> bool:
        return self.model.update_state(self.graph)

    def load_weights(self, weights: Arrays) -> None:
        for name, array in weights.items():  # some buffers exist only after training has started
            self.model.register_buffer(name, torch.tensor(array, device=self.device))
