"""Neighbour sampling (Hamilton, Ying and Leskovec 2017): the subgraph that determines some rows' outputs.

Nodes are indexed by their distance from those rows, nearest first. Each layer therefore reads a prefix of
the rows and writes a shorter prefix, and computes nothing that the next layer does not read.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from core.graph.operators import Graph
from core.graph.sparse import SparseMatrix

Operators = Mapping[str, sparse.csr_array]  # keyed by Graph attribute name


class LayerGraph(Graph):
    """The graph of one layer: operators with a row per output node and a column per input node."""

    def __init__(self, operators: Operators, device: torch.device) -> None:
        super().__init__(None, device)
        self._cache = {name: SparseMatrix.from_scipy(matrix, device) for name, matrix in operators.items()}


def sample_neighbors(
    matrix: sparse.csr_array, rows: np.ndarray, fanout: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Return `rows` of `matrix` with at most `fanout` entries each, rescaled so that row sums are unbiased.

    Sampling is systematic, from a random offset: entries are equally likely and never repeated, and a hub
    costs no more than any other node.
    """
    starts = matrix.indptr[rows]
    degrees = matrix.indptr[rows + 1] - starts
    counts = np.minimum(degrees, fanout)
    offsets = np.concatenate([[0], counts.cumsum()])
    start_offsets = (rng.random(len(rows)) * degrees).astype(np.int64) - offsets[:-1] * degrees
    degrees, sample_sizes = degrees.repeat(counts), counts.repeat(counts)
    entry_indices = (
        starts.repeat(counts) + (start_offsets.repeat(counts) + np.arange(offsets[-1]) * degrees) // sample_sizes
    )
    values = matrix.data[entry_indices] * np.divide(degrees, sample_sizes, dtype=np.float32)
    return sparse.csr_array(
        (values, matrix.indices[entry_indices], offsets.astype(starts.dtype)), (len(rows), matrix.shape[1])
    )


def reindex_operators(leading_nodes: np.ndarray, operators: Operators) -> tuple[np.ndarray, Operators]:
    """Return `leading_nodes` followed by the other nodes that `operators` read, and operators with those columns."""
    node_ids = np.concatenate([leading_nodes, *(matrix.indices for matrix in operators.values())])
    local_indices, nodes = pd.factorize(node_ids)
    boundaries = np.cumsum([len(leading_nodes), *(matrix.nnz for matrix in operators.values())])
    _, *columns, _ = np.split(local_indices.astype(node_ids.dtype), boundaries)
    return nodes, {
        name: sparse.csr_array((matrix.data, indices, matrix.indptr), (matrix.shape[0], len(nodes)))
        for (name, matrix), indices in zip(operators.items(), columns, strict=True)
    }


@dataclass(frozen=True)
class SampledNeighborhood:
    """The nodes and per-layer operators of one mini-batch."""

    nodes: np.ndarray
    hops: list[Operators]  # in layer order

    @classmethod
    def from_rows(
        cls, operators: Operators, rows: np.ndarray, fanouts: Sequence[int], rng: np.random.Generator
    ) -> "SampledNeighborhood":
        """Sample around `rows` with one of `fanouts` per hop. A node's neighbours are sampled once for all layers."""
        nodes, hops, expanded_count = rows.astype(np.int32), list[Operators](), 0
        for fanout in fanouts:
            frontier_operators = {
                name: sample_neighbors(matrix, nodes[expanded_count:], fanout, rng)
                for name, matrix in operators.items()
            }
            expanded_count = len(nodes)
            nodes, hop = reindex_operators(nodes, frontier_operators)
            hops.insert(0, {name: _stack_rows(hops[0][name], hop[name]) for name in hop} if hops else hop)
        return cls(nodes, hops)


def _stack_rows(upper: sparse.csr_array, lower: sparse.csr_array) -> sparse.csr_array:
    widened = sparse.csr_array((upper.data, upper.indices, upper.indptr), (upper.shape[0], lower.shape[1]))
    return sparse.vstack([widened, lower], format="csr")
