"""A job is one seed of one run: the unit of work that a process pool or a cluster executes."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import torch

from core import custom_code, files, progress
from core.data.dataset import Dataset
from core.errors import GraphlearnError
from core.execution.recorder import Recorder
from core.execution.run_controller import RunController
from core.execution.supervisor import TIMEOUT_MESSAGE, Supervisor
from core.progress import Cancelled
from core.settings.training import Settings
from core.storage import locks
from core.storage.record import SAVING_PHASE, Phase
from core.storage.run import RunDirectory
from core.training import devices
from core.training.events import Epoch, SeedResult, Status
from core.training.loop import DivergenceError, Trial
from core.training.outcome import Outcome
from core.training.resource_estimates import ResourceEstimate

RESUME_HINT = "Resuming continues from the last checkpoint."
LOOKAHEAD_JOB_COUNT = 64
EPOCH_GRACE_SECONDS = 0.5  # after a stop request, an epoch that takes longer is abandoned


@dataclass(frozen=True)
class Job:
    """The specification of one trial, which can be sent to another process."""

    settings: Settings
    seed: int
    run_index: int = 0  # identifies the job's run to the caller that queued it
    run_path: Path | None = None  # None records nothing
    deadline: float = math.inf  # Unix time
    reraise_errors: bool = False  # propagate errors in a custom module, with their traceback
    allowed_code: frozenset[str] = field(default_factory=custom_code.get_allowed_references)
    out_of_memory_devices: tuple[str, ...] = ()  # excluded when the job is retried
    must_complete_epoch: bool = False  # `deadline` applies only once an epoch has been trained and checkpointed
    estimate: ResourceEstimate = field(default_factory=ResourceEstimate, kw_only=True)

    def make_empty_outcome(self, status: Status, error: str | None = None) -> Outcome:
        """Return an outcome with `status` and `error`, and no model."""
        return Outcome(SeedResult(self.seed, status, error=error))

    def get_cancelled_outcome(self) -> Outcome | None:
        """Return a stopped outcome if the deadline has passed or a stop was requested, else None."""
        if time.time() > self.deadline and not self.must_complete_epoch:
            return self.make_empty_outcome(Status.STOPPED, TIMEOUT_MESSAGE)
        return (
            self.make_empty_outcome(Status.STOPPED)
            if self.run_path and RunDirectory(self.run_path).read_control().stop
            else None
        )


CompletedJobs = Generator[tuple[Job, Outcome], None, None]  # in order of completion


class JobQueue:
    """A queue of pending jobs. When it is empty, `refill_jobs` may add more once running jobs have ended."""

    def __init__(
        self,
        jobs: Iterable[Job] = (),
        on_started: Callable[[Job], None] = lambda job: None,
        refill_jobs: Callable[[], None] = lambda: None,
    ) -> None:
        self.pending_jobs, self.on_started, self.refill_jobs = deque(jobs), on_started, refill_jobs

    def pop_job(self, can_start: Callable[[Job], object] = lambda job: True) -> Job | None:
        """Remove and return the first job that `can_start`, so that a job waiting for a GPU blocks no CPU job."""
        if not self.pending_jobs:
            self.refill_jobs()
        for index, job in enumerate(islice(self.pending_jobs, LOOKAHEAD_JOB_COUNT)):
            if can_start(job):
                del self.pending_jobs[index]
                return job
        return None


def execute_job(job: Job, data: Dataset, device: str | None = None) -> Outcome:
    """Train `job` on `data` and `device`. An error becomes a failed outcome, so that other jobs continue.

    A recorded job writes its model to its run directory and returns only the summary.
    """
    custom_code.register_trusted_references(job.allowed_code)
    supervisor = Supervisor(
        RunDirectory(job.run_path) if job.run_path else None, math.inf if job.must_complete_epoch else job.deadline
    )
    try:
        with progress.use_listener(supervisor):
            return job.get_cancelled_outcome() or _train_trial(job, data, device, supervisor)
    except Cancelled as cancellation:
        return job.make_empty_outcome(Status.STOPPED, str(cancellation) or None)
    except GraphlearnError as error:
        return job.make_empty_outcome(Status.FAILED, str(error))
    except Exception as error:
        if isinstance(error, OSError) and job.run_path:
            return job.make_empty_outcome(
                Status.FAILED, f"{files.make_write_error(job.run_path, error, files.STORAGE_REMEDY)} {RESUME_HINT}"
            )
        if memory_error := devices.to_out_of_memory_error(error, torch.device(device or "cuda")):
            return job.make_empty_outcome(Status.FAILED, str(memory_error))
        if job.reraise_errors:
            raise
        return job.make_empty_outcome(Status.FAILED, custom_code.format_error(error, job.settings.model))
    finally:
        supervisor.publish_phase(None)


def _train_trial(job: Job, data: Dataset, device: str | None, supervisor: Supervisor) -> Outcome:
    with ExitStack() as stack:
        trial = Trial(data, job.settings, job.seed, device)
        history: list[Epoch] = []
        recorder = controller = None
        if job.run_path:
            run = RunDirectory(job.run_path)
            seed_directory = run.get_seed_directory(job.seed)
            seed_directory.mkdir(exist_ok=True)
            # A dead worker's child process may still be exiting.
            stack.enter_context(locks.lock_exclusively(seed_directory / ".lock"))
            recorder = Recorder(trial, seed_directory, record_frames=job.seed == job.settings.seed)
            controller = RunController(run, recorder)
        supervisor.publish_phase(None)
        supervisor.grace_seconds = EPOCH_GRACE_SECONDS
        record_epoch = recorder.record_epoch if recorder else history.append

        def finish_epoch(event: Epoch) -> None:
            record_epoch(event)
            if recorder and supervisor.deadline > job.deadline:  # the epoch that `must_complete_epoch` guarantees
                recorder.save_checkpoint()
            supervisor.deadline = job.deadline

        status, error = _run_epochs(trial, job.deadline, finish_epoch, controller)
        supervisor.publish_phase(Phase(SAVING_PHASE))
        with progress.use_listener(None):
            outcome = trial.build_outcome(status, error)
            if recorder is None:
                return replace(outcome, history=history)
            recorder.finish_recording(outcome)
        return Outcome(outcome.summary)


def _run_epochs(
    trial: Trial, deadline: float, record_epoch: Callable[[Epoch], None], controller: RunController | None
) -> tuple[Status, str | None]:
    try:
        if controller and not trial.is_done:
            controller.wait_for_next_epoch()
        for event in trial.train_epochs():
            record_epoch(event)
            if trial.is_done:
                break
            if time.time() > deadline:
                raise Cancelled(TIMEOUT_MESSAGE)
            if controller:
                controller.wait_for_next_epoch()
    except Cancelled as error:
        return Status.STOPPED, str(error) or None
    except DivergenceError as error:
        return Status.DIVERGED, str(error)
    return Status.FINISHED, None
