"""Assignment of jobs to devices, from their resource estimates."""

import pytest

import core
from core import memory
from core.config.resolution import resolve_settings
from core.execution.job import Job
from core.execution.placement import DevicePlacement
from core.settings.training import Settings
from core.training import devices
from core.training.resource_estimates import ResourceEstimate, estimate_resources


@pytest.mark.parametrize(
    ("available_devices", "estimate", "worker_count", "expected"),
    [
        (["cpu"], ResourceEstimate(), None, ["cpu"] * 8),
        (["cpu"], ResourceEstimate(thread_count=4), None, ["cpu"] * 2),
        (["cpu"], ResourceEstimate({"hidden": 2e8, "dataset": 1e8}), None, ["cpu"] * 3),
        (["cpu"], ResourceEstimate(), 3, ["cpu"] * 3),
        (["cuda:1", "cuda:0"], ResourceEstimate(), None, ["cuda:1", "cuda:0"]),
        (["cuda:1", "cuda:0"], ResourceEstimate(), 3, ["cuda:1", "cuda:0", "cuda:1"]),
    ],
)
def test_cores_memory_and_gpus_are_not_oversubscribed(monkeypatch, available_devices, estimate, worker_count, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setattr(memory, "get_memory_limit", lambda: 10**9)
    monkeypatch.setattr(devices, "select_devices", lambda *_: available_devices)
    jobs = [Job(Settings(task="classify", model="mlp"), seed, estimate=estimate) for seed in range(20)]
    assert DevicePlacement(jobs, worker_count).assign_concurrent_jobs(jobs) == expected


def test_the_time_estimate_follows_the_split():
    data = core.load("moons", size=50_000)
    small, large = (
        estimate_resources(data, resolve_settings({"model": "mlp", "batch_size": 8, "split": split}, data.summary))
        for split in ("10/10/80", "80/10/10")
    )
    assert large.seconds > 2 * small.seconds


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/job/step", {"cpu/job/cpu.cfs_quota_us": "200000", "cpu/job/cpu.cfs_period_us": "100000"}, 2),
        ("3:cpu,cpuacct:/job", {"cpu/job/cpu.cfs_quota_us": "-1", "cpu/job/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_threads_respect_the_cpu_quota_of_a_parent_cgroup(membership, files, expected, tmp_path, monkeypatch):
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    data = core.load("moons", size=300_000)
    assert estimate_resources(data, resolve_settings({}, data.summary)).thread_count == expected
