"""Select the best model of a ranking, refit it on all labels and cache it in the study directory."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from core import custom_code, progress
from core.config.resolution import deserialize_settings
from core.data.dataset import Dataset
from core.errors import InputError, RunError
from core.execution.job import Job, JobQueue
from core.execution.pool import run_locally
from core.inference.fitted_model import FittedModel
from core.inference.members import EnsembleMember, build_refit_settings
from core.model_selection.ensemble_selection import Ensemble, build_ensemble
from core.model_selection.ranking import rank_candidates
from core.model_selection.trials import RunTrials
from core.storage import arrays
from core.storage.record import PlanKind
from core.storage.study import StudyDirectory
from core.tasks.metrics import METRICS
from core.tasks.registry import format_metric_name, get_task
from core.training.events import Status
from core.training.resource_estimates import estimate_resources

BEST_MODEL_FILENAME = "winner.safetensors"
NO_BEST_MODEL_MESSAGE = (
    "No candidate has finished, so there is no winner to predict with. Resume, or give it more time."
)


def _refit_members(
    members: Sequence[EnsembleMember], runs: Sequence[RunTrials], deadline: float
) -> list[EnsembleMember]:
    """Refit `members` on all labels. A member whose refit misses `deadline` is returned unchanged."""
    custom_code.check_allowed(run.settings.model for run in runs)
    jobs = []
    for run_index, run in enumerate(runs):
        settings = build_refit_settings(run.settings, run.per_seed)
        estimate = estimate_resources(run.data, settings)
        jobs.append(Job(settings, settings.seed, run_index, deadline=deadline, estimate=estimate))
    refitted_members = list(members)
    progress.report_progress("Training the winner on all labels", 0)
    for completed_count, (job, outcome) in enumerate(run_locally(JobQueue(jobs), runs[0].data, None), 1):
        if outcome.summary.status == Status.FINISHED:
            refitted_members[job.run_index] = members[job.run_index].apply_refit(
                replace(outcome, history=[]), job.settings
            )
        elif outcome.summary.status == Status.FAILED:
            raise RunError(f"Training {runs[job.run_index].name} on all labels failed. {outcome.summary.error}")
        progress.report_progress(None, completed_count / len(jobs))
    return refitted_members


def build_best_model(runs: Sequence[RunTrials], ensemble: Ensemble | None, deadline: float = math.inf) -> FittedModel:
    """Select the best of `runs` and `ensemble`, and refit it on all labels before `deadline`, a Unix time.

    The names of `runs` must be unique.
    """
    leaderboard = rank_candidates([run.candidate for run in runs], ensemble.summary if ensemble else None)
    if not (best_entry := next((entry for entry in leaderboard if entry.is_winner), None)):
        raise InputError(NO_BEST_MODEL_MESSAGE)
    runs_by_name, weights = {run.name: run for run in runs}, best_entry.shares or {best_entry.name: 1.0}
    selected_runs = [runs_by_name[name] for name in weights]
    original_members = [
        EnsembleMember(run.name, run.settings, run.load_outcome(run.finished_seeds[0]), weights[run.name])
        for run in selected_runs
    ]
    members = _refit_members(original_members, selected_runs, deadline)

    description = (
        " + ".join(f"{weight:.0%} {name}" for name, weight in weights.items()) if best_entry.shares else best_entry.name
    )
    note = (
        f"Predictions are from {'the blend of ' if best_entry.shares else ''}{description}, trained again on all "
        "known labels"
    )
    if unrefitted_names := [
        member.name
        for member, original_member in zip(members, original_members, strict=True)
        if member is original_member
    ]:
        note += f" (there was no time to do that for {'; '.join(unrefitted_names)})"
    metric = METRICS[best_entry.headline]
    if (score := best_entry.metrics.get("test", {}).get(metric.name)) is not None:
        name = format_metric_name(metric, best_entry.positive)
        note += f". Its held-out test {name}, from before that: {metric.format_score(score)}{metric.unit}"
    objective = ensemble.objective if ensemble and best_entry.shares else None
    return FittedModel(tuple(members), selected_runs[0], objective, f"{note}.", best_entry.metrics)


def _load_run_trials(study: StudyDirectory, data: Dataset | None) -> list[RunTrials]:
    runs = [RunTrials.from_directory(run, data) for run, _ in study.read_run_states()]
    if len({run.name for run in runs}) < len(runs):  # users can rename runs, so names may collide
        for run in runs:
            run.name = f"{run.name} ({run.run_directory and run.run_directory.id})"
    return runs


def _compute_cache_key(runs: Sequence[RunTrials]) -> dict[str, Any]:
    """Return the [seed, epochs] of each finished trial by run id; these determine the best model."""
    return {
        run.run_directory.id: [[seed, run.outcomes[seed].summary.epochs] for seed in run.finished_seeds]
        for run in runs
        if run.run_directory
    }


def _write_cached_model(study: StudyDirectory, model: FittedModel, runs: Sequence[RunTrials]) -> None:
    members = [member.to_stored("share") for member in model.members]
    objective = model.ensemble_objective.to_json() if model.ensemble_objective else None
    with suppress(OSError):  # if the directory is not writable, the model is rebuilt next time
        stored = {"basis": _compute_cache_key(runs), "members": members, "task": objective, "note": model.note}
        stored["held_out"] = model.held_out_metrics
        arrays.write_arrays(study.path / BEST_MODEL_FILENAME, stored, durable=True)


def _read_cached_model(study: StudyDirectory, runs: Sequence[RunTrials]) -> FittedModel | None:
    """Return the cached model, or None if there is none or more trials have finished. Deleted runs are ignored."""
    if not (study.path / BEST_MODEL_FILENAME).exists():
        return None
    with study.wrap_read_errors():
        stored = arrays.read_arrays(study.path / BEST_MODEL_FILENAME)
        if any(seeds and stored["basis"].get(run_id) != seeds for run_id, seeds in _compute_cache_key(runs).items()):
            return None
        members = tuple(
            EnsembleMember.from_stored(member, "share", deserialize_settings(member["settings"]))
            for member in stored["members"]
        )
        objective = stored["task"] and get_task(members[0].settings).load_objective_class().from_json(stored["task"])
        return FittedModel(members, runs[0], objective, stored["note"], stored.get("held_out"))


def load_best_model(study: StudyDirectory, data: Dataset | None = None, deadline: float = math.inf) -> FittedModel:
    """Return the best model of `study`, building and caching it on first use. See `build_best_model`."""
    if not (runs := _load_run_trials(study, data)):
        raise InputError(f"The runs of batch {study.id} have been deleted or damaged. Start it again.")
    if model := _read_cached_model(study, runs):
        return model
    runs = _load_run_trials(study, runs[0].data)
    model = build_best_model(
        runs, build_ensemble(runs, runs[0].data) if study.record.kind == PlanKind.COMPARE else None, deadline
    )
    _write_cached_model(study, model, runs)
    return model
