"""A short training run that is scored on validation rows at a few epochs, and produces no model."""

import math
import statistics
from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from core import progress
from core.data.metadata import TRAIN, UNUSED, VALIDATION
from core.model_selection.subsampling import Holdout
from core.models.registry import get_model_entry
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.levels.base import Problem, TrainingSet
from core.tasks.metrics import METRICS
from core.tasks.registry import get_task
from core.training import devices
from core.training.estimators.registry import create_estimator

INPUT_SETTINGS = ("input", "scaling", "shown_labels")  # those in which the candidates' model inputs may differ
type ProblemCache = dict[tuple[object, ...], Problem]  # by the values of INPUT_SETTINGS and the fold index


def _build_problem(holdout: Holdout, settings: Settings) -> Problem:
    level, data = get_task(settings).load_level(), holdout.data
    objective = level.objective_class.fit(data.target, np.flatnonzero(holdout.split_assignment == TRAIN), settings)
    return level.rebuild_problem(data, settings, objective, holdout.split_assignment, devices.CPU)


class _FoldModel:
    """The estimator and the validation scorer of one fold."""

    def __init__(self, problem: Problem, is_seed: np.ndarray, settings: Settings) -> None:
        # Label propagation has no parameters to fit: the training labels are its input.
        is_fitted = is_seed | (not get_model_entry(settings).has_trait(Trait.INPUT))
        rows = np.flatnonzero(is_fitted & (problem.split_assignment == TRAIN))
        self.estimator = create_estimator(problem, settings, settings.seed, devices.CPU)
        self.estimator.start_training(TrainingSet(rows, problem.y_true[rows]))
        scored_assignment = np.where(is_seed & (problem.split_assignment == VALIDATION), VALIDATION, UNUSED)
        self.scorer = problem.objective.create_scorer(problem.y_true, scored_assignment, devices.CPU)
        self.has_converged = False

    def compute_score(self, metric_name: str) -> float | None:
        """Return the validation score: NaN after divergence, and None if these rows do not define the metric."""
        outputs = self.estimator.compute_outputs()
        if not outputs.isfinite().all():
            return math.nan
        metrics, _ = self.scorer.compute_metrics(self.scorer.compute_statistics(outputs), {metric_name})
        return metrics["validation"].get(metric_name)


class ShortTrial:
    """One candidate of a race, trained on each of `holdouts`. It uses one CPU thread, so every device agrees."""

    def __init__(self, settings: Settings, holdouts: Sequence[Holdout], problem_cache: ProblemCache) -> None:
        self.settings, self.epoch = settings, 0
        self.best_score = -math.inf  # signed, so that greater is better
        self.last_gain = 0.0  # in `best_score`, at the last evaluation
        self._fold_models = []
        with self._use_compute_context():
            for fold_index, holdout in enumerate(holdouts):
                key = *(getattr(settings, name) for name in INPUT_SETTINGS), fold_index
                if key not in problem_cache:
                    problem_cache[key] = _build_problem(holdout, settings)
                self._fold_models.append(_FoldModel(problem_cache[key], holdout.is_seed, settings))

    def _use_compute_context(self) -> AbstractContextManager[None]:
        return devices.use_compute_context(devices.CPU, 1, self.settings.seed, self.epoch)

    def train_until(self, last_epoch: int) -> None:
        """Train up to `last_epoch`, and update `best_score` and `last_gain` with the mean score over the folds."""
        with self._use_compute_context():
            for model in self._fold_models:
                for epoch in range(self.epoch + 1, last_epoch + 1):
                    progress.check_cancelled()
                    model.has_converged = model.has_converged or model.estimator.train_epoch(epoch)
            fold_scores = [model.compute_score(self.settings.score) for model in self._fold_models]
        mean_score = statistics.fmean([score for score in fold_scores if score is not None] or [math.nan])
        score = METRICS[self.settings.score].to_signed_score(mean_score)
        self.epoch, self.last_gain = last_epoch, 0.0
        if score > self.best_score:  # false for NaN
            self.best_score, self.last_gain = score, score - self.best_score
