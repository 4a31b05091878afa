"""Distribute jobs over the local CPU cores or GPUs, one process per concurrent job."""

import gc
import math
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import torch

from core import memory, progress
from core.data.dataset import Dataset
from core.execution.job import CompletedJobs, Job, JobQueue, execute_job
from core.execution.placement import DevicePlacement
from core.execution.worker_process import PROCESS_KILLED_MESSAGE, WorkerProcess
from core.features.cache import clear_cache
from core.settings.training import Settings
from core.storage.record import SAVING_PHASE
from core.storage.run import RunDirectory
from core.training.outcome import Outcome
from core.training.resource_estimates import ResourceEstimate

MIN_PARALLEL_SECONDS = 5.0  # of estimated work; a new process takes about two seconds to import torch
MIN_ISOLATION_SECONDS = 60.0  # longer plans use child processes, so that an out-of-memory kill affects only one trial
CANCEL_TIMEOUT_SECONDS = 1.2  # after this, the process of a cancelled job is killed
POLL_INTERVAL_SECONDS = 0.1


def count_concurrent_trials(settings: Settings, estimate: ResourceEstimate, worker_count: int | None) -> int:
    """Return how many trials with `settings` and `estimate` would run concurrently, given `worker_count`."""
    jobs = [Job(settings, 0, estimate=estimate)] * (worker_count or memory.count_usable_cpus())
    return len(DevicePlacement(jobs, worker_count).assign_concurrent_jobs(jobs))


def run_locally(queue: JobQueue, data: Dataset, worker_count: int | None) -> CompletedJobs:
    """Execute the jobs in `queue` on this machine and yield each (job, outcome) as it completes."""
    if not queue.pending_jobs:
        queue.refill_jobs()
    if not (jobs := list(queue.pending_jobs)):
        return
    total_seconds = sum(job.estimate.seconds for job in jobs)
    placement = DevicePlacement(jobs, worker_count or (1 if total_seconds < MIN_PARALLEL_SECONDS else None))
    needs_isolation = total_seconds > MIN_ISOLATION_SECONDS and len({job.run_index for job in jobs}) > 1
    if (len(placement.assign_concurrent_jobs(jobs)) > 1 or needs_isolation) and all(
        job.settings.module is None for job in jobs
    ):
        yield from _run_in_worker_processes(queue, data, placement)
    else:
        yield from _run_in_process(queue, data, placement)


def _run_in_process(queue: JobQueue, data: Dataset, placement: DevicePlacement) -> CompletedJobs:
    while job := queue.pop_job():
        progress.check_cancelled()
        if (outcome := job.get_cancelled_outcome()) is None:
            queue.on_started(job)
            outcome = execute_job(job, data, device := placement.list_devices(job)[0])
            if retry_job := placement.make_retry_job(job, device, outcome):
                _release_gpu_memory()
                queue.pending_jobs.appendleft(retry_job)
                continue
        yield job, outcome


def _release_gpu_memory() -> None:
    clear_cache()
    gc.collect()  # a trial and its steps form a reference cycle
    torch.cuda.empty_cache()


@dataclass
class _RunningJob:
    job: Job
    worker: WorkerProcess
    kill_time: float = math.inf  # a time.monotonic() value

    def kill_if_unresponsive(self) -> None:
        """Kill the worker of a job that was cancelled CANCEL_TIMEOUT_SECONDS ago, unless it is saving."""
        if self.job.get_cancelled_outcome():
            self.kill_time = min(self.kill_time, time.monotonic() + CANCEL_TIMEOUT_SECONDS)
            phase = RunDirectory(self.job.run_path).read_phase() if self.job.run_path else None
            if time.monotonic() > self.kill_time and not (phase and phase.name == SAVING_PHASE):
                self.worker.kill_process()


def _run_in_worker_processes(queue: JobQueue, data: Dataset, placement: DevicePlacement) -> CompletedJobs:
    """Execute `queue` in child processes. Each is bound to one device, so that it never holds memory on two."""
    workers, running = list[WorkerProcess](), dict[Future[Outcome], _RunningJob]()

    def find_device(job: Job) -> str | None:
        return placement.find_free_device(job, [running_job.worker.device for running_job in running.values()])

    def acquire_worker(job: Job) -> WorkerProcess:
        device, busy_workers = find_device(job), [running_job.worker for running_job in running.values()]
        assert device
        if idle_workers := [worker for worker in workers if worker.device == device and worker not in busy_workers]:
            return idle_workers[0]
        workers.append(WorkerProcess(data, device))
        return workers[-1]

    with ThreadPoolExecutor(placement.max_job_count) as executor:
        try:
            while True:
                while job := queue.pop_job(find_device):
                    if outcome := job.get_cancelled_outcome():
                        yield job, outcome
                        continue
                    queue.on_started(job)
                    (worker := acquire_worker(job)).start_process()
                    running[executor.submit(worker.execute_job, job)] = _RunningJob(job, worker)
                if not running:
                    return
                for future in wait(running, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
                    ended_job, outcome = running.pop(future), future.result()
                    if retry_job := placement.make_retry_job(ended_job.job, ended_job.worker.device, outcome):
                        ended_job.worker.kill_process()  # releases all of its GPU memory
                        queue.pending_jobs.appendleft(retry_job)
                        continue
                    if outcome.summary.error == PROCESS_KILLED_MESSAGE:
                        ended_job.worker.kill_process()
                        outcome = ended_job.job.get_cancelled_outcome() or outcome
                    yield ended_job.job, outcome
                for running_job in running.values():
                    running_job.kill_if_unresponsive()
                progress.check_cancelled()
        finally:
            for worker in workers:
                worker.kill_process()
