"""The input edges, and the matrices and aggregates derived from them."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from core.data.edge_aggregates import EdgeAggregate, compute_aggregates
from core.datasets.loader import load
from core.features.encoders import FeatureEncoder


@pytest.fixture(scope="module")
def data():
    data = load("payments", size=200)
    types = pd.Categorical(np.random.default_rng(0).choice(["card", "wire"], len(data.edges)))
    return replace(data, edges=replace(data.edges, types=types))


def to_edge_frame(edges):
    columns = {"source": edges.sources, "target": edges.targets, "time": edges.times, "type": edges.types}
    return pd.DataFrame(columns | edges.columns)


def test_the_matrices_agree_with_networkx(data):
    graph = nx.DiGraph(
        (source, target)
        for source, target in zip(data.edges.sources, data.edges.targets, strict=True)
        if source != target
    )
    graph.add_nodes_from(range(200))
    np.testing.assert_array_equal(data.directed_adjacency.toarray(), nx.to_numpy_array(graph, range(200)))
    np.testing.assert_array_equal(data.adjacency.toarray(), nx.to_numpy_array(graph.to_undirected(), range(200)))
    karate = load("karate")
    assert karate.directed_adjacency is karate.adjacency


@pytest.mark.parametrize(
    ("name", "origin", "endpoint", "oracle"),
    [
        ("edges received", "edges", "target", lambda node_edges: len(node_edges)),
        ("total amount sent", "amount", "source", lambda node_edges: node_edges["amount"].sum()),
        ("mean amount received", "amount", "target", lambda node_edges: node_edges["amount"].mean()),
        ("spread of amount sent", "amount", "source", lambda node_edges: node_edges["amount"].std(ddof=0)),
        (
            "largest amount sent (type=wire)",
            "amount",
            "source",
            lambda node_edges: node_edges["amount"][node_edges.type == "wire"].max(),
        ),
        ("edges sent (type=card)", "type", "source", lambda node_edges: (node_edges["type"] == "card").sum()),
        ("last time received", "time", "target", lambda node_edges: pd.to_datetime(node_edges["time"].max(), unit="s")),
    ],
)
def test_edge_aggregates_match_a_loop_over_the_nodes(data, name, origin, endpoint, oracle):
    encoder, frame = FeatureEncoder.fit(data, np.arange(100)), to_edge_frame(data.edges)
    output_index = encoder.feature_names.index(name)
    expected = pd.Series([oracle(frame[frame[endpoint] == node]) for node in range(40)])
    pd.testing.assert_series_equal(encoder.get_raw_values(data, output_index)[:40], expected, check_dtype=False)
    assert encoder.source_columns[output_index] == origin and len(encoder.feature_names) == data.summary.features


def test_an_undirected_edge_counts_once_however_it_is_stored(data):
    once = replace(data.edges, directed=False).select_edges(data.edges.sources < data.edges.targets)
    twice = replace(
        once.select_edges(np.tile(np.arange(len(once)), 2)),
        sources=np.concatenate([once.sources, once.targets]),
        targets=np.concatenate([once.targets, once.sources]),
    )
    totals = [compute_aggregates([EdgeAggregate("all", "total", "amount")], edges, 200)[0] for edges in (once, twice)]
    np.testing.assert_allclose(*totals)
    assert totals[0].sum() == pytest.approx(2 * once.columns["amount"].sum())


def test_hidden_edges_affect_no_matrix_or_feature(data):
    is_observed = np.minimum(data.edges.sources, data.edges.targets) % 3 > 0
    amounts = np.where(is_observed, data.edges.columns["amount"], 1e6)
    altered = replace(data, edges=replace(data.edges, columns={"amount": amounts}))
    observed_data = data.select_edges(is_observed)
    assert (
        len(observed_data.edges) == is_observed.sum()
        and observed_data.adjacency[[0]].nnz == observed_data.directed_adjacency[[0]].nnz == 0
    )
    assert observed_data.fingerprint == altered.select_edges(is_observed).fingerprint != data.fingerprint
    by_matrix = [replace(dataset, adjacency=observed_data.adjacency) for dataset in (data, altered)]
    np.testing.assert_array_equal(
        *(FeatureEncoder.fit(dataset, np.arange(100)).transform(dataset) for dataset in by_matrix)
    )


def test_a_matrix_alone_gives_the_edges():
    data = replace(load("circles", size=10), adjacency=sparse.csr_array(np.float32(2 * (1 - np.eye(10)))))
    assert (len(data.edges), set(data.edges.weights), data.edges.directed) == (45, {2}, False)
    assert replace(data, adjacency=None).edges is None


@pytest.mark.parametrize(
    ("pairs", "directed"),
    [
        ([(1, 2), (2, 10), (1, 10)], False),
        ([(2, 1), (10, 2), (10, 1)], False),
        ([("c", "d"), ("a", "d"), ("a", "c")], False),
        ([("x", "b"), ("x", "a"), ("a", "b")], False),
        ([(1, 2), (2, 1), (3, 2), (2, 3)], False),
        ([(1, 2), (2, 3), (3, 1)], True),
        ([(1, 2), (2, 1), (2, 3)], True),
    ],
)
def test_direction_is_inferred_from_how_edges_are_listed(pairs, directed):
    assert load(pairs).edges.directed == directed


@pytest.mark.parametrize("seed", range(3))
def test_a_random_endpoint_order_is_undirected_and_an_acyclic_one_is_directed(seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(500)
    pairs = rng.permutation(names[np.array(nx.powerlaw_cluster_graph(500, 4, 0.6, seed=seed).edges)])
    assert load(pairs).edges.directed
    assert not load(rng.permuted(pairs, axis=1)).edges.directed

    ranks = np.argsort(names)[pairs]
    mostly_descending = np.where(
        (ranks[:, :1] > ranks[:, 1:]) ^ (rng.random((len(pairs), 1)) < 0.05), pairs, pairs[:, ::-1]
    )
    cyclic_group_edges = np.column_stack([first := rng.integers(150, size=3000), 3 * rng.integers(50, size=3000)])
    cyclic_group_edges[:, 1] += (first + 1) % 3
    assert load(mostly_descending).edges.directed and load(cyclic_group_edges).edges.directed
    assert load(pd.DataFrame(pairs, columns=["citing", "cited"])).edges.directed
