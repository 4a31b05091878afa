"""Popularity and resource allocation baselines, on the model's evaluation data.

Each ranks all eligible targets of a node, not only its generated candidates.
"""

import numpy as np
import torch
from scipy import sparse

from core.graph.links.candidates import select_leading_pairs
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.walks import scale_by_degree
from core.graph.pairs import BLOCK_SIZE, HEURISTICS, iter_blocks
from core.graph.sparse import SparseMatrix
from core.tasks.links.candidate_lists import CandidateLists
from core.tasks.links.holdout import EdgeHoldout
from core.tasks.links.scorer import compute_pair_metrics
from core.tasks.metrics import Scores

POPULARITY, RESOURCE_ALLOCATION, LOW_DEGREE = "popularity", "resource allocation", "few edges"
CANDIDATE_COUNT = 100
MIN_BLOCK_SOURCE_COUNT = 32
MAX_MULTIPLICATION_COUNT = 10_000_000_000
MIN_LOW_DEGREE_AUC = 0.55  # above this, the baseline that ranks low-degree nodes first is reported


class ResourceAllocation:
    """The resource allocation index: each neighbour of the source divides one unit among its own neighbours.

    See Zhou et al. 2009. A bipartite graph needs one more step (Zhou et al. 2007). The result is exact, and
    each step costs one pass over the edges per source, regardless of hubs.
    """

    def __init__(self, graph: ObservedGraph, permutation: np.ndarray) -> None:
        """`permutation` is the row order of `propagate_resources`, so that node order does not break ties."""
        self.graph, self.permutation, self.inverse_permutation = graph, permutation, np.argsort(permutation)
        self.adjacency = graph.both[:, permutation]
        self.transition = SparseMatrix.from_scipy(
            scale_by_degree(self.adjacency[permutation], column_exponent=-1.0), torch.device("cpu")
        )
        self.block_size = max(BLOCK_SIZE, MIN_BLOCK_SOURCE_COUNT * graph.node_count)

    def propagate_resources(self, sources: np.ndarray) -> torch.Tensor:
        """Return the scores of all nodes for `sources`, with shape (nodes, sources)."""
        resources = self.transition @ torch.from_numpy(self.adjacency[sources].T.toarray(order="C"))
        return self.transition @ resources if self.graph.pair_space.is_bipartite else resources

    def find_top_pairs(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return up to CANDIDATE_COUNT eligible pairs for each of `sources`, and their scores."""
        graph, k = self.graph, min(CANDIDATE_COUNT, self.graph.node_count)
        node_kinds = graph.candidate_space.node_types[self.permutation]
        excluded = graph.excluded_pairs[sources][:, self.permutation]
        scores, top_indices = np.empty((len(sources), k), np.float32), np.empty((len(sources), k), np.int64)
        for block in iter_blocks(np.full(len(sources), graph.node_count), self.block_size):
            block_scores = self.propagate_resources(sources[block]).T.contiguous().numpy()
            block_scores[excluded[block].nonzero()] = -1
            if node_kinds.any():
                block_scores[node_kinds != graph.pair_space.target_types[sources[block], None]] = -1
            scores[block], top_indices[block] = (
                tensor.numpy() for tensor in torch.from_numpy(block_scores).topk(k, sorted=False)
            )
        pairs = np.column_stack([sources.repeat(k), self.permutation[top_indices.ravel()]])
        is_eligible = graph.is_eligible(pairs)
        return pairs[is_eligible], scores.ravel()[is_eligible].round(6)

    def score_pairs(self, pairs: np.ndarray) -> np.ndarray | None:
        """Score `pairs`. Returns None for a bipartite graph that exceeds MAX_MULTIPLICATION_COUNT."""
        graph = self.graph
        if not graph.pair_space.is_bipartite:
            return graph.neighborhood_overlap.score_pairs(pairs)[:, HEURISTICS.index("resource-allocation")]
        sources, source_indices = np.unique(pairs[:, 0], return_inverse=True)
        if len(sources) * (graph.both.nnz + 4 * graph.node_count) > MAX_MULTIPLICATION_COUNT:
            return None
        pair_indices = sparse.csr_array(
            (np.arange(len(pairs)), (source_indices, self.inverse_permutation[pairs[:, 1]]))
        )
        scores = np.zeros(len(pairs))
        for block in iter_blocks(np.full(len(sources), graph.node_count), self.block_size):
            block_indices = pair_indices[block].tocoo()
            scores[block_indices.data] = self.propagate_resources(sources[block]).numpy()[
                block_indices.col, block_indices.row
            ]
        return scores


def evaluate_baselines(
    holdout: EdgeHoldout, split_index: int, graph: ObservedGraph, candidate_lists: CandidateLists, rows: np.ndarray
) -> dict[str, Scores]:
    """Return each baseline's metrics on the sources of `candidate_lists` and on these `rows` of the edge split.

    Holding out an edge lowers the degrees of its endpoints. In a tree that alone gives a high AUC, so the
    LOW_DEGREE baseline is added when it beats the others.
    """
    pairs, y_true = holdout.split.pairs[rows], holdout.split.labels[rows]
    permutation = np.random.default_rng(0).permutation(graph.node_count)

    def evaluate_scores(candidates: np.ndarray, scores: np.ndarray, pair_scores: np.ndarray | None) -> Scores:
        is_evaluated = ~holdout.mask_ignored_pairs(split_index, candidates)
        ranking_metrics = CandidateLists(candidates[is_evaluated], candidate_lists.positive_pairs).compute_metrics(
            scores[is_evaluated].astype(np.float64)
        )
        return ranking_metrics | ({} if pair_scores is None else compute_pair_metrics(y_true, pair_scores))

    def evaluate_degree_baseline(sign: int) -> Scores:
        node_scores = sign * graph.in_degree
        candidates = select_leading_pairs(
            graph,
            candidate_lists.sources,
            graph.candidate_space.sort_nodes(node_scores + permutation / graph.node_count),
            CANDIDATE_COUNT,
        )
        degree_products = (np.diff(graph.out.indptr)[pairs[:, 0]] + 1.0) * (graph.in_degree[pairs[:, 1]] + 1.0)
        return evaluate_scores(candidates, node_scores[candidates[:, 1]], sign * degree_products)

    allocation = ResourceAllocation(graph, permutation)
    baseline_scores = {
        POPULARITY: evaluate_degree_baseline(1),
        RESOURCE_ALLOCATION: evaluate_scores(
            *allocation.find_top_pairs(candidate_lists.sources), allocation.score_pairs(pairs)
        ),
    }
    min_auc = max(MIN_LOW_DEGREE_AUC, baseline_scores[RESOURCE_ALLOCATION].get("auc", 0))
    return baseline_scores | (
        {LOW_DEGREE: evaluate_degree_baseline(-1)} if 1 - baseline_scores[POPULARITY].get("auc", 1) > min_auc else {}
    )
