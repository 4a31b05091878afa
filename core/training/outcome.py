"""The result of a trial, as plain values and arrays. Imports no torch."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from core.training.events import Epoch, SeedResult


@dataclass(frozen=True)
class Outcome:
    """A trial's result. Only `summary` is set if the trial ended before building a model."""

    summary: SeedResult
    predictions: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # one row per row of the problem
    split_assignment: np.ndarray = field(default_factory=lambda: np.empty(0))
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    input_state: dict[str, Any] | None = None
    objective_state: dict[str, Any] = field(default_factory=dict)  # the fields of the calibrated Objective
    history: list[Epoch] = field(default_factory=list)  # only for unrecorded trials; others have a log

    @property
    def has_model(self) -> bool:
        return bool(self.predictions.size)
