"""Training pairs for the reranker: hold out some training edges, and generate candidates from the others.

The negatives are therefore the hard ones that occur at inference, and a held-out edge has the features of
a missing one. This is repeated with other folds, or in a temporal graph with earlier cutoff times.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from core.graph.links.candidates import generate_candidates
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.similarity import NodeProfiles
from core.tasks.links import edge_splits
from core.tasks.links.candidate_lists import is_pair_in

HOLDOUT_FRACTION = 0.1  # of the edges
ISOLATED_FRACTION = 0.03  # of the sources
MIN_HOLDOUT_EDGE_COUNT = 30_000  # target total over all holdouts
SOURCE_BUDGET = 20_000
HARD_NEGATIVE_BUDGET = 150_000  # negatives from the candidate lists
SMALL_GRAPH_NODE_COUNT = 1000  # up to this size, a holdout has negligible cost
RANDOM_NEGATIVE_COUNT = 3  # per source; they represent the pairs that candidate generation omits
RANDOM_NEGATIVE_WEIGHT = 0.4


@dataclass(frozen=True)
class TrainingPairs:
    """The pairs sampled from one holdout."""

    pairs: np.ndarray
    # Shape (pairs, 3): the label (1 for a held-out edge), the log-odds offset caused by sampling, and the sample
    # weight.
    targets: np.ndarray
    non_edges: np.ndarray  # random, one per held-out edge, so that the training split is scored like the others


def count_holdouts(graph: ObservedGraph) -> int:
    """Return the number of holdouts to draw from `graph`: more if it has few edges, and at most 10."""
    required_count = round(MIN_HOLDOUT_EDGE_COUNT / (HOLDOUT_FRACTION * max(graph.both.nnz // 2, 1)))
    return int(
        np.clip(required_count, 3 if graph.timed else 1, 10 if graph.node_count <= SMALL_GRAPH_NODE_COUNT else 5)
    )


def _add_isolated_sources(graph: ObservedGraph, edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `edges` and all the edges of a few random sources, which then resemble new nodes."""
    pair_space, endpoints = graph.pair_space, graph.edges.endpoints
    sources = pair_space.sources[graph.degree[pair_space.sources] > 0]
    isolated = rng.choice(sources, round(ISOLATED_FRACTION * len(sources)), replace=False)
    pairs = np.concatenate([edges, endpoints[np.isin(endpoints, isolated).any(axis=1)]])
    return pair_space.decode_pairs(edge_splits.encode_unique_pairs(pairs, pair_space))


def iter_edge_holdouts(
    graph: ObservedGraph, rng: np.random.Generator, isolates_sources: bool = False
) -> Iterator[tuple[ObservedGraph, np.ndarray]]:
    """Yield (remaining graph, held-out edges), by time if `graph` allows it and otherwise by random folds.

    With `isolates_sources`, each holdout also takes all the edges of ISOLATED_FRACTION of the sources.
    """
    pair_space, holdout_count = graph.pair_space, count_holdouts(graph)
    if graph.timed:
        codes, times = edge_splits.compute_first_times(graph.edges, pair_space)
        end, has_yielded = len(codes), False
        for _ in range(holdout_count):
            if start := edge_splits.find_time_cutoff(times[:end], HOLDOUT_FRACTION * end):
                past_graph = graph.select_edges_before(times[start])
                held_out_edges = pair_space.decode_pairs(codes[start:end])
                end = start
                if len(past_graph.candidate_space.to_positive_pairs(held_out_edges)):
                    has_yielded = True
                    if isolates_sources:
                        held_out_edges = _add_isolated_sources(past_graph, held_out_edges, rng)
                        past_graph = past_graph.exclude_pairs(held_out_edges)
                    yield past_graph, held_out_edges
        if has_yielded:
            return
    codes = rng.permutation(edge_splits.encode_unique_pairs(graph.edges.endpoints, pair_space))
    for fold in np.array_split(codes, min(round(1 / HOLDOUT_FRACTION), len(codes)))[:holdout_count]:
        held_out_edges = pair_space.decode_pairs(fold)
        if isolates_sources:
            held_out_edges = _add_isolated_sources(graph, held_out_edges, rng)
        yield graph.exclude_pairs(held_out_edges), held_out_edges


def _sample_source_weights(
    graph: ObservedGraph, positive_pairs: np.ndarray, budget_fraction: float, rng: np.random.Generator
) -> np.ndarray:
    """Return each node's sample weight, 0 if unsampled. Sources of `positive_pairs` get half of the budget."""
    positive_sources = rng.permutation(np.unique(positive_pairs[:, 0]))
    negative_sources = rng.permutation(np.setdiff1d(graph.pair_space.sources, positive_sources))
    rate = min(
        1,
        budget_fraction * SOURCE_BUDGET / 2 / max(len(positive_sources), 1),
        budget_fraction * 2 * MIN_HOLDOUT_EDGE_COUNT / max(len(positive_pairs), 1),
    )
    negative_count = int(np.ceil(min(rate * len(negative_sources), budget_fraction * SOURCE_BUDGET / 2)))
    weights = np.zeros(graph.node_count)
    weights[positive_sources[: int(np.ceil(rate * len(positive_sources)))]] = 1
    weights[negative_sources[:negative_count]] = rate * len(negative_sources) / max(negative_count, 1)
    return weights


def sample_training_pairs(
    graph: ObservedGraph,
    held_out_edges: np.ndarray,
    profiles: NodeProfiles | None,
    budget_fraction: float,
    rng: np.random.Generator,
) -> TrainingPairs:
    """Sample positives from `held_out_edges`, and hard and random negatives from `graph`.

    `budget_fraction` is this holdout's fraction of the budgets for all holdouts.
    """
    positive_pairs = graph.candidate_space.to_positive_pairs(held_out_edges)
    if not len(positive_pairs):  # there are so few edges that none of the targets had appeared yet
        positive_pairs = graph.pair_space.to_positive_pairs(held_out_edges)
    source_weights = _sample_source_weights(graph, positive_pairs, budget_fraction, rng)
    sources, positive_pairs = np.flatnonzero(source_weights), positive_pairs[source_weights[positive_pairs[:, 0]] > 0]
    candidates = generate_candidates(graph, profiles, sources)

    def sample_negatives(pair_sources: np.ndarray) -> np.ndarray:
        pairs = graph.candidate_space.sample_pairs(pair_sources, rng)
        return pairs[graph.is_eligible(pairs) & ~is_pair_in(pairs, positive_pairs)]

    rate = min(1, budget_fraction * HARD_NEGATIVE_BUDGET / max(len(candidates), 1))
    hard_negatives = candidates[~is_pair_in(candidates, positive_pairs) & (rng.random(len(candidates)) < rate)]
    random_negatives = sample_negatives(sources.repeat(RANDOM_NEGATIVE_COUNT))
    pairs = np.concatenate(
        [positive_pairs, hard_negatives, random_negatives[~is_pair_in(random_negatives, candidates)]]
    )
    is_candidate = is_pair_in(pairs, candidates)
    # All positives but only a sample of the negatives are used, which inflates the odds by the inverse sampling rate.
    logit_offsets = -np.log(
        np.where(is_candidate, rate, RANDOM_NEGATIVE_COUNT / graph.candidate_space.target_counts[pairs[:, 0]].clip(1))
    )
    pair_weights = source_weights[pairs[:, 0]] * np.where(is_candidate, 1, RANDOM_NEGATIVE_WEIGHT)
    targets = np.column_stack([np.arange(len(pairs)) < len(positive_pairs), logit_offsets, pair_weights])
    return TrainingPairs(
        pairs,
        targets,
        sample_negatives(rng.choice(sources, len(positive_pairs), p=source_weights[sources] / source_weights.sum())),
    )


def compute_prior_log_odds(graph: ObservedGraph) -> float:
    """Compute the log odds that a random eligible pair of `graph` is a held-out edge."""
    pair_space = graph.candidate_space
    edge_count, candidate_count = (
        counts[pair_space.sources].sum() for counts in (np.diff(graph.out.indptr), pair_space.target_counts)
    )
    return float(np.log(HOLDOUT_FRACTION * max(edge_count, 1) / max(candidate_count - edge_count, 1)))
