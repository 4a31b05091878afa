"""A random split that keeps the samples of each group together."""

from dataclasses import dataclass

import numpy as np

from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.errors import InputError
from core.tasks.splitters.base import SplitFractions, Splitter, check_fold_count, shuffle_stratified


@dataclass(frozen=True)
class GroupSplitter(Splitter):
    """Assigns whole groups, stratified by each group's rarest stratum. `fractions` count samples, not groups."""

    groups: np.ndarray  # a non-negative integer per sample
    fractions: SplitFractions
    seed: int

    def compute_group_strata(self, strata: np.ndarray) -> np.ndarray:
        """Return the rarest of the `strata` in each group, or -1 for a group without a labelled sample."""
        rows = np.flatnonzero(strata >= 0)
        rows = rows[np.argsort(np.bincount(strata[rows])[strata[rows]], kind="stable")]
        group_strata = np.full(self.groups.max() + 1, -1)
        labelled_groups, first_indices = np.unique(self.groups[rows], return_index=True)
        group_strata[labelled_groups] = strata[rows[first_indices]]
        return group_strata

    def expand_to_samples(self, group_assignment: np.ndarray, strata: np.ndarray) -> np.ndarray:
        """Give each labelled sample its group's entry of `group_assignment`."""
        return np.where(strata >= 0, group_assignment[self.groups], UNUSED).astype(np.int8)

    def assign_splits(self, strata: np.ndarray) -> np.ndarray:
        group_strata = self.compute_group_strata(strata)
        order = shuffle_stratified(group_strata, np.flatnonzero(group_strata >= 0), self.seed)
        held_out_splits = [split_index for split_index in (TEST, VALIDATION) if self.fractions[split_index]]
        if len(order) <= len(held_out_splits):
            message = f"The labelled rows form {len(order)} groups, too few to split. Set another split_group."
            raise InputError(message, "split_group")
        boundaries = np.append(0, np.bincount(self.groups[strata >= 0])[order].cumsum())
        group_assignment, end = np.full(len(group_strata), TRAIN), len(order)
        for index, split_index in enumerate(held_out_splits):
            start = np.abs(boundaries[end] - boundaries - self.fractions[split_index] * boundaries[-1]).argmin()
            start = np.clip(start, len(held_out_splits) - index, end - 1)  # every split gets a group
            group_assignment[order[start:end]], end = split_index, start
        return self.expand_to_samples(group_assignment, strata)

    def assign_fold(self, strata: np.ndarray, fold: int, fold_count: int, rng: np.random.Generator) -> np.ndarray:
        group_strata = self.compute_group_strata(strata)
        check_fold_count(fold_count, int((group_strata >= 0).sum()), "labelled groups")
        return self.expand_to_samples(super().assign_fold(group_strata, fold, fold_count, rng), strata)
