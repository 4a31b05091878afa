"""The `Objective` interface, which every kind of target implements.

A model returns outputs: one row of raw scores per input row. The objective converts them to a loss, to
metrics and to predictions, which are probabilities or values in the target's original units.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from core import stored_keys
from core.data.target import Target
from core.settings.training import Settings
from core.tasks.objectives.scorer import Scorer


@dataclass(frozen=True)
class Objective(ABC):
    """The loss, metrics and predictions of a task.

    An instance is fitted to the training labels, and optionally calibrated. Its fields are stored as JSON.
    """

    CALIBRATION_FIELDS: ClassVar[tuple[str, ...]] = ()  # the fields that `fit_calibration` sets
    # True if no labelled sample resembles the unlabelled ones, so that the calibration does not hold for them.
    withholds_confidence: bool = field(default=False, kw_only=True)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as a JSON-serialisable dictionary."""
        return stored_keys.to_stored(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        """Rebuild an objective from `stored`, the result of `to_json`."""
        return stored_keys.from_stored(cls, {key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()})

    # Before training:

    @classmethod
    def convert_target(cls, target: Target) -> Target:
        """Return `target` converted to the kind that this objective predicts."""
        return target

    @classmethod
    @abstractmethod
    def fit(cls, target: Target, train_rows: np.ndarray, settings: Settings) -> Self:
        """Create an objective from the labels of `target` at `train_rows`."""

    def summarize_labels(self, target: Target, settings: Settings) -> dict[str, Any]:
        """Return the DatasetSummary fields that describe the training labels."""
        return {}

    # During training:

    @property
    @abstractmethod
    def output_count(self) -> int:
        """Number of model outputs per sample."""

    @property
    def accepted_output_counts(self) -> tuple[int, ...]:
        """The output counts that a custom module may return. The last is the one requested from it."""
        return (self.output_count,)

    def standardize_outputs(self, outputs: Tensor) -> Tensor:
        """Convert `outputs` from any of `accepted_output_counts` columns to `output_count` columns."""
        return outputs

    def permute_output_weights(self, weights: Tensor) -> Tensor:
        """Permute the output layer's initial `weights`, so that results do not depend on the class names."""
        return weights

    @abstractmethod
    def encode_targets(self, y_true: np.ndarray) -> Tensor:
        """Convert `y_true` to the tensor of shape (samples, columns) that `compute_losses` takes."""

    @abstractmethod
    def compute_losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Compute the unreduced loss of `outputs` against `targets`, with shape (samples, 1)."""

    @abstractmethod
    def compute_gradient_and_hessian(self, outputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Compute the gradient and diagonal Hessian of the default loss with respect to `outputs`, for boosting."""

    @abstractmethod
    def encode_labels(self, y_true: np.ndarray) -> np.ndarray:
        """Encode `y_true` as an array of shape (samples, columns) that can be averaged over a node's neighbours."""

    @abstractmethod
    def compute_consistency_loss(self, passes: list[Tensor], temperature: float) -> Tensor:
        """Compute the disagreement between stochastic forward `passes` over the same samples."""

    @abstractmethod
    def create_scorer(self, y_true: np.ndarray, split_assignment: np.ndarray, device: torch.device) -> Scorer:
        """Create the scorer of outputs against `y_true` for each split in `split_assignment`."""

    # After training:

    def fit_calibration(self, outputs: Tensor, y_true: np.ndarray) -> Self:
        """Return a copy calibrated on the validation `outputs` and `y_true`, which may be empty."""
        return self

    def copy_calibration_from(self, other: "Objective") -> Self:
        """Return a copy with the CALIBRATION_FIELDS of `other`."""
        return replace(self, **{name: getattr(other, name) for name in self.CALIBRATION_FIELDS})

    def reset_calibration(self) -> Self:
        """Return a copy with the CALIBRATION_FIELDS at their defaults."""
        return replace(self, **{name: getattr(type(self), name) for name in self.CALIBRATION_FIELDS})

    @property
    def notes(self) -> list[str]:
        """Notes for the user on how the objective was fitted."""
        return []

    @abstractmethod
    def to_predictions(self, outputs: Tensor) -> np.ndarray:
        """Convert `outputs` to predictions of shape (samples, columns), which can be averaged over models."""

    @abstractmethod
    def to_outputs(self, predictions: np.ndarray) -> Tensor:
        """Convert `predictions` to outputs: the inverse of `to_predictions` without calibration."""

    @property
    @abstractmethod
    def prior(self) -> np.ndarray:
        """The constant baseline's prediction, with shape (1, columns)."""

    @abstractmethod
    def build_prediction_columns(self, target: Target, predictions: np.ndarray) -> dict[str, Any]:
        """Return the user-facing columns for `predictions`, starting with `label` (from `target`) and `predicted`."""

    @abstractmethod
    def to_frame_outputs(self, outputs: Tensor) -> np.ndarray:
        """Convert `outputs` to the compact array that frames store."""

    @abstractmethod
    def build_scene_fields(self, y_true: np.ndarray) -> dict[str, Any]:
        """Return the Scene fields that hold the plotted labels `y_true`."""

    @property
    def decision_fields(self) -> dict[str, Any]:
        """The Frame fields that turn its outputs into predicted classes or labels."""
        return {}

    def build_frame_fields(self, outputs: Tensor, y_true: np.ndarray, split_assignment: np.ndarray) -> dict[str, Any]:
        """Return the objective's own Frame fields, from the `outputs` of all samples."""
        return {"confusion": None}


def decode_indices(indices: np.ndarray, names: tuple[str, ...]) -> Any:
    """Map `indices` to a string array of `names`. A negative index becomes a missing value."""
    return pd.array(list(names), dtype="str").take(indices, allow_fill=True)
