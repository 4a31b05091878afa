"""A small graph on which one forward pass predicts for many perturbed copies of a node.

It holds the node's neighbourhood, followed by one group of copies per perturbation: the node, and the
neighbours that pass most of its signal back to it. Copies aggregate from their own group and from the
originals, and originals never aggregate from copies, so the perturbations are independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from core.graph.operators import Graph
from core.graph.sparse import SparseMatrix

MAX_NODE_COUNT, MAX_HOP_COUNT = 3000, 6  # limits on the neighbourhood
# Neighbours are copied only while all groups together fit these limits.
MAX_COPY_ROW_COUNT, MAX_COPY_ENTRY_COUNT = (4000, 150_000)
NO_NEIGHBOR = -1


def find_neighborhood(
    adjacency: sparse.csr_array, node: int, max_node_count: int = MAX_NODE_COUNT, max_hop_count: int = MAX_HOP_COUNT
) -> np.ndarray:
    """Return `node` and its neighbourhood in breadth-first order, up to `max_node_count` and `max_hop_count`.

    A hop that exceeds the limit keeps the nodes with the most edges to the previous hop.
    """
    nodes = frontier = np.array([node])
    for _ in range(max_hop_count):
        if len(nodes) >= max_node_count or not len(frontier):
            break
        reached, edge_counts = np.unique(adjacency[frontier].indices, return_counts=True)
        is_new = ~np.isin(reached, nodes)
        frontier = reached[is_new][np.argsort(-edge_counts[is_new], kind="stable")][: max_node_count - len(nodes)]
        nodes = np.concatenate([nodes, frontier])
    return nodes


@dataclass(frozen=True)
class NodeCopies:
    """The row layout of the perturbation graph: the original nodes, then one group of copies per perturbation."""

    nodes: np.ndarray  # the neighbourhood, starting with the explained node and then the other copied nodes
    group_size: int  # number of copied nodes per group
    removed_neighbors: np.ndarray  # per group, the neighbour whose edge is removed, or NO_NEIGHBOR

    @classmethod
    def from_neighborhood(
        cls, adjacency: sparse.csr_array | None, nodes: np.ndarray, removed_neighbors: np.ndarray
    ) -> Self:
        """Lay out copies of `nodes`, from `find_neighborhood`, with one group per item of `removed_neighbors`.

        The first group must be the unperturbed one.
        """
        if adjacency is None:
            return cls(nodes, 1, removed_neighbors)
        degrees = adjacency.indptr[nodes + 1] - adjacency.indptr[nodes]
        first_hop_end = min(degrees[0] + 1, len(nodes))
        order = np.concatenate(
            [[0], 1 + np.argsort(degrees[1:first_hop_end], kind="stable"), np.arange(first_hop_end, len(nodes))]
        )
        max_group_size = np.sum(
            degrees[order[:first_hop_end]].cumsum() * len(removed_neighbors) <= MAX_COPY_ENTRY_COUNT
        )
        return cls(
            nodes[order],
            max(1, min(int(max_group_size), MAX_COPY_ROW_COUNT // len(removed_neighbors))),
            removed_neighbors,
        )

    @cached_property
    def source_nodes(self) -> np.ndarray:
        """For each row, the index of the node that it represents."""
        return np.concatenate([self.nodes, np.tile(self.nodes[: self.group_size], len(self.removed_neighbors))])

    @cached_property
    def target_rows(self) -> np.ndarray:
        """The row index of the explained node's copy in each group."""
        return len(self.nodes) + self.group_size * np.arange(len(self.removed_neighbors))

    @cached_property
    def unperturbed_rows(self) -> np.ndarray:
        """For each row, the corresponding row of the first group. An original maps to itself."""
        node_count = len(self.nodes)
        return np.concatenate(
            [np.arange(node_count), np.tile(node_count + np.arange(self.group_size), len(self.removed_neighbors))]
        )

    def build_adjacency(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Restrict `matrix`, an adjacency matrix of the full graph, to these rows.

        Edges that leave the neighbourhood become self-loops, which preserves every degree.
        """
        rows, node_count, group_count = matrix[self.nodes], len(self.nodes), len(self.removed_neighbors)
        subgraph = rows[:, self.nodes]
        external_weights = (rows.sum(axis=1) - subgraph.sum(axis=1)) * (np.diff(rows.indptr) > np.diff(subgraph.indptr))
        subgraph = sparse.csr_array(subgraph + sparse.diags_array(external_weights.clip(min=0)))
        block = subgraph[: self.group_size].tocoo()
        group_starts, removed_neighbors = self.target_rows[:, None], self.removed_neighbors[:, None]
        row_nodes, column_nodes = self.nodes[block.row], self.nodes[block.col]
        is_retained = ~(
            ((block.row == 0) & (column_nodes == removed_neighbors))
            | ((block.col == 0) & (row_nodes == removed_neighbors))
        )
        # A self-loop represents nodes that no perturbation affects, so it points to the original.
        is_copied = (block.col < self.group_size) & (block.col != block.row)
        coordinates = (
            (group_starts + block.row - node_count)[is_retained],
            np.where(is_copied, group_starts + block.col, block.col)[is_retained],
        )
        row_count = node_count + group_count * self.group_size
        copy_rows = sparse.csr_array(
            (np.broadcast_to(block.data, is_retained.shape)[is_retained], coordinates),
            (row_count - node_count, row_count),
        )
        subgraph.resize((node_count, row_count))
        return sparse.vstack([subgraph, copy_rows], format="csr", dtype=np.float32)


class AsymmetricGraph(Graph):
    """A graph in which row i lists the nodes that i aggregates from. The reverse edges need not exist."""

    def __init__(self, adjacencies: Sequence[sparse.csr_array]) -> None:
        super().__init__(adjacencies[0], torch.device("cpu"))
        self._out_adjacency, self._in_adjacency = adjacencies[1:] or (adjacencies[0], adjacencies[0])

    def _normalize_adjacency(self, adjacency: sparse.csr_array, reverse_adjacency: sparse.csr_array) -> SparseMatrix:
        out_degrees, in_degrees = adjacency.sum(axis=1), reverse_adjacency.sum(axis=1)
        # A self-loop may represent edges whose reverse is outside the subgraph.
        in_degrees = np.where(in_degrees > 0, in_degrees, out_degrees)
        left, right = (sparse.diags_array(np.maximum(degree, 1e-12) ** -0.5) for degree in (out_degrees, in_degrees))
        return SparseMatrix.from_scipy(left @ adjacency @ right, self.device)

    @cached_property
    def outgoing(self) -> SparseMatrix:
        return self._normalize_adjacency(self._out_adjacency, self._in_adjacency)

    @cached_property
    def incoming(self) -> SparseMatrix:
        return self._normalize_adjacency(self._in_adjacency, self._out_adjacency)

    @property
    def edge_index(self) -> Tensor:
        """Edges in PyG's order: messages flow from the first row to the second."""
        return super().edge_index.flip(0)
