"""Selection of a run's device, and its threads and random state during an epoch."""

import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import psutil
import torch
from threadpoolctl import ThreadpoolController

from core.config.resolution import get_traits
from core.errors import InputError, RunError
from core.settings.training import Settings
from core.settings.traits import Trait
from core.training import gpus
from core.training.resource_estimates import ResourceEstimate

MIN_GPU_STEP_SECONDS = 0.01  # with less arithmetic per step, kernel launch overhead dominates on a GPU
MIN_GPU_TRIAL_SECONDS = 10.0  # in a shorter trial, CUDA initialisation cancels the speed-up
CPU = torch.device("cpu")
# Out-of-memory messages of CUDA, cuBLAS, cuSPARSE, cuDNN and cuSOLVER.
CUDA_OUT_OF_MEMORY_PATTERN = re.compile(
    r"(?i:cuda).*out of memory|_STATUS_\w*ALLOC\w*_FAILED|cudaErrorMemoryAllocation"
)
_blas_controller = ThreadpoolController().select(user_api="blas")


def is_faster_on_gpu(settings: Settings, estimate: ResourceEstimate) -> bool:
    """Estimate whether a trial is faster on a GPU. The thresholds derive from CPU timings, not GPU measurements."""
    traits = get_traits(settings)
    if Trait.PARAMETERS in traits:  # a custom model, whose cost is unknown
        return estimate.is_large_dataset
    if Trait.TREES in traits:
        return False
    return estimate.step_seconds > MIN_GPU_STEP_SECONDS and estimate.seconds > MIN_GPU_TRIAL_SECONDS


def should_use_gpu(settings: Settings, estimate: ResourceEstimate) -> bool:
    """Return whether `settings.device` requests a GPU, or is "auto" and a GPU is likely to be faster."""
    return settings.device != "cpu" and (settings.device != "auto" or is_faster_on_gpu(settings, estimate))


def select_devices(
    settings: Settings, estimate: ResourceEstimate, list_gpus: Callable[[], list[gpus.Gpu]] = gpus.list_gpus
) -> list[str]:
    """List the devices for a trial, best first. A GPU with too little free memory is omitted unless requested."""
    if not should_use_gpu(settings, estimate):
        return ["cpu"]
    requested_device, available_gpus = settings.device, list_gpus()
    suitable_devices = [gpu.device for gpu in available_gpus if gpu.free_bytes >= estimate.device_bytes]
    if requested_device == "auto":
        return suitable_devices or ["cpu"]
    if not available_gpus:
        raise InputError(
            f"device {requested_device} cannot be used: {gpus.explain_unavailability()}. Or use --device cpu.", "device"
        )
    if requested_device == "cuda":
        return suitable_devices or [available_gpus[0].device]  # `device_bytes` is only an estimate
    names = sorted(gpu.device for gpu in available_gpus)
    if (device_name := f"cuda:{int(requested_device.removeprefix('cuda:'))}") not in names:
        raise InputError(f"device {requested_device} cannot be used. Choose from: {', '.join(names)}.", "device")
    return [device_name]


def explain_unused_gpu(estimates: Mapping[Settings, ResourceEstimate]) -> list[str]:
    """Return a note on why device "auto" uses no GPU for the runs in `estimates`, if the machine has one."""
    runs = [settings for settings in estimates if settings.device == "auto"]
    if not runs or gpus.get_driver_cuda_version() is None:
        return []
    if not (required_bytes := [estimates[run].device_bytes for run in runs if is_faster_on_gpu(run, estimates[run])]):
        return ["The GPU is not used: this work is likely to be quicker on the CPU. Set device cuda to use it."]
    if not (available_gpus := gpus.list_gpus()):
        return [f"The GPU is not used: {gpus.explain_unavailability()}."]
    if min(required_bytes) > (free_bytes := max(gpu.free_bytes for gpu in available_gpus)):
        return [
            f"The GPU is not used: this needs about {min(required_bytes) / 1e9:,.1f} GB, "
            f"and the most that is free is {free_bytes / 1e9:,.1f} GB."
        ]
    return []


def get_used_bytes(device: torch.device) -> int:
    """Return the memory that this process uses on `device`: reserved CUDA memory, or the resident set size."""
    return torch.cuda.memory_reserved(device) if device.type == "cuda" else psutil.Process().memory_info().rss


def to_out_of_memory_error(error: Exception, device: torch.device) -> RunError | None:
    """Return a RunError with a remedy if `error` means out of memory, otherwise None.

    A run on a GPU may also exhaust host memory.
    """
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "allocate memory" in str(error)):
        device = CPU
    elif not isinstance(error, torch.OutOfMemoryError) and not (
        isinstance(error, RuntimeError) and CUDA_OUT_OF_MEMORY_PATTERN.search(str(error))
    ):
        return None
    device_advice = ", or another device (--device cpu)" if device.type == "cuda" else ""
    return RunError(f"Out of memory on {device}. Try narrower or fewer hidden layers, or a batch_size{device_advice}.")


def is_gpu_out_of_memory(message: str | None) -> bool:
    """Return whether the error `message` reports that a GPU ran out of memory."""
    return (message or "").startswith("Out of memory on cuda")


@contextmanager
def use_compute_context(device: torch.device, thread_count: int, seed: int, epoch: int) -> Iterator[None]:
    """Configure torch's threads and random state for one epoch, and restore them on exit.

    The random state depends only on `seed` and `epoch`. A run has no other random state, so nothing between
    epochs (rendering, pausing, resuming, a script's code) can change a result.
    """
    generators = [torch.default_generator]
    if device.type == "cuda":
        torch.cuda.init()
        generators.append(torch.cuda.default_generators[device.index])
    states, previous_thread_count = [generator.get_state() for generator in generators], torch.get_num_threads()
    for generator in generators:
        generator.manual_seed(zlib.crc32(b"%d %d" % (seed, epoch)))
    if thread_count != previous_thread_count:
        torch.set_num_threads(thread_count)
    torch.set_flush_denormal(True)  # decayed weights underflow, and denormal arithmetic is many times slower
    try:
        # The loop reports overflow as divergence.
        with np.errstate(all="ignore"), _blas_controller.limit(limits=1):
            yield
    except (MemoryError, RuntimeError) as error:
        if memory_error := to_out_of_memory_error(error, device):
            raise memory_error from error
        raise
    finally:
        torch.set_flush_denormal(False)
        if thread_count != previous_thread_count:
            torch.set_num_threads(previous_thread_count)
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)
