"""The interface that the training loop requires: train for an epoch, predict, save and restore."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.graph.operators import Graph
from core.settings.training import Settings
from core.tasks.levels.base import Level, TrainingSet
from core.tasks.objectives.base import Objective

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class EstimatorInputs:
    """The constructor arguments of an estimator."""

    settings: Settings
    level: Level
    objective: Objective
    x: Any
    graph: Graph | None
    seed: int
    device: torch.device
    label_column_count: int = 0  # number of trailing columns of `x` that hold the training labels


class Estimator(ABC):
    """A model and its training algorithm.

    To train, call `start_training` and then `train_epoch`. To use a stored model, call `load_weights`.
    """

    uses_last_epoch = False  # whether the last epoch's weights are final, regardless of validation scores
    is_rowwise = True  # whether each row is processed independently, so that any subset of rows is a valid input

    def __init__(self, inputs: EstimatorInputs) -> None:
        self.settings, self.objective, self.x, self.graph = inputs.settings, inputs.objective, inputs.x, inputs.graph
        self.level, self.seed, self.device = inputs.level, inputs.seed, inputs.device
        self.data_device = inputs.device  # holds the input, the labels and the outputs
        self.label_column_count = inputs.label_column_count

    @abstractmethod
    def start_training(self, training_set: TrainingSet) -> None:
        """Initialise the training state from `training_set`."""

    @abstractmethod
    def train_epoch(self, epoch: int) -> bool:
        """Train for one epoch, and return whether training has converged."""

    @abstractmethod
    def predict_outputs(self, x: Any, graph: Graph | None) -> Tensor:
        """Return the outputs for any input `x` and `graph`, with shape (rows, outputs)."""

    def compute_outputs(self) -> Tensor:
        """Return the outputs for the estimator's own input."""
        return self.predict_outputs(self.x, self.graph)

    def create_evaluator[T](self, compute_statistics: Callable[[Tensor], T], rows: np.ndarray) -> Callable[[], T]:
        """Return a function that applies `compute_statistics` to the outputs, which need be valid only on `rows`."""
        return lambda: compute_statistics(self.compute_outputs())

    @abstractmethod
    def save_best_weights(self) -> None:
        """Record the current weights as the best so far."""

    @abstractmethod
    def use_best_weights(self) -> AbstractContextManager[None]:
        """Return a context manager that temporarily restores the best weights."""

    @abstractmethod
    def get_weights(self) -> Arrays:
        """Return all arrays that inference needs."""

    @abstractmethod
    def load_weights(self, weights: Arrays) -> None:
        """Load `weights` returned by `get_weights`."""

    @abstractmethod
    def create_checkpoint(self) -> Arrays:
        """Return all arrays needed to resume exactly after `start_training`."""

    @abstractmethod
    def restore_checkpoint(self, checkpoint: Arrays) -> None:
        """Restore the training state from `checkpoint`, the result of `create_checkpoint`."""

    @property
    @abstractmethod
    def trained_model(self) -> Any:
        """The model as an object of its own library."""

    def get_divergence_advice(self, epoch: int) -> str:
        """Return the remedy to suggest if training diverges at `epoch`."""
        return "Try scaling standard, or a larger penalty"
