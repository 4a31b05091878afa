"""The `Scorer` interface: the metrics of each split."""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from core.data.metadata import SPLIT_NAMES
from core.tasks.metrics import Metrics


class Scorer(ABC):
    """Computes each split's metrics in two stages, to minimise transfers from the device."""

    def __init__(self, y_true: np.ndarray, split_assignment: np.ndarray, device: torch.device) -> None:
        rows_by_split = {
            name: np.flatnonzero(split_assignment == split_index) for split_index, name in enumerate(SPLIT_NAMES)
        }
        self.split_sizes = {name: len(rows) for name, rows in rows_by_split.items() if len(rows)}
        boundaries = np.cumsum([0, *self.split_sizes.values()]).tolist()
        self.split_slices = {
            name: slice(*bounds) for name, bounds in zip(self.split_sizes, pairwise(boundaries), strict=True)
        }
        rows = np.concatenate(list(rows_by_split.values()))
        self.rows, self.y_true = torch.from_numpy(rows).to(device), y_true[rows]

    @abstractmethod
    def compute_statistics(self, outputs: Tensor) -> tuple[Tensor, ...]:
        """Reduce `outputs` on the device to the tensors that `compute_metrics` needs."""

    @abstractmethod
    def compute_metrics(
        self, statistics: tuple[Tensor, ...], requested_metrics: set[str] | None
    ) -> tuple[Metrics, float]:
        """Return the metrics from `statistics`, and the mean absolute output on the first split.

        Skip expensive metrics unless one of them is in `requested_metrics`; None requests all.
        """

    def score_outputs(self, outputs: Tensor) -> Metrics:
        """Compute all metrics of `outputs`."""
        return self.compute_metrics(self.compute_statistics(outputs), None)[0]
