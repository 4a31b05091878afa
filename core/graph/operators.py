"""Graph operators: the sparse matrices that models multiply by, each built on first use."""

import copy
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from core.graph.sparse import SparseMatrix


def normalize_adjacency(adjacency: sparse.csr_array, left_exponent: float, right_exponent: float) -> sparse.csr_array:
    """Return D^left_exponent A D^right_exponent. The rows of isolated nodes remain zero."""
    degree = adjacency.sum(axis=1, dtype=np.float64)
    degree[degree == 0] = 1
    values = adjacency.data * np.repeat(degree**left_exponent, np.diff(adjacency.indptr))
    values *= (degree**right_exponent)[adjacency.indices]
    return sparse.csr_array((values.astype(adjacency.dtype), adjacency.indices, adjacency.indptr), adjacency.shape)


def add_self_loops(adjacency: sparse.csr_array) -> sparse.csr_array:
    """Return A + I."""
    return adjacency + sparse.eye_array(adjacency.shape[0], dtype=adjacency.dtype, format="csr")


class Graph:
    """An adjacency matrix and its cached operators on a device."""

    def __init__(
        self,
        adjacency: sparse.csr_array,
        device: torch.device,
        rows: np.ndarray | None = None,
        directed: Callable[[], sparse.csr_array] | None = None,
    ) -> None:
        """If `rows` is given, products and attention are computed only for those rows.

        `directed` returns the matrix from sources to targets, if that differs from `adjacency`.
        """
        self.adjacency, self.device, self._rows = adjacency, device, rows
        self._directed = directed or (lambda: adjacency)
        self._last_hop: Graph | None = None
        self._cache: dict[Hashable, Any] = {}

    def select_output_rows(self, rows: np.ndarray) -> "Graph":
        """Return a copy whose `last_hop` computes only `rows`, if they are fewer than half of the nodes."""
        graph = copy.copy(self)
        if 2 * len(rows) < self.adjacency.shape[0]:
            graph._last_hop = Graph(self.adjacency, self.device, rows, self._directed)
        return graph

    @property
    def last_hop(self) -> "Graph":
        """The graph for a product that directly forms the output."""
        return self._last_hop or self

    def _get_cached[T](self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = build()
        return self._cache[key]

    def _mask_rows(self, matrix: sparse.csr_array) -> sparse.csr_array:
        if self._rows is None:
            return matrix
        selected_rows, counts = matrix[np.sort(self._rows)], np.zeros_like(matrix.indptr)
        counts[self._rows + 1] = np.diff(matrix.indptr)[self._rows]
        return sparse.csr_array(
            (selected_rows.data, selected_rows.indices, counts.cumsum(dtype=counts.dtype)), matrix.shape
        )

    def _get_operator(self, name: str, build: Callable[[], sparse.csr_array], symmetric: bool) -> SparseMatrix:
        return self._get_cached(
            name,
            lambda: SparseMatrix.from_scipy(self._mask_rows(build()), self.device, symmetric and self._rows is None),
        )

    @property
    def normalized(self) -> SparseMatrix:
        """D^-1/2 A D^-1/2."""
        return self._get_operator("normalized", lambda: normalize_adjacency(self.adjacency, -0.5, -0.5), symmetric=True)

    @property
    def renormalized(self) -> SparseMatrix:
        """`normalized` after adding self-loops: the Â of Kipf and Welling."""
        return self._get_operator(
            "renormalized", lambda: normalize_adjacency(add_self_loops(self.adjacency), -0.5, -0.5), symmetric=True
        )

    @property
    def mean(self) -> SparseMatrix:
        """D^-1 A: the mean over a node's neighbours."""
        return self._get_operator("mean", lambda: normalize_adjacency(self.adjacency, -1, 0), symmetric=False)

    def _normalize_directed(self) -> sparse.csr_array:
        matrix = self._directed()
        out_scale, in_scale = (np.maximum(matrix.sum(axis=axis), 1e-12) ** -0.5 for axis in (1, 0))
        return sparse.csr_array(sparse.diags_array(out_scale) @ matrix @ sparse.diags_array(in_scale))

    @property
    def outgoing(self) -> SparseMatrix:
        """D_out^-1/2 A D_in^-1/2: aggregates from the targets of a node's outgoing edges."""
        return self._get_operator("outgoing", self._normalize_directed, symmetric=False)

    @property
    def incoming(self) -> SparseMatrix:
        """The transpose of `outgoing`: aggregates from the sources of a node's incoming edges."""
        return self._get_operator("incoming", lambda: sparse.csr_array(self._normalize_directed().T), symmetric=False)

    @property
    def edge_index(self) -> Tensor:
        """Both directions of every edge, in PyG's format of shape (2, edges)."""
        get_endpoints = self.adjacency.nonzero
        return self._get_cached(
            "edge_index", lambda: torch.from_numpy(np.stack(get_endpoints())).to(self.device, torch.int64)
        )

    @property
    def looped(self) -> SparseMatrix:
        """A + I: the attention pattern. Every row has a self-loop, because an empty softmax is undefined."""
        return self._get_cached(
            "looped", lambda: SparseMatrix.from_scipy(add_self_loops(self._mask_rows(self.adjacency)), self.device)
        )

    def apply_attention(
        self, self_scores: Tensor, neighbor_scores: Tensor, h: Tensor, dropout: torch.nn.Module
    ) -> Tensor:
        """Per head, sum h[j] over i and its neighbours j, weighted by the attention coefficients.

        They are softmax_j(leaky_relu(self_scores[i] + neighbor_scores[j])), followed by `dropout`. The scores have
        shape (heads, nodes) and `h` (heads, nodes, width). The heads form the blocks of one sparse matrix, so no
        per-edge message is materialised.
        """
        head_count, node_count, width = h.shape
        row_count = self.looped.shape[0]
        pattern = self._get_cached(head_count, lambda: self.looped.pattern.to_block_diagonal(head_count))
        scores = self_scores[:, :row_count].flatten().index_select(0, pattern.rows)
        scores = scores.add_(neighbor_scores.flatten().index_select(0, pattern.columns))
        scores = torch.nn.functional.leaky_relu(scores, 0.2)
        row_max = torch.segment_reduce(scores.detach(), "max", offsets=pattern.offsets, unsafe=True)
        weights = (scores - row_max.index_select(0, pattern.rows)).exp_()
        row_sum = torch.zeros_like(row_max).index_add_(0, pattern.rows, weights)
        weighted_sum = SparseMatrix(pattern, dropout(weights)) @ h.reshape(head_count * node_count, width)
        return (weighted_sum * row_sum.reciprocal()[:, None]).view(head_count, row_count, width)
