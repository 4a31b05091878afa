"""A split whose test samples are distributed like the samples to be predicted."""

from dataclasses import dataclass

import numpy as np

from core.data.metadata import TEST
from core.tasks.splitters.group import GroupSplitter

MAX_TEST_PROBABILITY = 0.6  # some samples of every kind must remain for training
MIN_TEST_COUNT = 10
RATIO_QUANTILE = 0.8  # of the target distribution; larger density ratios are truncated


@dataclass(frozen=True)
class MatchedSplitter(GroupSplitter):
    """Draws test groups with probability proportional to `density_ratios`, and splits the others at random.

    The test fraction is an upper bound: few labelled samples may resemble the target distribution.
    """

    density_ratios: np.ndarray  # per sample: its density among the samples to be predicted over that among the labelled

    def assign_splits(self, strata: np.ndarray) -> np.ndarray:
        train_fraction, validation_fraction, test_fraction = self.fractions
        is_test = np.zeros(len(strata), bool)
        if test_fraction:
            is_test = self._draw_test_groups(strata >= 0)[self.groups] & (strata >= 0)
        remainder = train_fraction + validation_fraction
        splitter = GroupSplitter(
            self.groups, (train_fraction / remainder, validation_fraction / remainder, 0), self.seed
        )
        split_assignment = splitter.assign_splits(np.where(is_test, -1, strata))
        split_assignment[is_test] = TEST
        return split_assignment

    def _draw_test_groups(self, is_labelled: np.ndarray) -> np.ndarray:
        """Return a mask of the test groups, drawn by systematic sampling so that their number hardly varies."""
        groups, group_count = self.groups[is_labelled], self.groups.max() + 1
        sizes = np.bincount(groups, minlength=group_count)
        ratios = np.bincount(groups, self.density_ratios[is_labelled], group_count) / np.maximum(sizes, 1)
        max_ratio = np.quantile(ratios, RATIO_QUANTILE, weights=ratios * sizes, method="inverted_cdf")
        max_ratio = min(max_ratio, np.sort(ratios[sizes > 0])[-MIN_TEST_COUNT:][0])
        weights = np.minimum(ratios / max_ratio, 1)
        probabilities = weights * min(MAX_TEST_PROBABILITY, self.fractions[TEST] * sizes.sum() / (weights @ sizes))
        rng = np.random.default_rng(self.seed)
        order, is_drawn = rng.permutation(group_count), np.zeros(group_count, bool)
        is_drawn[order] = np.diff(np.floor(probabilities[order].cumsum() + rng.random()), prepend=0) > 0
        return is_drawn
