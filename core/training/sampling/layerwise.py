"""Layer-wise inference on full neighbourhoods, in chunks of nodes. The device holds one chunk at a time."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from core import progress
from core.graph.sparse import Features, select_rows
from core.training.sampling.neighborhood import LayerGraph, Operators, reindex_operators

CHUNK_SIZE = 2**22  # values read per chunk
MAX_FLOAT32_SIZE = 2**27  # a hidden layer with more output values is stored as bfloat16


def find_reachable_nodes(
    operators: Operators, rows: np.ndarray, hop_count: int, node_count: int
) -> tuple[np.ndarray, list[int]]:
    """Return the nodes within `hop_count` hops of `rows`, nearest first, and the cumulative count at each hop."""
    frontiers, is_visited = [rows], np.zeros(node_count, bool)
    is_visited[rows] = True
    for _ in range(hop_count):
        was_visited = is_visited.copy()
        for matrix in () if is_visited.all() else operators.values():
            is_visited[matrix[frontiers[-1]].indices] = True
        frontiers.append(np.flatnonzero(is_visited & ~was_visited))
    return np.concatenate(frontiers, dtype=np.int32), np.cumsum([len(frontier) for frontier in frontiers]).tolist()


class LayerwiseInference:
    """One pass through a model's layers that computes the outputs of `rows`. Activations are stored on the host."""

    def __init__(
        self,
        operators: Operators,
        hop_count: int,
        rows: np.ndarray,
        node_count: int,
        max_width: int,
        device: torch.device,
    ) -> None:
        """`node_count` is the size of the full graph, and `max_width` the unit count of the widest layer."""
        self.operators, self.max_width, self.device = operators, max_width, device
        self.nodes, self.cumulative_counts = find_reachable_nodes(operators, rows, hop_count - 1, node_count)
        self.row_indices = np.empty(node_count, np.int32)  # each node's row in the layer outputs
        self.row_indices[self.nodes] = np.arange(len(self.nodes))
        self.is_first_layer = True  # the first layer reads the input, which is in the graph's node order

    def apply_layer(self, layer: nn.Module, h: Features, is_last: bool) -> Tensor:
        """Apply `layer` to `h` chunk by chunk, and return its output on the host."""
        operators = self.operators if layer.operators else {}
        nodes = self.nodes[: self.cumulative_counts.pop() if operators else h.shape[0]]
        outputs = None
        for chunk in progress.iter_with_progress(self._split_into_chunks(nodes, operators, h)):
            input_nodes, hop = reindex_operators(
                nodes[chunk], {name: matrix[nodes[chunk]] for name, matrix in operators.items()}
            )
            chunk_input = select_rows(
                h, torch.from_numpy(input_nodes if self.is_first_layer else self.row_indices[input_nodes])
            ).to(self.device)
            chunk_output = layer(
                chunk_input.float() if isinstance(chunk_input, Tensor) else chunk_input, LayerGraph(hop, self.device)
            )
            if outputs is None:
                is_large = len(nodes) * chunk_output.shape[1] > MAX_FLOAT32_SIZE and not is_last
                outputs = torch.empty(
                    len(nodes), chunk_output.shape[1], dtype=torch.bfloat16 if is_large else torch.float32
                )
            outputs[chunk] = chunk_output.cpu()
        self.is_first_layer = False
        assert outputs is not None
        return outputs

    def _split_into_chunks(self, nodes: np.ndarray, operators: Operators, h: Features) -> list[slice]:
        """Split `nodes` into slices that read similar numbers of rows. A hub cannot be split, so it may read more."""
        read_counts = np.ones(len(nodes), np.int64)
        for matrix in operators.values():
            read_counts += matrix.indptr[nodes + 1] - matrix.indptr[nodes]
        values_per_row = h.shape[1] if isinstance(h, Tensor) else len(h.values) // h.shape[0]
        chunk_indices = read_counts.cumsum() // max(1, CHUNK_SIZE // max(values_per_row, self.max_width))
        return [slice(*bounds) for bounds in pairwise([0, *np.flatnonzero(np.diff(chunk_indices)) + 1, len(nodes)])]
