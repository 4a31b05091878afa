"""Inference with a trained link model. It observes every edge, including the held-out ones."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import expit
from torch import Tensor

from core import progress
from core.graph.links.candidates import generate_candidates, get_results_per_search
from core.graph.links.observed_graph import ObservedGraph
from core.graph.operators import Graph
from core.graph.pairs import iter_blocks
from core.tasks.levels.pair import LinkProblem
from core.tasks.links.inputs import PAIR_BATCH_SIZE
from core.tasks.links.scorer import apply_tie_breaks, compute_tie_breaks
from core.tasks.objectives.ranking import LinkRanking

SEARCHES_PER_LIST = 4  # approximate length of a candidate list, in multiples of one search's results
SATURATION_LOGIT = 20.0  # larger logits are compressed, so that their probabilities remain distinct


class Recommender:
    """Scores and ranks node pairs of `observed_graph` with a trained `model`."""

    def __init__(
        self, observed_graph: ObservedGraph, problem: LinkProblem, model: Callable[[Any, Graph], Tensor]
    ) -> None:
        assert isinstance(problem.objective, LinkRanking)
        self.observed_graph = observed_graph
        self.pair_encoder = problem.pair_encoder
        self.model = model
        self.prior_log_odds = problem.objective.log_odds_offset
        self.graph = Graph(observed_graph.adjacency, self.pair_encoder.device)

    def _predict_probabilities(self, pairs: np.ndarray) -> np.ndarray:
        probabilities = np.empty(len(pairs))
        for block in iter_blocks(np.ones(len(pairs)), PAIR_BATCH_SIZE):
            outputs = self.model(
                self.pair_encoder.to_model_input(self.pair_encoder.encode_pairs(self.observed_graph, pairs[block])),
                self.graph,
            )
            logits = (
                apply_tie_breaks(outputs[:, 0].cpu().numpy(), compute_tie_breaks(self.observed_graph, pairs[block]))
                + self.prior_log_odds
            )
            probabilities[block] = expit(
                np.minimum(logits, SATURATION_LOGIT) + np.log1p(np.maximum(logits - SATURATION_LOGIT, 0)) / 2
            )
        return probabilities

    def score_pairs(self, pairs: np.ndarray) -> np.ndarray:
        """Return the probability of each of `pairs`: 1 for an observed edge, and 0 for a pair that cannot be one."""
        observed_graph, (sources, targets) = self.observed_graph, pairs.T
        node_kinds = observed_graph.pair_space.node_types
        is_invalid = (sources == targets) | (
            observed_graph.pair_space.is_bipartite
            & (node_kinds[sources] == node_kinds[targets])
            & (node_kinds[sources] >= 0)
        )
        is_excluded = observed_graph.is_excluded(pairs)
        scores = np.zeros(len(pairs))
        if is_excluded.any():
            scores[is_excluded] = observed_graph.out[sources[is_excluded], targets[is_excluded]]
        scores[~is_invalid & ~is_excluded] = self._predict_probabilities(pairs[~is_invalid & ~is_excluded])
        return scores

    def _iter_scored_candidates(self, sources: np.ndarray, k: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        list_length = min(
            SEARCHES_PER_LIST * max(k, get_results_per_search(self.observed_graph.node_count)),
            self.observed_graph.node_count,
        )
        for block in iter_blocks(list_length + self.observed_graph.degree[sources], PAIR_BATCH_SIZE):
            progress.report_progress("Ranking candidates", block.start / len(sources))
            pairs = generate_candidates(self.observed_graph, self.pair_encoder.profiles, sources[block], k)
            yield pairs, self._predict_probabilities(pairs)

    def recommend_targets(self, sources: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the top `k` pairs of each of the sorted `sources`, their ranks and their scores. Ties share a rank."""
        batches = [(np.empty((0, 2), np.int64), np.empty(0, np.int64), np.empty(0))]
        for pairs, scores in self._iter_scored_candidates(sources, k):
            order = np.lexsort((-scores, pairs[:, 0]))
            pairs, scores = pairs[order], scores[order]
            starts, indices = np.searchsorted(pairs[:, 0], pairs[:, 0]), np.arange(len(pairs))
            starts_tie = (indices == starts) | (np.diff(scores, prepend=0) != 0)
            ranks, is_top_k = np.maximum.accumulate(np.where(starts_tie, indices, 0)) - starts + 1, indices - starts < k
            batches.append((pairs[is_top_k], ranks[is_top_k], scores[is_top_k]))
        pairs, ranks, scores = map(np.concatenate, zip(*batches, strict=True))
        return pairs, ranks, scores

    def find_top_pairs(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the `count` highest-scoring pairs of the graph and their scores, omitting a tie at the cutoff."""
        pair_space = self.observed_graph.pair_space
        codes, scores = np.empty(0, np.int64), np.empty(0)
        for pairs, batch_scores in self._iter_scored_candidates(pair_space.sources, 1):
            codes, first_indices = np.unique(np.concatenate([codes, pair_space.encode_pairs(pairs)]), return_index=True)
            scores = np.concatenate([scores, batch_scores])[first_indices]
            top_indices = np.argsort(-scores, kind="stable")[: count + 1]
            codes, scores = codes[top_indices], scores[top_indices]
        is_above_cutoff = scores > (scores[count] if len(scores) > count else -1)
        return pair_space.decode_pairs(codes[is_above_cutoff]), scores[is_above_cutoff]
