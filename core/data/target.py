"""The target: the label of each sample, in one type for every objective."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from core.data.metadata import LABEL_SEPARATOR, UNLABELLED
from core.settings.declarations import format_value


def join_labels(indicators: np.ndarray, classes: Sequence[str]) -> Any:
    """Return a string array of the `classes` that are set in each row of `indicators`, joined by LABEL_SEPARATOR.

    A row without labels gives an empty string, and a row of UNLABELLED a missing value.
    """
    is_set, names = indicators > 0, np.array(classes, object)
    _, first_rows, set_indices = np.unique(np.packbits(is_set, axis=1), axis=0, return_index=True, return_inverse=True)
    texts = pd.array([LABEL_SEPARATOR.join(names[row]) for row in is_set[first_rows]], dtype="str")
    return texts.take(np.where((indicators < 0).any(axis=1), -1, set_indices), allow_fill=True)


@dataclass(frozen=True, eq=False)
class Target:
    """The labels of a dataset. The dtype and shape of `values` determine their kind.

    - Classes: int64 indices into `classes` of shape (samples,), UNLABELLED where missing.
    - Numbers: float64 of shape (samples,), NaN where missing.
    - Several labels: int8 indicators of shape (samples, classes), a row of UNLABELLED where missing.
    """

    values: np.ndarray
    classes: tuple[str, ...] = ()
    name: str | None = None  # the label column
    class_descriptions: tuple[str, ...] = ()  # one per class, if the class names are numbers
    is_selected: np.ndarray | None = None  # samples chosen by active learning: biased, so used only for training
    candidate_columns: tuple[str, ...] = ()  # columns that could be the label, if none is chosen

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def is_multilabel(self) -> bool:
        return self.values.ndim == 2

    @property
    def is_multiclass(self) -> bool:
        """Whether there are classes, of which each labelled sample has exactly one."""
        return bool(self.classes) and not self.is_multilabel

    @cached_property
    def is_labelled(self) -> np.ndarray:
        return ~np.isnan(self.values) if self.is_numeric else self.values.reshape(len(self.values), -1)[:, 0] >= 0

    @property
    def class_indices(self) -> np.ndarray:
        """The class of each sample; UNLABELLED throughout unless each sample has one class."""
        return np.full(len(self.values), UNLABELLED) if self.is_numeric or self.is_multilabel else self.values

    @property
    def primary_class_indices(self) -> np.ndarray:
        """One class per sample, to colour it in a plot: of several labels, the most frequent."""
        if not self.is_multilabel:
            return self.class_indices
        order = np.argsort(-self.class_counts, kind="stable")
        is_set = (self.values > 0)[:, order]
        return np.where(is_set.any(axis=1), order[is_set.argmax(axis=1)], UNLABELLED)

    @property
    def class_counts(self) -> np.ndarray:
        """Number of samples with each of `classes`."""
        if self.is_multilabel:
            return (self.values > 0).sum(axis=0)
        return np.bincount(self.class_indices + 1, minlength=len(self.classes) + 1)[1:]

    @property
    def class_values(self) -> np.ndarray:
        """Each class name as a number, or NaN."""
        return pd.to_numeric(pd.Series(self.classes, dtype=object), errors="coerce").to_numpy(np.float64)

    def take_values(self, rows: np.ndarray) -> np.ndarray:
        """Return the `values` of `rows`, where the index -1 gives a missing value."""
        missing_row = np.full_like(self.values[:1], np.nan if self.is_numeric else UNLABELLED)
        return np.concatenate([self.values, missing_row])[rows]

    def hide_labels(self, is_hidden: np.ndarray) -> Self:
        """Return a copy in which the samples of the mask `is_hidden` are unlabelled."""
        return replace(self, values=self.take_values(np.where(is_hidden, -1, np.arange(len(self.values)))))

    def to_numbers(self) -> Self:
        """Return the target with its class names parsed as numbers."""
        if self.is_numeric:
            return self
        return replace(self, values=np.concatenate([self.class_values, [np.nan]])[self.class_indices], classes=())

    def to_classes(self) -> Self:
        """Return the target with one class per distinct number."""
        if not self.is_numeric:
            return self
        class_indices, numbers = pd.factorize(self.values, sort=True)
        return replace(self, values=class_indices, classes=tuple(map(format_value, numbers.tolist())))

    def align_to(self, other: "Target") -> Self:
        """Return the target in the kind and class order of `other`. Classes that `other` lacks are dropped."""
        if other.is_numeric:
            return self.to_numbers()
        source = self.to_classes()
        indices = np.concatenate([pd.Index(other.classes).get_indexer(list(source.classes)), [UNLABELLED]])
        if not other.is_multilabel:
            return replace(source, values=indices[source.class_indices], classes=other.classes)
        indicators = source.values if source.is_multilabel else source.values[:, None] == np.arange(len(source.classes))
        values, is_shared = np.zeros((len(source.values), len(other.classes)), np.int8), indices[:-1] >= 0
        values[:, indices[:-1][is_shared]] = indicators[:, is_shared]
        return replace(source, values=values, classes=other.classes).hide_labels(~source.is_labelled)
