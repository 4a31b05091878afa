"""The query strategy: select nodes that represent many uncertain nodes unlike those already labelled."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from core import progress
from core.active_learning.query_model import QueryModel
from core.data.dataset import Dataset

POOL_SIZE = 2000  # size of the random sample of unlabelled nodes to select from and to cover
MIN_UNCERTAINTY_LABEL_COUNT = 10  # with fewer labels the model's uncertainty is uninformative


def compute_margin_uncertainty(probabilities: np.ndarray) -> np.ndarray:
    """Return 1 minus the margin between the top two `probabilities` (rows, classes): 1 for a tie, 0 if certain."""
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return 1 - (first - second)


def _compute_degree_weights(data: Dataset, pool: np.ndarray) -> np.ndarray:
    """Weight `pool` by degree, as a label propagates further from a high-degree node. The degree is capped."""
    degrees = np.zeros(len(pool)) if data.adjacency is None else np.diff(data.adjacency.indptr)[pool]
    return (np.minimum(degrees, np.quantile(degrees, 0.95)) + 1) ** 0.25


def select_query_nodes(
    query_model: QueryModel, pool: np.ndarray, count: int, excluded_rows: Sequence[int] = ()
) -> list[int]:
    """Select up to `count` nodes of `pool` by greedy facility location.

    `excluded_rows` are about to be labelled or were skipped, so nodes similar to them count as covered.
    """
    if not len(pool):
        return []
    embeddings = query_model.embed_rows(pool)
    bandwidth = 2 * embeddings.var(axis=0).sum() or 1  # the mean squared distance between two nodes

    def compute_similarity(other_embeddings: np.ndarray) -> np.ndarray:
        return np.maximum(1 - euclidean_distances(other_embeddings, embeddings, squared=True) / bandwidth, 0) ** 2

    covering_rows = np.concatenate([query_model.train_rows, excluded_rows]).astype(int)
    coverage = (
        compute_similarity(query_model.embed_rows(covering_rows)).max(axis=0)
        if len(covering_rows)
        else np.zeros(len(pool), np.float32)
    )
    weights = np.ones(len(pool), np.float32)
    if (
        len(query_model.train_rows) >= MIN_UNCERTAINTY_LABEL_COUNT
        and (probabilities := query_model.predict_probabilities(pool)) is not None
    ):
        if query_model.data.target.is_multilabel:  # a node is as uncertain as its least certain label
            probabilities = np.minimum(probabilities, 1 - probabilities).max(axis=1, keepdims=True)
            probabilities = np.hstack([probabilities, 1 - probabilities])
        weights = compute_margin_uncertainty(probabilities).astype(np.float32) ** 2
    degree_weights = _compute_degree_weights(query_model.data, pool)
    similarities, selected_indices = compute_similarity(embeddings), list[int]()
    for _ in progress.iter_with_progress(range(min(count, len(pool))), "Choosing"):
        gains = (np.maximum(similarities - coverage, 0) @ weights) * degree_weights
        gains[selected_indices] = -1
        selected_indices.append(int(gains.argmax()))
        coverage = np.maximum(coverage, similarities[selected_indices[-1]])
    return pool[selected_indices].tolist()
