"""GPU discovery through NVIDIA's management library. Querying CUDA would permanently take 300 MB per GPU."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache

import pynvml
import torch

CUDA_CONTEXT_BYTES = 6e8  # per process


@dataclass(frozen=True)
class Gpu:
    """A usable GPU."""

    device: str
    free_bytes: float  # available to a run
    is_memory_reported: bool = True  # if NVML cannot query the card, `free_bytes` assumes that it is empty


@contextmanager
def _open_nvml() -> Iterator[None]:
    pynvml.nvmlInit()
    try:
        yield
    finally:
        pynvml.nvmlShutdown()


@cache
def get_driver_cuda_version() -> int | None:
    """Return the newest CUDA version that the driver supports, such as 12040 for 12.4.

    Returns None if there is no GPU, and 0 if the loaded driver differs from the installed one.
    """
    try:
        with _open_nvml():
            return pynvml.nvmlSystemGetCudaDriverVersion() if pynvml.nvmlDeviceGetCount() else None
    except pynvml.NVMLError_LibRmVersionMismatch:  # the driver was updated without a restart
        return 0
    except pynvml.NVMLError:
        return None


def count_gpus() -> int:
    """Count the GPUs visible to torch, which honours CUDA_VISIBLE_DEVICES."""
    with warnings.catch_warnings(action="ignore"):  # `explain_unavailability` gives more detail
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _query_free_bytes(uuid: object) -> int | None:
    # Look up by UUID, because CUDA and NVML number the devices differently. A MIG instance has its own prefix.
    for prefix in ("GPU", "MIG"):
        with suppress(pynvml.NVMLError), _open_nvml():
            return pynvml.nvmlDeviceGetMemoryInfo(pynvml.nvmlDeviceGetHandleByUUID(f"{prefix}-{uuid}")).free
    return None


def _describe_gpu(index: int) -> Gpu | None:
    """Return the GPU with this CUDA `index`, or None if torch cannot use it."""
    try:
        properties = torch.cuda.get_device_properties(index)
    except (AssertionError, RuntimeError):  # torch counts GPUs through NVML, which can find more than CUDA does
        return None
    architectures = re.findall(r"sm_(\d+)", " ".join(torch.cuda.get_arch_list()))
    if 10 * properties.major + properties.minor < min(map(int, architectures), default=0):
        return None
    free_bytes = _query_free_bytes(properties.uuid)
    if free_bytes is None:
        return Gpu(f"cuda:{index}", properties.total_memory - CUDA_CONTEXT_BYTES, is_memory_reported=False)
    # Non-zero after an earlier run in this process, whose context already exists.
    reserved_bytes = torch.cuda.memory_reserved(index)
    return Gpu(f"cuda:{index}", max(0, free_bytes + (reserved_bytes or -CUDA_CONTEXT_BYTES)))


def list_gpus() -> list[Gpu]:
    """List the GPUs that torch can use, in descending order of free memory. Those where it is unknown come last."""
    usable_gpus = filter(None, map(_describe_gpu, range(count_gpus())))
    return sorted(usable_gpus, key=lambda gpu: (not gpu.is_memory_reported, -gpu.free_bytes))


def explain_unavailability() -> str:
    """Return why `list_gpus` is empty, with the remedy."""
    version, visible_devices = get_driver_cuda_version(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if torch.version.cuda is None:
        return "this build of torch has no CUDA. Install one that has, from pytorch.org"
    if version is None:
        return "no GPU is visible"
    if version == 0:
        return "the NVIDIA driver that is loaded is not the one that is installed. Restart the machine"
    if version // 1000 < int(torch.version.cuda.partition(".")[0]):
        return (
            f"this torch is built for CUDA {torch.version.cuda}, and the driver runs only up to "
            f"{version // 1000}.{version % 1000 // 10}. Update it, or install a torch for that CUDA, from pytorch.org"
        )
    if count_gpus():
        return "this build of torch has no code for a GPU so old. Install one for an older CUDA, from pytorch.org"
    if visible_devices is not None:
        return f"CUDA_VISIBLE_DEVICES is {visible_devices!r}, which leaves no GPU visible"
    return "CUDA cannot start. To see why, run: python -c 'import torch; torch.cuda.init()'"
