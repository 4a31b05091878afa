"""Comparison of a run's result with the task's baseline."""

from collections.abc import Sequence

from core.settings.training import Settings
from core.tasks.registry import format_metric_name, get_primary_metric, get_task
from core.training.events import SeedResult, average_baseline, select_scored_seeds, summarize_seeds


def get_baseline_warnings(seeds: Sequence[SeedResult], settings: Settings) -> list[str]:
    """Return one warning, unless `seeds` beat the baseline on held-out samples by over two standard errors."""
    metric = get_primary_metric(settings)
    model_metrics = summarize_seeds(seeds)[0]
    baseline_metrics = average_baseline(seeds)
    split = next((split for split in ("test", "validation") if metric.name in baseline_metrics.get(split, ())), None)
    if split is None:
        return []
    score, baseline_score = model_metrics[split][metric.name], baseline_metrics[split][metric.name]
    improvement = metric.to_signed_score(score) - metric.to_signed_score(baseline_score)
    if improvement > 2 * metric.estimate_standard_error(
        baseline_score, select_scored_seeds(seeds)[0].estimate_effective_size(metric.name, split)
    ):
        return []
    return [
        f"This model does not {'clearly ' if improvement > 0 else ''}beat "
        f"{get_task(settings).baseline_description}: {split} "
        f"{format_metric_name(metric, settings.positive)} is {metric.format_score(score)} against "
        f"{metric.format_score(baseline_score)}."
    ]
