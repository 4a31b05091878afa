"""Switches a run with no explicit `batch_size` to neighbour sampling if full-batch training is too costly."""

from collections.abc import Collection

from core import memory
from core.config.resolution import compute_sampled_schedule, is_sampled
from core.data.metadata import DatasetSummary
from core.settings.training import Settings
from core.training import devices, gpus
from core.training.resource_estimates import EstimateFunction, ResourceEstimate

BATCH_SIZES = (512, 256, 128, 64, 32)
MAX_MEMORY_FRACTION = 0.8  # the estimate is approximate, and the data already occupies some memory
MAX_FULL_BATCH_SECONDS = 600.0  # estimated, on one core
SCHEDULE_SETTINGS = ("epochs", "patience", "lr_changes")


def make_sampled_settings(
    settings: Settings, estimate_resources: EstimateFunction, summary: DatasetSummary, explicit_names: Collection[str]
) -> Settings | None:
    """Return `settings` switched to neighbour sampling, or None if unsupported or `batch_size` is already decided."""
    variants = [settings.model_copy(update={"batch_size": size}) for size in BATCH_SIZES]
    if "batch_size" in explicit_names or is_sampled(settings) or not is_sampled(variants[0]):
        return None
    max_bytes = MAX_MEMORY_FRACTION * memory.get_memory_limit()
    sampled_settings = next((run for run in variants if estimate_resources(run).host_bytes < max_bytes), variants[-1])
    schedule = compute_sampled_schedule(sampled_settings, summary)
    return sampled_settings.model_copy(
        update={name: count for name, count in schedule.items() if name not in explicit_names}
    )


def _find_sampling_reason(
    settings: Settings, full: ResourceEstimate, sampled: ResourceEstimate, explicit_names: Collection[str]
) -> str | None:
    """Return why to sample neighbours, or None, given the estimates for `full`-batch and `sampled` training."""
    if devices.should_use_gpu(settings, full):
        free_bytes = max(
            (gpu.free_bytes for gpu in gpus.list_gpus() if settings.device in ("auto", "cuda", gpu.device)), default=0
        )
        if free_bytes > sampled.device_bytes:
            reason = (
                f"would need about {full.device_bytes / 1e9:,.1f} GB, and the GPU has {free_bytes / 1e9:,.1f} GB free"
            )
            return reason if full.device_bytes > free_bytes else None
    limit = memory.get_memory_limit()
    if full.host_bytes > max(MAX_MEMORY_FRACTION * limit, sampled.host_bytes):
        return (
            f"would need about {full.host_bytes / 1e9:,.1f} GB of the {limit / 1e9:,.1f} GB that this process may use"
        )
    has_explicit_schedule = set(SCHEDULE_SETTINGS) & set(explicit_names)  # assumed to count full-batch epochs
    if full.seconds > max(MAX_FULL_BATCH_SECONDS, 2 * sampled.seconds) and not has_explicit_schedule:
        return f"would take about {full.seconds / sampled.seconds:,.0f} times as long"
    return None


def adapt_to_resources(
    settings: Settings, estimate_resources: EstimateFunction, summary: DatasetSummary, explicit_names: Collection[str]
) -> tuple[Settings, str]:
    """Return the settings to run with, and a note that explains any switch to sampling (empty if none)."""
    sampled_settings = make_sampled_settings(settings, estimate_resources, summary, explicit_names)
    reason = sampled_settings and _find_sampling_reason(
        settings, estimate_resources(settings), estimate_resources(sampled_settings), explicit_names
    )
    if not sampled_settings or not reason:
        return settings, ""
    description = f"Trained on sampled neighbourhoods, {sampled_settings.batch_size} rows at a time"
    return sampled_settings, f"{description}: the whole graph {reason}. Set batch_size 0 to force full-batch training."
