"""A seeded random graph, written in each format by the library that defines it, reads back equal."""

import json

import networkx as nx
import numpy as np
import pytest
from scipy import io, sparse

import core

SEEDS = range(8)
ID_TEMPLATES = ("n{}", "{}", "00{}", "Zoë & <{}>", "a, b; {}", "名{}", "[{}]", "#{}", "it's {}")


def make_graph(seed, is_multigraph_allowed):
    """Return a graph with random ids, direction, loops, isolated nodes and attributes; and perhaps parallel edges."""
    rng = np.random.default_rng(seed)
    is_multigraph = is_multigraph_allowed and seed % 4 >= 2
    graph = ((nx.Graph, nx.DiGraph), (nx.MultiGraph, nx.MultiDiGraph))[is_multigraph][seed % 2]()
    ids = [rng.choice(ID_TEMPLATES).format(number) for number in rng.permutation(rng.integers(12, 30))]
    for index, node in enumerate(ids):
        graph.add_node(node, team=("amber", "teal")[index % 2], score=rng.normal() * 10.0 ** rng.integers(-8, 8))
    for source, target in rng.integers(len(ids) - 2, size=(3 * len(ids), 2)):
        graph.add_edge(ids[source], ids[target], weight=float(rng.choice([2e-06, 0.5, 3])), amount=rng.normal())
    return graph


def list_edges(edges, directed):
    return sorted((*(edge[:2] if directed else sorted(edge[:2])), *edge[2:]) for edge in edges)


def make_json_writer(convert):
    return lambda graph, path: path.write_text(json.dumps(convert(graph)))


WRITERS = {
    "g.gml": nx.write_gml,
    "g.graphml": nx.write_graphml,
    "g.gexf": nx.write_gexf,
    "g.net": nx.write_pajek,
    "node_link.json": make_json_writer(nx.node_link_data),
    "adjacency.json": make_json_writer(nx.adjacency_data),
    "g.cyjs": make_json_writer(nx.cytoscape_data),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.filterwarnings("ignore:(Edge|Node) attribute")
def test_networkx_formats(tmp_path, get_labels, name, seed):
    graph, has_attributes = make_graph(seed, name != "adjacency.json"), name != "g.net"
    WRITERS[name](graph, tmp_path / name)
    data = core.load(tmp_path / name, label="team" if has_attributes else None)
    edges, directed = data.edges, graph.is_directed()
    assert (list(data.ids), edges.directed) == (list(graph), directed)
    columns = {"weight": edges.weights} | ({"amount": edges.columns["amount"]} if has_attributes else {})
    actual = list_edges(zip(data.ids[edges.sources], data.ids[edges.targets], *columns.values(), strict=True), directed)
    expected = [(*pair, *map(attributes.get, columns)) for *pair, attributes in graph.edges(data=True)]
    if name == "adjacency.json":  # lists an undirected edge at both endpoints
        actual = sorted(set(actual))
    assert actual == list_edges(expected, directed)
    if has_attributes:
        assert get_labels(data) == dict(graph.nodes(data="team"))
        assert data.table["score"].tolist() == [score for _, score in graph.nodes(data="score")]
        assert not [note for note in data.notes if note.startswith("Not used")]


def make_npz_writer(sparse_format):
    return lambda path, matrix: sparse.save_npz(path, matrix.asformat(sparse_format))


MATRIX_WRITERS = {
    "sparse.mtx": io.mmwrite,
    "dense.mtx": lambda path, matrix: io.mmwrite(path, matrix.toarray()),
    "sparse.mat": lambda path, matrix: io.savemat(path, {"network": matrix}, do_compression=True),
    "dense.mat": lambda path, matrix: io.savemat(path, {"Problem": {"A": matrix.toarray()}}),
    **{f"{name}.npz": make_npz_writer(name) for name in ("csr", "csc", "coo", "bsr", "dia")},
}


@pytest.mark.parametrize("seed", SEEDS[:4])
@pytest.mark.parametrize("name", MATRIX_WRITERS)
def test_scipy_formats(tmp_path, name, seed):
    graph = make_graph(seed, is_multigraph_allowed=False)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    matrix = nx.to_scipy_sparse_array(graph)
    MATRIX_WRITERS[name](tmp_path / name, matrix)
    data = core.load(tmp_path / name, directed=True if graph.is_directed() and not name.endswith(".mtx") else None)
    assert data.edges.directed == graph.is_directed()
    np.testing.assert_allclose(data.directed_adjacency.toarray(), matrix.toarray(), rtol=1e-6)
