"""The node pairs that can be edges: ordered or unordered, and in a bipartite graph only across the sides."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from core.data.adjacency import build_directed_adjacency
from core.data.dataset import Dataset
from core.data.edges import Edges
from core.data.name_matching import tokenize_name
from core.data.schema import AS_SET, Decision

MIN_EVEN_CYCLE_COUNT = 12  # this many independent cycles all have even length by chance with probability about 1/4,000
# If this fraction of the edges is listed from one side to the other, the order identifies the sides.
MIN_ORIENTED_FRACTION = 0.95
NO_NODE_TYPE = -1
USER_WORDS = frozenset(
    {"user", "u", "customer", "client", "buyer", "shopper", "member", "person", "account", "subscriber", "visitor"}
    | {"guest", "reader", "listener", "viewer", "reviewer", "rater", "borrower", "patron", "student", "player"}
)


def deduplicate_codes(codes: np.ndarray) -> np.ndarray:
    """Return the sorted unique `codes`. Several times faster than `np.unique` on millions of large integers."""
    codes = np.sort(codes)
    return codes[np.diff(codes, prepend=-1) > 0]


def match_codes(codes: np.ndarray, reference_codes: np.ndarray) -> np.ndarray:
    """Return a mask of the `codes` that are in `reference_codes`. Faster than `np.isin` on large inputs."""
    return pd.Index(codes).isin(reference_codes)


@dataclass(frozen=True, eq=False)
class PairSpace:
    """The valid node pairs: (u, v) can be an edge if `node_types[v]` equals `target_types[u]`.

    The sides of a bipartite graph are types 0 and 1. A component of unknown orientation gets two new types.
    """

    node_types: np.ndarray
    target_types: np.ndarray
    sources: np.ndarray  # the nodes for which targets are predicted by default
    directed: bool = False
    is_bipartite: bool = False

    @classmethod
    def from_dataset(cls, data: Dataset, recommend_to: str = "auto") -> Self:
        """Build the pair space from the sides of `data`, or from sides that are inferred from its structure.

        `recommend_to` is the setting that selects the side of the sources.
        """
        assert data.edges is not None and data.adjacency is not None
        edges, all_nodes = data.edges.select_edges(data.edges.sources != data.edges.targets), np.arange(len(data))
        can_leak = edges.directed and edges.times is None
        if can_leak and build_directed_adjacency(edges.select_positive(), len(data)).nnz == data.adjacency.nnz:
            edges = replace(edges, directed=False)  # Every edge is mirrored: its reverse would reveal a held-out edge.
        if data.sides is not None:
            forward_fraction = (data.sides[edges.sources] == 0).mean()
            node_types = data.sides.astype(np.int64) ^ _select_source_side(
                data, int(forward_fraction < 0.5), recommend_to
            )
            # Otherwise the sides determine the direction of each edge.
            directed = edges.directed and 0 < forward_fraction < 1
            return cls(
                node_types, node_types ^ 1, all_nodes if directed else all_nodes[node_types == 0], bool(directed), True
            )
        is_bipartite_disabled = data.reading.decisions.get("two_mode") == Decision(False, AS_SET)
        if not is_bipartite_disabled and (inferred_types := _infer_bipartite_types(data.adjacency, edges)):
            return cls(*inferred_types, all_nodes, edges.directed, True)
        node_types = np.zeros(len(data), np.int64)
        return cls(node_types, node_types, all_nodes, edges.directed)

    def __len__(self) -> int:
        return len(self.node_types)

    def mask_targets(self, target_mask: np.ndarray) -> Self:
        """Return a copy in which only the nodes in `target_mask` can be targets."""
        return replace(self, node_types=np.where(target_mask, self.node_types, NO_NODE_TYPE))

    def is_valid_pair(self, pairs: np.ndarray) -> np.ndarray:
        """Return a mask of the `pairs`, of shape (rows, 2), that can be edges."""
        return (self.target_types[pairs[:, 0]] == self.node_types[pairs[:, 1]]) & (pairs[:, 0] != pairs[:, 1])

    def to_positive_pairs(self, edges: np.ndarray) -> np.ndarray:
        """Return `edges` as valid pairs that start at one of `sources`, using undirected edges in both directions."""
        pairs = edges if self.directed else np.concatenate([edges, edges[:, ::-1]])
        return pairs[self.is_valid_pair(pairs) & np.isin(pairs[:, 0], self.sources)]

    def normalize_pair_order(self, pairs: np.ndarray) -> np.ndarray:
        """Put undirected `pairs` in canonical order: the node of side 0 first, or else the smaller index first."""
        if self.directed:
            return pairs
        keys = -(self.target_types[pairs] % 2) * len(self) + pairs
        return np.where(keys[:, :1] > keys[:, 1:], pairs[:, ::-1], pairs)

    def encode_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Encode each of `pairs` as an int64. In an undirected graph, (u, v) and (v, u) have the same code."""
        pairs = self.normalize_pair_order(pairs)
        return pairs[:, 0].astype(np.int64) * len(self) + pairs[:, 1]

    def decode_pairs(self, codes: np.ndarray) -> np.ndarray:
        """Decode `codes` into node pairs of shape (rows, 2)."""
        return np.column_stack(np.divmod(codes, len(self)))

    @cached_property
    def _nodes_by_type(self) -> np.ndarray:
        return np.argsort(self.node_types, kind="stable")

    @cached_property
    def _target_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """For each node, the start index and the length of its target type's range in `_nodes_by_type`."""
        start, end = (
            np.searchsorted(self.node_types[self._nodes_by_type], self.target_types, side) for side in ("left", "right")
        )
        return start, end - start

    @property
    def target_counts(self) -> np.ndarray:
        """For each node, the number of nodes of its target type, which may include the node itself."""
        return self._target_ranges[1]

    def sample_pairs(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Sample one pair uniformly for each of `sources` that has any possible target."""
        sources = sources[self.target_counts[sources] > 0]
        targets = self._nodes_by_type[self._target_ranges[0][sources] + rng.integers(self.target_counts[sources])]
        return np.column_stack([sources, targets])

    def sort_nodes(self, scores: np.ndarray) -> np.ndarray:
        """Return the node indices sorted by type, and within each type by descending `scores`."""
        return np.lexsort((-scores, self.node_types))

    def take_first_targets(
        self, sources: np.ndarray, counts: np.ndarray, order: np.ndarray | None = None
    ) -> np.ndarray:
        """Pair each of `sources` with the first `counts` nodes of its target type in `order` (see `sort_nodes`)."""
        order = self._nodes_by_type if order is None else order
        counts = np.minimum(counts, self.target_counts[sources])
        indices = np.arange(counts.sum()) + np.repeat(
            self._target_ranges[0][sources] - np.cumsum(counts) + counts, counts
        )
        return np.column_stack([np.repeat(sources, counts), order[indices]])


def _select_source_side(data: Dataset, first_side: int, recommend_to: str) -> int:
    """Return the side that gets recommendations. "auto" prefers a side named as users, unless `ends` was set."""
    if recommend_to != "auto":
        return first_side ^ (recommend_to == "second")
    are_users = [
        any(word.removesuffix("s").removesuffix("id") in USER_WORDS for word in tokenize_name(name))
        for name in data.side_names
    ]
    is_order_given = data.reading.decisions.get("ends", Decision(None)).reason == AS_SET
    return are_users.index(True) if sum(are_users) == 1 and not is_order_given else first_side


def _infer_bipartite_types(adjacency: sparse.csr_array, edges: Edges) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the node types and target types if the graph has no odd cycle and too many even ones for chance."""
    node_count = adjacency.shape[0]
    # In the bipartite double cover, a node is connected to its own copy only through an odd cycle.
    double_cover = sparse.block_array([[None, adjacency], [adjacency, None]], format="csr")
    original_components, copy_components = csgraph.connected_components(double_cover, connection="strong")[1].reshape(
        2, node_count
    )
    if (original_components == copy_components).any():
        return None
    _, components, sizes = np.unique(
        np.minimum(original_components, copy_components), return_inverse=True, return_counts=True
    )
    is_isolated = sizes[components] == 1
    if adjacency.nnz // 2 - node_count + len(sizes) < MIN_EVEN_CYCLE_COUNT:
        return None
    sides, edge_components = (original_components > copy_components).astype(np.int64), components[edges.sources]
    backward_fractions = np.bincount(edge_components, sides[edges.sources], len(sizes)) / np.bincount(
        edge_components, minlength=len(sizes)
    ).clip(1)
    sides ^= backward_fractions[components] > 0.5
    largest_component = sizes.argmax()
    if 1 - MIN_ORIENTED_FRACTION < backward_fractions[largest_component] < MIN_ORIENTED_FRACTION:
        sides += 2 * np.where(components == largest_component, 0, components + 1)
    # An isolated node is never a target, and is assumed to belong to the larger side.
    larger_side = np.bincount(sides[components == largest_component]).argmax()
    return np.where(is_isolated, NO_NODE_TYPE, sides), np.where(is_isolated, larger_side, sides) ^ 1
