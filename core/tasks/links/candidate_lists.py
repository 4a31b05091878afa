"""Per-node candidate lists, and ranking metrics against the held-out edges."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.graph.links.pair_space import match_codes
from core.tasks.metrics import Scores

TOP_K = 10
# Element k is the DCG of hits at ranks 1 to k.
CUMULATIVE_DISCOUNTS = np.append(0, np.cumsum(1 / np.log2(np.arange(TOP_K) + 2)))


def is_pair_in(pairs: np.ndarray, reference_pairs: np.ndarray) -> np.ndarray:
    """Return whether each ordered pair of `pairs` occurs in `reference_pairs`. Both have shape (pairs, 2)."""
    pair_codes, reference_codes = (
        array[:, 0].astype(np.int64) << 32 | array[:, 1] for array in (pairs, reference_pairs)
    )
    return match_codes(pair_codes, reference_codes)


@dataclass(frozen=True)
class CandidateLists:
    """The candidates of some source nodes, and the held-out edges that should rank first among them."""

    pairs: np.ndarray  # (source, candidate), sorted by source
    positive_pairs: np.ndarray  # held-out edges of the same sources, whether or not they are candidates
    population_size: int = 0  # number of nodes from which the sources were sampled

    @cached_property
    def _sources_and_counts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.positive_pairs[:, 0], return_counts=True)

    @property
    def sources(self) -> np.ndarray:
        return self._sources_and_counts[0]

    @cached_property
    def _table_indices(self) -> tuple[np.ndarray, np.ndarray]:
        """The (row, column) of each pair in a table with one row per source."""
        pair_sources = self.pairs[:, 0]
        return np.searchsorted(self.sources, pair_sources), np.arange(len(pair_sources)) - np.searchsorted(
            pair_sources, pair_sources
        )

    @cached_property
    def _positive_indices(self) -> np.ndarray:
        return np.flatnonzero(is_pair_in(self.pairs, self.positive_pairs))

    def compute_metrics(self, scores: np.ndarray) -> Scores:
        """Compute NDCG@10, recall@10 and MRR from one score per pair, averaged over the sources.

        Tied candidates share their ranks. A positive pair that is not a candidate counts as a miss.
        """
        (rows, columns), positive_counts = self._table_indices, self._sources_and_counts[1]
        table = np.full((len(positive_counts), columns.max(initial=0) + 1), np.nan)
        table[rows, columns] = scores
        source_indices, positive_scores = rows[self._positive_indices], scores[self._positive_indices, None]
        list_scores = table[source_indices]
        higher_counts = (list_scores > positive_scores).sum(1)
        tie_counts = (list_scores == positive_scores).sum(1).clip(1)
        first_rank, last_rank = np.minimum(higher_counts, TOP_K), np.minimum(higher_counts + tie_counts, TOP_K)
        gains = (
            (CUMULATIVE_DISCOUNTS[last_rank] - CUMULATIVE_DISCOUNTS[first_rank])
            / tie_counts
            / CUMULATIVE_DISCOUNTS[np.minimum(positive_counts[source_indices], TOP_K)]
        )
        return {
            "ndcg_at_10": float(gains.sum() / len(positive_counts)),
            "recall_at_10": float(
                ((last_rank - first_rank) / tie_counts / positive_counts[source_indices]).sum() / len(positive_counts)
            ),
            "mrr": _sum_reciprocal_ranks(source_indices, higher_counts, tie_counts) / len(positive_counts),
        }


def _sum_reciprocal_ranks(source_indices: np.ndarray, higher_counts: np.ndarray, tie_counts: np.ndarray) -> float:
    """Sum over sources the expected reciprocal rank of the first positive, with ties broken at random."""
    min_higher_counts = np.full(source_indices.max(initial=0) + 1, np.iinfo(np.int64).max)
    np.minimum.at(min_higher_counts, source_indices, higher_counts)
    top_positives = np.flatnonzero(higher_counts == min_higher_counts[source_indices])
    _, first_indices, hit_counts = np.unique(source_indices[top_positives], return_index=True, return_counts=True)
    higher_counts = higher_counts[top_positives[first_indices], None]
    tie_counts = tie_counts[top_positives[first_indices], None]
    tie_offsets = np.arange(tie_counts.max(initial=0))
    # Conditional on no earlier hit.
    hit_probabilities = np.minimum(hit_counts[:, None] / np.maximum(tie_counts - tie_offsets, 1), 1)
    no_hit_probabilities = np.cumprod(
        np.hstack([np.ones_like(hit_probabilities[:, :1]), 1 - hit_probabilities[:, :-1]]), axis=1
    )
    return float((no_hit_probabilities * hit_probabilities / (higher_counts + tie_offsets + 1)).sum())
