"""Execute jobs as Ray tasks and keep their local run directories up to date. Ray schedules the tasks."""

import itertools
import time
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

from core.data.dataset import Dataset
from core.errors import RunError
from core.execution.job import CompletedJobs, Job, JobQueue
from core.execution.ray import connection, remote_task
from core.execution.ray.relay import Relay
from core.settings.training import Settings
from core.storage.record import SAVING_PHASE, Control, Phase
from core.storage.run import RunDirectory
from core.training import devices
from core.training.events import Status
from core.training.resource_estimates import ResourceEstimate

MAX_ATTEMPT_COUNT = 3
EXTRA_TASK_COUNT = 32  # submitted beyond the cluster's CPU count: keeps nodes busy while bounding Ray's queue
NODE_LOST_MESSAGE = (
    f"Its node or process was lost {MAX_ATTEMPT_COUNT} times, perhaps for lack of memory. Try a smaller model."
)


@dataclass
class _Attempt:
    job: Job
    failure_count: int = 0  # of earlier attempts
    result_ref: Any = None  # Ray ObjectRef; None until submitted
    has_started: bool = False

    def read_commands(self) -> remote_task.TaskCommands:
        run = RunDirectory(self.job.run_path) if self.job.run_path else None
        return (
            remote_task.TaskCommands(run.read_control(), run.read_last_watched_time())
            if run
            else remote_task.TaskCommands(Control())
        )

    def retry_after_out_of_memory(self) -> "_Attempt":
        """Return the next attempt. Ray may pick the same GPU again, so with device `auto` the last one uses a CPU."""
        job, failure_count = self.job, self.failure_count + 1
        if job.settings.device == "auto" and failure_count + 1 == MAX_ATTEMPT_COUNT:
            job = replace(job, settings=job.settings.model_copy(update={"device": "cpu"}))
        return _Attempt(job, failure_count)

    def apply_report(self, report: remote_task.TaskReport) -> None:
        assert self.job.run_path
        run, settings = RunDirectory(self.job.run_path), self.job.settings
        if report.lr_changes and tuple(report.lr_changes) != settings.lr_changes:
            run.update_record(settings={"lr_changes": report.lr_changes})
            self.job = replace(self.job, settings=run.settings)
        report.delta.apply_to(run.get_seed_directory(self.job.seed))


class _RemoteFunctions:
    """Builds the Ray remote function for each job, with that job's resource requirements."""

    def __init__(self, ray: Any) -> None:
        self.ray = ray
        self._resources_by_run: dict[tuple[int, str], dict[str, int]] = {}
        # Ray's retries would restart from the original arguments instead of the latest synchronised checkpoint.
        self._cpu_function = ray.remote(max_retries=0)(remote_task.execute_remote_job)
        # GPU memory is released only when the process exits, and `max_calls` cannot be set later through `options`.
        self._gpu_function = ray.remote(max_retries=0, max_calls=1)(remote_task.execute_remote_job_once)

    def get_function(self, job: Job) -> tuple[Any, str | None]:
        """Return the remote function for `job` and its device argument, which is None if the node selects a GPU."""
        if (cache_key := (job.run_index, job.settings.device)) not in self._resources_by_run:
            self._resources_by_run[cache_key] = connection.compute_task_resources(self.ray, job.settings, job.estimate)
        resources = self._resources_by_run[cache_key]
        return (
            (self._gpu_function.options(**resources), None)
            if resources["num_gpus"]
            else (self._cpu_function.options(**resources), "cpu")
        )


def check_cluster(address: str, settings: Settings, estimate: ResourceEstimate) -> None:
    """Raise InputError if the cluster at `address` cannot run `settings`. Stays connected for `run_on_cluster`."""
    try:
        connection.compute_task_resources(connection.connect_to_cluster(address), settings, estimate)
    except BaseException:
        connection.close_connection()
        raise


def run_on_cluster(queue: JobQueue, data: Dataset, address: str, worker_count: int | None = None) -> CompletedJobs:
    """Like `run_locally`, on the cluster at `address`. A job whose node is lost resumes from its last checkpoint."""
    ray = connection.connect_to_cluster(address)
    if not queue.pending_jobs:
        queue.refill_jobs()
    first_job = next(iter(queue.pending_jobs), None)
    try:
        if first_job:
            yield from _dispatch_jobs(ray, queue, data, worker_count)
    except ray.exceptions.RayError as error:
        if first_job and first_job.reraise_errors and isinstance(error, ray.exceptions.RayTaskError):
            raise  # preserve the traceback of the script's custom module
        cause = str(error).strip().splitlines()[-1].strip().removesuffix(".")
        raise RunError(f"The Ray cluster at {address} failed: {cause}. Resume to continue.") from error
    finally:
        connection.close_connection()


def _start_relay(ray: Any, remaining_seconds: float) -> Any:
    """Start the relay actor on the driver's node, so that it survives the loss of any other node."""
    driver_affinity = connection.make_node_affinity(ray.get_runtime_context().get_node_id())
    # A distinct environment stops Ray from taking a process that has already imported torch.
    runtime_env = {"env_vars": {"GRAPHLEARN_RELAY": "1"}}
    return (
        ray.remote(Relay)
        .options(num_cpus=0, scheduling_strategy=driver_affinity, runtime_env=runtime_env)
        .remote(remaining_seconds)
    )


def _dispatch_jobs(ray: Any, queue: JobQueue, data: Dataset, worker_count: int | None) -> CompletedJobs:
    data_ref, remote_functions = ray.put(data), _RemoteFunctions(ray)
    relay = _start_relay(ray, queue.pending_jobs[0].deadline - time.time())
    errors = ray.exceptions
    lost_worker_errors = (
        errors.WorkerCrashedError,
        errors.NodeDiedError,
        errors.LocalRayletDiedError,
        errors.OutOfMemoryError,
    )
    max_task_count = worker_count or int(ray.cluster_resources().get("CPU", 0)) + EXTRA_TASK_COUNT
    retries: deque[_Attempt] = deque()
    active_attempts: dict[int, _Attempt] = {}
    attempt_ids = itertools.count()
    while True:
        while retries:
            active_attempts[next(attempt_ids)] = retries.popleft()
        while len(active_attempts) < max_task_count and (next_job := queue.pop_job()):
            active_attempts[next(attempt_ids)] = _Attempt(next_job)
        if not active_attempts:
            break
        commands = {attempt_id: attempt.read_commands() for attempt_id, attempt in active_attempts.items()}
        for attempt_id, attempt in list(active_attempts.items()):
            # A started task stops by itself, with a checkpoint. One that has not started is cancelled without waiting
            # to be scheduled.
            if attempt.has_started and commands[attempt_id].control.stop and attempt.job.run_path:
                RunDirectory(attempt.job.run_path).set_phase(Phase(SAVING_PHASE))
            elif not attempt.has_started and (outcome := attempt.job.get_cancelled_outcome()):
                del active_attempts[attempt_id], commands[attempt_id]
                if attempt.result_ref is not None:
                    ray.cancel(attempt.result_ref)
                yield attempt.job, outcome
        result_refs = [attempt.result_ref for attempt in active_attempts.values() if attempt.result_ref is not None]
        ready_refs = ray.wait(result_refs, timeout=0.1)[0] if result_refs else []
        # A task reports before it returns, so these reports include all the output of the ready tasks.
        for attempt_id, report in ray.get(relay.poll_reports.remote(commands)):
            if attempt_id in active_attempts and report is None:
                active_attempts[attempt_id].has_started = True
                queue.on_started(active_attempts[attempt_id].job)
            elif attempt_id in active_attempts:
                active_attempts[attempt_id].apply_report(report)
        for attempt_id, attempt in list(active_attempts.items()):
            job = attempt.job
            if attempt.result_ref is None:
                run_files = (
                    remote_task.RunFiles.from_run(RunDirectory(job.run_path), job.seed) if job.run_path else None
                )
                remote_function, device = remote_functions.get_function(job)
                attempt.result_ref = remote_function.remote(job, data_ref, device, run_files, relay, attempt_id)
            elif attempt.result_ref in ready_refs:
                del active_attempts[attempt_id]
                try:
                    outcome = ray.get(attempt.result_ref)
                    if (
                        devices.is_gpu_out_of_memory(outcome.summary.error)
                        and attempt.failure_count + 1 < MAX_ATTEMPT_COUNT
                    ):
                        retries.append(attempt.retry_after_out_of_memory())
                    else:
                        yield job, outcome
                except lost_worker_errors:
                    if attempt.failure_count + 1 < MAX_ATTEMPT_COUNT:
                        retries.append(_Attempt(job, attempt.failure_count + 1))
                    else:
                        yield job, job.make_empty_outcome(Status.FAILED, NODE_LOST_MESSAGE)
                except errors.RayTaskError as error:
                    if job.reraise_errors:
                        raise
                    yield job, job.make_empty_outcome(Status.FAILED, str(error).strip().splitlines()[-1])
    ray.kill(relay)
