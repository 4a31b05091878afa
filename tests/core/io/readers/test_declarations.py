"""What a graph file declares (direction, layout, ids and endpoints) takes precedence over any inference."""

import json

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import core

# Acyclic and in sorted order: without a declaration, these would be inferred to be undirected.
INDEX_PAIRS = [(source, source + offset) for source in range(20) for offset in (1, 3)]
MEMBERS = [f"m{index:02d}" for index in range(23)]
PAIRS = [(MEMBERS[source], MEMBERS[target]) for source, target in INDEX_PAIRS]
EDGES = [{"source": source, "target": target} for source, target in PAIRS]
KEYED_NODES, NODES_BY_ID = [{"key": member} for member in MEMBERS], {member: {} for member in MEMBERS}
TEAMS = {member: ("amber", "teal")[index % 2] for index, member in enumerate(MEMBERS)}


@pytest.fixture
def load_json(write_file):
    return lambda document, **settings: core.load(write_file("graph.json", json.dumps(document)), **settings)


@pytest.mark.parametrize("directed", [True, False])
def test_netzschleuder_direction(tmp_path, write_file, directed):
    pairs = INDEX_PAIRS if directed else [*INDEX_PAIRS, (22, 0), (3, 0)]
    write_file("export/edges.csv", ["# source, target", *(f"{source},{target}" for source, target in pairs)])
    write_file("export/gprops.csv", ["# prop_name, value\r", "name,example\r", f"directed,{float(directed)}\r"])
    assert core.load(tmp_path / "export").edges.directed == directed
    assert core.load(tmp_path / "export", directed=not directed).edges.directed != directed


@pytest.mark.parametrize(
    ("document", "directed"),
    [
        ({"graph": {"directed": True, "nodes": NODES_BY_ID, "edges": EDGES}}, True),
        ({"graph": {"directed": False, "nodes": NODES_BY_ID, "edges": EDGES}}, False),
        ({"graphs": [{"nodes": NODES_BY_ID, "edges": EDGES}]}, True),
        ({"graph": {"nodes": NODES_BY_ID, "edges": [edge | {"directed": False} for edge in EDGES]}}, False),
        ({"options": {"type": "directed"}, "nodes": KEYED_NODES, "edges": EDGES}, True),
        ({"options": {"type": "undirected"}, "nodes": KEYED_NODES, "edges": EDGES}, False),
        ({"options": {"type": "mixed"}, "nodes": KEYED_NODES, "edges": EDGES}, True),
        ({"nodes": KEYED_NODES, "edges": [edge | {"undirected": True} for edge in EDGES]}, False),
    ],
)
def test_json_direction(load_json, get_edge_pairs, document, directed):
    data = load_json(document)
    assert (get_edge_pairs(data), data.edges.directed) == (PAIRS, directed)
    assert data.reading.decisions["directed"].reason == "the data says so"


def test_an_undirected_edge_of_a_mixed_json_graph_goes_both_ways(load_json, get_edge_pairs):
    edges = [EDGES[0] | {"undirected": True}, *EDGES[1:]]
    data = load_json({"options": {"type": "mixed"}, "nodes": KEYED_NODES, "edges": edges})
    assert get_edge_pairs(data) == sorted([*PAIRS, PAIRS[0][::-1]])


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_general_matrix_market_file_is_directed_unless_symmetric(write_file, is_mirrored):
    pairs = INDEX_PAIRS + [pair[::-1] for pair in INDEX_PAIRS] * is_mirrored
    entries = [f"{source + 1} {target + 1}" for source, target in pairs]
    lines = ["%%MatrixMarket matrix coordinate pattern general", f"23 23 {len(entries)}", *entries]
    assert core.load(write_file("graph.mtx", lines)).edges.directed != is_mirrored


@pytest.mark.parametrize("sparse_format", ["csr", "csc", "coo", "bsr", "dia"])
def test_npz_features_keep_their_orientation(tmp_path, sparse_format):
    features = np.arange(69.0).reshape(23, 3) % 4
    sparse.save_npz(tmp_path / "features.npz", sparse.coo_array(features).asformat(sparse_format))
    data = core.load(nx.path_graph(23), features=tmp_path / "features.npz")
    np.testing.assert_array_equal(data.features.toarray(), features)


@pytest.mark.parametrize("value", ["survey", {"wave": 2}, {"id": 1, "source": "a", "target": "b"}])
def test_a_json_attribute_named_data_replaces_nothing(load_json, get_edge_pairs, get_labels, value):
    graph = nx.DiGraph(PAIRS)
    nx.set_node_attributes(graph, TEAMS, "team")
    nx.set_node_attributes(graph, dict.fromkeys(graph, value), "data")
    nx.set_edge_attributes(graph, dict.fromkeys(graph.edges, value), "data")
    data = load_json(nx.node_link_data(graph), label="team")
    assert (get_edge_pairs(data), get_labels(data)) == (PAIRS, TEAMS)


@pytest.mark.parametrize("container", ["attributes", "properties", "metadata", "data"])
def test_nested_json_attributes_do_not_replace_ids_or_endpoints(load_json, get_edge_pairs, container):
    nodes = [{"id": member, container: {"id": 9000 + index}} for index, member in enumerate(MEMBERS)]
    edges = [edge | {container: {"source": ("census", "poll")[index % 2]}} for index, edge in enumerate(EDGES)]
    data = load_json({"nodes": nodes, "links": edges})
    assert (list(data.ids), get_edge_pairs(data)) == (MEMBERS, PAIRS)
    assert list(data.edges.columns["source"]) == ["census", "poll"] * 20


@pytest.mark.parametrize(("convert", "name"), [(nx.adjacency_data, "source"), (nx.cytoscape_data, "id")])
def test_reserved_names_in_networkx_json(load_json, get_edge_pairs, convert, name):
    graph = nx.DiGraph(PAIRS)
    nx.set_node_attributes(graph, {node: f"x{node}" for node in graph}, name)
    nx.set_edge_attributes(graph, "census", name)
    data = load_json(convert(graph))
    assert (sorted(data.ids), get_edge_pairs(data)) == (MEMBERS, PAIRS)


def test_json_links_may_refer_to_names(load_json, get_edge_pairs):
    nodes = [{"id": 100 + index, "name": member} for index, member in enumerate(MEMBERS)]
    data = load_json({"nodes": nodes, "links": EDGES})
    assert (list(data.ids), get_edge_pairs(data)) == (MEMBERS, PAIRS)


def test_a_json_node_without_its_id_is_refused(load_json):
    with pytest.raises(core.InputError, match="A node has no id"):
        load_json({"nodes": [{}, *({"id": member} for member in MEMBERS)], "links": EDGES})


@pytest.mark.parametrize(("prefix", "line_ending"), [("\ufeff", "\r\n"), ("\n", "\n"), ("", "\r")])
def test_the_matrix_market_size_line_is_never_an_edge(write_file, get_edge_pairs, prefix, line_ending):
    lines = ["%%MatrixMarket matrix coordinate real general", "3 3 2", "1 2 0.5", "2 3 1.5"]
    data = core.load(write_file("graph.mtx", prefix + line_ending.join(lines)))
    assert get_edge_pairs(data) == [("1", "2"), ("2", "3")]


def test_a_second_gml_source_is_an_attribute(write_file, get_edge_pairs):
    edges = 'edge [ source 1 target 2 source "census" ] edge [ source 2 target 3 source "poll" ]'
    data = core.load(write_file("graph.gml", f"graph [ node [ id 1 id 7 ] node [ id 2 ] node [ id 3 ] {edges} ]"))
    assert (list(data.ids), get_edge_pairs(data)) == (["1", "2", "3"], [("1", "2"), ("2", "3")])


def test_gml_is_utf_8_unless_encoding_is_set(write_file):
    path = write_file("graph.gml", 'graph [ node [ id 0 label "Zoë" ] node [ id 1 label "Bo" ] ]'.encode("latin-1"))
    with pytest.raises(core.InputError, match="--encoding"):
        core.load(path)
    assert list(core.load(path, encoding="latin-1").ids) == ["Zoë", "Bo"]
