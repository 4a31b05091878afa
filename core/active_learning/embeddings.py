"""Unsupervised node embeddings in which nodes of the same class are likely to be close."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, normalize

from core import progress
from core.data.dataset import Dataset, Matrix
from core.errors import InputError
from core.features.encoders import FeatureEncoder
from core.graph.operators import add_self_loops, normalize_adjacency
from core.graph.pairs import compute_principal_directions
from core.graph.weights import normalize_edge_weights

MAX_FIT_ROW_COUNT = 20_000
MAX_UNREDUCED_COLUMN_COUNT = 64  # wider inputs are reduced to principal components
SVD_COMPONENT_COUNT, SMOOTHING_HOP_COUNT = 128, 8
# Few labels can separate only the coarsest clusters.
MIN_DIMENSION_COUNT, MAX_DIMENSION_COUNT, LABELS_PER_DIMENSION = (16, 64, 10)


def _smooth_features(values: np.ndarray, adjacency: sparse.csr_array | None, hop_count: int) -> np.ndarray:
    if adjacency is None:
        return values
    operator, total = normalize_adjacency(add_self_loops(normalize_edge_weights(adjacency)), -0.5, -0.5), values.copy()
    for _ in progress.iter_with_progress(range(hop_count), "Smoothing over the graph"):
        values = operator @ values
        total += values
    return total


def _compute_principal_components(features: Matrix, adjacency: sparse.csr_array | None) -> np.ndarray:
    """Return the principal components of the graph-smoothed `features`, by descending variance."""
    progress.report_progress("Finding the main directions")
    reduced = (
        features
        @ compute_principal_directions(sparse.csr_array(features), min(SVD_COMPONENT_COUNT, *features.shape)).numpy()
    )
    reduced = normalize(_smooth_features(reduced - reduced.mean(axis=0), adjacency, SMOOTHING_HOP_COUNT))
    reduced -= reduced.mean(axis=0)
    return reduced @ np.linalg.eigh(reduced.T @ reduced).eigenvectors[:, ::-1][:, :MAX_DIMENSION_COUNT]


def _apply_tfidf(counts: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(TfidfTransformer().fit_transform(counts), dtype=np.float32)


@dataclass(frozen=True)
class QueryEmbeddings:
    """The node embeddings that the query model and the selection strategy use."""

    columns: np.ndarray  # the features of a narrow table, and their smoothed values
    components: np.ndarray  # principal components of wide features such as words, or else of the adjacency matrix

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        """Embed the nodes of `data` from its features and edges, without using labels."""
        progress.report_progress("Preparing the input")
        rows = np.sort(np.random.default_rng(0).permutation(len(data))[:MAX_FIT_ROW_COUNT])
        x, empty = FeatureEncoder.fit(data.without_labels(), rows).transform(data), np.empty((len(data), 0), np.float32)
        adjacency = data.adjacency if data.summary.edges else None
        if x.shape[1] > MAX_UNREDUCED_COLUMN_COUNT:
            # Text features are already weighted.
            is_count_matrix = sparse.issparse(data.features) and sparse.issparse(x)
            return cls(empty, _compute_principal_components(_apply_tfidf(x) if is_count_matrix else x, adjacency))
        if not x.shape[1] and adjacency is None:
            raise InputError(f"{data.name} has neither features nor edges, so its rows cannot be distinguished.")
        dense_features = x if isinstance(x, np.ndarray) else x.toarray()
        if adjacency is None:
            return cls(dense_features / np.float32(dense_features.shape[1] ** 0.5), empty)
        columns = (
            np.hstack([dense_features, StandardScaler().fit_transform(_smooth_features(dense_features, adjacency, 2))])
            if dense_features.size
            else empty
        )
        adjacency_components = _compute_principal_components(
            _apply_tfidf(add_self_loops(normalize_edge_weights(adjacency))), adjacency
        )
        return cls(columns / np.float32(max(dense_features.shape[1], 1) ** 0.5), adjacency_components)

    def get_rows(self, rows: np.ndarray, label_count: int) -> np.ndarray:
        """Return the embeddings of `rows`, with a number of components that grows with `label_count`."""
        components = self.components[rows, : MIN_DIMENSION_COUNT + label_count // LABELS_PER_DIMENSION]
        return np.hstack([self.columns[rows], normalize(components) if components.size else components])
