"""pandas objects with a MultiIndex."""

import networkx as nx
import pandas as pd
import pytest

import core

STATIONS = [f"st{index:02d}" for index in range(30)]
PAIRS = sorted((STATIONS[index], STATIONS[(index + offset) % 30]) for index in range(30) for offset in (1, 4))
TRIPS = pd.DataFrame(PAIRS * 2, columns=["source", "target"]).assign(weight=1.0)
NODES = pd.DataFrame({"zone": ["inner", "middle", "outer"] * 10, "id": STATIONS, "usage": ["busy", "quiet"] * 15})
USAGE = dict(zip(NODES["id"], NODES["usage"], strict=True))


@pytest.mark.parametrize(
    "aggregate", [lambda groups: groups.sum(), lambda groups: groups.size(), lambda groups: groups["weight"].sum()]
)
def test_grouped_edges_have_their_endpoints_in_the_index(get_edge_pairs, aggregate):
    data = core.load(aggregate(TRIPS.groupby(["source", "target"])))
    assert (get_edge_pairs(data), set(data.edges.weights)) == (PAIRS, {2.0})


def test_column_levels_are_joined():
    data = core.load(TRIPS.groupby(["source", "target"]).agg({"weight": ["sum", "max"]}), weight="weight sum")
    assert set(data.edges.weights) == {2.0}


@pytest.mark.parametrize("drop", [True, False])
def test_a_node_table_joins_on_its_id_level(get_labels, get_column_roles, drop):
    data = core.load(TRIPS, nodes=NODES.set_index(["zone", "id"], drop=drop), label="usage")
    assert (get_labels(data), get_column_roles(data)["zone"]) == (USAGE, "category")


def test_labels_join_on_their_unique_level(get_labels):
    assert get_labels(core.load(TRIPS, label=NODES.set_index(["zone", "id"])["usage"])) == USAGE


def test_index_tuples_match_tuple_node_ids(get_labels):
    graph = nx.grid_2d_graph(2, 2)
    nodes = pd.DataFrame({"team": list("abab")}, pd.MultiIndex.from_tuples(graph))
    assert get_labels(core.load(graph, nodes=nodes, label="team")) == dict(zip(map(str, graph), "abab", strict=True))
