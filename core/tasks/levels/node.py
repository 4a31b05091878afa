"""The node level: a sample is a node, or a row of a table without edges."""

from dataclasses import replace

import numpy as np
import torch

from core import progress
from core.data.dataset import Dataset
from core.data.metadata import TRAIN, DatasetSummary, SplitEvidence
from core.features.inputs import FittedState, build_node_inputs, get_graph
from core.features.leakage import find_target_leakage, summarize_without_leaks
from core.features.neighbor_aggregates import ObservedLabels
from core.settings.split_syntax import RANDOM_SPLIT
from core.settings.training import Settings
from core.tasks.levels.base import Level, Problem
from core.tasks.objectives.base import Objective
from core.tasks.split_inference.default_split import infer_row_split
from core.tasks.split_inference.notes import iter_split_notes
from core.tasks.splitters import split_rows


class NodeLevel(Level):
    rows_are_nodes = has_fixed_samples = True

    def infer_split(self, data: Dataset, given: Settings) -> SplitEvidence:
        is_open = given.split == "auto" or given.split_method not in ("", RANDOM_SPLIT)
        return infer_row_split(data) if is_open else SplitEvidence()

    def split_samples(self, data: Dataset, settings: Settings, seed: int) -> np.ndarray:
        return split_rows(data, settings, seed)

    def summarize_samples(self, data: Dataset, settings: Settings) -> DatasetSummary:
        rows = np.flatnonzero(self.split_samples(data, settings, settings.seed) == TRAIN)
        objective = self.objective_class.fit(data.target, rows, settings)
        return replace(
            summarize_without_leaks(data, find_target_leakage(data, rows, settings.leakage)),
            training=len(rows),
            **objective.summarize_labels(data.target, settings),
        )

    def build_problem(self, data: Dataset, settings: Settings, seed: int, device: torch.device) -> Problem:
        data = data.replace_target(self.objective_class.convert_target(data.target))
        split_assignment = self.split_samples(data, settings, seed)
        objective = self.objective_class.fit(data.target, np.flatnonzero(split_assignment == TRAIN), settings)
        objective = replace(objective, withholds_confidence=settings.lacks_matched_test)
        problem = self.rebuild_problem(data, settings, objective, split_assignment, device)
        notes = [*iter_split_notes(data, settings, split_assignment), *problem.inputs.notes]
        return replace(problem, inputs=replace(problem.inputs, notes=notes))

    def rebuild_problem(
        self,
        data: Dataset,
        settings: Settings,
        objective: Objective,
        split_assignment: np.ndarray,
        device: torch.device,
        input_state: FittedState | None = None,
    ) -> Problem:
        progress.report_progress("Preparing the input")
        rows, y_true = np.flatnonzero(split_assignment == TRAIN), data.target.values
        labels = ObservedLabels(rows, objective.encode_labels(y_true[rows]))
        inputs = build_node_inputs(data, settings, labels, input_state)
        x, graph = inputs.to_tensor(settings, device), get_graph(data, settings, device)
        return Problem(self, objective, inputs, x, graph, y_true, split_assignment)
