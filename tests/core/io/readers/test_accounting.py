"""Every section, variable and attribute of a graph file is used, or listed as unused with its reason."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from scipy import io, sparse

import core
from core.data.metadata import TEST, TRAIN, UNUSED, VALIDATION
from core.datasets.loader import load_source
from core.io.raw import ExtraInputs
from core.io.readers.registry import read_path
from core.io.schema_builder import SchemaBuilder

PAJEK_NETWORK = '*Network staff\n*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n*Arcs\n1 2\n2 3\n'
XML_EDGE = '<edge source="a" target="b"/>'
JSON_GRAPH = {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"source": "a", "target": "b"}]}
ADJACENCY = sparse.eye_array(6, k=1, format="csc")


def get_unused_note(data):
    return "".join(note for note in data.notes if note.startswith("Not used from"))


def make_gexf(edges, nodes='<node id="a"/><node id="b"/>'):
    return f'<gexf xmlns="http://gexf.net/1.3"><graph><nodes>{nodes}</nodes><edges>{edges}</edges></graph></gexf>'


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("g.paj", PAJEK_NETWORK + "*Permutation rank\n*Vertices 3\n3\n1\n2\n", "'*permutation rank' (not a value"),
        ("g.paj", PAJEK_NETWORK + "*Vector age\n*Vertices 2\n30\n40\n", "'*vector age' (2 values for 3 vertices)"),
        ("g.paj", PAJEK_NETWORK + "*Network clubs\n*Vertices 2\n", "'*network clubs' (only the first graph"),
        ("g.net", PAJEK_NETWORK + "*Events\nTI 1\n", "'*events' (not recognised)"),
        ("g.net", PAJEK_NETWORK + "1 3 2 c Red\n", "'edge parameters'"),
        ("g.gml", "graph [ year 1999 node [ id 1 ] ] graph [ ]", "'graph 2' (only the first graph is read); 'year'"),
        ("g.gexf", make_gexf(XML_EDGE, '<node id="a" start="3"/><node id="b" pid="a"/>'), "'node pid' (hierarchies"),
        ("g.gexf", make_gexf('<edge source="a" target="b" start="1" end="2"/>'), "'edge end' (only the start"),
        ("g.gexf", make_gexf('<edge source="a" target="b" cost="2"/>'), "'edge cost' (not recognised)"),
        ("g.graphml", f'<graphml><graph><data key="year">1</data>{XML_EDGE}</graph></graphml>', "'year' (describes"),
        ("g.graphml", '<graphml><graph><node id="a" team="x"/></graph></graphml>', "'node team' (not recognised)"),
        ("g.graphml", '<graphml><graph><node id="a"><data key="k"><b/></data></node></graph></graphml>', "'k' (nested"),
        ("g.json", json.dumps(JSON_GRAPH | {"groups": [1]}), "'groups' (neither nodes nor edges)"),
        ("g.json", json.dumps({"graphs": [JSON_GRAPH, JSON_GRAPH]}), "'graph 2' (only the first"),
        ("g.json", json.dumps({"nodes": [{"id": 1, "age": 1, "data": {"age": 2}}]}), "'age' (another attribute"),
    ],
)
def test_an_unused_part_is_listed_with_its_reason(write_file, name, content, expected):
    assert expected in get_unused_note(core.load(write_file(name, content)))


def test_unused_matlab_variables_are_listed(tmp_path):
    variables = {"coauthor": ADJACENCY.T, "dense": np.eye(6), "title": "club", "years": np.arange(4.0)}
    io.savemat(tmp_path / "g.mat", {"A": ADJACENCY, "age": np.arange(6.0) ** 2} | variables)
    data = core.load(tmp_path / "g.mat")
    assert (len(data.edges), list(data.table)) == (5, ["age"])
    assert [name for name in ("A", "age", *variables) if repr(name) in get_unused_note(data)] == list(variables)


@pytest.mark.parametrize("convert", [np.array, sparse.csc_array])
def test_several_matlab_labels_per_node_are_an_indicator_matrix(tmp_path, convert):
    indicators = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 1]] * 2)
    io.savemat(tmp_path / "g.mat", {"network": ADJACENCY, "group": convert(indicators)})
    np.testing.assert_array_equal(read_path(tmp_path / "g.mat", ExtraInputs(), SchemaBuilder()).labels, indicators)


def test_npz_arrays_are_used_or_listed(tmp_path):
    used = {"edge_weight": [2.0, 3, 4], "y": [0, 1, 0, 1], "idx_train": [0, 1], "idx_val": [3], "x": np.eye(4)}
    unused = {"years": [1, 2], "metadata": np.array({"a": 1})}
    np.savez(tmp_path / "g.npz", edge_index=[[0, 1, 2], [1, 2, 3]], **used, **unused)
    data = core.load(tmp_path / "g.npz")
    assert (data.edges.weights.tolist(), data.splits.tolist()) == ([2, 3, 4], [[TRAIN, TRAIN, UNUSED, VALIDATION]])
    assert [name for name in used | unused if repr(name) in get_unused_note(data)] == list(unused)


@pytest.mark.parametrize(
    ("attributes", "children", "expected_times"),
    [
        ('intervals="&lt;[2001.0, 2003.0]; [2007.0, Infinity]&gt;"', "", [2001, 2007]),
        ('timestamps="&lt;[2001.0, 2007.0]&gt;"', "", [2001, 2007]),
        ('startopen="2001"', "", [2001]),
        ("", '<spells><spell start="2001"/><spell start="2007"/></spells>', [2001, 2007]),
    ],
)
def test_gexf_start_times(write_file, attributes, children, expected_times):
    path = write_file("g.gexf", make_gexf(f'<edge source="a" target="b" {attributes}>{children}</edge>'))
    assert core.load(path).edges.times.tolist() == expected_times


def test_a_pajek_cluster_is_a_column(write_file, get_labels):
    data = core.load(write_file("g.paj", PAJEK_NETWORK + "*Cluster founders\n1\n3\n"), label="founders")
    assert (get_labels(data), get_unused_note(data)) == ({"a": "1", "b": "0", "c": "1"}, "")


@pytest.mark.parametrize("name", ["g.gml", "g.json"])
def test_nested_attributes_are_columns(tmp_path, name):
    graph, path = nx.path_graph(4), tmp_path / name
    nx.set_node_attributes(graph, {node: {"job": {"tenure": node + 0.5}} for node in graph}, "profile")
    nx.set_edge_attributes(graph, {edge: {"fee": edge[0] + 0.25} for edge in graph.edges}, "terms")
    nx.write_gml(graph, path) if name == "g.gml" else path.write_text(json.dumps(nx.node_link_data(graph)))
    data = core.load(path)
    assert data.table["profile.job.tenure"].tolist() == [0.5, 1.5, 2.5, 3.5]
    assert data.edges.columns["terms.fee"].tolist() == [0.25, 1.25, 2.25]


@pytest.mark.parametrize(
    ("make_attributes", "settings", "expected_features"),
    [
        (lambda rng: dict(zip("rgb", rng.normal(17, 2, 3).tolist(), strict=True)), {}, "rgb"),
        (lambda rng: {name: int(rng.integers(256)) for name in "rgb"}, {}, "rgb"),
        (lambda rng: {name: int(rng.integers(256)) for name in "xyrgb"}, {}, ""),
        (lambda rng: {name: int(rng.integers(256)) for name in "xyrgb"}, {"keep": ["r"]}, "r"),
        (lambda rng: {"x": rng.random(), "y": rng.random(), "color": f"#ff00{rng.integers(10, 12)}"}, {}, ""),
    ],
)
def test_colours_are_features_unless_a_drawing_tool_added_them(make_attributes, settings, expected_features):
    graph, rng = nx.cycle_graph(30), np.random.default_rng(0)
    for node in graph:
        graph.nodes[node].update(make_attributes(rng), team="ab"[node % 2])
    data = core.load(graph, label="team", **settings)
    assert "".join([] if data.table is None else data.table) == expected_features
    assert ("(for drawing)" in get_unused_note(data)) == (expected_features != "rgb")


def test_a_stored_schema_reloads_the_data_that_it_described(tmp_path):
    """A schema without the record of a part dates from before that part was read, so the part stays unread."""
    np.savez(tmp_path / "g.npz", edges=[[0, 1], [1, 2], [2, 0]], labels=[0, 1, 0], train_idx=[0, 1], test_idx=[2])
    data = core.load(tmp_path / "g.npz")
    source, schema = data.provenance.source, data.reading
    assert load_source(source, previous_schema=schema).splits.tolist() == [[TRAIN, TRAIN, TEST]]
    decisions = {name: decision for name, decision in schema.decisions.items() if name != "read_split_indices"}
    assert load_source(source, previous_schema=replace(schema, decisions=decisions)).splits is None
