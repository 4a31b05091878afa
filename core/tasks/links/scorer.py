"""Link prediction metrics: ranking of each node's candidates, and edges against random non-edges."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from core.data.metadata import SPLIT_NAMES
from core.graph.links.observed_graph import ObservedGraph
from core.tasks.curves import compute_ranking_metrics
from core.tasks.links.candidate_lists import CandidateLists
from core.tasks.metrics import Metrics, Scores
from core.tasks.objectives.classification_scorer import ClassificationObjective, ClassificationScorer
from core.tasks.objectives.scorer import Scorer

LOGIT_DECIMALS = 4  # smaller differences between logits are rounding error
HITS_K = 100


def _compute_connectivity(graph: ObservedGraph) -> np.ndarray:
    """Score each node in [0, 1) by its in-degree, then by the degrees of nodes one and two hops away."""
    degree = graph.degree.clip(1)
    neighbor_score = graph.both @ (1 - 1 / degree) / degree
    connectivity = np.log1p(graph.in_degree + (neighbor_score + graph.both @ neighbor_score / degree / 2) / 2)
    return connectivity / (1 + connectivity)


def compute_tie_breaks(graph: ObservedGraph, pairs: np.ndarray) -> np.ndarray:
    """Return offsets that rank better-connected `pairs` first, too small to reorder distinct rounded logits."""
    return graph.get_cached(_compute_connectivity)[pairs].mean(axis=1) * 10.0**-LOGIT_DECIMALS


def apply_tie_breaks(logits: np.ndarray, tie_breaks: np.ndarray) -> np.ndarray:
    """Return the ranking scores: rounded `logits` plus `tie_breaks`."""
    return logits.astype(np.float64).round(LOGIT_DECIMALS) + tie_breaks


def compute_hits_at_k(y_true: np.ndarray, scores: np.ndarray) -> Scores:
    """Compute Hits@100 as in the Open Graph Benchmark: the fraction of edges above the 100th non-edge.

    Empty if there are fewer than 100 non-edges, or no edges.
    """
    negative_scores = scores[y_true == 0]
    if len(negative_scores) < HITS_K or not y_true.any():
        return {}
    return {"hits_at_100": float((scores[y_true == 1] > np.partition(negative_scores, -HITS_K)[-HITS_K]).mean())}


def compute_pair_metrics(y_true: np.ndarray, scores: np.ndarray) -> Scores:
    """Compute AUC, average precision and Hits@100 of `scores` against binary `y_true`."""
    return compute_ranking_metrics(y_true == 1, scores) | compute_hits_at_k(y_true, scores)


@dataclass(frozen=True)
class RankingSet:
    """The candidate lists of one held-out split, and the slice of the problem's rows that holds them."""

    candidate_lists: CandidateLists
    rows: slice
    tie_breaks: np.ndarray


class LinkScorer(Scorer):
    """Computes pair and ranking metrics. The size of a held-out split is its number of ranked sources."""

    def __init__(
        self,
        objective: ClassificationObjective,
        y_true: np.ndarray,
        split_assignment: np.ndarray,
        device: torch.device,
        ranking_sets: dict[int, RankingSet],
    ) -> None:
        self.pair_scorer = ClassificationScorer(objective, y_true, split_assignment, device)
        self.ranking_sets = {SPLIT_NAMES[split_index]: ranking_set for split_index, ranking_set in ranking_sets.items()}
        self.split_sizes = self.pair_scorer.split_sizes | {
            name: len(ranking_set.candidate_lists.sources) for name, ranking_set in self.ranking_sets.items()
        }

    def compute_statistics(self, outputs: Tensor) -> tuple[Tensor, ...]:
        return *self.pair_scorer.compute_statistics(outputs), outputs

    def compute_metrics(
        self, statistics: tuple[Tensor, ...], requested_metrics: set[str] | None
    ) -> tuple[Metrics, float]:
        metrics, output_magnitude = self.pair_scorer.compute_metrics(
            statistics[:2], None if requested_metrics is None else requested_metrics | {"auc"}
        )
        pair_logits, outputs = (tensor[:, 0].cpu().numpy() for tensor in statistics[1:])
        for name, ranking_set in self.ranking_sets.items():
            metrics.setdefault(name, {}).update(
                ranking_set.candidate_lists.compute_metrics(
                    apply_tie_breaks(outputs[ranking_set.rows], ranking_set.tie_breaks)
                )
            )
            if split_slice := self.pair_scorer.split_slices.get(name):
                metrics[name] |= compute_hits_at_k(self.pair_scorer.y_true[split_slice], pair_logits[split_slice])
        return metrics, output_magnitude
