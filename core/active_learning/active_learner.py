"""Pool-based active learning on one dataset."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from core.active_learning.embeddings import QueryEmbeddings
from core.active_learning.query_model import MIN_SCORED_LABEL_COUNT, QueryModel
from core.active_learning.rounds import LabellingRound, QueryNeighbor, QueryNode
from core.active_learning.selection import POOL_SIZE, select_query_nodes
from core.data.dataset import Dataset
from core.data.metadata import SKIPPED
from core.data.node_lookup import find_row, get_label_side_rows
from core.data.target import join_labels
from core.errors import InputError
from core.inspection.explanations.attributions import format_display_value
from core.inspection.source_columns import collect_source_columns, concatenate_columns, to_display_value
from core.io.answers import apply_answers, get_encoding, locate_answer_rows, read_answers

MAX_SUGGESTION_COUNT = 1000
PREFETCH_NODE_COUNT = 6  # per sampling mode, so that the app need not wait for the next round
MAX_NEIGHBOR_COUNT, MAX_TEXT_LENGTH, MAX_WORD_COUNT = 30, 5000, 100


class ActiveLearner:
    """Selects the nodes to label, as one table of suggestions or round by round."""

    def __init__(self, data: Dataset, seed: int = 0) -> None:
        self.data, self.embeddings = data, QueryEmbeddings.from_dataset(data)
        # Random sampling uses a separate permutation, because active selection removes the most typical nodes from the
        # start of the pool's.
        rng = np.random.default_rng(seed)
        self._pool_order = rng.permutation(get_label_side_rows(data))
        self._random_order = rng.permutation(get_label_side_rows(data))

    def _read_skipped_rows(self, answers_path: Path | None) -> list[int]:
        if answers_path is None:
            return []
        table = read_answers(answers_path, get_encoding(self.data))
        rows = locate_answer_rows(table[table["picked"] == SKIPPED], self.data)
        return rows[rows >= 0].tolist()

    @staticmethod
    def _select_unlabelled(order: np.ndarray, data: Dataset, excluded_rows: Sequence[int]) -> np.ndarray:
        """Return the first POOL_SIZE nodes of `order` that are unlabelled and not in `excluded_rows`."""
        return order[~data.target.is_labelled[order] & ~np.isin(order, excluded_rows)][:POOL_SIZE]

    def suggest_nodes(self, count: int) -> pd.DataFrame:
        """Return the `count` most informative nodes, with an empty `label` column to fill in and pass as answers."""
        if not 1 <= count <= MAX_SUGGESTION_COUNT:
            raise InputError(f"count must be from 1 to {MAX_SUGGESTION_COUNT:,}. Label those, and ask again.", "count")
        data = self.data
        skipped_rows = self._read_skipped_rows(
            Path(data.provenance.source.answers) if data.provenance.source and data.provenance.source.answers else None
        )
        if not len(pool := self._select_unlabelled(self._pool_order, data, skipped_rows)):
            warnings.warn("No node is left to label. These would come first if none had a label.", stacklevel=3)
            data, pool = data.without_labels(), self._pool_order[:POOL_SIZE]
        query_model = QueryModel(data, self.embeddings)
        rows = np.array(select_query_nodes(query_model, pool, count, skipped_rows))
        table = pd.DataFrame({"id": data.unique_ids[rows], "label": pd.array([None] * len(rows), "str")})
        if data.names is not None:
            table["name"] = data.names[rows]
        if (probabilities := query_model.predict_probabilities(rows)) is not None:
            is_guessed = np.arange(len(data.classes)) == probabilities.argmax(axis=1)[:, None]
            table["guess"] = join_labels(is_guessed | (probabilities > 0.5), data.classes)
            table["confidence"] = probabilities.max(axis=1)
        return concatenate_columns(
            table, self._source_columns.iloc[rows].rename(columns={"picked": "picked (column)"}), "column"
        )

    def compute_round(self, answers_path: Path, displayed_ids: Sequence[str] = ()) -> LabellingRound:
        """Refit on the answers in `answers_path`, and select the next nodes.

        `displayed_ids` are the nodes on the screen, which will be answered before any other.
        """
        if self.data.target.is_numeric or self.data.target.is_multilabel:
            kind = "a number" if self.data.target.is_numeric else "a list"
            raise InputError(
                f"The label is {kind}, and keys assign classes. Fill in the file that the suggest command writes."
            )
        data = apply_answers(self.data, answers_path)
        displayed_rows = [find_row(self.data, node_id) for node_id in displayed_ids]
        excluded_rows = displayed_rows + self._read_skipped_rows(answers_path)
        query_model = QueryModel(data, self.embeddings)
        pool = self._select_unlabelled(self._pool_order, data, excluded_rows)
        random_rows = self._select_unlabelled(self._random_order, data, excluded_rows)[:PREFETCH_NODE_COUNT].tolist()
        probabilities = query_model.predict_probabilities(pool)
        class_counts = data.target.class_counts
        return LabellingRound(
            class_counts=dict(zip(data.classes, class_counts.tolist(), strict=True)),
            dataset_classes=self.data.classes,
            answer_count=int(read_answers(answers_path, get_encoding(data))["label"].count()),
            mean_uncertainty=None
            if probabilities is None or not len(pool)
            else float(1 - probabilities.max(axis=1).mean()),
            score=query_model.compute_cv_score(),
            missing_random_label_count=max(MIN_SCORED_LABEL_COUNT - len(query_model.random_rows), 0),
            requested_nodes=[self._build_query_node(query_model, row) for row in displayed_rows],
            selected_nodes=[
                self._build_query_node(query_model, row)
                for row in select_query_nodes(query_model, pool, PREFETCH_NODE_COUNT, excluded_rows)
            ],
            random_nodes=[self._build_query_node(query_model, row) for row in random_rows],
        )

    @cached_property
    def _source_columns(self) -> pd.DataFrame:
        return collect_source_columns(self.data)

    @cached_property
    def _text_columns(self) -> pd.DataFrame:
        return self._source_columns.select_dtypes("str")

    def _build_query_node(self, query_model: QueryModel, row: int) -> QueryNode:
        data = query_model.data
        neighbors = np.empty(0, int) if data.adjacency is None else data.adjacency[[row]].indices
        class_counts = np.append(data.target.class_counts, len(data))
        rows = np.concatenate(
            [
                [row],
                neighbors[np.argsort(class_counts[data.target.values[neighbors]], kind="stable")][:MAX_NEIGHBOR_COUNT],
            ]
        )
        probabilities, ids = query_model.predict_probabilities(rows), self.data.unique_ids[rows].tolist()
        labels = [data.classes[label] if label >= 0 else None for label in data.target.values[rows]]
        predicted_labels = (
            [None] * len(rows)
            if probabilities is None
            else [data.classes[class_index] for class_index in probabilities.argmax(axis=1)]
        )
        description_column = (
            data.names[rows]
            if data.names is not None
            else self._text_columns.iloc[rows, 0]
            if self._text_columns.size
            else None
        )
        descriptions = (
            [""] * len(rows) if description_column is None else [text[:200] for text in description_column.fillna("")]
        )
        values = {
            str(name): format_display_value(to_display_value(column.iloc[row]))
            for name, column in self._source_columns.items()
        }
        texts = {name: values.pop(name)[:MAX_TEXT_LENGTH] for name in self._text_columns}
        if data.feature_names and isinstance(data.features, sparse.csr_array):
            texts["features"] = ", ".join(
                data.feature_names[feature_index] for feature_index in data.features[[row]].indices[:MAX_WORD_COUNT]
            )
        return QueryNode(
            id=ids[0],
            name=None if data.names is None else descriptions[0],
            label=labels[0],
            texts=texts,
            columns=values,
            degree=None if data.adjacency is None else len(neighbors),
            neighbors=[
                QueryNeighbor(*fields) for fields in zip(ids, descriptions, labels, predicted_labels, strict=True)
            ][1:],
            probabilities={}
            if probabilities is None
            else dict(zip(data.classes, probabilities[0].tolist(), strict=True)),
        )
