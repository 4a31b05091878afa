"""Events and results of the training loop. They are plain values, so readers need neither torch nor numpy."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto

from core.tasks.metrics import Metrics


class Status(StrEnum):
    """The status of a seed, run or study. Readers derive `paused` and `interrupted`, which are never stored."""

    QUEUED = auto()
    RUNNING = auto()
    PAUSED = auto()
    FINISHED = auto()
    STOPPED = auto()
    DIVERGED = auto()
    FAILED = auto()
    INTERRUPTED = auto()

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def is_active(self) -> bool:
        return self in (Status.QUEUED, Status.RUNNING, Status.PAUSED)

    @property
    def is_final(self) -> bool:
        """Whether resuming would change nothing."""
        return self in (Status.FINISHED, Status.DIVERGED)


@dataclass(frozen=True, slots=True)
class Epoch:
    """The metrics after one epoch, without dropout.

    They cover all rows of each split, or in a sampled run those from `subsample_evaluation_rows`.
    """

    seed: int
    epoch: int
    metrics: Metrics
    best_epoch: int  # the epoch of the best weights
    seconds: float  # cumulative training time of this seed


@dataclass(frozen=True)
class SeedResult:
    """The result of one seed. The metrics are those of the best weights."""

    seed: int
    status: Status
    metrics: Metrics = field(default_factory=dict)
    epochs: int = 0
    best_epoch: int = 0
    seconds: float = 0.0
    sizes: dict[str, int] = field(default_factory=dict)  # row count of each split
    error: str | None = None
    baseline: Metrics = field(default_factory=dict)  # the baseline's metrics on the same rows
    notes: list[str] = field(default_factory=list)
    baselines: dict[str, Metrics] = field(default_factory=dict)  # by name, if `baseline` is the best of several

    def estimate_effective_size(self, metric: str, split: str) -> float:
        """Estimate the effective sample size of `metric` on `split`. Imbalance lowers it, except for accuracy."""
        row_count, majority_fraction = self.sizes[split], self.baseline.get(split, {}).get("accuracy")
        if metric == "accuracy" or majority_fraction is None:
            return row_count
        return max(1, min(row_count, 2 * row_count * (1 - majority_fraction)))


def select_scored_seeds(seeds: Sequence[SeedResult]) -> list[SeedResult]:
    """Return the `seeds` to aggregate: the finished ones, or if there are none, any that have metrics."""
    return [seed for seed in seeds if seed.status == Status.FINISHED] or [seed for seed in seeds if seed.metrics]


def aggregate_metrics(all_metrics: Sequence[Metrics]) -> tuple[Metrics, Metrics]:
    """Return the mean and the sample standard deviation of each metric in `all_metrics`."""
    values: dict[str, dict[str, list[float]]] = {}
    for metrics in all_metrics:
        for split, scores in metrics.items():
            for name, value in scores.items():
                values.setdefault(split, {}).setdefault(name, []).append(value)
    mean = {
        split: {name: statistics.fmean(seed_values) for name, seed_values in scores.items()}
        for split, scores in values.items()
    }
    std = {
        split: {name: compute_sample_std(seed_values) for name, seed_values in scores.items()}
        for split, scores in values.items()
    }
    return mean, std


def summarize_seeds(seeds: Sequence[SeedResult]) -> tuple[Metrics, Metrics]:
    """Return the mean and the sample standard deviation of each metric over `seeds`."""
    return aggregate_metrics([seed.metrics for seed in select_scored_seeds(seeds)])


def average_baseline(seeds: Sequence[SeedResult]) -> Metrics:
    """Return the baseline's metrics, averaged over `seeds`."""
    return aggregate_metrics([seed.baseline for seed in select_scored_seeds(seeds)])[0]


def average_named_baselines(seeds: Sequence[SeedResult]) -> dict[str, Metrics]:
    """Return each named baseline's metrics, averaged over `seeds`."""
    names = dict.fromkeys(name for seed in select_scored_seeds(seeds) for name in seed.baselines)
    return {
        name: aggregate_metrics([seed.baselines.get(name, {}) for seed in select_scored_seeds(seeds)])[0]
        for name in names
    }


def compute_sample_std(values: Sequence[float]) -> float:
    """Compute the sample standard deviation of `values`, which is 0 for a single value."""
    mean = statistics.fmean(values)
    return math.sqrt(sum((value - mean) ** 2 for value in values) / max(len(values) - 1, 1))


def aggregate_status(seeds: Sequence[SeedResult], expected_count: int) -> Status:
    """Return the status of an ended run: the worst among `seeds`, counting any missing seed as stopped."""
    statuses = {seed.status for seed in seeds} | ({Status.STOPPED} if len(seeds) < expected_count else set())
    precedence = Status.FAILED, Status.STOPPED, Status.DIVERGED, Status.FINISHED
    return next(status for status in precedence if status in statuses)
