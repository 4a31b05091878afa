import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr

from core.graph.layout import compute_force_layout, extract_neighborhood


def compute_layout(graph):
    graph = nx.convert_node_labels_to_integers(graph)
    return graph, compute_force_layout(len(graph), np.array(graph.edges, int).reshape(-1, 2))


@pytest.mark.parametrize("graph", [nx.karate_club_graph(), nx.grid_2d_graph(12, 12), nx.path_graph(60)])
def test_layout_distances_correlate_with_graph_distances(graph):
    graph, points = compute_layout(graph)
    hops = nx.floyd_warshall_numpy(graph, weight=None)[np.triu_indices(len(graph), 1)]
    assert spearmanr(pdist(points), hops).statistic > 0.8


def test_a_ring_is_not_twisted():
    _, points = compute_layout(nx.cycle_graph(80))
    angle_steps = np.diff(np.unwrap(np.arctan2(*points.T)))
    assert abs(np.sign(angle_steps).sum()) >= 75


def test_communities_lie_apart():
    _, points = compute_layout(nx.planted_partition_graph(4, 100, 0.1, 0.004, seed=0))
    centers = points.reshape(4, 100, 2).mean(axis=1)
    nearest = np.linalg.norm(points[:, None] - centers, axis=2).argmin(axis=1)
    assert np.mean(nearest == np.repeat(range(4), 100)) > 0.95


@pytest.mark.parametrize(
    "graph",
    [
        nx.empty_graph(1),
        nx.empty_graph(9),
        nx.path_graph(2),
        nx.star_graph(30),
        nx.complete_graph(6),
        nx.disjoint_union(nx.complete_graph(3), nx.complete_graph(3)),
    ],
)
def test_any_graph_gets_distinct_deterministic_positions_in_the_square(graph):
    points = compute_layout(graph)[1]
    assert np.abs(points).max() <= 1
    assert (pdist(points) > 0.005).all()
    assert np.array_equal(points, compute_layout(graph)[1])


def test_a_neighbourhood_is_the_ego_graph_nearest_first():
    graph = nx.karate_club_graph()
    rows, edges = extract_neighborhood(34, np.array(graph.edges), 16, max_node_count=99, max_hop_count=2)
    assert set(map(frozenset, rows[edges].tolist())) == set(map(frozenset, nx.ego_graph(graph, 16, 2).edges))
    assert extract_neighborhood(34, np.array(graph.edges), 16, max_node_count=3)[0].tolist() == [16, 5, 6]
