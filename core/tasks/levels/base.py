"""The `Level` interface, and the `Problem` that a level builds for the training loop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import nn

from core.data.dataset import Dataset
from core.data.metadata import SPLIT_NAMES, TRAIN, DatasetSummary, SplitEvidence
from core.features.inputs import FittedState, NodeInputs
from core.graph.operators import Graph
from core.settings.training import Settings
from core.tasks.metrics import Metrics
from core.tasks.objectives.base import Objective, decode_indices
from core.tasks.objectives.scorer import Scorer


@dataclass(frozen=True)
class TrainingSet:
    """The training row indices and their labels. An estimator receives no other label."""

    rows: np.ndarray
    y_true: np.ndarray


@dataclass(frozen=True)
class Problem:
    """The model inputs, labels and split of one trial."""

    level: "Level"
    objective: Objective
    inputs: NodeInputs
    x: Any  # the model's first argument; `x[rows]` selects samples
    graph: Graph | None
    y_true: np.ndarray
    split_assignment: np.ndarray  # the split index of each sample
    named_baselines: dict[str, Metrics] = field(default_factory=dict)  # heuristics that beat the prior

    @property
    def training_set(self) -> TrainingSet:
        rows = np.flatnonzero(self.split_assignment == TRAIN)
        return TrainingSet(rows, self.y_true[rows])

    @property
    def plottable_rows(self) -> np.ndarray:
        """Indices of the samples that plots may show."""
        return np.arange(len(self.y_true))

    def format_samples(self, node_names: pd.Index, rows: np.ndarray) -> list[str]:
        """Return a display name for each sample in `rows`, given one for each node."""
        return node_names[rows].tolist()

    def create_scorer(self, objective: Objective, device: torch.device) -> Scorer:
        """Create a scorer for `objective`, which is this problem's objective or a calibrated copy of it."""
        return objective.create_scorer(self.y_true, self.split_assignment, device)


@dataclass(frozen=True)
class Level(ABC):
    """What a sample is: its split, its model input, its id columns, and the head that reads it from an encoder."""

    objective_class: type[Objective]
    rows_are_nodes: ClassVar[bool]  # whether row i of the model's input and output is node i of the graph
    has_fixed_samples: ClassVar[bool]  # whether the data lists the samples; otherwise each trial generates them

    def infer_split(self, data: Dataset, given: Settings) -> SplitEvidence:
        """Return what `data` implies about the split, as far as the user's settings in `given` leave it open.

        By default, samples are dated by the edges' time column.
        """
        edges = data.edges
        return SplitEvidence(
            time_column=None if edges is None or edges.times is None else edges.get_column_name("time")
        )

    @abstractmethod
    def split_samples(self, data: Dataset, settings: Settings, seed: int) -> np.ndarray:
        """Return the int8 split index of each sample for `seed`."""

    @abstractmethod
    def summarize_samples(self, data: Dataset, settings: Settings) -> DatasetSummary:
        """Extend the summary of `data` with statistics of the first seed's training samples."""

    @abstractmethod
    def build_problem(self, data: Dataset, settings: Settings, seed: int, device: torch.device) -> Problem:
        """Split `data` with `seed`, fit the objective to the training labels, and build the inputs on `device`."""

    @abstractmethod
    def rebuild_problem(
        self,
        data: Dataset,
        settings: Settings,
        objective: Objective,
        split_assignment: np.ndarray,
        device: torch.device,
        input_state: FittedState | None = None,
    ) -> Problem:
        """Build the problem for a fitted `objective`. With the `input_state` of a trained model, `data` may be new."""

    def build_network(self, encoder_class: Any, in_channels: int, out_channels: int, settings: Settings) -> nn.Module:
        """Create an `encoder_class` under this level's head. By default the encoder's output layer is the head."""
        return encoder_class(in_channels, out_channels, settings)

    def build_id_columns(self, data: Dataset) -> dict[str, Any]:
        """Return the columns that identify each sample. The sides of a bipartite graph may share ids."""
        return {"id": data.ids} | ({} if data.sides is None else {"side": np.array(data.side_names)[data.sides]})

    def build_prediction_table(
        self, data: Dataset, objective: Objective, predictions: np.ndarray, split_assignment: np.ndarray
    ) -> pd.DataFrame:
        """Return a row per sample: its id columns, its split, and the `objective`'s columns for `predictions`."""
        id_columns = self.build_id_columns(data) | {"split": decode_indices(split_assignment, SPLIT_NAMES)}
        values = pd.DataFrame(objective.build_prediction_columns(data.target, predictions))
        if objective.withholds_confidence:
            values.loc[~data.target.is_labelled, values.columns.drop(["label", "predicted"])] = np.nan
        return pd.concat([pd.DataFrame(id_columns), values], axis=1)
