"""The review list: every row with its prediction, for searching, sorting and saving. Does not import torch."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from core.data.metadata import SPLIT_NAMES
from core.data.target import Target, join_labels
from core.inspection.frames import Frame, Scene
from core.inspection.review_query import ALL, UNLABELLED, ReviewQuery, SortOrder
from core.inspection.source_columns import concatenate_columns


@dataclass(frozen=True, eq=False)
class ReviewRows:
    """The per-row data of a review list that does not depend on the model."""

    ids: pd.Index
    names: pd.Index | None
    split_assignment: np.ndarray
    classes: tuple[str, ...]  # empty for regression
    labels: np.ndarray  # as `Target.values`
    columns: pd.DataFrame  # the dataset's source columns
    legend: list[str]  # display names of the classes

    @classmethod
    def from_scene(cls, scene: Scene, all_rows: "ReviewRows | None") -> Self:
        """Build the rows of `scene`. A scene has no source columns, so they come from `all_rows` if given."""
        ids, columns = pd.Index(scene.ids, dtype="str"), pd.DataFrame(index=range(len(scene.ids)))
        if all_rows and (rows := all_rows.ids.get_indexer(ids)).min() >= 0:
            columns = all_rows.columns.iloc[rows].reset_index(drop=True)
        names = None if scene.names is None else pd.Index(scene.names, dtype="str")
        labels = next(array for array in (scene.indicators, scene.regression_target, scene.labels) if array is not None)
        return cls(ids, names, scene.split_assignment, tuple(scene.classes), labels, columns, scene.legend)

    @cached_property
    def is_labelled(self) -> np.ndarray:
        return Target(self.labels).is_labelled

    @cached_property
    def subsets(self) -> list[str]:
        """The valid values of `ReviewQuery.subset`."""
        splits = [
            split for split_index, split in enumerate(SPLIT_NAMES) if (self.split_assignment == split_index).any()
        ]
        return [ALL, *([] if self.is_labelled.all() else [UNLABELLED]), *splits]

    @cached_property
    def _search_columns(self) -> list[pd.Series]:
        """The searchable columns in lower case, starting with the ids."""
        text_columns = [column for _, column in self.columns.select_dtypes(["str", "category"]).items()]
        searchable_columns = [self.ids, *([] if self.names is None else [self.names]), *text_columns]
        return [pd.Series(values.array).astype("str").str.lower() for values in searchable_columns]

    def search_rows(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        """Return two row masks: the id, name or a column contains `text` (lower case); the id equals `text`."""
        matches = [column.str.contains(text, regex=False).to_numpy(bool) for column in self._search_columns]
        return np.any(matches, axis=0), (self._search_columns[0] == text).to_numpy(bool)


@dataclass(frozen=True, eq=False)
class ReviewList:
    """Rows with one model's predictions."""

    nodes: ReviewRows
    predicted: np.ndarray  # class indices, or regression predictions
    probabilities: np.ndarray | None = None  # (rows, classes)
    interval: np.ndarray | None = None  # (rows, 2): prediction intervals, for regression
    _sort_cache: dict[ReviewQuery, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_frame(cls, nodes: ReviewRows, frame: Frame) -> "ReviewList":
        """Combine `nodes` with the predictions in `frame`."""
        if threshold := frame.threshold:
            probabilities = frame.probabilities
            return MultilabelReviewList(
                nodes, probabilities > threshold, probabilities=probabilities, threshold=threshold
            )
        return cls(nodes, frame.predicted, frame.probabilities) if nodes.classes else cls(nodes, frame.outputs[:, 0])

    @cached_property
    def sort_queries(self) -> list[ReviewQuery]:
        """One query per available sort order, starting with the default."""
        if not self.nodes.classes:
            return list(map(ReviewQuery, (SortOrder.HIGHEST, SortOrder.LOWEST, SortOrder.ERROR, SortOrder.MISLABELLED)))
        class_queries = (ReviewQuery(SortOrder.CLASS, class_index) for class_index in range(len(self.nodes.classes)))
        return [ReviewQuery(SortOrder.UNCERTAINTY), ReviewQuery(SortOrder.MISLABELLED), *class_queries]

    def format_order(self, query: ReviewQuery) -> str:
        """Return the on-screen label of the sort order of `query`."""
        if query.order == SortOrder.CLASS:
            return f"likeliest {self.nodes.legend[query.class_index]} first"
        return str(query.order or self.sort_queries[0].order)

    def get_sort_class(self, query: ReviewQuery, row: int) -> str | None:
        """Return the class whose probability ranks `row` under `query`, or None for regression."""
        classes = self.nodes.classes
        return classes[self.get_sort_class_indices(query, np.array([row]))[0]] if classes else None

    def get_sort_class_indices(self, query: ReviewQuery, rows: np.ndarray) -> np.ndarray:
        """Return the index of the class whose probability ranks each of `rows` under `query`."""
        if query.order == SortOrder.CLASS:
            return np.full(len(rows), query.class_index)
        return (self.nodes.labels if query.order == SortOrder.MISLABELLED else self.predicted)[rows]

    def _compute_sort_keys(self, query: ReviewQuery) -> np.ndarray:
        """Return each row's ascending sort key. NaN excludes the row from the list."""
        nodes, all_rows = self.nodes, np.arange(len(self.predicted))
        if self.probabilities is None:
            keys_by_order: dict[SortOrder | None, np.ndarray] = {
                SortOrder.HIGHEST: -self.predicted,
                SortOrder.LOWEST: self.predicted,
            }
            return keys_by_order.get(query.order, -np.abs(self.predicted - nodes.labels))
        if query.order == SortOrder.MISLABELLED:
            return np.where(nodes.is_labelled, self.probabilities[all_rows, nodes.labels], np.nan)
        if query.order == SortOrder.CLASS:  # use odds, because the highest probabilities all round to 1
            other_probabilities = np.delete(self.probabilities, query.class_index, axis=1).sum(axis=1, dtype=np.float64)
            return other_probabilities / np.maximum(self.probabilities[:, query.class_index], 1e-38)
        return self.probabilities[all_rows, self.predicted]

    def select_rows(self, query: ReviewQuery) -> np.ndarray:
        """Return the indices of the rows that match `query`, in its sort order."""
        if (
            sort_query := ReviewQuery(query.order or self.sort_queries[0].order, query.class_index)
        ) not in self._sort_cache:
            keys = self._compute_sort_keys(sort_query)
            self._sort_cache.clear()
            self._sort_cache[sort_query] = np.argsort(keys, kind="stable")[: np.count_nonzero(~np.isnan(keys))]
        nodes, rows, filter_mask = self.nodes, self._sort_cache[sort_query], np.ones(len(self.predicted), bool)
        if query.subset != ALL:
            filter_mask = (
                ~nodes.is_labelled
                if query.subset == UNLABELLED
                else nodes.split_assignment == SPLIT_NAMES.index(query.subset)
            )
        if query.errors_only:
            filter_mask = filter_mask & self.is_mistake
        if not (text := query.search_text.strip().lower()):
            return rows[filter_mask[rows]]
        matches, is_exact_id = nodes.search_rows(text)
        if matching_classes := [class_index for class_index, name in enumerate(nodes.legend) if text in name.lower()]:
            matches |= self._match_classes(matching_classes)
        rows = rows[(filter_mask & matches)[rows]]
        # An exact id match comes first: a search for "12" nearly always means id 12.
        return np.concatenate([rows[is_exact_id[rows]], rows[~is_exact_id[rows]]])

    def _match_classes(self, class_indices: list[int]) -> np.ndarray:
        return np.isin(self.predicted, class_indices) | np.isin(self.nodes.labels, class_indices)

    @cached_property
    def is_mistake(self) -> np.ndarray:
        """Mask of the misclassified rows or, for regression, those whose label is outside the prediction interval."""
        labels = self.nodes.labels
        if self.nodes.classes:
            return self.nodes.is_labelled & (labels != self.predicted)
        if self.interval is None:
            return np.zeros(len(labels), bool)
        return (labels < self.interval[:, 0]) | (labels > self.interval[:, 1])

    def _build_class_columns(self, rows: np.ndarray) -> dict[str, Any]:
        assert self.probabilities is not None
        return {
            "label": pd.Categorical.from_codes(self.nodes.labels[rows], self.nodes.classes),
            "predicted": pd.Categorical.from_codes(self.predicted[rows], self.nodes.classes),
            "confidence": self.probabilities[rows, self.predicted[rows]],
        }

    def to_dataframe(self, rows: np.ndarray) -> pd.DataFrame:
        """Return `rows` in the format of saved predictions, with their names and source columns."""
        nodes = self.nodes
        table = pd.DataFrame({"id": nodes.ids[rows]} | ({} if nodes.names is None else {"name": nodes.names[rows]}))
        table["split"] = pd.Categorical.from_codes(nodes.split_assignment[rows], SPLIT_NAMES)
        if self.probabilities is None:
            table["label"], table["predicted"] = nodes.labels[rows], self.predicted[rows]
            if self.interval is not None:
                table[["low", "high"]] = self.interval[rows]
        else:
            table = table.assign(**self._build_class_columns(rows))
            table = concatenate_columns(table, pd.DataFrame(self.probabilities[rows], columns=nodes.classes), "class")
        return concatenate_columns(table, nodes.columns.iloc[rows], "column")


@dataclass(frozen=True, eq=False, kw_only=True)
class MultilabelReviewList(ReviewList):
    """A review list whose `predicted` and `nodes.labels` are indicators of shape (rows, labels)."""

    probabilities: np.ndarray
    threshold: float  # the probability above which a label is predicted

    def _compute_label_keys(self, query: ReviewQuery, rows: np.ndarray | slice) -> np.ndarray:
        """Return a key for each label of `rows`. A row is ranked by its smallest, unless `query` names a label."""
        probabilities = self.probabilities[rows]
        if query.order == SortOrder.MISLABELLED:
            return np.where(self.nodes.labels[rows] > 0, probabilities, 1 - probabilities)
        if query.order == SortOrder.CLASS:
            return -probabilities
        return np.abs(probabilities - self.threshold)

    def get_sort_class_indices(self, query: ReviewQuery, rows: np.ndarray) -> np.ndarray:
        if query.order == SortOrder.CLASS:
            return np.full(len(rows), query.class_index)
        return self._compute_label_keys(query, rows).argmin(axis=1)

    def _compute_sort_keys(self, query: ReviewQuery) -> np.ndarray:
        keys = self._compute_label_keys(query, slice(None))
        keys = keys[:, query.class_index] if query.order == SortOrder.CLASS else keys.min(axis=1)
        return np.where(self.nodes.is_labelled | (query.order != SortOrder.MISLABELLED), keys, np.nan)

    def _match_classes(self, class_indices: list[int]) -> np.ndarray:
        return (self.predicted[:, class_indices] | (self.nodes.labels[:, class_indices] > 0)).any(axis=1)

    @cached_property
    def is_mistake(self) -> np.ndarray:
        """Mask of the labelled rows whose predicted labels differ from their true ones."""
        return self.nodes.is_labelled & (self.nodes.labels != self.predicted).any(axis=1)

    def _build_class_columns(self, rows: np.ndarray) -> dict[str, Any]:
        columns = {"label": self.nodes.labels, "predicted": self.predicted}
        return {name: join_labels(indicators[rows], self.nodes.classes) for name, indicators in columns.items()}
