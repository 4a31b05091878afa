"""Standardise numeric columns regardless of their unit, and compress heavy tails."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from core.data.matrices import MAX_FLOAT32

HEAVY_TAIL_THRESHOLD = 20  # in median absolute deviations from the median; a normal distribution reaches about 5
MIN_CLIP_LIMIT = 10.0  # in standard deviations; applies to values outside the training range
MAX_SAMPLE_SIZE = 50_000
_NORMAL = NormalDist()
_QUANTILES = [0.0, *(_NORMAL.cdf(step / 8) for step in range(-32, 33)), 1.0]


def _compute_median_and_deviation(train_values: np.ndarray) -> tuple[float, float]:
    """Return the median, and the median absolute deviation of the values that differ from it."""
    sample = train_values[:: len(train_values) // MAX_SAMPLE_SIZE + 1]
    median = float(np.median(sample))
    deviations = np.abs(sample[sample != median] - median)
    return median, float(np.median(deviations)) if len(deviations) else np.inf


def has_heavy_tail(train_values: np.ndarray) -> bool:
    """Return whether `train_values` has outliers that would dominate its mean and standard deviation."""
    median, median_deviation = _compute_median_and_deviation(train_values)
    return (
        len(train_values) >= 10
        and max(train_values.max() - median, median - train_values.min()) > HEAVY_TAIL_THRESHOLD * median_deviation
    )


@dataclass(frozen=True)
class TailTransform:
    """A monotonic piecewise-linear map that compresses a heavy tail: the equally weighted sum of two transforms.

    The normal quantile transform spreads out the many small values, as a logarithm would. The clipped linear
    transform keeps the few large values, which are often the informative ones, separate from the others.
    """

    values: list[float]
    heights: list[float]

    @classmethod
    def fit(cls, train_values: np.ndarray) -> Self:
        """Fit the transform at quantiles of `train_values`."""
        sorted_values = np.sort(train_values)
        values = np.unique(np.quantile(sorted_values, _QUANTILES, method="nearest"))
        ranks = np.searchsorted(sorted_values, values, "left") + np.searchsorted(sorted_values, values, "right")
        normal_scores = np.array([_NORMAL.inv_cdf(quantile) for quantile in ranks / (2 * len(sorted_values))])
        median, median_deviation = _compute_median_and_deviation(train_values)
        clipped = np.clip((values - median) / median_deviation, -HEAVY_TAIL_THRESHOLD, HEAVY_TAIL_THRESHOLD)
        outputs = sum(
            component / np.interp(sorted_values, values, component).std() for component in (normal_scores, clipped)
        )
        return cls(values.tolist(), np.asarray(outputs).tolist())

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Transform `values`, clamping those outside the training range."""
        return np.interp(values, self.values, self.heights)

    def invert_transform(self, transformed: np.ndarray) -> np.ndarray:
        """Map `transformed` values back to the original units."""
        return np.interp(transformed, self.heights, self.values)


def compute_safe_scale(std: Any, mean: Any) -> np.ndarray:
    """Return `std`, or 1 where a column is constant up to rounding error relative to its `mean`."""
    return np.where(std > 1e-12 * np.abs(mean), std, 1.0)


def compute_clip_limit(train_values: np.ndarray, center: Any, scale: Any) -> np.ndarray:
    """Return the bound on standardised values. It is 0 for a column that is constant in `train_values`."""
    minimum, maximum = train_values.min(axis=0), train_values.max(axis=0)
    max_observed = np.maximum(maximum - center, center - minimum) / scale
    return np.where(minimum < maximum, np.maximum(max_observed, MIN_CLIP_LIMIT), 0.0)


def standardize_values(values: np.ndarray, center: Any, scale: Any, limit: Any = None) -> np.ndarray:
    """Return (values - center) / scale as float32, clipped to [-limit, limit]."""
    bound = MAX_FLOAT32 if limit is None else np.asarray(limit)
    return np.clip((values - center) / scale, -bound, bound).astype(np.float32)
