"""Settings outrank declarations, declarations outrank evidence, and a few irregular cells change nothing."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import core
from core.data.schema import Decision, Schema
from core.datasets.loader import load_source
from core.inference.label_alignment import merge_training_labels

MEMBERS = [f"m{index:02d}" for index in range(30)]
EDGES = pd.DataFrame(
    [(member, MEMBERS[(index + offset) % 30]) for index, member in enumerate(MEMBERS) for offset in (1, 7)],
    columns=["source", "target"],
)


@pytest.mark.parametrize("setting", ["sheet", "node_sheet"])
def test_a_sheet_setting_is_refused_without_a_workbook(write_file, setting):
    gml_path = write_file("graph.gml", list(nx.generate_gml(nx.path_graph(5))))
    for data in (EDGES, nx.path_graph(5), gml_path, write_file("edges.csv", EDGES), "karate"):
        with pytest.raises(core.InputError, match=f"{setting} does not apply"):
            core.load(data, **{setting: "Edges"})


def test_a_mirrored_list_is_directed_only_if_declared(write_file):
    graph = nx.cycle_graph(9).to_directed()
    assert core.load(graph).edges.directed
    assert core.load(write_file("graph.graphml", list(nx.generate_graphml(graph)))).edges.directed
    assert not core.load(graph, directed=False).edges.directed
    assert not core.load(nx.to_pandas_edgelist(graph)).edges.directed
    assert not core.load(write_file("graph.net", "*Vertices 3\n*Matrix\n0 1 1\n1 0 0\n1 0 0\n")).edges.directed


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_citation_graph", [False, True])
def test_an_acyclic_list_from_an_undirected_traversal_is_undirected(seed, is_citation_graph):
    """Both lists give each node's remaining edges in turn. Only the citations point at the older nodes, the hubs."""
    rng, graph = np.random.default_rng(seed), nx.barabasi_albert_graph(100, 3, seed)
    ranks = -np.arange(100) if is_citation_graph else rng.permutation(100)
    names = [f"p{number}" for number in rng.permutation(100)]
    pairs = [sorted(pair, key=ranks.__getitem__) for pair in graph.edges(rng.permutation(100).tolist())]
    frame = pd.DataFrame([(names[source], names[target]) for source, target in pairs], columns=["source", "target"])
    assert core.load(frame).edges.directed == is_citation_graph
    assert core.load(frame.sample(frac=1, random_state=seed)).edges.directed


@pytest.mark.parametrize("counter_name", ["ID", "position"])
def test_node_rows_that_differ_only_in_their_number_are_repeats(counter_name):
    nodes = pd.DataFrame({"Vertex": [*MEMBERS, "m04"], "hours": [*np.arange(30) / 2, 2.0]})
    counter = {counter_name: range(3, 34)}
    data = core.load(EDGES, nodes=nodes.iloc[[*range(15), 30, *range(15, 30)]].reset_index(drop=True).assign(**counter))
    assert (len(data), list(data.table)) == (30, ["hours"])
    assert "1 repeated row" in " ".join(data.notes)
    with pytest.raises(core.InputError, match="same id, 'm04'"):
        core.load(EDGES, nodes=nodes.assign(hours=np.arange(31) / 2, **counter))


@pytest.mark.parametrize("first_item", [1, 100_000], ids=["shared ids", "disjoint ids"])
@pytest.mark.parametrize("has_times", [True, False])
def test_a_ratings_file_is_read_without_a_question(write_file, first_item, has_times):
    rng = np.random.default_rng(0)
    users, items = np.divmod(rng.choice(60 * 60, 600, replace=False), 60)
    columns = [users + 1, items + first_item, rng.integers(1, 6, 600), rng.integers(1.3e9, 1.4e9, 600)]
    rows = np.column_stack(columns[: 3 + has_times])
    data = core.load(write_file("ratings.dat", ["::".join(map(str, row)) for row in rows]))
    assert (np.bincount(data.sides).tolist(), data.edges.weights.tolist()) == ([60, 60], columns[2].tolist())
    assert (data.edges.times is not None) == has_times


def test_a_few_bad_regression_targets_are_unlabelled():
    prices = [*map(str, np.arange(29) / 4), "about 7"]
    data = core.load(pd.DataFrame({"id": MEMBERS, "price": prices, "area": np.arange(30) % 7}), label="price")
    assert (data.target.is_numeric, data.target.is_labelled.tolist()) == (True, [True] * 29 + [False])
    assert "'about 7'" in " ".join(data.notes)


@pytest.mark.parametrize("variant", ["Zoë\u00a0Ng", "Zoe\u0308 Ng"], ids=["no-break space", "NFD"])
@pytest.mark.parametrize(("name", "template"), [("g.sif", "{}\tpp\t{}"), ("g.csv", "{},{}")])
def test_unicode_variants_of_an_id_are_one_node(write_file, variant, name, template):
    pairs = [("Zoë Ng", "m01"), ("m01", "m02"), ("m02", variant)]
    nodes = pd.DataFrame({"id": [variant, "m01", "m02"], "hours": [1.5, 2.5, 4.0]})
    path = write_file(name, [template.format(*pair) for pair in pairs])
    data = core.load(path, nodes=nodes)
    assert sorted(data.ids) == ["Zoë Ng", "m01", "m02"]
    assert len(load_source(core.load(path).provenance.source, None, Schema({"directed": Decision(True)}))) == 4


def test_a_no_break_space_does_not_separate_sif_cells(write_file):
    assert list(core.load(write_file("g.sif", ["Zoë\u00a0Ng pp ann", "ann pp bob"])).ids) == [
        "Zoë\u00a0Ng",
        "ann",
        "bob",
    ]


def test_label_columns_name_the_classes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(30, 2)), columns=["jazz", "pop"], index=MEMBERS)
    for data in (
        core.load(EDGES, label=frame),
        core.load(EDGES, nodes=frame.assign(hours=rng.random(30)), label=["jazz", "pop"]),
    ):
        assert (data.classes, data.target.values.tolist()) == (("jazz", "pop"), frame.to_numpy().tolist())
    assert core.load(EDGES, label=frame.assign(pop=1 - frame["jazz"])).classes == ("jazz", "pop")


def test_training_labels_follow_ids_in_another_spelling():
    frame = pd.DataFrame({"id": range(1000, 1030), "hours": np.arange(30) / 2, "team": ["amber", "teal"] * 15})
    training_data = core.load(frame, label="team")
    new_frame = frame.assign(id=frame["id"].map("{:,}".format)).drop(columns="team")
    data, training_indices = merge_training_labels(core.load(new_frame, like=training_data.reading), training_data)
    assert (training_indices.tolist(), data.target.values.tolist()) == (list(range(30)), [0, 1] * 15)


def test_a_curly_apostrophe_is_the_same_id_and_another_dash_is_reported():
    data = core.load([("O'Neil", "Ng-Li"), ("Ng\u2013Li", "O\u2019Neil")])
    assert list(data.ids) == ["O'Neil", "Ng-Li", "Ng\u2013Li"]
    assert "kept as different nodes" in " ".join(data.notes)


def test_a_column_of_edge_ids_with_gaps_is_not_the_weight(write_file):
    frame = EDGES.assign(edge_id=100_000 + 7 * np.random.default_rng(0).permutation(60))
    assert core.load(write_file("edges.txt", frame.to_csv(index=False, header=False))).edges.weights is None


def test_one_bad_feature_triple_is_skipped_and_counted():
    triples = pd.DataFrame({"id": np.repeat(MEMBERS, 2), "feature": ["p", "q"] * 30, "value": ["?", *range(1, 60)]})
    data = core.load(EDGES, features=triples)
    assert data.features.sum() == sum(range(60))
    assert "Skipped 1 such row" in " ".join(data.notes)
