"""Small inputs that reproduce quirks of real files which are easy to misread."""

import io
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from core.data.metadata import TEST, TRAIN, VALIDATION
from core.datasets.loader import load
from core.errors import InputError
from core.inspection.dataset_report import build_dataset_report

CASES_DIRECTORY = Path(__file__).parents[2] / "fixtures" / "cases"
NODE_TABLE_SETTINGS = {"nodes": "n.csv"}


def load_case(path, **settings):
    files = {
        name: (CASES_DIRECTORY / path).with_name(settings.pop(name))
        for name in ("nodes", "features")
        if name in settings
    }
    return load(CASES_DIRECTORY / path, **files, **settings)


@pytest.mark.parametrize(
    ("path", "settings", "node_count", "edge_count", "class_count"),
    [
        ("adjlist/g.adjlist", {}, 6, 7, 0),
        ("count-line/e.txt", {}, 5, 6, 0),
        ("cp1252/e.csv", {"encoding": "cp1252"}, 3, 3, 0),
        ("edge-id-first/e.csv", NODE_TABLE_SETTINGS, 6, 6, 2),
        ("edge-index-rows/e.csv", NODE_TABLE_SETTINGS, 6, 6, 2),
        ("first-row-spaces/e.txt", {}, 5, 5, 0),
        ("float-ids/e.csv", {}, 4, 4, 0),
        ("gexf-13-www-namespace/g.gexf", {}, 4, 3, 2),
        ("gexf-dynamic-label/g.gexf", {"label": "class"}, 4, 3, 2),
        ("gexf-mixed-directions/g.gexf", {}, 3, 2, 0),
        ("gml-latin1/g.gml", {"encoding": "latin-1"}, 2, 1, 0),
        ("graphml-nested/g.graphml", {}, 5, 3, 2),
        ("graphml-undeclared-key/g.graphml", {}, 2, 1, 0),
        ("hash-comment-nospace/e.txt", {}, 5, 5, 0),
        ("konect-bipartite/out.clubs", {}, 7, 7, 0),
        ("link-label-column/e.csv", {"weight": "label"}, 4, 3, 0),
        ("matrix-csv/m.csv", {}, 5, 4, 0),
        ("mtx-size-line/g.mtx", {}, 6, 4, 0),
        ("neo4j-role-between/r.csv", NODE_TABLE_SETTINGS | {"label": "team"}, 6, 6, 2),
        ("node-link-json/g.json", {}, 3, 2, 2),
        ("orange-tab/t.tab", {"label": "kind"}, 12, None, 2),
        ("pajek/g.net", {}, 4, 4, 0),
        ("sif/g.sif", NODE_TABLE_SETTINGS, 6, 7, 2),
        ("sif/g.sif", {}, 6, 7, 0),
        ("spaces-quoted-commas/e.txt", {}, 4, 4, 0),
        ("two-mode-csv/likes.csv", {}, 7, 7, 0),
        ("utf16/e.txt", {"encoding": "utf-16"}, 3, 3, 0),
    ],
)
def test_counts(path, settings, node_count, edge_count, class_count):
    summary = load_case(path, **settings).summary
    assert (summary.nodes, summary.edges, summary.classes) == (node_count, edge_count, class_count)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("cp1252/e.csv", "--encoding"),
        ("utf16/e.txt", "--encoding"),
        ("gdf/g.gdf", "GDF"),
        ("link-label-column/e.csv", "--weight label.*--edge-type label"),
    ],
)
def test_unreadable_files_are_rejected(path, message):
    with pytest.raises(InputError, match=message):
        load_case(path)


def test_endpoint_columns_are_found_in_any_position():
    payments = load_case("edge-id-first/e.csv", **NODE_TABLE_SETTINGS)
    timed = load_case("time-first/e.tsv", **NODE_TABLE_SETTINGS)
    assert (payments.reading.get_value("ends"), payments.edges.directed, build_dataset_report(payments).components) == (
        ["payer", "payee"],
        True,
        2,
    )
    assert (timed.reading.get_value("ends"), timed.edges.weights, timed.edges.times[0]) == (
        ["column 2", "column 3"],
        None,
        1000,
    )


def test_weights_and_times():
    assert load_case("neo4j-weight/r.csv").edges.weights.tolist() == [0.5, 2, 4]
    edges = load_case("timestamp-as-weight/e.txt").edges
    assert (edges.weights, edges.times[1], edges.dated) == (None, 1500000200, True)


def test_gml_numbers_and_ids(get_labels):
    data = load_case("gml-exponent/g.gml")
    assert (data.edges.weights.tolist(), data.summary.features) == ([2e-05, 0.5, 0.25], 1)
    assert data.table["rank"].tolist() == [1e-05, 0.25, 3e-04, 0.5]
    np.testing.assert_array_equal(load_case("gml-nan/g.gml").table["age"], [np.nan, np.nan, 3.5, np.nan, np.nan, 2.5])
    assert list(load_case("gml-latin1/g.gml", encoding="latin-1").ids) == ["René", "Zoë"]
    joined = load_case("gml-join-by-number/g.gml", **NODE_TABLE_SETTINGS)
    assert build_dataset_report(joined).homophily == 1 and get_labels(joined)["3"] == "x"


def test_several_values_in_a_cell_or_a_row_for_each_value():
    assert load_case("gexf-list/g.gexf").table.to_numpy().tolist() == [[1, 2], [0.5, 2.5], [3, 1], [2, 0]]
    assert load_case("vector-cells/e.csv", nodes="n.tsv").table.iloc[1].tolist() == [0, 0, 1, 0, 1, 0]
    indexed = load_case("index-cells/e.csv", nodes="n.tsv")
    assert [indexed.feature_names[index] for index in indexed.features[[0]].indices] == ["feature=12", "feature=305"]
    triples = load_case("feature-triples/e.csv", **NODE_TABLE_SETTINGS, features="f.csv")
    assert triples.features.shape == (8, 5) and triples.features.toarray()[1].tolist() == [0, 1, 0, 0, 0.5]


@pytest.mark.parametrize("path", ["konect-bipartite/out.clubs", "two-mode-csv/likes.csv"])
def test_bipartite_sides_have_separate_ids(path):
    data = load_case(path)
    assert (list(data.ids), data.sides.tolist()) == (list("1231234"), [0, 0, 0, 1, 1, 1, 1])
    assert data.adjacency.toarray()[:3, 3:].tolist() == [[1, 1, 0, 0], [1, 0, 1, 0], [0, 1, 1, 1]]


def test_unknown_is_not_a_class_and_a_second_graph_is_noted():
    data = load_case("unknown-label/e.csv", **NODE_TABLE_SETTINGS)
    assert (data.classes, data.summary.labelled) == (("1", "2"), 4)
    assert "'graph 2'" in load_case("graphml-two-graphs/g.graphml").notes[0]


def test_a_frame_whose_index_is_numbers_and_columns_text():
    data = load(pd.read_csv(io.StringIO(",0,1,2\n0,0,1,0\n1,1,0,1\n2,0,1,0\n"), index_col=0))
    assert (len(data), data.summary.edges) == (3, 2)


def test_a_series_of_labels_is_matched_by_index(get_labels):
    graph, labels = nx.Graph([(3, 0), (0, 5), (5, 3), (1, 4), (4, 2), (2, 1)]), pd.Series(list("xyyxyx"))
    assert get_labels(load(graph, label=labels)) == {str(node): label for node, label in labels.items()}
    assert get_labels(load(nx.path_graph("abc"), label=pd.Series(list("xyy")))) == {"a": "x", "b": "y", "c": "y"}


def test_a_node_without_its_vector_has_missing_values():
    graph = nx.path_graph(6)
    nx.set_node_attributes(graph, {node: np.array([node, node * node, 1.5]) for node in range(5)}, "feature")
    data = load(graph)
    assert data.table.isna().sum().tolist() == [1, 1, 1] and (data.target.name, data.target.candidate_columns) == (
        None,
        (),
    )


def test_the_networkx_bipartite_attribute_sets_the_side():
    data = load(nx.bipartite.gnmk_random_graph(10, 15, 60, seed=1))
    assert (data.sides.tolist(), data.target.name, data.summary.features) == ([0] * 10 + [1] * 15, None, 0)


def test_pygs_other_attributes_are_columns():
    import torch
    from torch_geometric.data import Data, TemporalData

    masks = {
        f"{split_name}_mask": torch.arange(4) == index for index, split_name in enumerate(("train", "valid", "test"))
    }
    edge_index = torch.tensor([[0, 1, 2], [1, 2, 3]])
    weights = torch.tensor([1.0, 5, 2])
    ages = torch.tensor([3.0, 9, 4, 7])
    graph = Data(edge_index=edge_index, weight=weights, age=ages, y=torch.tensor([0, 1, 0, 1]), num_nodes=4, **masks)
    data = load(graph)
    assert (data.edges.weights.tolist(), data.table["age"].tolist()) == ([1, 5, 2], [3, 9, 4, 7])
    assert data.splits[0, :3].tolist() == [TRAIN, VALIDATION, TEST]
    graph.edge_attr, graph.edge_type = torch.tensor([[1.0, -1], [2, 0], [3, 1]]), torch.tensor([0, 1, 0])
    edges = load(graph).edges
    assert (edges.columns["edge_attr[1]"].tolist(), list(edges.types)) == ([-1, 0, 1], ["0", "1", "0"])
    edges = load(
        TemporalData(src=edge_index[0], dst=edge_index[1], t=torch.tensor([5, 6, 9]), msg=weights[:, None])
    ).edges
    assert (edges.directed, edges.times.tolist(), edges.columns["msg"].tolist()) == (True, [5, 6, 9], [1, 5, 2])


def test_a_printed_dictionary_is_rejected(write_file):
    with pytest.raises(InputError, match="printed Python dictionary"):
        load(write_file("w.txt", str({"nodes": [{"id": f"n{node}", "size": node} for node in range(250)]})))
