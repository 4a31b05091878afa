"""Execution of trials. A multi-seed run, a comparison and a sweep are each a Plan: runs times seeds."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from core import files, progress
from core.config.resolution import is_sampled, serialize_settings
from core.data.dataset import Dataset
from core.errors import GraphlearnError, RunError
from core.execution.job import RESUME_HINT, CompletedJobs, Job, JobQueue
from core.execution.pool import run_locally
from core.execution.run_controller import IDLE_TIMEOUT_MESSAGE
from core.execution.supervisor import TIMEOUT_MESSAGE, Supervisor
from core.model_selection.ensemble_selection import Ensemble, build_ensemble
from core.model_selection.ranking import LeaderboardEntry, rank_candidates, read_leaderboard
from core.model_selection.trials import RunTrials
from core.settings.study import StudySettings
from core.settings.training import Settings
from core.storage import stored_data
from core.storage.record import BUDGET_EXHAUSTED_NOTE, PlanKind
from core.storage.run import RunDirectory
from core.storage.stored_directory import CorruptDirectoryError, DirectoryInUseError, generate_id
from core.storage.study import StudyDirectory
from core.training import devices
from core.training.events import Status, aggregate_status
from core.training.outcome import Outcome
from core.training.resource_estimates import EstimateFunction, estimate_resources

MAX_STATE_WRITE_COUNT = 40  # per run as its seeds end; each write lists all seeds
PREDICTION_BUDGET_FRACTION = 0.3  # about a third of the budget once writing is included
MIN_PREDICTION_SECONDS = 2.0
ENSEMBLE_GRACE_SECONDS = 1.0  # for ensemble selection after a stop request

# Writes predictions before a deadline and returns notes.
PredictionWriter = Callable[[RunDirectory | StudyDirectory, str, Dataset, float], list[str]]


@dataclass
class Plan:
    """The runs to train on one dataset, with their job queue and, if recorded, their directories."""

    data: Dataset
    runs: list[RunTrials]
    options: StudySettings = field(default_factory=StudySettings)
    kind: PlanKind = PlanKind.RUN
    study: StudyDirectory | None = None
    predictions_path: str | None = None  # written when the plan finishes
    owner_token: str = ""  # token of the worker lock that owns the directories
    ensemble: Ensemble | None = None
    user_settings: dict[str, Any] | None = None  # stored as StudyRecord.given
    schedule_next_round: Callable[[], None] | None = None  # called when all jobs have ended; may enqueue more
    is_resumed: bool = False  # it then makes progress even if the budget runs out first

    def __post_init__(self) -> None:
        self.deadline = math.inf
        self.estimate_resources: EstimateFunction = cache(partial(estimate_resources, self.data))
        self.notes: list[str] = []  # about the execution
        self._queue = JobQueue(on_started=self._handle_job_started, refill_jobs=self._request_next_round)
        self._pending_job_counts: Counter[int] = Counter()  # by run index
        self._started_run_indices: set[int] = set()

    @property
    def directory(self) -> RunDirectory | StudyDirectory | None:
        return self.study or self.runs[0].run_directory

    @property
    def directories(self) -> list[RunDirectory | StudyDirectory]:
        return [directory for directory in (*(run.run_directory for run in self.runs), self.study) if directory]

    @property
    def prediction_budget_seconds(self) -> float:
        return max((self.options.budget or math.inf) * PREDICTION_BUDGET_FRACTION, MIN_PREDICTION_SECONDS)

    def is_owner(self, directory: RunDirectory | StudyDirectory) -> bool:
        """Return whether `directory` is active and owned by this plan's worker."""
        return (
            directory.path.is_dir() and (state := directory.read_state()).is_active and state.worker == self.owner_token
        )

    def build_leaderboard(self) -> list[LeaderboardEntry]:
        """Rank the runs and the ensemble by validation score, best first."""
        return rank_candidates([run.candidate for run in self.runs], self.ensemble.summary if self.ensemble else None)

    @contextmanager
    def finalize_on_failure(self, extra_runs: Sequence[RunDirectory] = ()) -> Iterator[None]:
        """If the block raises, mark the owned directories, including `extra_runs`, as stopped or failed."""
        try:
            yield
        except BaseException as error:
            is_interrupt = isinstance(error, KeyboardInterrupt)
            status, reason = (Status.STOPPED, None) if is_interrupt else (Status.FAILED, _format_error(error))
            for directory in [*extra_runs, *self.directories]:
                with suppress(CorruptDirectoryError, OSError):
                    if self.is_owner(directory):
                        directory.set_state(status=status, error=reason)
            if isinstance(error, OSError):
                raise RunError(str(reason)) from error
            raise

    def execute_plan(self, write_predictions: PredictionWriter | None = None) -> None:
        """Execute all trials, build a comparison's ensemble, call `write_predictions` and record the final status."""
        self.deadline = time.time() + (self.options.budget or math.inf)
        with self.finalize_on_failure():
            if self.study:
                self.study.set_state(status=Status.RUNNING, blend=None)
            stored_data.store_dataset(self.data, self.directories)
            self._record_execution_notes()
            self.enqueue_runs(range(len(self.runs)))
            if self.is_resumed and (waiting := self._queue.pending_jobs):
                waiting[0] = replace(waiting[0], must_complete_epoch=True)
            elif self.is_resumed and not self.study:  # only the predictions remain, and they have no checkpoint
                self.deadline = math.inf
            # Closing kills the worker processes or disconnects from the cluster, also on error.
            with closing(self._execute_jobs()) as completed_jobs:
                for job, outcome in completed_jobs:
                    self._handle_job_ended(job, outcome)
            if self.kind == PlanKind.COMPARE:
                self._build_ensemble()
            if self.directory and self.is_owner(self.directory):
                self._finalize_directory(self.directory, write_predictions)

    def _record_execution_notes(self) -> None:
        """Publish the notes on devices and sampling before training, so that viewers see at once why it is slow."""
        if not self.options.ray:
            self.notes = devices.explain_unused_gpu(
                {run.settings: self.estimate_resources(run.settings) for run in self.runs}
            )
        if self.kind == PlanKind.RUN:
            self.runs[0].notes = self.notes
        elif sampled_run_count := sum(is_sampled(run.settings) for run in self.runs):
            self.notes.append(
                f"Trained on sampled neighbourhoods, not the whole graph: {sampled_run_count} of the runs."
            )
        if self.directory and self.notes:
            self.directory.set_state(notes=self.notes)

    def enqueue_runs(self, run_indices: Sequence[int]) -> None:
        """Queue the unfinished seeds of `run_indices` in seed order, so that a partial ranking is balanced."""
        jobs = []
        for run_index in run_indices:
            run = self.runs[run_index]
            if run.run_directory and not self.is_owner(run.run_directory):
                continue
            reraise_errors = self.kind == PlanKind.RUN and run.settings.module is not None
            path = run.run_directory.path if run.run_directory else None
            estimate = self.estimate_resources(run.settings)
            jobs += [
                Job(run.settings, seed, run_index, path, self.deadline, reraise_errors, estimate=estimate)
                for seed in run.unfinished_seeds
            ]
            self._pending_job_counts[run_index] = len(run.unfinished_seeds)
            if not self._pending_job_counts[run_index]:
                self._write_run_state(run_index)
        self._queue.pending_jobs.extend(sorted(jobs, key=lambda job: job.seed))

    def add_run(self, name: str, settings: Settings) -> int:
        """Add a run with `name` and `settings` to the study, without enqueuing it. Return its index."""
        self.runs.append(run := RunTrials(name, settings, self.data))
        if self.study and (sibling := self.runs[0].run_directory):
            record = sibling.record.model_copy(update={"name": name, "settings": serialize_settings(settings)})
            study, run_id = self.study, generate_id(time.time())
            # First, so that a kill orphans no run.
            study.update_record(runs=[*study.reload_record().record.runs, run_id])
            run.run_directory = RunDirectory.create_queued(
                record, self.owner_token, run_id, lambda new: stored_data.store_dataset(self.data, [study, new])
            )
        return len(self.runs) - 1

    def extend_seeds(self, run: RunTrials, seed_count: int) -> int:
        """Increase the seeds of the finished `run` to `seed_count`, without enqueuing it. Return its index."""
        run.settings = run.settings.model_copy(update={"seeds": seed_count})
        if run.run_directory:
            with suppress(DirectoryInUseError, CorruptDirectoryError):  # the user has resumed or deleted the run
                run.run_directory.claim_ownership(self.owner_token)
                run.run_directory.update_record(settings={"seeds": seed_count})
        return self.runs.index(run)

    def _request_next_round(self) -> None:
        is_cancelled = time.time() > self.deadline or (self.study and self.study.read_control().stop)
        if self.schedule_next_round and not self._pending_job_counts.total() and not is_cancelled:
            self.schedule_next_round()

    def _execute_jobs(self) -> CompletedJobs:
        if self.options.ray:
            from core.execution.ray.cluster import run_on_cluster

            return run_on_cluster(self._queue, self.data, self.options.ray, self.options.workers)
        return run_locally(self._queue, self.data, self.options.workers)

    def _handle_job_started(self, job: Job) -> None:
        if job.run_index not in self._started_run_indices and (run_directory := self.runs[job.run_index].run_directory):
            self._started_run_indices.add(job.run_index)
            run_directory.set_state(status=Status.RUNNING)

    def _handle_job_ended(self, job: Job, outcome: Outcome) -> None:
        run = self.runs[job.run_index]
        run.add_outcome(outcome)
        if run.run_directory and outcome.summary.error == IDLE_TIMEOUT_MESSAGE:
            run.run_directory.request_stop()  # otherwise each remaining seed would acquire the device and time out too
        self._pending_job_counts[job.run_index] -= 1
        if self._pending_job_counts[job.run_index] % math.ceil(run.settings.seeds / MAX_STATE_WRITE_COUNT) == 0:
            self._write_run_state(job.run_index)

    def _write_run_state(self, run_index: int) -> None:
        run = self.runs[run_index]
        if run.run_directory is None:
            return
        run.run_directory.set_state(seeds=run.per_seed)
        if not self._pending_job_counts[run_index]:
            self._started_run_indices.discard(run_index)
            # Picks up learning rate changes.
            run.settings = run.run_directory.reload_record().settings.attach_module(run.settings.module)
            if self.study:
                run.run_directory.set_state(status=aggregate_status(run.per_seed, run.settings.seeds), error=run.error)

    def _build_ensemble(self) -> None:
        supervisor = Supervisor(self.study, grace_seconds=ENSEMBLE_GRACE_SECONDS)
        with suppress(progress.Cancelled), progress.use_listener(supervisor):
            self.ensemble = build_ensemble(self.runs, self.data)
        if self.study and self.ensemble:
            self.study.set_state(blend=self.ensemble.summary)

    def _compute_final_status(self) -> tuple[Status, str | None, list[str]]:
        """Return the final status, error and notes of the run or study."""
        if self.study is None:
            return aggregate_status(self.runs[0].per_seed, self.runs[0].settings.seeds), self.runs[0].error, []
        states = [state for _, state in self.study.read_run_states()]
        errors = [state.error for state in states if state.error]
        notes = [BUDGET_EXHAUSTED_NOTE] if TIMEOUT_MESSAGE in errors else []
        if self.study.read_control().stop or any(
            state.status == Status.STOPPED and state.error != TIMEOUT_MESSAGE for state in states
        ):
            return Status.STOPPED, None, notes
        if any(entry.standing for entry in read_leaderboard(self.study)):
            return Status.FINISHED, None, notes
        return (Status.STOPPED, None, notes) if notes else (Status.FAILED, next(iter(errors), None), [])

    def _finalize_directory(
        self, directory: RunDirectory | StudyDirectory, write_predictions: PredictionWriter | None
    ) -> None:
        """Write the predictions and then the final status, so that a finished status implies the file exists."""
        status, error, notes = self._compute_final_status()
        if self.predictions_path and status != Status.FINISHED:
            notes.append("No predictions were written.")
        elif self.predictions_path and write_predictions:
            deadline = time.time() + self.prediction_budget_seconds
            deadline = deadline if self.study else max(deadline, self.deadline)
            try:
                with progress.use_listener(Supervisor(directory, math.inf if self.study else deadline)):
                    notes += write_predictions(directory, self.predictions_path, self.data, deadline)
            except progress.Cancelled:
                status, error = Status.STOPPED, "Training finished, but the predictions were not. Resume to write them."
            except GraphlearnError as prediction_error:
                status = Status.FAILED
                error = f"Training finished, but the predictions were not written. {prediction_error}"
        directory.set_state(status=status, error=error, notes=[*self.notes, *notes])


def _format_error(error: BaseException) -> str:
    if isinstance(error, OSError):
        return f"{files.make_write_error(files.get_storage_root(), error, files.STORAGE_REMEDY)} {RESUME_HINT}"
    return str(error) if isinstance(error, GraphlearnError) else f"{type(error).__name__}: {error}"
