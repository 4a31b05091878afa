"""Regression tests: delimited text and JSON graphs keep their rows, ids and declared direction."""

import json
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import core
from tests.support.reading_inputs import (
    MEMBERS,
    TEAMS,
    make_dag_pairs,
    make_edge_frame,
    make_node_frame,
    make_ring_pairs,
)


@pytest.fixture
def edge_file(write_file):
    return write_file("contacts.csv", make_edge_frame(MEMBERS))


def test_tsv_with_unbalanced_quotes_keeps_every_row(write_file, call_and_record):
    """A literal double quote in rows 6 and 15 of a TSV does not merge the rows between them: all 40 are read."""
    remarks = [f"regular order number {index} shipped" for index in range(40)]
    remarks[5], remarks[14] = ('"urgent order placed by phone', 'replacement screen of 27"')
    rows = [f"{member}\t{remark}\t{TEAMS[member]}" for member, remark in zip(MEMBERS, remarks, strict=True)]
    path = write_file("orders.tsv", ["id\tremark\tteam", *rows])
    outcome = call_and_record(core.load, path, label="team")
    assert list(outcome.value.ids) == MEMBERS


def test_long_cell_in_the_first_row_keeps_the_header(write_file):
    """With a cell of 153,000 characters in the first data row, the header is still detected: there are 40 rows."""
    essays = [f"short report on site {index} and its drainage" for index in range(40)]
    essays[0] = "long survey text " * 9000
    frame = pd.DataFrame({"site": MEMBERS, "area": np.arange(40) * 1.5, "essay": essays, "soil": ["clay", "sand"] * 20})
    assert list(core.load(write_file("reports.csv", frame)).ids) == MEMBERS


def test_long_quoted_cell_after_a_space_is_read(write_file, get_labels):
    """A quoted cell of 162,000 characters after ", " is below the line limit of 4 MB, so all 40 rows are read."""
    essays = [f"short report, on site {index} and its drainage" for index in range(40)]
    essays[20] = "long, survey text " * 9000
    rows = [f'{member}, {TEAMS[member]}, "{essay}"' for member, essay in zip(MEMBERS, essays, strict=True)]
    assert get_labels(core.load(write_file("reports.csv", ["id, team, essay", *rows]), label="team")) == TEAMS


def test_zipped_node_table_is_read(tmp_path, edge_file, get_labels):
    """A zip archive that contains one CSV file is accepted as `nodes`, as a gzip file is."""
    path = tmp_path / "members.csv.zip"
    make_node_frame().to_csv(path, index=False)
    assert zipfile.is_zipfile(path)
    assert get_labels(core.load(edge_file, nodes=path, label="team")) == TEAMS


def test_sql_null_marker_does_not_become_a_node(write_file, call_and_record):
    """The SQL null marker \\N in 15 target cells is a missing value and not a node of degree 15."""
    pairs = make_ring_pairs(MEMBERS) + [(member, "\\N") for member in MEMBERS[::2][:15]]
    path = write_file("contacts.csv", pd.DataFrame(pairs, columns=["source", "target"]))
    outcome = call_and_record(core.load, path)
    assert sorted(outcome.value.ids) == MEMBERS


def test_adjacency_list_with_mostly_sink_nodes_has_edges(write_file, get_edge_pairs):
    """With form="adjacency-list", lines are split at spaces even if most lines contain only one id."""
    path = write_file("imports.txt", ["app db http log", "http log tls", "db", "log", "tls", "cli app fmt", "fmt"])
    expected = ["app db", "app http", "app log", "cli app", "cli fmt", "http log", "http tls"]
    assert get_edge_pairs(core.load(path, form="adjacency-list")) == [tuple(pair.split()) for pair in expected]


def test_adjacency_list_with_colon_and_commas_is_parsed(write_file, call_and_record, get_edge_pairs):
    """With form="adjacency-list", the line `a: b, c` gives the edges a-b and a-c, and no node named `a: b`."""
    lines = [
        f"{member}: {MEMBERS[(index + 1) % 40]}, {MEMBERS[(index + 7) % 40]}" for index, member in enumerate(MEMBERS)
    ]
    path = write_file("neighbours.txt", lines)
    outcome = call_and_record(core.load, path, form="adjacency-list")
    assert get_edge_pairs(outcome.value) == sorted(make_ring_pairs(MEMBERS))


@pytest.mark.parametrize("value", ["survey", {"wave": 2}], ids=["string", "object"])
def test_json_attribute_named_data_keeps_ids_and_endpoints(write_file, get_edge_pairs, get_labels, value):
    """In NetworkX node-link JSON, a node attribute named `data` does not replace the node's id and other attributes."""
    graph = nx.DiGraph(make_ring_pairs(MEMBERS))
    nx.set_node_attributes(graph, TEAMS, "team")
    nx.set_node_attributes(graph, dict.fromkeys(MEMBERS, value), "data")
    data = core.load(write_file("graph.json", json.dumps(nx.node_link_data(graph))), label="team")
    assert get_edge_pairs(data) == sorted(make_ring_pairs(MEMBERS))
    assert get_labels(data) == TEAMS


def test_json_edge_attribute_named_source_keeps_the_endpoint(write_file, get_edge_pairs):
    """A nested edge attribute named `source` (its provenance) does not replace the edge's source node."""
    edges = [
        {"source": source, "target": target, "attributes": {"source": ("census", "interview")[index % 2]}}
        for index, (source, target) in enumerate(make_ring_pairs(MEMBERS))
    ]
    document = {"nodes": [{"key": member} for member in MEMBERS], "edges": edges}
    data = core.load(write_file("graph.json", json.dumps(document)))
    assert get_edge_pairs(data) == sorted(make_ring_pairs(MEMBERS))


def test_json_node_attribute_named_id_keeps_the_node_id(write_file):
    """A nested node attribute named `id` does not replace the id that the edges refer to: there are 40 nodes."""
    document = {
        "nodes": [{"id": member, "properties": {"id": 9000 + index}} for index, member in enumerate(MEMBERS)],
        "links": [{"source": source, "target": target} for source, target in make_ring_pairs(MEMBERS)],
    }
    assert sorted(core.load(write_file("graph.json", json.dumps(document))).ids) == MEMBERS


def test_csc_npz_keeps_edge_direction(tmp_path, get_edge_pairs):
    """A CSC matrix written by scipy.sparse.save_npz gives an edge from each entry's row to its column."""
    pairs = make_ring_pairs(range(40))
    sparse.save_npz(tmp_path / "graph.npz", sparse.csc_array((np.ones(len(pairs)), tuple(np.array(pairs).T))))
    expected = sorted((str(source), str(target)) for source, target in pairs)
    assert get_edge_pairs(core.load(tmp_path / "graph.npz")) == expected


@pytest.mark.parametrize("directed", [True, False], ids=["directed", "undirected"])
def test_netzschleuder_declared_direction_is_used(tmp_path, write_file, directed):
    """The `directed` property in gprops.csv sets the direction, whatever the order of the endpoints suggests."""
    pairs = make_dag_pairs(40) if directed else make_ring_pairs(range(40))
    write_file("export/edges.csv", ["# source, target", *(f"{source},{target}" for source, target in pairs)])
    write_file("export/nodes.csv", ["# index, name", *(f"{index},{name}" for index, name in enumerate(MEMBERS))])
    write_file("export/gprops.csv", ["# prop_name, value", "name,example", f"directed,{float(directed)}"])
    assert core.load(tmp_path / "export").edges.directed == directed


def test_json_graph_format_declared_direction_is_used(write_file):
    """A JSON Graph Format document with graph.directed set to true is read as directed."""
    edges = [{"source": MEMBERS[source], "target": MEMBERS[target]} for source, target in make_dag_pairs(40)]
    document = {"graph": {"directed": True, "nodes": {member: {} for member in MEMBERS}, "edges": edges}}
    assert core.load(write_file("graph.json", json.dumps(document))).edges.directed


def test_graphology_declared_direction_is_used(write_file):
    """A graphology document with options.type set to "directed" is read as directed."""
    edges = [{"source": MEMBERS[source], "target": MEMBERS[target]} for source, target in make_dag_pairs(40)]
    document = {"options": {"type": "directed"}, "nodes": [{"key": member} for member in MEMBERS], "edges": edges}
    assert core.load(write_file("graph.json", json.dumps(document))).edges.directed


def test_matrix_market_general_is_directed(write_file):
    """An asymmetric Matrix Market matrix with the symmetry `general` is read as directed, even if it is triangular."""
    entries = [f"{source + 1} {target + 1}" for source, target in make_dag_pairs(40)]
    lines = ["%%MatrixMarket matrix coordinate pattern general", f"40 40 {len(entries)}", *entries]
    assert core.load(write_file("graph.mtx", lines)).edges.directed
