"""The interface that explanations require of a trained model. `FittedModel` implements it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from core.data.dataset import Dataset
from core.settings.training import Settings
from core.tasks.levels.base import Level, Problem
from core.tasks.objectives.base import Objective
from core.training.estimators.base import Estimator
from core.training.outcome import Outcome


class ExplainableMember(Protocol):
    """One trained estimator of a model."""

    @property
    def settings(self) -> Settings: ...

    @property
    def outcome(self) -> Outcome: ...

    def rebuild_estimator(self, data: Dataset) -> AbstractContextManager[tuple[Problem, Estimator]]: ...


class ExplainableModel(Protocol):
    """A trained model: one estimator or an ensemble."""

    @property
    def members(self) -> Sequence[ExplainableMember]: ...

    @property
    def level(self) -> Level: ...

    @property
    def objective(self) -> Objective: ...

    def combine_predictions(self, predictions: Sequence[np.ndarray]) -> np.ndarray: ...
