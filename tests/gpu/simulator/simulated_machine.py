"""The simulated machine: two GPUs and a driver, configured by environment variables shared by all processes.

SIMULATED_FULL    indices of GPUs whose memory another process has filled
SIMULATED_TAKEN   indices of GPUs that report free memory but fail to allocate, as after losing a race
SIMULATED_FREE    free bytes that NVML reports for the other GPUs
SIMULATED_DRIVER  newest CUDA version that the driver supports; torch is built for 13.0
"""

import os

GPU_COUNT = 2


def _is_listed(variable_name, index):
    return str(index) in os.environ.get(variable_name, "").split()


def has_free_memory(index):
    return not _is_listed("SIMULATED_FULL", index) and not _is_listed("SIMULATED_TAKEN", index)


def get_reported_free_bytes(index):
    return 0 if _is_listed("SIMULATED_FULL", index) else int(os.environ.get("SIMULATED_FREE", 2**34))


def get_driver_version():
    return int(os.environ.get("SIMULATED_DRIVER", 13000))
