"""Graph operators for messages that travel only forwards in time."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from core.graph.operators import Graph, normalize_adjacency
from core.graph.sparse import SparseMatrix


class CausalGraph(Graph):
    """A graph whose row i lists the nodes that i may aggregate from. Operators are normalised by row sums only."""

    def __init__(self, adjacencies: Sequence[sparse.csr_array], device: torch.device) -> None:
        """`adjacencies` has the matrix of all edges and, if they are directed, those of the outgoing and incoming."""
        super().__init__(adjacencies[0], device)
        self._out_adjacency, self._in_adjacency = adjacencies[1:] or (adjacencies[0], adjacencies[0])

    def select_output_rows(self, rows: np.ndarray) -> Self:
        return self

    def _get_operator(self, name: str, build: Callable[[], sparse.csr_array], symmetric: bool) -> SparseMatrix:
        return super()._get_operator(name, build, symmetric=False)

    @property
    def outgoing(self) -> SparseMatrix:
        """The mean over the targets of a node's past outgoing edges."""
        return self._get_operator("outgoing", lambda: normalize_adjacency(self._out_adjacency, -1, 0), symmetric=False)

    @property
    def incoming(self) -> SparseMatrix:
        """The mean over the sources of a node's past incoming edges."""
        return self._get_operator("incoming", lambda: normalize_adjacency(self._in_adjacency, -1, 0), symmetric=False)

    @property
    def edge_index(self) -> Tensor:
        """Edges in PyG's order: messages flow from the first row to the second."""
        return super().edge_index.flip(0)
