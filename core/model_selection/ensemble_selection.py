"""Greedy ensemble selection (Caruana et al. 2004): the weighted mean of runs that minimises validation loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from core import progress
from core.data.dataset import Dataset
from core.data.metadata import TEST, VALIDATION
from core.model_selection.ranking import get_family_name, get_fold_id, get_test_split_id, sort_candidates
from core.model_selection.trials import RunTrials
from core.storage.record import EnsembleSummary
from core.tasks.objectives.base import Objective
from core.tasks.registry import get_task
from core.training.devices import CPU
from core.training.events import SeedResult, Status

SELECTION_STEP_COUNT = 12
INNER_FOLD_COUNT = 5  # folds of the validation rows, each scored with weights selected on the others
MAX_RUN_COUNT, MAX_RUNS_PER_FAMILY = 7, 2  # limits on the runs that the selection considers
MAX_PREDICTION_VALUES = 40_000  # per run; larger validation predictions are subsampled


@dataclass(frozen=True)
class Ensemble:
    """A selected ensemble: its weights and scores, its calibration and its predictions."""

    summary: EnsembleSummary
    objective: Objective  # calibrated for the weighted mean, on the first test split
    predictions: np.ndarray  # the weighted mean for every row, before calibration


def select_ensemble_weights(objective: Objective, predictions: np.ndarray, y_true: np.ndarray) -> np.ndarray:
    """Select runs greedily, with replacement, to minimise the loss of their mean prediction against `y_true`.

    `predictions` has shape (runs, rows, columns). Returns weights of shape (runs,) that sum to 1.
    """
    stride = predictions[0].size // MAX_PREDICTION_VALUES + 1
    predictions, targets = (
        predictions[:, ::stride],
        objective.encode_targets(y_true[::stride]).repeat(len(predictions), 1),
    )
    selection_counts, prediction_sum = np.zeros(len(predictions)), np.zeros_like(predictions[0])
    for member_count in range(1, SELECTION_STEP_COUNT + 1):
        progress.check_cancelled()
        candidate_means = ((prediction_sum + predictions) / member_count).reshape(-1, predictions.shape[2])
        losses = (
            objective.compute_losses(objective.to_outputs(candidate_means), targets).view(len(predictions), -1).mean(1)
        )
        selection_counts[best_index := int(losses.nan_to_num(np.inf).argmin())] += 1
        prediction_sum += predictions[best_index]
    return selection_counts / SELECTION_STEP_COUNT


def _fit_split_ensemble(runs: Sequence[RunTrials], fold_seeds: Sequence[int], data: Dataset) -> Ensemble:
    """Fit an ensemble of `runs` over the folds of one test split; `fold_seeds` has one seed per fold.

    Predictions of a run's seeds that share validation rows are averaged.
    """
    settings = runs[0].settings
    first_outcome = runs[0].load_outcome(fold_seeds[0])
    objective = get_task(settings).load_objective_class().from_json(first_outcome.objective_state).reset_calibration()
    y_true = data.target.values
    split_assignments = [runs[0].load_outcome(fold_seed).split_assignment for fold_seed in fold_seeds]
    validation_rows = [np.flatnonzero(fold_values == VALIDATION) for fold_values in split_assignments]
    validation_predictions, full_predictions = [], []
    for run in runs:
        seeds_by_fold = [
            [seed for seed in run.finished_seeds if get_fold_id(settings, seed) == get_fold_id(settings, fold_seed)]
            for fold_seed in fold_seeds
        ]
        predictions_by_fold = [
            np.mean([run.load_outcome(seed).predictions for seed in fold_values], axis=0)
            for fold_values in seeds_by_fold
        ]
        validation_predictions.append(
            np.concatenate(
                [
                    fold_predictions[row_indices]
                    for fold_predictions, row_indices in zip(predictions_by_fold, validation_rows, strict=True)
                ]
            )
        )
        full_predictions.append(np.mean(predictions_by_fold, axis=0))
    validation_indices, stacked_predictions = np.concatenate(validation_rows), np.stack(validation_predictions)

    inner_folds = (np.random.default_rng(0).permutation(len(data)) % INNER_FOLD_COUNT)[validation_indices]
    out_of_fold_predictions, inner_weights = np.zeros_like(stacked_predictions[0]), []
    for inner_fold in np.unique(inner_folds):
        selection_mask = (inner_folds != inner_fold) | (inner_folds == inner_fold).all()
        inner_weights.append(
            select_ensemble_weights(
                objective, stacked_predictions[:, selection_mask], y_true[validation_indices[selection_mask]]
            )
        )
        out_of_fold_predictions[inner_folds == inner_fold] = np.tensordot(
            inner_weights[-1], stacked_predictions[:, inner_folds == inner_fold], 1
        )
    weights = np.mean(inner_weights, axis=0)
    weights[weights < 0.5 / SELECTION_STEP_COUNT] = 0
    weights /= weights.sum()

    mean_predictions = np.tensordot(weights, np.stack(full_predictions), 1)
    calibrated_objective = objective.fit_calibration(
        objective.to_outputs(out_of_fold_predictions), y_true[validation_indices]
    )
    results = []
    fold_means = np.split(
        out_of_fold_predictions, np.cumsum([len(row_indices) for row_indices in validation_rows])[:-1]
    )
    for fold_seed, split_assignment, fold_rows, fold_mean in zip(
        fold_seeds, split_assignments, validation_rows, fold_means, strict=True
    ):
        predictions = mean_predictions.copy()
        predictions[fold_rows] = fold_mean
        scorer = calibrated_objective.create_scorer(
            y_true, np.where(np.isin(split_assignment, (VALIDATION, TEST)), split_assignment, -1), CPU
        )
        metrics = scorer.score_outputs(objective.to_outputs(predictions))
        baseline = runs[0].outcomes[fold_seed].summary.baseline
        seconds = sum(run.per_seed[0].seconds for run, weight in zip(runs, weights, strict=True) if weight)
        results.append(
            SeedResult(
                fold_seed, Status.FINISHED, metrics, seconds=seconds, sizes=scorer.split_sizes, baseline=baseline
            )
        )
    weights_by_name = {run.name: float(weight) for run, weight in zip(runs, weights, strict=True) if weight}
    return Ensemble(
        EnsembleSummary(dict(sorted(weights_by_name.items(), key=lambda item: -item[1])), results),
        calibrated_objective,
        mean_predictions,
    )


def _limit_runs_per_family(runs: Sequence[RunTrials]) -> list[RunTrials]:
    """Retain the first MAX_RUNS_PER_FAMILY `runs` of each family: variations of a model have correlated errors."""
    families = [get_family_name(run.name) for run in runs]
    return [run for index, run in enumerate(runs) if families[:index].count(families[index]) < MAX_RUNS_PER_FAMILY]


def build_ensemble(runs: Sequence[RunTrials], data: Dataset) -> Ensemble | None:
    """Build an ensemble from the finished trials of `runs`, with separate weights for each test split.

    Returns None for link prediction, if only baselines have finished, or if just one run is selected.
    """
    runs_by_name = {run.name: run for run in runs}
    candidates = [
        entry
        for entry in sort_candidates([run.candidate for run in runs])
        if entry.finished_seeds and not entry.is_baseline
    ]
    if not candidates or not get_task(settings := candidates[0].settings).load_level().has_fixed_samples:
        return None
    fold_seeds_by_split: dict[int, dict[int, int]] = {}  # test split id -> fold id -> first seed of that fold
    for seed in max(candidates[:3], key=lambda entry: len(entry.compute_fold_scores())).finished_seeds:
        fold_seeds_by_split.setdefault(get_test_split_id(settings, seed), {}).setdefault(
            get_fold_id(settings, seed), seed
        )
    ensembles = []
    for fold_seeds in progress.iter_with_progress(list(fold_seeds_by_split.values()), "Blending"):
        eligible_runs = [
            runs_by_name[entry.name] for entry in candidates if entry.finished_seeds.keys() >= set(fold_seeds.values())
        ]
        ensembles.append(
            _fit_split_ensemble(_limit_runs_per_family(eligible_runs)[:MAX_RUN_COUNT], list(fold_seeds.values()), data)
        )
    if all(len(entry.summary.shares) == 1 for entry in ensembles) and len(ensembles) == 1:
        return None
    seeds = [seed for entry in ensembles for seed in entry.summary.seeds]
    return replace(ensembles[0], summary=EnsembleSummary(ensembles[0].summary.shares, seeds))
