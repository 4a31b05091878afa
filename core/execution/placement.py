"""Assign jobs to devices and limit the number of concurrent jobs per device."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from core import memory
from core.execution.job import Job
from core.training import devices, gpus
from core.training.outcome import Outcome


class DevicePlacement:
    """Allows one job per GPU and as many CPU jobs as cores and memory permit, or `worker_count` jobs in total."""

    def __init__(self, jobs: Sequence[Job], worker_count: int | None) -> None:
        self.worker_count = worker_count
        # Queried once, because running trials would later make the GPUs appear full.
        self.list_gpus = cache(gpus.list_gpus)
        max_host_bytes = max(1, *(job.estimate.host_bytes for job in jobs))
        self.max_job_count = worker_count or max(1, int(memory.get_memory_limit() / max_host_bytes))
        self.max_cpu_job_count = max(1, memory.count_usable_cpus() // jobs[0].estimate.thread_count)

    def list_devices(self, job: Job) -> list[str]:
        """Return the devices for `job`, best first. With device `auto`, fall back to the CPU if it fits on no GPU."""
        candidate_devices = devices.select_devices(job.settings, job.estimate, self.list_gpus)
        remaining_devices = [device for device in candidate_devices if device not in job.out_of_memory_devices]
        return remaining_devices or (["cpu"] if job.settings.device == "auto" else [])

    def find_free_device(self, job: Job, busy_devices: Sequence[str]) -> str | None:
        """Return a device with capacity for `job`, or None. `busy_devices` has the device of each running job."""
        if len(busy_devices) >= self.max_job_count:
            return None
        candidate_devices = self.list_devices(job)
        device = min(candidate_devices, key=busy_devices.count)
        capacity = (
            math.ceil(self.worker_count / len(candidate_devices))
            if self.worker_count
            else self.max_cpu_job_count
            if device == "cpu"
            else 1
        )
        return device if busy_devices.count(device) < capacity else None

    def assign_concurrent_jobs(self, jobs: Sequence[Job]) -> list[str]:
        """Return a device for each of `jobs` that can start concurrently."""
        busy_devices: list[str] = []
        for job in jobs:
            if device := self.find_free_device(job, busy_devices):
                busy_devices.append(device)
        return busy_devices

    def make_retry_job(self, job: Job, device: str, outcome: Outcome) -> Job | None:
        """Return a copy of `job` that excludes `device`, if `outcome` is a GPU memory error and a device remains."""
        if not devices.is_gpu_out_of_memory(outcome.summary.error):
            return None
        retry_job = replace(job, out_of_memory_devices=(*job.out_of_memory_devices, device))
        return retry_job if self.list_devices(retry_job) else None
