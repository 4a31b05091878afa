"""The training loop. The app, the command line and scripts all run one `Trial` per seed."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from core import progress
from core.config.resolution import get_traits, is_sampled
from core.data.dataset import Dataset
from core.data.metadata import UNUSED, VALIDATION
from core.errors import RunError
from core.settings.training import Settings
from core.settings.traits import Trait
from core.tasks.levels.base import Problem
from core.tasks.metrics import METRICS, Metrics, select_best_metrics
from core.tasks.objectives.base import Objective
from core.tasks.registry import get_task
from core.training import devices
from core.training.estimators.registry import create_estimator
from core.training.events import Epoch, SeedResult, Status
from core.training.outcome import Outcome
from core.training.resource_estimates import estimate_resources
from core.training.sampling.evaluation_rows import subsample_evaluation_rows

DIVERGENCE_FACTOR = 1e4  # outputs this many times their initial magnitude have diverged, even if the loss is finite
NO_UNBIASED_SCORE_NOTE = "There is no honest score yet: every label is of a chosen node. Label some drawn at random."


class DivergenceError(RunError):
    """The training loss became non-finite, or the outputs grew beyond DIVERGENCE_FACTOR."""


class Trial:
    """One model, trained with one seed."""

    def __init__(self, data: Dataset, settings: Settings, seed: int, device: str | None = None) -> None:
        self.data, self.settings, self.seed = data, settings, seed
        estimate = estimate_resources(data, settings)  # again, because a cluster node may have other cores
        self.device = torch.device(device or devices.select_devices(settings, estimate)[0])
        if Trait.TREES in get_traits(settings):
            self.device = devices.CPU  # LightGBM and the features that it reads need no GPU
        self.data_device = devices.CPU if is_sampled(settings) else self.device  # holds the data and the outputs
        self.thread_count = estimate.thread_count
        self.epoch = self.best_epoch = 0
        self.seconds = 0.0
        self.converged = False
        self._required_metrics = {settings.score, get_task(settings).metric_names[0]}  # computed after every epoch
        self.is_between_epochs = True  # False after an interrupted epoch, whose state cannot be checkpointed
        if self.data_device.type == "cpu":
            estimate.check_memory(settings)
        with self.use_compute_context():
            self.problem: Problem = (
                get_task(settings).load_level().build_problem(data, settings, seed, self.data_device)
            )
            progress.report_progress("Building the model")
            self.estimator = create_estimator(self.problem, settings, seed, self.device)
            self.estimator.start_training(self.problem.training_set)
            self.scorer = self._epoch_scorer = self.problem.create_scorer(self.problem.objective, self.data_device)
            self.evaluation_assignment = self.problem.split_assignment  # split assignment for per-epoch evaluation
            if is_sampled(settings):
                self.evaluation_assignment = subsample_evaluation_rows(self.problem, settings)
                self._epoch_scorer = self.problem.objective.create_scorer(
                    self.problem.y_true, self.evaluation_assignment, self.data_device
                )
            self._compute_statistics = self.estimator.create_evaluator(
                self._epoch_scorer.compute_statistics, np.flatnonzero(self.evaluation_assignment != UNUSED)
            )
            self.metrics, self._initial_magnitude = self._evaluate_epoch()
            self.best_metrics = self.metrics

    def use_compute_context(self) -> AbstractContextManager[None]:
        """Return a context manager that sets this trial's threads, and the random state of its current epoch."""
        return devices.use_compute_context(self.device, self.thread_count, self.seed, self.epoch)

    def _evaluate_epoch(self) -> tuple[Metrics, float]:
        return self._epoch_scorer.compute_metrics(self._compute_statistics(), self._required_metrics)

    @property
    def is_done(self) -> bool:
        """Whether training has converged, reached `epochs`, or met the early stopping rule of `patience` epochs."""
        patience = self.settings.patience
        return self.converged or self.epoch >= self.settings.epochs or 0 < patience <= self.epoch - self.best_epoch

    def train_epochs(self) -> Iterator[Epoch]:
        """Train from the current epoch, yielding after each. The best weights remain available after an exception."""
        while not self.is_done:
            start_time, epoch = time.perf_counter(), self.epoch + 1
            self.is_between_epochs = False
            with devices.use_compute_context(self.device, self.thread_count, self.seed, epoch):
                converged = self.estimator.train_epoch(epoch)
                metrics, output_magnitude = self._evaluate_epoch()
                if not math.isfinite(metrics["train"]["loss"]) or not output_magnitude <= DIVERGENCE_FACTOR * max(
                    self._initial_magnitude, 1
                ):
                    advice = self.estimator.get_divergence_advice(epoch)
                    raise DivergenceError(
                        f"Diverged at epoch {epoch}: the loss or the outputs grew without bound. {advice}."
                    )
                self.epoch, self.converged, self.metrics = epoch, converged, metrics
                if self._has_improved():
                    self.best_epoch, self.best_metrics = epoch, metrics
                    self.estimator.save_best_weights()
            self.is_between_epochs = True
            self.seconds += time.perf_counter() - start_time
            yield Epoch(self.seed, epoch, metrics, self.best_epoch, self.seconds)

    def _has_improved(self) -> bool:
        uses_last_epoch = self.estimator.uses_last_epoch or self.settings.weights == "last"
        if uses_last_epoch or "validation" not in self.metrics or not self.best_epoch:
            return True
        get_sort_key = METRICS[self.settings.score].get_sort_key
        return get_sort_key(self.metrics["validation"]) > get_sort_key(self.best_metrics["validation"])

    def update_settings(self, settings: Settings) -> None:
        """Replace `settings` during training, to apply a change to `lr_changes`."""
        self.settings = self.estimator.settings = settings

    @contextmanager
    def use_best_weights(self) -> Iterator[None]:
        """Temporarily restore the weights of the best epoch."""
        with self.estimator.use_best_weights(), self.use_compute_context():
            yield

    def calibrate_objective(self, outputs: Tensor, split_assignment: np.ndarray) -> Objective:
        """Return the objective, calibrated on the rows of `outputs` that `split_assignment` marks as validation."""
        rows = np.flatnonzero(split_assignment == VALIDATION)
        return self.problem.objective.fit_calibration(
            outputs[torch.from_numpy(rows).to(self.data_device)], self.problem.y_true[rows]
        )

    def build_outcome(self, status: Status, error: str | None = None) -> Outcome:
        """Build the trial's outcome. Metrics and predictions come from the best weights, after calibration."""
        problem = self.problem
        with self.use_best_weights():
            outputs = self.estimator.compute_outputs()
            objective = self.calibrate_objective(outputs, problem.split_assignment)
            metrics = problem.create_scorer(objective, self.data_device).score_outputs(outputs)
            prior_outputs = (
                problem.objective.to_outputs(problem.objective.prior).to(self.data_device).expand_as(outputs)
            )
            seed_result = SeedResult(
                self.seed,
                status,
                metrics,
                epochs=self.epoch,
                best_epoch=self.best_epoch,
                seconds=self.seconds,
                sizes=self.scorer.split_sizes,
                error=error,
                baseline=select_best_metrics(problem.named_baselines.values())
                or self.scorer.score_outputs(prior_outputs),
                baselines=problem.named_baselines,
                notes=[*problem.inputs.notes, *objective.notes],
            )
            if self.data.summary.chosen == self.data.summary.labelled > 0 and problem.level.has_fixed_samples:
                seed_result.notes.append(NO_UNBIASED_SCORE_NOTE)
            predictions, weights = objective.to_predictions(outputs), self.estimator.get_weights()
        return Outcome(
            seed_result,
            predictions,
            problem.split_assignment,
            weights,
            problem.inputs.fitted_state,
            objective.to_json(),
        )

    _CHECKPOINT_ATTRIBUTES = ("epoch", "best_epoch", "seconds", "converged", "metrics", "best_metrics")

    def create_checkpoint(self) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Return the arrays and plain values from which `restore_checkpoint` resumes this trial exactly."""
        return self.estimator.create_checkpoint(), {name: getattr(self, name) for name in self._CHECKPOINT_ATTRIBUTES}

    def restore_checkpoint(self, arrays: dict[str, np.ndarray], attributes: dict[str, Any]) -> None:
        """Resume from the `arrays` and `attributes` returned by `create_checkpoint`."""
        with self.use_compute_context():
            self.estimator.restore_checkpoint(arrays)
        for name in self._CHECKPOINT_ATTRIBUTES:
            setattr(self, name, attributes[name])
