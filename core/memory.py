"""The memory and CPU limits of this process, which on a shared machine are often far below the hardware's."""

import math
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUP_MEMBERSHIP_FILE, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _iter_cgroup_values(controller: str, v2_file_name: str, *v1_file_names: str) -> Iterator[list[int]]:
    """Yield the numbers in the named files of `controller`, for this process's cgroup and each of its ancestors."""
    for line in CGROUP_MEMBERSHIP_FILE.read_text().splitlines() if CGROUP_MEMBERSHIP_FILE.exists() else []:
        _, controllers, group_name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root, file_names = (CGROUP_ROOT / controller, v1_file_names) if controllers else (CGROUP_ROOT, (v2_file_name,))
        group = Path(group_name.lstrip("/"))
        for directory in (group, *group.parents):
            with suppress(OSError, ValueError):  # the file is missing, or holds "max"
                yield [int(word) for name in file_names for word in (root / directory / name).read_text().split()]


def _iter_slurm_limits() -> Iterator[int]:
    def get_int_variable(name: str) -> int:
        value = os.environ.get(name, "")
        return int(value) if value.isdecimal() else 0

    cpu_count = get_int_variable("SLURM_CPUS_ON_NODE") or get_int_variable("SLURM_CPUS_PER_TASK") or 1
    yield 2**20 * (get_int_variable("SLURM_MEM_PER_NODE") or get_int_variable("SLURM_MEM_PER_CPU") * cpu_count)


def get_memory_limit() -> int:
    """Return the minimum, in bytes, of the physical memory and the cgroup, Slurm and ulimit limits."""
    import psutil

    limits = (
        psutil.virtual_memory().total,
        resource.getrlimit(resource.RLIMIT_AS)[0],
        *(limit for (limit,) in _iter_cgroup_values("memory", "memory.max", "memory.limit_in_bytes")),
        *_iter_slurm_limits(),
    )
    return min(limit for limit in limits if limit > 0)


def count_usable_cpus() -> int:
    """Count the CPUs that this process may use. joblib alone misses a quota on any cgroup but the root."""
    import joblib

    quotas = _iter_cgroup_values("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([joblib.cpu_count(), *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])
