"""A chronological split: train on the past, and evaluate on what follows."""

from dataclasses import dataclass

import numpy as np

from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.errors import InputError
from core.tasks.splitters.base import SplitFractions, Splitter, check_fold_count

FOLD_PERIOD_FRACTION = 0.4  # the folds divide this latest fraction of the non-test samples


def _find_boundaries(sorted_times: np.ndarray) -> np.ndarray:
    """Return the index of the first occurrence of each distinct time, followed by the number of times."""
    return np.append(np.flatnonzero(np.diff(sorted_times, prepend=-np.inf)), len(sorted_times))


def _select_cutoffs(sorted_times: np.ndarray, fractions: list[float]) -> np.ndarray:
    """Return the start times of consecutive periods that end `sorted_times` and hold about `fractions` of them.

    Equal times are never separated. Each period, and the one before them, gets at least one distinct time.
    """
    boundaries, start_indices = _find_boundaries(sorted_times), []
    end = len(boundaries) - 1
    for index, fraction in reversed(list(enumerate(fractions))):
        start = np.abs(boundaries[end] - boundaries - fraction * len(sorted_times)).argmin()
        start_indices.append(end := int(np.clip(start, index + 1, end - 1)))
    return sorted_times[boundaries[start_indices[::-1]]]


@dataclass(frozen=True)
class TimeSplitter(Splitter):
    """The earliest samples train, the next validate and the latest test. Folds use an expanding window.

    A sample without a time is UNUSED, as is one whose group first occurs in an earlier split, unless nothing is
    held out.
    """

    times: np.ndarray  # a float per sample, NaN if unknown
    fractions: SplitFractions
    groups: np.ndarray | None = None  # a non-negative integer per sample

    def _assign_periods(self, strata: np.ndarray, cutoffs: np.ndarray, split_indices: list[int]) -> np.ndarray:
        """Assign the periods between `cutoffs` to `split_indices`, which has one more entry."""
        rows = np.flatnonzero((strata >= 0) & ~np.isnan(self.times))
        periods = np.searchsorted(cutoffs, self.times[rows], "right")
        if self.groups is not None:
            first_periods = np.full(self.groups.max() + 1, len(cutoffs))
            np.minimum.at(first_periods, self.groups[rows], periods)
            is_first_period = periods == first_periods[self.groups[rows]]
            rows, periods = rows[is_first_period], periods[is_first_period]
        split_assignment = np.full(len(strata), UNUSED, np.int8)
        split_assignment[rows] = np.array(split_indices)[periods]
        return split_assignment

    def _sort_times(self, strata: np.ndarray) -> np.ndarray:
        return np.sort(self.times[(strata >= 0) & ~np.isnan(self.times)])

    def assign_splits(self, strata: np.ndarray) -> np.ndarray:
        held_out_splits = [split_index for split_index in (VALIDATION, TEST) if self.fractions[split_index]]
        if not held_out_splits:
            return np.where(strata >= 0, TRAIN, UNUSED).astype(np.int8)
        sorted_times = self._sort_times(strata)
        if (time_count := len(_find_boundaries(sorted_times)) - 1) <= len(held_out_splits):
            raise InputError(
                f"The labelled rows have {time_count} distinct times, too few for {len(held_out_splits) + 1} "
                "periods. Set another split_time, or use split random.",
                "split_time",
            )
        cutoffs = _select_cutoffs(sorted_times, [self.fractions[split_index] for split_index in held_out_splits])
        split_assignment = self._assign_periods(strata, cutoffs, [TRAIN, *held_out_splits])
        if not np.isin(held_out_splits, split_assignment).all():
            raise InputError(
                "Every group of a held-out period also occurs earlier, so no row is left to evaluate on. "
                "Use split group, or split time without split_group.",
                "split_group",
            )
        return split_assignment

    def assign_fold(self, strata: np.ndarray, fold: int, fold_count: int, rng: np.random.Generator) -> np.ndarray:
        """Validate on one period and train on all before it. Fold 0 is the latest; periods repeat if times are few."""
        sorted_times = self._sort_times(strata)
        check_fold_count(fold_count, len(sorted_times), "labelled rows")
        period_count = min(fold_count, len(_find_boundaries(sorted_times)) - 2)
        if period_count < 1:
            raise InputError("folds needs two distinct times outside the test. Set folds to 1.", "folds")
        cutoffs = _select_cutoffs(sorted_times, [FOLD_PERIOD_FRACTION / period_count] * period_count)
        period = period_count - 1 - fold % period_count
        return self._assign_periods(strata, cutoffs[period : period + 2], [TRAIN, VALIDATION, UNUSED])
