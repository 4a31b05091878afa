"""Node embeddings whose dot products measure similarity, from the graph's low-rank factors or from features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from core.data.dataset import Matrix
from core.graph import pairs as measure
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.walks import scale_by_degree

MAX_RANK = 48
NEAR_HOP_COUNT, FAR_HOP_COUNT = 2, 5
SMOOTHED_WIDTH = 256
RIDGE_PENALTY = 3.0  # in mean squared norms of a row of features
MAX_LOW_DIMENSION = 12  # up to this many features are compared individually, and by distance instead of cosine


@dataclass(frozen=True)
class EmbeddingSimilarity:
    """Source (`left`) and target (`right`) embeddings, each of shape (nodes, dimensions)."""

    left: Tensor
    right: Tensor

    def score_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Return the dot product left[u] . right[v] for each (u, v) in `pairs`."""
        return measure.compute_pair_dot_products(self.left, self.right, pairs)


def compute_low_rank_similarities(graph: ObservedGraph) -> dict[str, EmbeddingSimilarity]:
    """Return a low-rank reconstruction of the adjacency matrix, and its cosine variant."""
    matrix = scale_by_degree(graph.out, -0.25, -0.25)
    left = (
        matrix @ measure.compute_principal_directions(matrix, min(MAX_RANK, graph.node_count // 8 + 1)).double().numpy()
    )
    # Solve by least squares, so that nodes with identical edges also get identical target embeddings.
    right = matrix.T @ left @ np.linalg.pinv(left.T @ left, 1e-8, hermitian=True)
    left, right = (torch.from_numpy(factor).float() for factor in (left, right))
    return {
        "low rank": EmbeddingSimilarity(left, right),
        "low rank, by angle": EmbeddingSimilarity(normalize(left), normalize(right)),
    }


class NodeProfiles:
    """Node features, preprocessed for similarity computation."""

    def __init__(self, features: Matrix, cold_start: bool = False) -> None:
        """With `cold_start`, the features of one side of a bipartite graph also predict its partners."""
        self.vectors, self.cold_start = measure.compute_profiles(features), cold_start
        self.is_low_dimensional = self.vectors.shape[1] <= MAX_LOW_DIMENSION

    @cached_property
    def reduced_vectors(self) -> Tensor:
        """`vectors`, projected onto SMOOTHED_WIDTH principal directions if they are wider."""
        if self.vectors.shape[1] <= SMOOTHED_WIDTH:
            return self.vectors
        basis = measure.sample_gaussian_matrix(self.vectors.shape[1], SMOOTHED_WIDTH)
        for _ in range(2):
            basis = torch.linalg.qr(self.vectors.T @ (self.vectors @ basis)).Q
        return self.vectors @ basis

    @cached_property
    def similarity(self) -> EmbeddingSimilarity:
        """The cosine similarity, or for low-dimensional features the negative squared distance."""
        if not self.is_low_dimensional:
            return EmbeddingSimilarity(unit_vectors := normalize(self.vectors), unit_vectors)
        squared_norms = self.vectors.square().sum(1, keepdim=True)
        ones = torch.ones_like(squared_norms)
        return EmbeddingSimilarity(
            torch.hstack([2 * self.vectors, squared_norms, ones]), torch.hstack([self.vectors, -ones, -squared_norms])
        )

    def predicts_partners(self, graph: ObservedGraph) -> bool:
        """Return whether `fit_partner_regression` is used on `graph`."""
        return self.cold_start and graph.pair_space.is_bipartite

    def is_similar(self, pairs: np.ndarray) -> np.ndarray:
        """Return whether the similarity of each of `pairs` exceeds the 95th percentile of random pairs."""
        random_pairs = np.random.default_rng(0).integers(len(self.vectors), size=(2000, 2))
        return self.similarity.score_pairs(pairs) > np.quantile(self.similarity.score_pairs(random_pairs), 0.95)


def compute_smoothed_similarities(graph: ObservedGraph, profiles: NodeProfiles) -> dict[str, EmbeddingSimilarity]:
    """Return cosine similarities of `profiles` smoothed over NEAR_HOP_COUNT and FAR_HOP_COUNT hops."""
    stages = enumerate(measure.iter_smoothed_features(graph.both, profiles.reduced_vectors, FAR_HOP_COUNT))
    unsmoothed, near, far = (
        vectors for hop_count, vectors in stages if hop_count in (0, NEAR_HOP_COUNT, FAR_HOP_COUNT)
    )
    return {
        "near": EmbeddingSimilarity(near, near),
        "far": EmbeddingSimilarity(far, far),
        "near to own": EmbeddingSimilarity(near, unsmoothed),
        "own to near": EmbeddingSimilarity(unsmoothed, near),
    }


def fit_partner_regression(graph: ObservedGraph, profiles: NodeProfiles) -> EmbeddingSimilarity:
    """Fit a ridge regression of each node's row of the bipartite adjacency matrix on its features, per side.

    The score of (u, v) is the expected fraction of nodes like u that link to v, and needs no edge of u. The last
    dimension is the intercept: the popularity of v.
    """
    vectors = profiles.reduced_vectors.numpy()
    vectors = np.hstack([vectors, vectors**2]) if profiles.is_low_dimensional else vectors
    left, right = (np.zeros((graph.node_count, vectors.shape[1] + 1), np.float32) for _ in range(2))
    for side in (0, 1):
        is_on_side = graph.pair_space.target_types % 2 == side
        if not len(rows := np.flatnonzero(is_on_side & (graph.degree > 0))):
            continue
        left[is_on_side, :-1], left[is_on_side, -1] = vectors[is_on_side] - vectors[rows].mean(axis=0), 1
        gram = (left[rows].T @ left[rows]).astype(np.float64)
        penalty = RIDGE_PENALTY * gram.diagonal()[:-1].sum() / len(rows) + 1e-3
        gram += np.diag(np.append(np.full(vectors.shape[1], penalty), 0))
        right += graph.both[rows].T @ (left[rows] @ np.linalg.inv(gram).astype(np.float32))
    return EmbeddingSimilarity(torch.from_numpy(left), torch.from_numpy(right))
