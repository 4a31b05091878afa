"""The `Splitter` interface, and the stratified, given and k-fold splitters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.errors import InputError

type SplitFractions = tuple[float, float, float]  # train, validation, test


def shuffle_stratified(labels: np.ndarray, rows: np.ndarray, seed: int) -> np.ndarray:
    """Shuffle `rows` so that every contiguous range holds the classes in proportion.

    One row of each class comes first, so that a singleton class goes to training rather than being rejected.
    """
    rng = np.random.default_rng(seed)
    rows = rng.permutation(rows)
    rows = rows[np.argsort(labels[rows], kind="stable")]
    _, starts, sizes = np.unique(labels[rows], return_index=True, return_counts=True)
    rank = np.arange(len(rows)) - np.repeat(starts, sizes)
    position = (rank + np.repeat(rng.random(len(sizes)), sizes)) / np.repeat(sizes, sizes)
    position[starts] = -1
    return rows[np.argsort(position, kind="stable")]


def split_stratified(labels: np.ndarray, fractions: SplitFractions, seed: int) -> np.ndarray:
    """Return a split assignment that is stratified by `labels`, with the train, validation and test `fractions`.

    A split with a positive fraction gets at least one row if possible.
    """
    rows = shuffle_stratified(labels, np.flatnonzero(labels >= 0), seed)
    available_count = len(rows) - len(np.unique(labels[rows]))
    split_assignment = np.full(len(labels), UNUSED, np.int8)
    split_assignment[rows] = TRAIN
    end = len(rows)
    for split_index in (TEST, VALIDATION):
        count = min(available_count, max(round(fractions[split_index] * len(rows)), int(fractions[split_index] > 0)))
        split_assignment[rows[end - count : end]] = split_index
        end, available_count = end - count, available_count - count
    return split_assignment


def check_fold_count(fold_count: int, unit_count: int, unit_name: str) -> None:
    """Raise InputError if `unit_count` indivisible units, called `unit_name`, cannot fill `fold_count` folds."""
    if unit_count < fold_count:
        raise InputError(f"folds must be at most {unit_count}, the number of {unit_name} outside the test.", "folds")


class Splitter(ABC):
    """Decides the split of each sample."""

    @abstractmethod
    def assign_splits(self, strata: np.ndarray) -> np.ndarray:
        """Return an int8 split index per sample. Samples whose value in `strata` is negative are UNUSED."""

    def assign_fold(self, strata: np.ndarray, fold: int, fold_count: int, rng: np.random.Generator) -> np.ndarray:
        """Return the assignment in which `fold`, of `fold_count`, validates.

        Only samples whose value in `strata` is not negative are assigned. Equal states of `rng` give disjoint folds.
        """
        rows = rng.permutation(np.flatnonzero(strata >= 0))
        check_fold_count(fold_count, len(rows), "labelled rows")
        rows = rows[np.argsort(strata[rows], kind="stable")]
        split_assignment = np.where(strata >= 0, TRAIN, UNUSED).astype(np.int8)
        split_assignment[rows[fold::fold_count]] = VALIDATION
        return split_assignment


@dataclass(frozen=True)
class StratifiedSplitter(Splitter):
    """A random split with the strata in proportion."""

    fractions: SplitFractions
    seed: int

    def assign_splits(self, strata: np.ndarray) -> np.ndarray:
        return split_stratified(strata, self.fractions, self.seed)


@dataclass(frozen=True)
class GivenSplitter(Splitter):
    """A split that came with the data."""

    split_assignment: np.ndarray

    def assign_splits(self, strata: np.ndarray) -> np.ndarray:
        return np.where(strata >= 0, self.split_assignment, UNUSED).astype(np.int8)


@dataclass(frozen=True)
class KFoldSplitter(Splitter):
    """Cross-validation over the non-test samples of `test_splitter`, which also defines the folds."""

    test_splitter: Splitter
    fold_count: int
    iteration: int  # selects the validation fold; samples are reshuffled every `fold_count` iterations
    seed: int

    def assign_splits(self, strata: np.ndarray) -> np.ndarray:
        split_assignment = self.test_splitter.assign_splits(strata)
        is_in_folds = (split_assignment == TRAIN) | (split_assignment == VALIDATION)
        repetition, fold = divmod(self.iteration, self.fold_count)
        fold_assignment = self.test_splitter.assign_fold(
            np.where(is_in_folds, strata, -1), fold, self.fold_count, np.random.default_rng([self.seed, repetition])
        )
        return np.where(is_in_folds, fold_assignment, split_assignment)
