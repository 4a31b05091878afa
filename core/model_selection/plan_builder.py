"""Build a Plan from a request and create its directories. Errors that would fail every run are raised here."""

import shutil
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from core.config.label_statistics import prepare_and_summarize
from core.config.request import Request
from core.config.resolution import select_task, serialize_settings
from core.data.dataset import Dataset
from core.data.metadata import VALIDATION, DatasetSummary
from core.errors import InputError
from core.io.writers import check_table_path
from core.model_selection import candidates, race, sweeps
from core.model_selection.evaluation_protocol import count_initial_seeds
from core.model_selection.plan import Plan
from core.model_selection.search import AdaptiveSearch
from core.model_selection.trials import RunTrials
from core.settings.study import StudySettings
from core.settings.training import Settings
from core.settings.traits import Trait
from core.storage import stored_data
from core.storage.locks import WorkerLock
from core.storage.record import PlanKind, RunRecord, StudyRecord
from core.storage.run import RunDirectory
from core.storage.stored_directory import generate_id
from core.storage.study import StudyDirectory
from core.tasks.registry import get_task
from core.training import devices
from core.training.estimators.custom import validate_custom_models
from core.training.resource_estimates import estimate_resources
from core.training.sampling.batch_selection import adapt_to_resources

MIN_RANDOM_LABEL_COUNT = 10
TOO_FEW_RANDOM_LABELS_MESSAGE = (
    "There is no unbiased score to rank by yet: actively selected nodes are used only for training. "
    f"Label {MIN_RANDOM_LABEL_COUNT} or more randomly sampled nodes (f on the labelling screen), or train a "
    "single model."
)


def _resolve_auto(
    data: Dataset, request: Request, data_summary: DatasetSummary, varied_names: Collection[str] = ()
) -> Request:
    """Return `request` with the winner of the race as its suggestion, if its model is auto."""
    if not request.is_model_auto:
        return request
    return replace(request, suggestion=race.select_model(data, request, data_summary, varied_names))


def build_plan(
    data: Dataset,
    request: Request,
    kind: PlanKind = PlanKind.RUN,
    name: str = "",
    vary: Mapping[str, Any] | None = None,
    predictions_path: str | Path | None = None,
) -> tuple[Plan, DatasetSummary]:
    """Build the plan for `request` on `data`, and return it with the dataset summary used to resolve its settings.

    `name` applies to a single run and `vary` to a sweep.
    """
    budget_seconds = candidates.compute_default_budget(data.summary) if kind == PlanKind.COMPARE else None
    options = StudySettings.from_values({"budget": budget_seconds} | request.options)
    if options.draws and kind != PlanKind.SWEEP:
        raise InputError("draws does not apply here: it is for sweep.", "draws")
    output_path = str(check_table_path(predictions_path, data.provenance.files)) if predictions_path else None
    data, data_summary = prepare_and_summarize(data, request)
    lacks_random_labels = data_summary.chosen and data_summary.labelled - data_summary.chosen < MIN_RANDOM_LABEL_COUNT
    if (
        kind != PlanKind.RUN
        and lacks_random_labels
        and select_task(request.settings, data_summary).has_trait(Trait.NODES)
    ):
        raise InputError(TOO_FEW_RANDOM_LABELS_MESSAGE, "answers")
    if kind == PlanKind.COMPARE:
        runs = candidates.build_candidates(
            request, data_summary, data, options.budget or candidates.DEFAULT_BUDGET_SECONDS
        )
    elif kind == PlanKind.SWEEP:
        if vary and vary.keys().isdisjoint(("model", "task", sweeps.PRESET_KEY)):
            varied_names = vary.keys() & Settings.model_fields.keys()
            request = _resolve_auto(data, request, data_summary, varied_names)
        runs = sweeps.build_sweep_runs(request.merge_suggestion(data_summary), vary or {}, data_summary)
    else:
        request = _resolve_auto(data, request, data_summary)
        runs = {name: request.resolve_settings(data_summary)}

    plan = Plan(data, [], options, kind, predictions_path=output_path)
    explicit_names = {*request.settings, *(vary or {})}
    sized_runs = {
        name: adapt_to_resources(settings, plan.estimate_resources, data_summary, explicit_names)
        for name, settings in runs.items()
    }
    runs = {name: settings for name, (settings, _) in sized_runs.items()}
    first_settings = next(iter(runs.values()))
    validate_custom_models(runs.values())
    if (
        VALIDATION not in get_task(first_settings).load_level().split_samples(data, first_settings, first_settings.seed)
        and kind != PlanKind.RUN
    ):
        raise InputError("Runs are ranked on validation rows, and this split has none. Try 60/20/20.", "split")
    check_execution_target(plan, first_settings)
    if len(runs) == 1 and not options.ray:  # with several runs, one that exceeds memory fails on its own
        plan.estimate_resources(first_settings).check_memory(first_settings)
    # No adaptive search if the user set `seeds`, which then applies to every candidate, or under split `each`, where
    # one split must not influence selection on another.
    if kind == PlanKind.COMPARE and "seeds" not in request.settings and first_settings.split != "each":
        plan.user_settings = Settings.from_values(request.settings).model_dump(mode="json", exclude_unset=True) | {
            "seeds": first_settings.seeds
        }
        plan.schedule_next_round = AdaptiveSearch(plan, plan.user_settings).schedule_next_round
        seed_count = count_initial_seeds(data, first_settings)
        runs = {name: settings.model_copy(update={"seeds": seed_count}) for name, settings in runs.items()}
    plan.runs = [RunTrials(name, settings, data) for name, settings in runs.items()]
    for run in plan.runs:
        run.reason = " ".join(
            filter(
                None,
                [request.explain_model_choice(data_summary) if kind == PlanKind.RUN else "", sized_runs[run.name][1]],
            )
        )
    return plan, data_summary


def resolve_single_run(data: Dataset, request: Request) -> tuple[Dataset, Settings]:
    """Return `data` prepared for the task, and the settings that `build_plan` gives a single run of `request`."""
    data, data_summary = prepare_and_summarize(data, request)
    request = _resolve_auto(data, request, data_summary)
    estimate = partial(estimate_resources, data)
    return data, adapt_to_resources(request.resolve_settings(data_summary), estimate, data_summary, request.settings)[0]


def check_execution_target(plan: Plan, settings: Settings) -> None:
    """Raise InputError if the Ray cluster of `plan`, or else the local device, cannot run `settings`."""
    if plan.options.ray:
        from core.execution.ray.cluster import check_cluster

        check_cluster(plan.options.ray, settings, plan.estimate_resources(settings))
    else:
        devices.select_devices(settings, plan.estimate_resources(settings))


def create_plan_directories(
    plan: Plan,
    data_summary: DatasetSummary,
    worker_lock: WorkerLock,
    paced: bool = False,
    preset: str | None = None,
    config_path: str | None = None,
) -> None:
    """Create the study and run directories of `plan`, owned by `worker_lock`. On any error, remove them all."""
    plan.owner_token = worker_lock.token
    common_fields: dict[str, Any] = {
        "data": stored_data.build_data_record(plan.data, data_summary),
        "config": config_path,
    }
    plan_fields: dict[str, Any] = {
        "options": plan.options.get_non_default_values(),
        "predictions": plan.predictions_path,
    }
    run_fields: dict[str, Any] = common_fields | {
        "source": stored_data.get_source_settings(plan.data),
        "versions": stored_data.get_library_versions(),
        "preset": preset,
    }
    now = time.time()
    run_ids = [generate_id(now + index / 1000) for index in range(len(plan.runs))]
    study_id = None if plan.kind == PlanKind.RUN else generate_id(now)
    run_fields |= {"batch": study_id} | ({} if study_id else plan_fields)
    run_records = []
    for run in plan.runs:
        values = serialize_settings(run.settings)
        run_records.append(
            RunRecord(name=run.name, reason=run.reason, settings=values, planned=values.get("lr_changes"), **run_fields)
        )

    def store_data(directory: RunDirectory | StudyDirectory) -> None:
        stored_data.store_dataset(plan.data, [plan.study, directory] if plan.study else [directory])

    try:
        if study_id:  # it lists its runs before they exist, so that a kill leaves it resumable and no run orphaned
            study_record = StudyRecord(
                kind=plan.kind,
                given=plan.user_settings,
                runs=run_ids,
                pending_runs=run_records,
                **common_fields,
                **plan_fields,
            )
            plan.study = StudyDirectory.create_queued(study_record, worker_lock.token, study_id, store_data)
        for run, run_id, run_record in zip(plan.runs, run_ids, run_records, strict=True):
            run.run_directory = RunDirectory.create_queued(run_record, worker_lock.token, run_id, store_data)
            if paced:
                run.run_directory.update_control(paced=True)
        if plan.study:
            plan.study.update_record(pending_runs=[])
    except BaseException:
        for directory in plan.directories:
            shutil.rmtree(directory.path, ignore_errors=True)
        raise
