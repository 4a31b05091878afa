"""Build the plan that resumes a run or a study."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from core.config.resolution import serialize_settings
from core.data.metadata import ProgressCallback
from core.errors import InputError
from core.model_selection import resume_overrides
from core.model_selection.plan import Plan
from core.model_selection.plan_builder import check_execution_target
from core.model_selection.search import AdaptiveSearch
from core.model_selection.trials import RunTrials
from core.settings.study import StudySettings
from core.storage import stored_data
from core.storage.locks import WorkerLock
from core.storage.record import PlanKind
from core.storage.run import RunDirectory
from core.storage.stored_directory import DirectoryInUseError
from core.storage.study import StudyDirectory
from core.training.estimators.custom import validate_custom_models


def _create_pending_runs(study: StudyDirectory) -> None:
    """Create the run directories that a killed worker did not. They belong to that worker, and so are interrupted."""
    with study.lock_for_update():
        if not (record := study.reload_record().record).pending_runs:
            return
        rows = stored_data.read_stored_dataset(study)
        worker = study.read_state().worker
        existing_ids = {run.id for run in study.runs}
        for run_id, run_record in zip(record.runs, record.pending_runs, strict=True):
            if run_id not in existing_ids:
                RunDirectory.create_queued(
                    run_record, worker, Path(run_id).name, lambda run: stored_data.store_dataset(rows, [study, run])
                )
        study.write_record(record.model_copy(update={"pending_runs": []}))


def build_resume_plan(
    directory: RunDirectory | StudyDirectory,
    worker_lock: WorkerLock,
    overrides: Mapping[str, Any],
    progress: ProgressCallback | None = None,
) -> Plan:
    """Claim `directory` with `worker_lock` and plan its unfinished trials.

    `resume_overrides` defines which `overrides` are allowed.
    """
    directory.check_idle()
    study = directory if isinstance(directory, StudyDirectory) else None
    if study:
        _create_pending_runs(study)
    runs = [directory] if isinstance(directory, RunDirectory) else [run for run, _ in directory.read_run_states()]
    if not runs:
        raise InputError(f"The runs of batch {directory.id} have been deleted or damaged. Start it again.")
    run_overrides, study_overrides = resume_overrides.partition_overrides(overrides)
    stored_options = {name: value for name, value in directory.record.options.items() if name != "budget"}
    options = StudySettings.from_values(stored_options | study_overrides)
    run_settings = [resume_overrides.apply_overrides(run, run_overrides, is_standalone=not study) for run in runs]
    validate_custom_models(run_settings)
    data = stored_data.load_training_dataset(runs[0], progress)
    plan = Plan(
        data,
        [],
        options,
        study.record.kind if study else PlanKind.RUN,
        study,
        directory.record.predictions,
        worker_lock.token,
    )
    check_execution_target(plan, run_settings[0])
    plan.is_resumed = True
    if study and study.record.given:
        plan.schedule_next_round = AdaptiveSearch(plan, study.record.given).schedule_next_round
    directory.claim_ownership(worker_lock.token)
    with plan.finalize_on_failure(runs):
        for run, settings in zip(runs, run_settings, strict=True):
            needs_training = resume_overrides.needs_more_training(run.settings, settings)
            if study and (needs_training or not run.read_state().status.is_final):
                with suppress(DirectoryInUseError):  # another worker is resuming this run on its own
                    run.claim_ownership(worker_lock.token)
            if plan.is_owner(run):
                if needs_training:
                    run.set_state(seeds=[])
                run.update_record(settings=serialize_settings(settings))
            plan.runs.append(RunTrials.from_directory(run, data))
    return plan
