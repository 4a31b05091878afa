"""Data for the app's review of predictions: the row list, out-of-fold predictions and node neighbourhoods."""

from dataclasses import replace

import numpy as np
import pandas as pd

from core import progress
from core.data.dataset import Dataset
from core.errors import InputError, NotReadyError
from core.inference.fitted_model import FittedModel
from core.inference.members import EnsembleMember, build_refit_settings
from core.inference.predictions import load_fitted_model
from core.inspection.explanations.perturbation_graph import find_neighborhood
from core.inspection.frames import Frame, Scene, format_class_names
from core.inspection.review_list import MultilabelReviewList, ReviewList, ReviewRows
from core.inspection.source_columns import collect_source_columns
from core.model_selection.trials import RunTrials
from core.storage import arrays, stored_data
from core.storage.run import CHECKPOINT_FILENAME, RunDirectory
from core.storage.study import StudyDirectory
from core.training.events import Status
from core.training.loop import Trial

FOLD_COUNT = 4
NEIGHBORHOOD_NODE_COUNT = 80


def load_latest_model(directory: RunDirectory | StudyDirectory, data: Dataset | None = None) -> FittedModel:
    """Like `load_fitted_model`, but for an active run use the best weights in its latest checkpoint."""
    if isinstance(directory, StudyDirectory) or not directory.read_state().is_active:
        return load_fitted_model(directory, data)
    try:
        checkpoint = arrays.read_arrays(directory.get_seed_directory() / CHECKPOINT_FILENAME)
    except FileNotFoundError:
        raise NotReadyError("The run saves its first weights within a few seconds.") from None
    data = data or stored_data.load_training_dataset(directory)
    trial = Trial(data, directory.settings, directory.settings.seed, "cpu")
    trial.restore_checkpoint(checkpoint["arrays"], checkpoint["progress"])
    return FittedModel(
        (EnsembleMember(directory.record.name, directory.settings, trial.build_outcome(Status.STOPPED)),),
        RunTrials.from_directory(directory, data),
    )


def build_review_list(model: FittedModel, data: Dataset, predictions: np.ndarray | None = None) -> ReviewList:
    """Build the review list of `data` from `predictions`, by default those of `model`."""
    if predictions is None:
        predictions = model.combine_predictions([member.outcome.predictions for member in model.members])
    split_assignment = model.members[0].outcome.split_assignment
    table = model.level.build_prediction_table(data, model.objective, predictions, split_assignment)
    y_true, legend = (
        data.target.values,
        format_class_names(data.classes, data.target.class_descriptions),
    )
    review_rows = ReviewRows(
        data.unique_ids, data.names, split_assignment, data.classes, y_true, collect_source_columns(data), legend
    )
    if threshold := model.objective.decision_fields.get("threshold"):
        return MultilabelReviewList(
            review_rows, predictions > threshold, probabilities=predictions, threshold=threshold
        )
    if data.classes:
        return ReviewList(review_rows, pd.Index(data.classes).get_indexer(table["predicted"]), predictions)
    interval = table[["low", "high"]].to_numpy()
    return ReviewList(review_rows, predictions[:, 0], interval=None if np.isnan(interval).all() else interval)


def predict_out_of_fold(model: FittedModel) -> np.ndarray:
    """Return cross-validated predictions: each labelled row is predicted by a model trained without its label.

    This exposes label errors that `model` has memorised. For an ensemble, the highest-weight member is refitted.
    """
    data, member = model.training_run.data, max(model.members, key=lambda member: member.weight)
    if (
        len(labelled_rows := np.random.default_rng(0).permutation(np.flatnonzero(data.target.is_labelled)))
        < 2 * FOLD_COUNT
    ):
        raise InputError(f"Detecting label errors requires {2 * FOLD_COUNT} labels or more.")
    seed_result = replace(member.outcome.summary, status=Status.FINISHED)
    settings, predictions = build_refit_settings(member.settings, [seed_result]), member.outcome.predictions.copy()
    for fold in range(FOLD_COUNT):
        rows = labelled_rows[fold::FOLD_COUNT]
        trial = Trial(
            data.replace_target(data.target.hide_labels(np.isin(np.arange(len(data)), rows))),
            settings,
            settings.seed,
            "cpu",
        )
        for event in trial.train_epochs():
            progress.report_progress("Training without each label", (fold + event.epoch / settings.epochs) / FOLD_COUNT)
        predictions[rows] = member.apply_refit(trial.build_outcome(Status.FINISHED), settings).outcome.predictions[rows]
    return predictions


def build_neighborhood_scene(model: FittedModel, node: int, required_rows: list[int]) -> tuple[Scene, Frame] | None:
    """Build a scene and frame of the neighbourhood of `node`, including `required_rows`; None without a graph.

    Used when the run's stored scene is only a sample of the graph.
    """
    data, first_member = model.training_run.data, model.members[0]
    if data.adjacency is None:
        return None
    rows = pd.unique(
        np.array([node, *required_rows, *find_neighborhood(data.adjacency, node, NEIGHBORHOOD_NODE_COUNT, 2)])
    )[:NEIGHBORHOOD_NODE_COUNT]
    edges, predictions = np.column_stack(data.adjacency[rows][:, rows].nonzero()), model.explainer.predictions[rows]
    scene = Scene(
        task=first_member.settings.task,
        sample_count=len(data),
        ids=data.unique_ids[rows].tolist(),
        names=None if data.names is None else data.names[rows].fillna("").tolist(),
        split_assignment=first_member.outcome.split_assignment[rows],
        probed_rows=rows[:0],
        shape=[],
        notes=[],
        edges=edges[edges[:, 0] < edges[:, 1]],
        label=data.target.name,
        class_descriptions=list(data.target.class_descriptions),
        **model.objective.build_scene_fields(data.target.values[rows]),
    )
    objective = model.objective.reset_calibration()  # `predictions` are calibrated already
    outputs = objective.to_frame_outputs(objective.to_outputs(predictions)) if data.classes else predictions
    epoch = first_member.outcome.summary.best_epoch
    return scene, Frame(epoch, {}, outputs, None, [], [], [], **model.objective.decision_fields)
