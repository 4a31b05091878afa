"""The rows that the leakage probe reads: training rows with their labels, followed by unlabelled rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from core.data.dataset import Dataset
from core.data.target import Target

MAX_TRAINING_ROW_COUNT = 20_000
MAX_WIDE_ROW_COUNT = 4000  # training rows that are read of text, the feature matrix and the edges
MAX_UNLABELLED_ROW_COUNT = 2000
MAX_DISCRETE_VALUE_COUNT = 20  # a numeric target with at most this many values is also tested as classes
MAX_OUTPUT_COUNT = 64  # the most frequent classes, for tests that need a dense matrix of them


def _sample_rows(rows: np.ndarray, max_count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(rows, max_count, replace=False) if len(rows) > max_count else rows


def _has_node_features(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """Return a mask of the `rows` that have any node feature. A node that only the edge list names has none."""
    has_features = np.zeros(len(rows), bool)
    if data.table is not None:
        has_features |= data.table.iloc[rows].notna().any(axis=1).to_numpy()
    if data.features is not None:
        has_features |= abs(data.features[rows]).sum(axis=1) > 0
    return has_features


@dataclass(frozen=True)
class Sample:
    """Row indices of a dataset. The first `train_count` are training rows, whose labels are in `target`."""

    rows: np.ndarray
    target: Target
    unlabelled_fraction: float  # of the whole dataset

    @classmethod
    def from_dataset(cls, data: Dataset, train_rows: np.ndarray) -> Self:
        """Sample the labelled `train_rows`, and the unlabelled rows on their side of the graph."""
        is_labelled = data.target.is_labelled
        train_rows = _sample_rows(train_rows[is_labelled[train_rows]], MAX_TRAINING_ROW_COUNT)
        is_comparable = ~is_labelled & (data.sides is None or np.isin(data.sides, data.sides[train_rows]))
        unlabelled_rows = _sample_rows(np.flatnonzero(is_comparable), MAX_UNLABELLED_ROW_COUNT)
        target = Target(data.target.values[train_rows], data.classes)
        return cls(np.concatenate([train_rows, unlabelled_rows]), target, float(is_comparable.mean()))

    @property
    def train_count(self) -> int:
        return len(self.target.values)

    def select_rows(self, mask: np.ndarray) -> Self:
        """Return the sample of the rows in `mask`, which has an element for each of `rows`."""
        train_mask, unlabelled_mask = np.split(mask, [self.train_count])
        return replace(
            self,
            rows=self.rows[mask],
            target=Target(self.target.values[train_mask], self.target.classes),
            unlabelled_fraction=self.unlabelled_fraction * unlabelled_mask.sum() / max(len(unlabelled_mask), 1),
        )

    def select_described_rows(self, data: Dataset) -> Self:
        """Return the sample without the unlabelled rows that have no node features in `data`."""
        is_described = _has_node_features(data, self.rows[self.train_count :])
        return self.select_rows(np.append(np.ones(self.train_count, bool), is_described))

    def limit_training_rows(self, max_count: int) -> Self:
        """Return the sample with at most `max_count` training rows, for features that are expensive to read."""
        mask = np.arange(len(self.rows)) >= self.train_count
        mask[_sample_rows(np.arange(self.train_count), max_count)] = True
        return self.select_rows(mask)

    @cached_property
    def labels(self) -> np.ndarray | None:
        """A class index per training row: its class, its set of labels or its number; None for a continuous target."""
        values = self.target.values
        if self.target.is_multilabel:
            return np.unique(np.packbits(values, axis=1), axis=0, return_inverse=True)[1]
        if not self.target.is_numeric:
            return values
        numbers, labels = np.unique(values, return_inverse=True)
        return labels if len(numbers) <= MAX_DISCRETE_VALUE_COUNT else None

    @cached_property
    def class_count(self) -> int:
        """Number of distinct `labels`; 0 for a continuous target."""
        return 0 if self.labels is None else len(np.unique(self.labels))

    @cached_property
    def ranks(self) -> np.ndarray:
        """The position of each training row in the order of a numeric target."""
        return np.argsort(np.argsort(self.target.values, kind="stable"))

    @cached_property
    def outputs(self) -> np.ndarray:
        """The target as a matrix (training rows, outputs): indicators of labels or classes, or a column of ranks."""
        if self.target.is_multilabel:
            return self.target.values
        if self.labels is None:
            return np.unique(self.target.values, return_inverse=True)[1][:, None]
        return self.labels[:, None] == np.argsort(-np.bincount(self.labels), kind="stable")[:MAX_OUTPUT_COUNT]


def encode_one_hot(codes: np.ndarray) -> sparse.csr_array:
    """Return the (rows, codes) indicator matrix of the non-negative `codes`."""
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
