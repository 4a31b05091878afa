import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import core
from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.graph.links.pair_space import PairSpace
from core.tasks.links import edge_splits
from core.tasks.links.holdout import EdgeHoldout
from tests.support.link_graphs import load_likes_graph, load_messages_graph, make_messages_frame

SPLIT_FRACTIONS = 0.85, 0.05, 0.1


def split_edges(data):
    return edge_splits.split_randomly(data.edges, PairSpace.from_dataset(data), SPLIT_FRACTIONS, 0)


@pytest.mark.parametrize(
    "graph",
    [nx.path_graph(4), nx.gnp_random_graph(20, 0.7, 0), nx.gnm_random_graph(300, 1000, 0), nx.gn_graph(200, seed=0)],
)
def test_splits_are_disjoint_and_correctly_labelled(graph):
    split = split_edges(core.load(graph))
    assert len(set(map(tuple if graph.is_directed() else frozenset, split.pairs.tolist()))) == len(split.pairs)
    assert [graph.has_edge(*pair) for pair in split.pairs.tolist()] == split.labels.astype(bool).tolist()
    assert (split.pairs[:, 0] != split.pairs[:, 1]).all()
    for label in (0, 1):
        assert set(split.split_assignment[split.labels == label]) == {0, 1, 2}
    if len(graph) == 300:
        assert np.bincount(split.split_assignment).tolist() == [1700, 100, 200]


def test_a_nearly_complete_graph_is_evaluated_on_a_sample_of_its_edges():
    adjacency = np.ones((400, 400), np.float32) - np.eye(400, dtype=np.float32)
    adjacency[:10, 10:20] = adjacency[10:20, :10] = 0
    assert (
        split_edges(core.load(sparse.csr_array(adjacency))).split_assignment != UNUSED
    ).sum() == edge_splits.MIN_HOLDOUT_EDGE_COUNT + 100


def test_bipartite_pairs_go_from_the_first_side_to_the_second():
    data = load_likes_graph()
    assert (data.sides[split_edges(data).pairs] == [0, 1]).all()


def test_bipartiteness_is_inferred_unless_too_sparse_or_disabled():
    dense = nx.Graph(list(nx.bipartite.gnmk_random_graph(30, 40, 200, seed=0).edges))
    with_odd_cycle = nx.compose(dense, nx.cycle_graph(3))
    is_bipartite = [
        PairSpace.from_dataset(core.load(graph)).is_bipartite
        for graph in (dense, with_odd_cycle, nx.random_labeled_tree(99), nx.cycle_graph(8))
    ]
    assert is_bipartite == [True, False, False, False]
    assert not PairSpace.from_dataset(core.load(dense, two_mode=False)).is_bipartite


def test_components_with_unknown_side_assignment_are_not_mixed():
    rng = np.random.default_rng(0)
    edges = [(f"u{user}", f"i{item}") for user, item in rng.integers(30, size=(200, 2))]
    edges += [(f"u{user}", f"i{user + step}") for user in range(100, 160, 3) for step in (0, 1)]
    shuffled = pd.DataFrame([rng.permutation(edge) for edge in edges], columns=["source", "target"])
    table = core.train(shuffled, task="links", epochs=2).recommend()
    assert len(table) > 500 and (table["source"].str[0] != table["target"].str[0]).all()


def test_a_temporal_split_assigns_a_pair_by_its_first_occurrence():
    data = load_messages_graph()
    split = edge_splits.split_by_time(data.edges, PairSpace.from_dataset(data), SPLIT_FRACTIONS, 0)
    frame = pd.DataFrame({"source": data.edges.sources, "target": data.edges.targets, "time": data.edges.times})
    first_times = frame.groupby(["source", "target"])["time"].min()
    times = [
        first_times[list(map(tuple, split.pairs[(split.split_assignment == split_index) & (split.labels == 1)]))]
        for split_index in (TRAIN, VALIDATION, TEST)
    ]
    assert times[0].max() < split.start_times[VALIDATION] <= times[1].min()
    assert times[1].max() < split.start_times[TEST] <= times[2].min()
    assert len(times[2]) == pytest.approx(0.1 * len(first_times), rel=0.1)


def test_edges_with_equal_timestamps_stay_in_one_split():
    data = core.load(make_messages_frame().assign(time=lambda frame: 2000 + np.arange(len(frame)) // 500), time="time")
    split = edge_splits.split_by_time(data.edges, PairSpace.from_dataset(data), SPLIT_FRACTIONS, 0)
    assert split.start_times == {TEST: data.edges.times.max(), VALIDATION: data.edges.times.max() - 1}


@pytest.mark.parametrize(
    ("split", "expected_split", "expected_text"),
    [
        (None, "time 85/5/10", "by time"),
        ("80/20", "time 80/20", "by time"),
        ("random", "random 85/5/10", "at random"),
        ("Random 0.7,0.1,0.2", "random 70/10/20", "at random"),
    ],
)
def test_timed_edges_are_split_by_time_by_default(split, expected_split, expected_text):
    result = core.train(make_messages_frame(600), task="links", model="popularity", split=split, record=True)
    assert result.settings.split == expected_split and expected_text in result.run_directory.build_report()["split"]


def test_with_two_snapshots_the_second_is_test_and_part_of_the_first_is_validation():
    data = core.load(make_messages_frame().assign(time=lambda frame: 2000 + np.arange(len(frame)) // 2000), time="time")
    result = core.train(data, task="links", epochs=2)
    held_out = EdgeHoldout.from_dataset(data, result.settings, 0)
    assert held_out.split.start_times == {TEST: data.edges.times.max()} and "validation" in result.metrics
    assert (
        held_out.training_graph.edges.times.max()
        == held_out.get_observed_graph(TEST).edges.times.max()
        == data.edges.times.min()
    )
    assert not held_out.training_graph.out[tuple(held_out.split.held_out_edges[VALIDATION].T)].any()


def test_unusable_timestamps_are_ignored_or_rejected():
    frame = make_messages_frame(600).assign(time=2020)
    assert core.train(frame, time="time", task="links", model="popularity").settings.split == "85/5/10"
    with pytest.raises(core.InputError, match="too few different times"):
        core.train(frame, time="time", task="links", split="time")
    with pytest.raises(core.InputError, match="needs edges with times"):
        core.train("karate", task="links", split="time")
    with pytest.raises(core.InputError, match="Name it with split_time"):
        core.train("karate", split="time")


def test_a_directed_graph_with_every_edge_mirrored_does_not_reveal_held_out_edges():
    data = core.load(nx.gnm_random_graph(300, 1500, 0).to_directed())
    assert data.edges.directed
    assert core.train(data, task="links", epochs=5).metrics["test"]["auc"] < 0.65
