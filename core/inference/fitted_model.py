"""A fitted model with everything needed for inference: a single trial, or a weighted ensemble of trials."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from core import custom_code, progress
from core.data.dataset import Dataset
from core.data.metadata import TRAIN, UNUSED
from core.data.node_lookup import find_row
from core.datasets.loader import load
from core.errors import InputError
from core.inference import drift, label_alignment
from core.inference.link_inference import build_link_predictor, extend_training_graph, predict_links
from core.inference.link_predictor import LinkPredictor
from core.inference.members import EnsembleMember
from core.inference.model_file import ModelParts, read_model_file, write_model_file
from core.inference.required_data import list_column_encoders
from core.inspection.explanations.attributions import Explanation, GlobalExplanation
from core.inspection.explanations.explainer import DEFAULT_REASON_COUNT, Explainer
from core.inspection.explanations.importance import compute_global_explanation
from core.inspection.explanations.tables import to_dataframe
from core.io.writers import write_table
from core.model_selection.trials import RunTrials
from core.tasks.objectives.base import Objective


@dataclass(frozen=True)
class FittedModel(ModelParts):
    """A trained model or ensemble that predicts, recommends and explains."""

    @classmethod
    def from_file(cls, path: str | Path, named_models: Sequence[Any] = ()) -> "FittedModel":
        """Read the file that `save_model` wrote. `named_models` supply the code of its custom models."""
        return cls(**vars(read_model_file(Path(path).expanduser().absolute(), named_models)))

    @classmethod
    def from_trials(cls, run: RunTrials) -> "FittedModel":
        """Build the model of the first seed of `run`."""
        return cls((EnsembleMember.from_trials(run),), run)

    def __repr__(self) -> str:
        models = " + ".join(custom_code.strip_directory(member.settings.model) for member in self.members)
        return f"<FittedModel {models}, trained on {self.training_run.label_data.name}>"

    @property
    def objective(self) -> Objective:
        return self.ensemble_objective or self.members[0].objective

    def combine_predictions(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        """Return the calibrated weighted mean of `predictions`, which has one array per member."""
        if self.ensemble_objective is None:
            return predictions[0]
        mean = sum(member.weight * values for member, values in zip(self.members, predictions, strict=True))
        return self.ensemble_objective.to_predictions(self.ensemble_objective.to_outputs(np.asarray(mean)))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Predictions for the training data: a row per node, or the most probable missing links."""
        first_member = self.members[0]
        if not self.level.has_fixed_samples:
            return self.link_predictor.predict_top_links()
        predictions = self.combine_predictions([member.outcome.predictions for member in self.members])
        return self.level.build_prediction_table(
            self.training_run.label_data, self.objective, predictions, first_member.outcome.split_assignment
        )

    @cached_property
    def link_predictor(self) -> LinkPredictor:
        if self.level.has_fixed_samples:
            raise InputError("This model predicts node labels, not links. Train one with --task links.")
        return build_link_predictor(self.members[0], self.training_run.data)

    def recommend(self, top: int = 10, nodes: Any = None, reasons: bool = False) -> pd.DataFrame:
        """Return the `top` most probable new links of each of `nodes`, as `source`, `target`, `rank` and `score`."""
        return self.link_predictor.recommend_links(top, nodes, reasons)

    def score_pairs(self, pairs: Any, reasons: bool = False) -> pd.DataFrame:
        """Return `source`, `target` and `score` for the id `pairs`, given as a list, a DataFrame or a file."""
        return self.link_predictor.score_pairs(pairs, reasons)

    def save_predictions(self, path: str | Path) -> None:
        """Write the predictions to `path` as CSV or Parquet, depending on its suffix."""
        write_table(self.predictions, self.training_run.check_output_path(path))

    def save_model(self, path: str | Path) -> None:
        """Write the model to the file `path`, which `core.load_model` reads without the run or the training files."""
        write_model_file(self, path)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self, self.training_run.data)

    @cached_property
    def global_explanation(self) -> GlobalExplanation:
        """The global explanation: the feature importance of each column and of the graph."""
        metrics = self.held_out_metrics or self.members[0].outcome.summary.metrics
        return compute_global_explanation(self.explainer, self.training_run.settings, metrics)

    def explain_node(self, node: Any, about: str | None = None, top: int | None = DEFAULT_REASON_COUNT) -> Explanation:
        """Return the `top` reasons for the prediction for `node`, or for its probability of class `about`."""
        class_name = None if about is None else str(about)
        return self.explainer.explain_node(find_row(self.training_run.data, node), class_name, top)

    def explain(
        self, node: Any = None, about: str | None = None, top: int | None = DEFAULT_REASON_COUNT
    ) -> pd.DataFrame:
        """Return the `top` features and neighbours that most affect the prediction for `node`, or class `about`.

        If `node` is None, return the global importance of each column and of the graph.
        """
        return to_dataframe(self.global_explanation if node is None else self.explain_node(node, about, top))

    def load_new_data(self, data: Any, **source: Any) -> Dataset:
        """Load `data` with the schema of the training data. `source` takes the keywords of `core.load`."""
        return load(data, like=self.training_run.label_data.reading, **source)

    def _predict_training_rows(self, data: Dataset) -> np.ndarray:
        """Return the predictions for `data`, a copy of the training data with other feature values."""
        predictions = []
        for member in self.members:
            with member.rebuild_estimator(data) as (_, estimator):
                predictions.append(member.objective.to_predictions(estimator.compute_outputs()))
        return self.combine_predictions(predictions)

    def _check_drift(self, data: Dataset, allow_drift: bool) -> tuple[Dataset, list[str]]:
        if not (encoders := list_column_encoders(self.members)):
            return data, []
        try:
            training_data = self.training_run.data
        except InputError as error:  # earlier releases stored only a run's ids and labels
            return data, [f"Drift was not checked, because the training data is unavailable. {error}"]
        predict_training_rows = self._predict_training_rows if self.level.has_fixed_samples else None
        shifted_columns = drift.find_shifted_columns(training_data, data, encoders, self.training_run.settings)
        return drift.check_drift(training_data, data, shifted_columns, predict_training_rows, allow_drift)

    def predict_dataset(self, data: Dataset, allow_drift: bool = False) -> tuple[pd.DataFrame, list[str]]:
        """Return the predictions table for `data`, and notes for the user. See `drift.check_drift`."""
        if self.level.has_fixed_samples and data.target.is_labelled.any():
            is_numeric = self.training_run.label_data.target.is_numeric
            data = data.replace_target(data.target.to_numbers() if is_numeric else data.target.to_classes())
        if data.fingerprint == self.training_run.fingerprint:
            return self.predictions, []
        data, graph_notes = (
            (data, []) if self.level.has_fixed_samples else extend_training_graph(self.training_run, data)
        )
        data, drift_notes = self._check_drift(data, allow_drift)
        table, notes = self._predict_new_dataset(data)
        return table, [*graph_notes, *drift_notes, *notes]

    def _predict_new_dataset(self, data: Dataset) -> tuple[pd.DataFrame, list[str]]:
        if not self.level.has_fixed_samples:
            return predict_links(self.members[0], data)
        labelled_data, training_indices = label_alignment.merge_training_labels(data, self.training_run.label_data)
        is_labelled = labelled_data.target.is_labelled
        inductive_members = [member for member in self.members if not member.is_transductive]
        if not is_labelled.any() and 0 < len(inductive_members) < len(self.members):
            table, _ = self._select_members(inductive_members)._predict_new_dataset(data)
            return table, ["Transductive models were left out of the blend: there are no labels to refit them on."]
        predictions = []
        for member in progress.iter_with_progress(self.members, "Predicting"):
            was_held_out = np.append(member.outcome.split_assignment > TRAIN, False)[training_indices]
            member_splits = np.where(is_labelled & ~was_held_out, TRAIN, UNUSED)
            predictions.append(member.predict_dataset(labelled_data, member_splits))
        notes = []
        if names := [member.name or member.settings.model for member in self.members if member.is_transductive]:
            notes.append(f"Transductive, so refitted on the new graph with the same settings: {'; '.join(names)}.")
        combined, split_assignment = self.combine_predictions(predictions), np.full(len(data), UNUSED)
        return self.level.build_prediction_table(data, self.objective, combined, split_assignment), notes

    def _select_members(self, members: Sequence[EnsembleMember]) -> "FittedModel":
        total_weight = sum(member.weight for member in members)
        return replace(self, members=tuple(replace(member, weight=member.weight / total_weight) for member in members))

    def predict(self, data: Any, *, allow_drift: bool = False, **source: Any) -> pd.DataFrame:
        """Predict for new rows or an extended graph. `data` and `source` are the arguments of `core.load`.

        Unless `allow_drift`, raise InputError if a column that the model relies on is far outside its training range.
        """
        table, notes = self.predict_dataset(self.load_new_data(data, **source), allow_drift)
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return table
