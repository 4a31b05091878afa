"""Link prediction models, other than the reranker.

All but the autoencoder compute a few features per node pair, and train an ordinary classifier on them.
"""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse

from core.data.dataset import Matrix
from core.graph import pairs as measure
from core.graph.links import ease, walks
from core.graph.links.observed_graph import ObservedGraph
from core.models.linear import LogisticRegression
from core.models.mlp import MLP
from core.settings.training import Settings

# Maps a graph and pairs of shape (rows, 2) to features of shape (rows, features).
PairFeaturizer = Callable[[ObservedGraph, np.ndarray], np.ndarray]


class PairClassifier:
    """A classifier on the pair features from `make_featurizer`."""

    fold_count = 1  # the training pairs are split into this many folds, each held out while its features are computed

    @staticmethod
    def make_featurizer(x: Matrix, settings: Settings) -> PairFeaturizer:
        """Return the function that computes pair features, given the node features `x`."""
        raise NotImplementedError


class HeuristicModel(PairClassifier, LogisticRegression):
    """One neighbourhood score (Liben-Nowell and Kleinberg 2007). The regression only maps it to a probability."""

    @staticmethod
    def make_featurizer(x: Matrix, settings: Settings) -> PairFeaturizer:
        column = measure.HEURISTICS.index(settings.heuristic)
        return lambda graph, pairs: np.log1p(graph.neighborhood_overlap.score_pairs(pairs)[:, [column]])


class PopularityModel(PairClassifier, LogisticRegression):
    """The source's out-degree times the target's in-degree. If edges have times, recent ones weigh more."""

    @staticmethod
    def make_featurizer(x: Matrix, settings: Settings) -> PairFeaturizer:
        def compute_features(graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
            out_activity, in_activity = graph.get_cached(walks.compute_activity)
            return np.log1p(out_activity[pairs[:, :1]]) + np.log1p(in_activity[pairs[:, 1:]])

        return compute_features


class EaseModel(PairClassifier, LogisticRegression):
    """The EASE score. In an undirected graph, the sum of the scores in both directions."""

    fold_count = 5

    @staticmethod
    def make_featurizer(x: Matrix, settings: Settings) -> PairFeaturizer:
        def compute_features(graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
            model = graph.get_cached(ease.EaseWeights)
            return (model.score_pairs(pairs) + (0 if graph.directed else model.score_pairs(pairs[:, ::-1])))[:, None]

        return compute_features


class RandomWalkModel(PairClassifier, LogisticRegression):
    """Three-step random walks that down-weight high-degree nodes, similar to RP3beta (Paudel et al. 2016)."""

    fold_count = 5

    @staticmethod
    def make_featurizer(x: Matrix, settings: Settings) -> PairFeaturizer:
        def compute_features(graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
            forward_walk, backward_walk = graph.get_cached(
                walks.build_three_step_walks, "recent" if graph.timed else "plain"
            )
            return (forward_walk.score_pairs(pairs) + backward_walk.score_pairs(pairs))[:, None] ** 0.25

        return compute_features


class PairLogisticRegression(PairClassifier, LogisticRegression):
    """Logistic regression on the element-wise product and absolute difference of the endpoints' coordinates."""

    @staticmethod
    def make_featurizer(x: Matrix, settings: Settings) -> PairFeaturizer:
        embeddings = torch.nn.functional.normalize(
            measure.compute_profiles(x) if sparse.issparse(x) else torch.tensor(x)
        ).numpy()

        def compute_features(graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
            source_embeddings, target_embeddings = embeddings[pairs[:, 0]], embeddings[pairs[:, 1]]
            return np.hstack([source_embeddings * target_embeddings, np.abs(source_embeddings - target_embeddings)])

        return compute_features


class SimilarityMLP(PairClassifier, MLP):
    """An MLP on the similarity of two nodes' smoothed features, their neighbourhood overlap and their degrees."""

    # An edge makes its endpoints similar, so the features of each fold of training pairs are computed on the graph
    # without that fold, as they are for held-out pairs.
    fold_count = 10
    WALK_WIDTH = 256

    @staticmethod
    def make_featurizer(x: Matrix, settings: Settings) -> PairFeaturizer:
        # Smoothed noise correlates where random walks from the two nodes meet, which requires no node features.
        signals = [measure.sample_gaussian_matrix(x.shape[0], SimilarityMLP.WALK_WIDTH)]
        if settings.input != "identity":
            signals.append(measure.compute_profiles(x))

        def compute_features(graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
            similarities = [
                measure.compute_pair_dot_products(embeddings, embeddings, pairs)
                for signal in signals
                for embeddings in measure.iter_smoothed_features(graph.adjacency, signal, settings.hops)
            ]
            degrees = np.sort(graph.degree[pairs], axis=1)
            counts = np.hstack([graph.neighborhood_overlap.score_pairs(pairs), degrees, degrees == 0])
            return np.column_stack([*similarities[1:], np.log1p(counts)])

        return compute_features
