"""Link heuristics and ranking metrics, checked against their definitions."""

from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score

import core
from core.config.resolution import resolve_settings
from core.data.metadata import TEST, VALIDATION
from core.graph import pairs as measure
from core.graph.links import ease, walks
from core.graph.links.observed_graph import ObservedGraph
from core.graph.links.pair_space import PairSpace
from core.graph.links.top_k import select_top_k
from core.tasks.links.candidate_lists import CandidateLists
from core.tasks.links.holdout import EdgeHoldout
from core.tasks.links.scorer import compute_hits_at_k
from tests.support.link_graphs import load_likes_graph


def build_observed_graph(graph):
    data = core.load(graph)
    return ObservedGraph(data.edges, PairSpace.from_dataset(data))


def test_heuristics_match_networkx(monkeypatch):
    monkeypatch.setattr(measure, "BLOCK_SIZE", 100)
    monkeypatch.setattr(measure, "MAX_MERGE_DEGREE_RATIO", 1)
    graph = nx.gnm_random_graph(40, 120, seed=1)
    pairs = list(nx.non_edges(graph))
    oracles = nx.jaccard_coefficient, nx.adamic_adar_index, nx.resource_allocation_index
    expected = [[len(nx.common_neighbors(graph, *pair)) for pair in pairs]]
    expected += [[score for *_, score in oracle(graph, pairs)] for oracle in oracles]
    np.testing.assert_allclose(
        build_observed_graph(graph).neighborhood_overlap.score_pairs(np.array(pairs)).T, expected, atol=1e-6
    )


def test_pairwise_dot_products():
    (left, right) = measure.sample_gaussian_matrix(40, 5).split(20)
    pairs = np.random.default_rng(0).integers(20, size=(50, 2))
    expected = (left[pairs[:, 0]] * right[pairs[:, 1]]).sum(1)
    np.testing.assert_allclose(measure.compute_pair_dot_products(left, right, pairs), expected, atol=1e-5)


def test_top_k_of_each_row():
    rng = np.random.default_rng(0)
    dense, counts = rng.integers(5, size=(60, 30)) * (rng.random((60, 1)) < 0.8), rng.integers(30, size=60)
    actual = select_top_k(sparse.csr_array(dense.astype(float)), counts).toarray()
    for row, selected, count in zip(dense, actual, counts, strict=True):
        assert sorted(selected[selected > 0], reverse=True) == sorted(row[row > 0], reverse=True)[:count]
    assert ((actual == dense) | (actual == 0)).all()


def test_ease_is_a_ridge_regression_of_each_column_on_the_others(monkeypatch):
    monkeypatch.setattr(ease, "MAX_UNCACHED_ROW_LENGTH", 8)
    monkeypatch.setattr(ease, "MAX_SPARSE_ROW_LENGTH", 9)
    observed_graph = build_observed_graph(nx.gnp_random_graph(30, 0.3, seed=0, directed=True))
    adjacency = observed_graph.out.toarray().astype(float)
    scaled = adjacency / np.sqrt(ease.BASE_PENALTY + adjacency.sum(axis=0))
    for target in (0, 7):
        other_columns = np.delete(scaled, target, axis=1)
        expected = Ridge(fit_intercept=False).fit(other_columns, adjacency[:, target]).predict(other_columns)
        actual = ease.EaseWeights(observed_graph).score_pairs(np.column_stack([np.arange(30), np.full(30, target)]))
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_walks_are_products_of_matrices(monkeypatch):
    monkeypatch.setattr(measure, "BLOCK_SIZE", 500)
    observed_graph = build_observed_graph(nx.gnm_random_graph(40, 120, seed=0))
    adjacency, degree = observed_graph.both.toarray(), observed_graph.degree.clip(1)
    peers = (adjacency * degree[:, None] ** -0.7) @ (adjacency * degree[:, None] ** -0.5 * degree**-0.4)
    np.fill_diagonal(peers, 0)
    pairs = np.random.default_rng(0).integers(40, size=(300, 2))
    forward_walk, backward_walk = walks.build_three_step_walks(observed_graph, "plain")
    np.testing.assert_allclose(forward_walk.score_pairs(pairs), (adjacency @ peers)[tuple(pairs.T)], atol=1e-5)
    np.testing.assert_allclose(backward_walk.score_pairs(pairs), forward_walk.score_pairs(pairs[:, ::-1]), atol=1e-5)


def test_a_hub_costs_no_more_than_its_edges():
    def compute_walk_cost(neighbor_count):
        observed_graph = build_observed_graph(
            nx.compose(nx.star_graph(neighbor_count), nx.gnm_random_graph(neighbor_count, 2 * neighbor_count, seed=0))
        )
        all_walks = (
            walks.build_two_step_walk(observed_graph, "both", "both"),
            *walks.build_three_step_walks(observed_graph, "plain"),
        )
        return sum(walk.row_costs.sum() for walk in all_walks)

    assert compute_walk_cost(12_000) < 2.2 * compute_walk_cost(6000) < 6000**2 / 2


def test_ranking_metrics_are_means_over_every_order_of_the_ties(monkeypatch):
    scores, is_positive = np.array([*range(20, 12, -1), 5, 5, 5, 5, 5, 1.0]), np.isin(np.arange(14), [9, 11, 13])
    pairs = np.column_stack([np.zeros(14, int), np.arange(14)])
    ranks = np.array([[8 + order.index(9), 8 + order.index(11)] for order in permutations(range(8, 13))]) + 1
    actual = CandidateLists(pairs, pairs[is_positive]).compute_metrics(scores)
    assert actual["ndcg_at_10"] == pytest.approx(ndcg_score([is_positive], [scores], k=10))
    assert actual["recall_at_10"] == pytest.approx((ranks <= 10).sum(axis=1).mean() / 3)
    assert actual["mrr"] == pytest.approx((1 / ranks.min(axis=1)).mean())
    # One more query node, with no candidates.
    halved = CandidateLists(pairs, np.vstack([pairs[is_positive], [[1, 0]]])).compute_metrics(scores)
    assert halved == pytest.approx({name: value / 2 for name, value in actual.items()})


def test_hits_count_the_edges_above_the_hundredth_non_edge():
    y_true, scores = np.repeat([0, 1], [150, 4]), np.append(np.arange(150.0), [49, 50, 51, 500])
    assert compute_hits_at_k(y_true, scores) == {"hits_at_100": 0.5} and not compute_hits_at_k(y_true[60:], scores[60:])


@pytest.mark.parametrize("data", [core.load(nx.powerlaw_cluster_graph(400, 4, 0.6, seed=0)), load_likes_graph()])
def test_the_baselines_rank_all_of_a_nodes_candidates(data):
    settings = {"task": "links", "model": "walks"}
    held_out = EdgeHoldout.from_dataset(data, resolve_settings(settings, data.summary), 0)
    result = core.train(data, **settings)
    adjacency = held_out.training_graph.both.toarray()
    transition = adjacency / adjacency.sum(axis=1, keepdims=True).clip(1)
    hidden = {split_index: np.zeros_like(adjacency) for split_index in held_out.split_indices}
    for split_index, (sources, targets) in (
        (split_index, pairs.T) for split_index, pairs in held_out.split.held_out_edges.items()
    ):
        hidden[split_index][sources, targets] = hidden[split_index][targets, sources] = 1
    is_candidate = adjacency + hidden[VALIDATION] + np.eye(len(data)) == 0
    is_query_node = hidden[TEST].any(1)
    allocation = adjacency @ transition
    if data.sides is not None:
        is_candidate = is_candidate & (data.sides == 1)
        is_query_node = is_query_node & (data.sides == 0)
        allocation = allocation @ transition
    for name, scores in {"popularity": adjacency.sum(axis=0), "resource allocation": allocation.round(5)}.items():
        expected = ndcg_score(hidden[TEST][is_query_node], np.where(is_candidate, scores, -1)[is_query_node], k=10)
        assert result.baselines[name]["test"]["ndcg_at_10"] == pytest.approx(expected, abs=0.003)
    assert result.per_seed[0].sizes["test"] == is_query_node.sum()


@pytest.mark.parametrize("pair_count", [0, 1, 100])
def test_dots_of_repeated_pairs_between_matrices_of_different_heights(pair_count):
    left, right = measure.sample_gaussian_matrix(5, 4).split(3)
    pairs = np.random.default_rng(0).integers([3, 2], size=(pair_count, 2))
    np.testing.assert_allclose(
        measure.compute_pair_dot_products(left, right, pairs), (left @ right.T).numpy()[*pairs.T], atol=1e-5
    )
