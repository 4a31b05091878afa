"""Graph formats, written by other libraries and read back."""

import json

import networkx as nx
import numpy as np
import pytest
from scipy import io, sparse

from core.datasets.loader import load
from core.errors import InputError


@pytest.fixture(params=[nx.Graph, nx.DiGraph])
def graph(request):
    rng = np.random.default_rng(0)
    graph = request.param(nx.gnm_random_graph(12, 30, seed=0, directed=request.param is nx.DiGraph))
    for *_, attributes in graph.edges(data=True):
        attributes.update(weight=float(rng.choice([2e-06, 0.5, 3])), amount=float(rng.normal()))
    nx.set_node_attributes(graph, {node: "ab"[node % 2] for node in graph}, "class")
    return nx.relabel_nodes(graph, {node: f"n{node * 7 % 12}" for node in graph})


def make_json_writer(convert):
    return lambda graph, path: path.write_text(json.dumps(convert(graph)))


def to_networkx(data, template):
    converted, edges = type(template)(), data.edges
    converted.add_nodes_from(data.ids)
    weights = np.ones(len(edges)) if edges.weights is None else edges.weights
    converted.add_weighted_edges_from(zip(data.ids[edges.sources], data.ids[edges.targets], weights, strict=True))
    return converted


@pytest.mark.parametrize(
    ("name", "write_graph", "stored_attributes"),
    [
        ("g.gml", nx.write_gml, "weight amount class"),
        ("g.graphml", nx.write_graphml, "weight amount class"),
        ("g.xml", nx.write_graphml, "weight amount class"),
        ("g.gexf", nx.write_gexf, "weight amount class"),
        ("g.json", make_json_writer(lambda graph: nx.node_link_data(graph, edges="links")), "weight amount class"),
        ("g.json", make_json_writer(nx.adjacency_data), "weight amount class"),
        ("g.cyjs", make_json_writer(nx.cytoscape_data), "weight amount class"),
        ("g.txt", nx.write_edgelist, "weight amount"),
        ("g.net", nx.write_pajek, "weight"),
        ("g.csv", lambda graph, path: nx.to_pandas_adjacency(graph).to_csv(path), "weight"),
        ("g.adjlist", nx.write_adjlist, ""),
        ("g.txt", nx.write_adjlist, ""),
    ],
)
@pytest.mark.filterwarnings("ignore:Edge attribute")
def test_networkx_formats_round_trip(tmp_path, graph, name, write_graph, stored_attributes, get_labels):
    write_graph(graph, tmp_path / name)
    data = load(tmp_path / name)
    weight = "weight" if "weight" in stored_attributes else None
    actual, expected = (
        nx.to_numpy_array(candidate, list(graph), weight=weight) for candidate in (to_networkx(data, graph), graph)
    )
    np.testing.assert_array_equal(actual, expected)
    assert (len(data), data.edges.directed) == (12, graph.is_directed())
    if "amount" in stored_attributes:
        endpoints = zip(data.ids[data.edges.sources], data.ids[data.edges.targets], strict=True)
        assert data.edges.columns["amount"].tolist() == [graph.edges[pair]["amount"] for pair in endpoints]
    if "class" in stored_attributes:
        assert get_labels(data) == dict(graph.nodes(data="class"))


def test_matrix_market_and_matlab(tmp_path, graph):
    matrix, features = nx.to_scipy_sparse_array(graph), np.arange(36.0).reshape(12, 3)
    io.mmwrite(tmp_path / "g.mtx", matrix)
    io.savemat(tmp_path / "g.mat", {"Network": matrix, "Attributes": features, "Label": np.arange(12)[:, None] % 3})
    for name in ("g.mtx", "g.mat"):
        data = load(tmp_path / name)
        np.testing.assert_allclose(data.directed_adjacency.toarray(), matrix.toarray())
    assert data.target.values.tolist() == [0, 1, 2] * 4 and data.features.tolist() == features.tolist()
    io.mmwrite(tmp_path / "g.mtx", sparse.coo_array([[1, 0, 1], [0, 1, 0]]))
    data = load(tmp_path / "g.mtx")
    assert (list(data.ids), data.sides.tolist()) == (list("12123"), [0, 0, 1, 1, 1])


@pytest.mark.parametrize("ending", [" ", " kg", "\0\n"])
def test_the_last_line_of_a_matrix_may_end_in_anything(write_file, ending):
    assert (
        load(write_file("g.mtx", f"%%MatrixMarket matrix coordinate real general\n2 2 1\n2 1 15{ending}")).edges.weights
        == 15
    )


def test_a_bipartite_pajek_project_with_edge_lists_and_a_partition(write_file, get_edges, get_labels):
    network = '*Network clubs\n*Vertices 4 2\n1 "Ann Lee"\n2 "Bo"\n3 "chess"\n4 "judo"\n*Edgeslist\n1 3 4\n2 4\n'
    data = load(write_file("g.paj", network + "*Partition class.clu\n*Vertices 4\n1\n2\n1\n2\n"))
    assert list(get_edges(data)) == [("Ann Lee", "chess"), ("Ann Lee", "judo"), ("Bo", "judo")]
    assert (data.sides.tolist(), get_labels(data)["Bo"]) == ([0, 0, 1, 1], "2")


def test_the_konect_header_sets_column_roles(write_file):
    edges = load(
        write_file("out.votes", "% asym signed\n% 3 3 3\n1 2 -1 1100000000\n2 3 0 1100000005\n1 3 1 1100000009\n")
    ).edges
    assert (edges.directed, edges.weights, edges.columns["rating"].tolist()) == (True, None, [-1, 0, 1])
    assert edges.times[2] - edges.times[0] == 9


def test_d3s_links_may_be_positions(write_file, get_edges):
    document = {"nodes": [{"name": "ann"}, {"name": "bob"}], "links": [{"source": 1, "target": 0, "value": 3}]}
    assert get_edges(load(write_file("g.json", json.dumps(document)))) == {("ann", "bob"): 3}


def test_a_node_table_joins_on_names_rather_than_sequential_ids(write_file, get_labels):
    nodes = "".join(f'node [ id {index} name "{name}" ]' for index, name in enumerate("201"))
    path = write_file("g.gml", f'Creator "igraph" graph [ {nodes} edge [ source 0 target 1 ] ]')
    table = write_file("n.csv", "id,class\n0,x\n1,y\n2,y\n")
    assert get_labels(load(path, nodes=table)) == {"0": "y", "1": "x", "2": "y"}
    assert get_labels(load(path, nodes=table, node_key="id")) == get_labels(load(path, nodes=table, node_key="name"))


@pytest.mark.parametrize(
    ("name", "content", "format_name"),
    [
        ("g.txt", "digraph G {\n a -> b\n}", "DOT"),
        ("g.txt", "DL n=4\nformat = fullmatrix\n", "UCINET"),
        ("g.bin", b"\x80\x04\x95 and so on", "pickle"),
        ("g.mat", b"MATLAB 7.3 MAT-file", "MATLAB 7.3"),
        ("g.xls", b"\xd0\xcf\x11\xe0", "Excel 97"),
    ],
)
def test_an_unsupported_format_is_named(write_file, name, content, format_name):
    with pytest.raises(InputError, match=f"not read: .*{format_name}"):
        load(write_file(name, content))


@pytest.mark.parametrize("command", ["make.py", "./make.py --fast", "/home/me/make.py a b c", "-c"])
def test_the_networkx_adjacency_list_header_is_not_a_node(tmp_path, monkeypatch, command):
    monkeypatch.setattr("sys.argv", command.split())
    nx.write_adjlist(nx.path_graph(9), tmp_path / "g.adjlist")
    assert sorted(load(tmp_path / "g.adjlist").ids) == list("012345678")
