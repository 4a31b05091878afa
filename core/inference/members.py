"""One trained estimator of a model: rebuilding it, applying it to other data, and refitting it."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from core import progress
from core.config.resolution import serialize_settings
from core.data.dataset import Dataset
from core.data.metadata import TRAIN, UNUSED
from core.errors import InputError
from core.features.encoders import FeatureEncoder
from core.model_selection.trials import RunTrials
from core.models import registry
from core.settings.split_syntax import TIME_SPLIT
from core.settings.training import EIGENMAP_INPUTS, Settings
from core.settings.traits import Trait
from core.storage import arrays, outcomes
from core.storage.run import REFIT_FILENAME
from core.tasks.levels.base import Problem
from core.tasks.objectives.base import Objective
from core.tasks.registry import get_task
from core.training import devices
from core.training.devices import CPU
from core.training.estimators.base import Estimator
from core.training.estimators.registry import ESTIMATORS, create_estimator
from core.training.events import SeedResult, Status, select_scored_seeds
from core.training.loop import Trial
from core.training.outcome import Outcome
from core.training.resource_estimates import select_thread_count


def build_refit_settings(settings: Settings, seed_results: Sequence[SeedResult]) -> Settings:
    """Return `settings` for training on all labels, with no held-out rows.

    Early stopping is then impossible, so `epochs` becomes the median best epoch of `seed_results`.
    """
    changes = {
        "split": f"{TIME_SPLIT} 100" if settings.splits_by_time else "100",
        "split_group": None,
        "folds": 1,
        "seeds": 1,
        "patience": 0,
    }
    if not ESTIMATORS[registry.get_model_entry(settings).estimator].uses_last_epoch:
        changes["epochs"] = max(
            1, round(statistics.median(result.best_epoch for result in select_scored_seeds(seed_results)))
        )
    return settings.model_copy(update=changes)


def _has_dated_rows(settings: Settings) -> bool:
    return settings.splits_by_time and not get_task(settings).has_trait(Trait.PAIRS)


def _needs_refit(settings: Settings, outcome: Outcome) -> bool:
    """Return whether a finished trial held out the latest samples.

    Link runs of formats 1 and 2 have no `split_time`, and keep predicting with the model that was scored.
    """
    is_dated = _has_dated_rows(settings) or settings.split_time is not None
    return is_dated and outcome.summary.status == Status.FINISHED and len(outcome.summary.metrics) > 1


def _train_on_all_labels(data: Dataset, settings: Settings) -> Outcome:
    trial = Trial(data, settings, settings.seed, "cpu")
    for event in trial.train_epochs():
        progress.report_progress("Fitting again", event.epoch / settings.epochs)
    return trial.build_outcome(Status.FINISHED)


def _load_refit(run: RunTrials, settings: Settings) -> Outcome:
    """Return the outcome of `run` refitted with `settings`. A recorded run stores it on first use."""
    if run.run_directory is None:
        return _train_on_all_labels(run.data, settings)
    path, stored_settings = run.run_directory.get_seed_directory() / REFIT_FILENAME, serialize_settings(settings)
    if path.exists():
        with run.run_directory.wrap_read_errors():
            if (stored := arrays.read_arrays(path))["settings"] == stored_settings:  # a resumed run may differ
                return outcomes.deserialize_outcome(stored["outcome"])
    outcome = _train_on_all_labels(run.data, settings)
    with suppress(OSError):  # if the directory is not writable, the refit is repeated next time
        arrays.write_arrays(path, {"settings": stored_settings, "outcome": outcomes.serialize_outcome(outcome)})
    return outcome


@dataclass(frozen=True)
class EnsembleMember:
    """One trained estimator, with its encoder, its calibration and its weight in the ensemble."""

    name: str
    settings: Settings
    outcome: Outcome
    weight: float = 1.0

    def to_stored(self, weight_key: str) -> dict[str, Any]:
        """Return this member as stored values. `weight_key` is the stored key of `weight`, which differs by file."""
        return {
            "name": self.name,
            "settings": serialize_settings(self.settings),
            "outcome": outcomes.serialize_outcome(self.outcome),
            weight_key: self.weight,
        }

    @classmethod
    def from_stored(cls, stored: dict[str, Any], weight_key: str, settings: Settings) -> "EnsembleMember":
        """Invert `to_stored`, given the `settings` that the caller restored from `stored`."""
        return cls(stored["name"], settings, outcomes.deserialize_outcome(stored["outcome"]), stored[weight_key])

    @classmethod
    def from_trials(cls, run: RunTrials) -> "EnsembleMember":
        """Build the member that predicts for `run`: that of its first seed, refitted if it was split by time."""
        member = cls(run.name, run.settings, run.load_outcome())
        if not _needs_refit(run.settings, member.outcome):
            return member
        settings = build_refit_settings(run.settings, [member.outcome.summary])
        refitted = member.apply_refit(_load_refit(run, settings), settings)
        outcome = replace(refitted.outcome, summary=member.outcome.summary)
        if get_task(settings).load_level().has_fixed_samples:
            # Evaluated rows keep the split and the predictions that were scored.
            split_assignment = member.outcome.split_assignment
            is_evaluated = (split_assignment != UNUSED)[:, None]
            predictions = np.where(is_evaluated, member.outcome.predictions, outcome.predictions)
            outcome = replace(outcome, predictions=predictions, split_assignment=split_assignment)
        return replace(refitted, outcome=outcome)

    @cached_property
    def objective(self) -> Objective:
        return get_task(self.settings).load_objective_class().from_json(self.outcome.objective_state)

    @cached_property
    def encoder(self) -> FeatureEncoder | None:
        return FeatureEncoder.from_json(self.outcome.input_state) if self.outcome.input_state else None

    @property
    def is_transductive(self) -> bool:
        """Whether the weights are valid only on the training graph, as with eigenmap inputs or per-node weights."""
        propagates_labels = self.settings.input == "auto" and registry.get_model_entry(self.settings).has_trait(
            Trait.GRAPH
        )
        return propagates_labels or self.settings.input in (*EIGENMAP_INPUTS, "identity")

    def apply_refit(self, outcome: Outcome, settings: Settings) -> "EnsembleMember":
        """Return a copy with the `outcome` and `settings` of a refit on all labels.

        A refit has no held-out rows to calibrate on, so this member's calibration is reused.
        """
        uncalibrated_objective = replace(self, settings=settings, outcome=outcome).objective
        objective = uncalibrated_objective.copy_calibration_from(self.objective)
        objective = replace(objective, withholds_confidence=self.objective.withholds_confidence)
        predictions = objective.to_predictions(uncalibrated_objective.to_outputs(outcome.predictions))
        return replace(
            self,
            settings=settings,
            outcome=replace(outcome, objective_state=objective.to_json(), predictions=predictions),
        )

    @contextmanager
    def rebuild_estimator(
        self, data: Dataset, split_assignment: np.ndarray | None = None
    ) -> Iterator[tuple[Problem, Estimator]]:
        """Yield the problem and the estimator with its best weights, on the CPU.

        If `split_assignment` is given, `data` may differ from the training data.
        """
        seed = self.outcome.summary.seed
        settings = self.settings.model_copy(update={"seed": seed})
        with devices.use_compute_context(CPU, select_thread_count(data, settings), seed, 0):
            split_assignment = self.outcome.split_assignment if split_assignment is None else split_assignment
            if _has_dated_rows(settings) and settings.split_fractions[TRAIN] == 1:  # a refit observes every label
                split_assignment = np.where(data.target.is_labelled, TRAIN, UNUSED).astype(np.int8)
            problem = (
                get_task(settings)
                .load_level()
                .rebuild_problem(data, settings, self.objective, split_assignment, CPU, self.outcome.input_state)
            )
            estimator = create_estimator(problem, settings, seed, CPU)
            estimator.load_weights(self.outcome.weights)
            yield problem, estimator

    def predict_dataset(self, data: Dataset, split_assignment: np.ndarray) -> np.ndarray:
        """Return predictions for `data`, refitting if transductive. `split_assignment` marks the observable labels."""
        uses_edges = registry.get_model_entry(self.settings).has_trait(Trait.GRAPH) or self.settings.input not in (
            "auto",
            "features",
        )
        if uses_edges and data.adjacency is None:
            raise InputError(f"This {self.settings.model} model needs a graph, and {data.name} has no edges.")
        if not self.is_transductive:
            with self.rebuild_estimator(data, split_assignment) as (_, estimator):
                return self.objective.to_predictions(estimator.compute_outputs())
        if not data.target.is_labelled.any():
            raise InputError(
                f"The model {self.name or self.settings.model} is transductive and must be refitted on a new graph. "
                f"{data.name} has no labels to refit on, and no ids that are labelled in the training data."
            )
        return self.refit_on(data).outcome.predictions

    def refit_on(self, data: Dataset) -> "EnsembleMember":
        """Train a new member with the same settings on all labels of `data`."""
        settings = build_refit_settings(self.settings, [self.outcome.summary])
        return self.apply_refit(_train_on_all_labels(data, settings), settings)
