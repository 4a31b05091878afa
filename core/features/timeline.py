"""Point-in-time views of a graph: each node observes only the edges and nodes up to its own time.

A node aggregates only from nodes that are not later than itself, so any number of hops stays in its past.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from core.data import split_columns
from core.data.adjacency import build_directed_adjacency
from core.data.dataset import Dataset, Matrix, make_default_ids
from core.data.edges import Edges
from core.data.metadata import UNLABELLED
from core.data.target import Target
from core.features.encoders import FeatureEncoder
from core.features.encoders.edges import EdgeAggregateEncoder
from core.graph.operators import normalize_adjacency
from core.graph.weights import MAX_LOG_WEIGHT

EXTENSION_HOP_COUNT = 3


@dataclass(frozen=True)
class _SubstitutedEdgeEncoder(EdgeAggregateEncoder):
    """Aggregates the edges of `edge_data` in place of those of the dataset that it is given."""

    edge_data: Dataset

    def transform(self, data: Dataset) -> np.ndarray:
        return super().transform(self.edge_data)[: len(data)]


def _normalize_row_weights(adjacency: sparse.csr_array, mode: str) -> sparse.csr_array:
    """Normalise the weights by `mode`. "auto" divides by each row's geometric mean, which no later edge affects."""
    if mode == "raw":
        return adjacency
    degrees = np.diff(adjacency.indptr)
    log_weights = np.log(adjacency.data) if mode == "auto" else np.zeros(adjacency.nnz)
    rows = np.repeat(np.arange(len(degrees)), degrees)
    log_weights = log_weights - np.bincount(rows, log_weights, len(degrees))[rows] / degrees[rows]
    weights = np.exp(log_weights.clip(-2 * MAX_LOG_WEIGHT, MAX_LOG_WEIGHT)).astype(np.float32)
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), adjacency.shape)


@dataclass(frozen=True)
class Timeline:
    """A graph with a time for every node and every edge."""

    data: Dataset
    edges: Edges
    node_times: np.ndarray
    edge_times: np.ndarray

    @classmethod
    def from_dataset(cls, data: Dataset, time_column: str | None) -> Self:
        """Date the nodes of `data` by `time_column`, and a node without a time by its first edge.

        An edge without a comparable time exists once both of its nodes do.
        """
        assert data.edges is not None
        edges, node_times = data.edges, split_columns.get_row_times(data, time_column)
        edge_times = edges.times
        if edge_times is None or edges.dated != split_columns.has_dates(data, time_column, node_times):
            edge_times = np.fmax(node_times[edges.sources], node_times[edges.targets])
        node_times = np.where(
            np.isnan(node_times), split_columns.compute_first_edge_times(data, edge_times), node_times
        )
        node_times, edge_times = (np.where(np.isnan(times), np.inf, times) for times in (node_times, edge_times))
        return cls(data, edges, node_times, edge_times)

    def build_adjacencies(self, weight_mode: str) -> list[sparse.csr_array]:
        """Return the matrix whose row i lists the past neighbours of i; if directed, also its two directions."""
        matrices = []
        for edges in (self.edges, replace(self.edges, sources=self.edges.targets, targets=self.edges.sources)):
            is_past = np.maximum(self.edge_times, self.node_times[edges.targets]) <= self.node_times[edges.sources]
            matrices.append(build_directed_adjacency(edges.select_edges(is_past), len(self.data)))
        matrices = [matrices[0].maximum(matrices[1]), *(matrices if self.edges.directed else ())]
        return [_normalize_row_weights(matrix, weight_mode) for matrix in matrices]

    def select_period(self, rows: np.ndarray) -> Dataset:
        """Return the dataset with only the edges up to the latest time of `rows`."""
        end_time = self.node_times[rows].max(initial=-np.inf)
        return self.data.select_edges(self.edge_times <= end_time)

    def _build_edge_data(self) -> Dataset:
        """Return a graph of twice the nodes, in which node i has its past edges, each to a copy of the other end."""
        node_count, edges = len(self.data), self.edges
        outgoing, incoming = (
            np.flatnonzero(self.edge_times <= self.node_times[nodes]) for nodes in (edges.sources, edges.targets)
        )
        past_edges = replace(
            edges.select_edges(np.concatenate([outgoing, incoming])),
            sources=np.concatenate([edges.sources[outgoing], edges.sources[incoming] + node_count]),
            targets=np.concatenate([edges.targets[outgoing] + node_count, edges.targets[incoming]]),
        )
        target = Target(np.full(2 * node_count, UNLABELLED))
        return Dataset(self.data.name, make_default_ids(2 * node_count), target, edges=past_edges)

    def encode_features(self, encoder: FeatureEncoder, data: Dataset) -> Matrix:
        """Return `encoder.transform(data)`, with each node's edge aggregates computed from its past edges."""
        column_encoders = [
            _SubstitutedEdgeEncoder(column_encoder.summaries, column_encoder.numbers, self._build_edge_data())
            if isinstance(column_encoder, EdgeAggregateEncoder)
            else column_encoder
            for column_encoder in encoder.column_encoders
        ]
        return replace(encoder, column_encoders=column_encoders).transform(data)

    def extend_embedding(self, embedding: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each node's mean of its past neighbours' `embedding`, which was fitted on the period of `rows`."""
        mean_operator = normalize_adjacency(self.build_adjacencies("none")[0], -1, 0)
        is_fitted = (self.node_times <= self.node_times[rows].max(initial=-np.inf))[:, None]
        extended = np.zeros_like(embedding)
        for _ in range(EXTENSION_HOP_COUNT):
            extended = mean_operator @ np.where(is_fitted, embedding, extended)
        return extended
