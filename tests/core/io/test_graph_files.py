"""Edge lists, the files joined to them, and graph files."""

import io
import json
import zipfile

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from core.datasets.loader import load, load_source
from core.errors import InputError
from core.inspection.dataset_report import build_dataset_report
from tests.benchmarks.reading import write_edges

PATH_EDGES = {("ann", "bob"): 1, ("bob", "cy"): 1}


def has_note(data, text):
    return any(text in note for note in build_dataset_report(data).notes)


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("10,20\n20,35\n", ["10", "20", "35"]),
        ("007,7\n7,NA\n", ["007", "7", "NA"]),
        ("NA 007\n007 7\n", ["NA", "007", "7"]),
    ],
)
def test_ids_are_text(write_file, text, ids):
    data = load(write_file("edges.csv", text))
    assert (list(data.ids), data.summary.edges) == (ids, 2)


@pytest.mark.parametrize(
    "text",
    [
        "ann,bob\nbob,cy\n",
        "Target,Type,Source\nbob,x,ann\ncy,x,bob\n",
        "person,friend\nann,bob\nbob,cy\n",
        ",from,to\n0,ann,bob\n1,bob,cy\n",
        "# friends\n ann \t bob\nbob    cy \n",
        "ann bob 1,0\nbob cy 1,0\n",
        "ann bob {}\nbob cy {'since': 3, 'weight': 1}\n",
        "source,target,year\nann,bob,1999\nbob,cy,2004\n",
    ],
)
def test_edge_list_dialects(write_file, get_edges, text):
    assert get_edges(load(write_file("edges.txt", text))) == PATH_EDGES


def test_an_ambiguous_header_is_resolved_by_the_other_file(write_file, get_edges, get_labels):
    data = load(
        write_file("e.csv", "ann,bob\ncy,di\n"), nodes=write_file("n.csv", "ann,red\nbob,blue\ncy,blue\ndi,blue\n")
    )
    assert list(get_edges(data)) == [("ann", "bob"), ("cy", "di")]
    assert get_labels(data) == {"ann": "red", "bob": "blue", "cy": "blue", "di": "blue"}


def test_loops_repeats_directions_and_weights_are_reported(write_file, get_edges):
    path = write_file("e.csv", "source,target,weight\na,b,1\na,b,3\nb,a,2\nc,c,1\nb,c,0.5\na,c,0\n")
    data = load(path)
    assert get_edges(data) == {("a", "b"): 3, ("b", "c"): 0.5}
    for text in ("1 loop", "1 repeated edge", "two directions of 1 edge", "1 edge of weight 0"):
        assert has_note(data, text)
    assert set(get_edges(load(path, ignore="weight")).values()) == {1}


def test_a_negative_weight_is_a_signed_edge(write_file):
    data = load(write_file("e.csv", "source,target,weight\na,b,1\n\nb,c,-2\n"), weight="weight")
    assert (data.edges.columns["weight"].tolist(), data.summary.edges) == ([1, -2], 1)


@pytest.mark.parametrize("weight", ["inf", "1e300", "heavy", "about 1854.9"])
def test_one_bad_weight_is_missing_and_its_row_is_named(write_file, weight):
    data = load(write_file("e.csv", f"source,target,weight\na,b,2\nb,c,{weight}\nc,d,3.5\n"))
    assert data.edges.weights.tolist() == [2, 1, 3.5]
    assert has_note(data, "Row 3 of e.csv")


@pytest.mark.parametrize("weight", ["inf", "1e300", "heavy"])
def test_a_bad_weight_names_its_row(write_file, weight):
    with pytest.raises(InputError, match=r"Row 4 of e\.csv has the weight"):
        load(write_file("e.csv", f"source,target,weight\na,b,1\n\nb,c,{weight}\n"), weight="weight")


def test_ids_in_only_one_file_are_kept_and_reported(write_file, get_labels):
    edges = write_file("e.csv", "source,target\nann,bob\nCy,di\n")
    data = load(edges, nodes=write_file("n.csv", "team,who,age\nred,bob,30\nblue,ann,40\nred,cy,50\n"), label="team")
    assert list(data.ids) == ["bob", "ann", "cy", "Cy", "di"]
    assert get_labels(data) == {"bob": "red", "ann": "blue", "cy": "red"}
    np.testing.assert_array_equal(data.table["age"], [30, 40, 50, np.nan, np.nan])
    for text in (
        "2 ids are in e.csv but not in n.csv",
        "'cy' is not 'Cy'",
        "1 node has no edges",
        "2 nodes have no path to any label",
        "1 class has only one member",
        "3 components",
    ):
        assert has_note(data, text)


def test_ids_differing_only_in_case_stay_distinct_with_a_note(write_file):
    data = load(write_file("e.csv", "source,target\nann,bob\nAnn,cy\n"))
    assert len(data) == 4 and has_note(data, "'Ann' from 'ann'")


def test_nodes_without_any_edges(write_file):
    data = load(write_file("e.csv", "source,target\n"), nodes=write_file("n.csv", "id,class,x\na,p,1\nb,q,2\nc,p,4\n"))
    assert (len(data), data.summary.edges, build_dataset_report(data).homophily) == (3, 0, None)


def test_a_row_counter_is_not_taken_for_the_id(write_file, get_labels):
    nodes = write_file("n.csv", ",id,class\n0,2,x\n1,0,y\n2,1,y\n")
    assert get_labels(load(write_file("e.csv", "0,1\n1,2\n"), nodes=nodes)) == {"2": "x", "0": "y", "1": "y"}


@pytest.mark.parametrize(
    ("nodes", "settings", "message"),
    [
        ("id,team\nANN,x\nBOB,y\nCY,x\n", {}, "letter case.*'ANN' is not 'ann'"),
        ("id,team\nx,x\ny,y\nz,x\n", {}, "No ids in n.csv match"),
        ("id,team\nann,x\nbob,y\nann,y\n", {}, "Rows 2 and 4 of n.csv have the same id, 'ann'"),
        ("id,team\nann,x\nbob,y\n,y\n", {}, "Row 4 of n.csv has no id"),
        ("id,team\nann,x\nbob,y\n", {"label": "taem"}, "Did you mean 'team'"),
        ("id,team\nann,x\nbob,y\n", {"id_column": "team"}, "No ids in n.csv match"),
        ("id,team\nann,x\nbob,y\n", {"ignore": "age"}, "Unknown column 'age'"),
    ],
)
def test_bad_node_tables(write_file, nodes, settings, message):
    with pytest.raises(InputError, match=message):
        load(write_file("e.csv", "ann,bob\nbob,cy\n"), nodes=write_file("n.csv", nodes), **settings)


def test_the_source_loads_the_same_data_from_any_working_directory(write_file, tmp_path, monkeypatch):
    paths = (
        write_file("e.csv", "ann,bob\nbob,cy\n"),
        write_file("n.csv", "id,team\nann,x\nbob,y\n"),
        write_file("f.json", '{"cy": [2]}'),
    )
    monkeypatch.chdir(tmp_path)
    data = load("e.csv", nodes="n.csv", features="f.json", label="team")
    monkeypatch.chdir("/")
    assert load_source(data.provenance.source).fingerprint == data.fingerprint
    assert set(data.provenance.files) == set(map(str, paths))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("f.json", json.dumps({"2": [0, 2, 2], "0": [1]})),
        ("f.json", json.dumps([[1], [], [2, 0]])),
        ("f.json", json.dumps({"1": [0, 0, 0], "2": [1, 0, 1], "0": [0, 1, 0]})),
        ("f.csv", "id,a,b,c\n2,1,0,1\n0,0,1,0\n1,0,0,0\n"),
        ("f.csv", "0,1,0\n0,0,0\n1,0,1\n"),
    ],
)
def test_features_are_matched_by_id(write_file, name, content):
    data = load(write_file("e.csv", "2,1\n1,0\n"), features=write_file(name, content))
    values = data.table.to_numpy() if data.features is None else sparse.csr_array(data.features).toarray()
    assert values[data.ids.get_indexer(["0", "1", "2"])].tolist() == [[0, 1, 0], [0, 0, 0], [1, 0, 1]]
    assert data.classes == ()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"0": [1], "1": [-1, 2]}', "'1' has -1, which is not an index"),
        ('{"0": "words"}', "not a list of numbers"),
        ('{"0": [1], "0": [2]}', "twice"),
        ('{"0": [1000000000000]}', "limit is 50,000,000"),
        ('{"0": [1', "truncated"),
        ('{"x": [1]}', "No ids in f.json match"),
    ],
)
def test_bad_features(write_file, content, message):
    with pytest.raises(InputError, match=message):
        load(write_file("e.csv", "0,1\n1,2\n"), features=write_file("f.json", content))


@pytest.mark.parametrize("suffix", ["gml", "graphml", "gexf", "graphml.gz"])
def test_graph_files_agree_with_networkx(tmp_path, suffix):
    graph, path = nx.karate_club_graph(), tmp_path / f"club.{suffix}"
    getattr(nx, f"write_{suffix.removesuffix('.gz')}")(graph, path)
    data = load(path)
    np.testing.assert_array_equal(data.adjacency.toarray(), nx.to_numpy_array(graph))
    assert [data.classes[code] for code in data.target.values] == [club for _, club in graph.nodes(data="club")]
    assert data.table is None


def test_gml_with_an_edge_twice(write_file, get_edges):
    edge = "edge [ source 1 target 2 ]"
    data = load(write_file("g.gml", f'Creator "a graph [tool]"\ngraph [ node [ id 1 ] node [ id 2 ] {edge} {edge} ]'))
    assert get_edges(data) == {("1", "2"): 1} and has_note(data, "1 repeated edge")


def test_a_node_table_may_join_on_gml_node_names(write_file, tmp_path):
    nx.write_gml(nx.Graph(list(PATH_EDGES)), tmp_path / "g.gml")
    data = load(tmp_path / "g.gml", nodes=write_file("n.csv", "who,team\ncy,x\nann,y\n"), label="team")
    assert (list(data.ids), data.target.values.tolist()) == (["ann", "bob", "cy"], [1, -1, 0])


def test_a_directory_of_edges_and_nodes(write_file, tmp_path, get_edges, get_labels):
    write_file("edges.csv", "source,target\nann,bob\nbob,cy\n")
    nodes = write_file("nodes.csv", "id,class\ncy,x\nann,y\n")
    data = load(tmp_path)
    assert (get_edges(data), get_labels(data)) == (PATH_EDGES, {"cy": "x", "ann": "y"})
    assert str(nodes) in data.provenance.files


def test_npz_with_csr_parts_skips_pickled_arrays(tmp_path, get_edges, get_labels):
    matrix = sparse.csr_array(np.array([[0, 2, 0], [0, 0, 1], [0, 0, 0]]))
    csr_arrays = {
        f"{kind}_{array_name}": getattr(matrix, array_name)
        for kind in ("adj", "attr")
        for array_name in ("data", "indices", "indptr", "shape")
    }
    np.savez(tmp_path / "g.npz", **csr_arrays, labels=[1, 0, 1], class_names=["p", "q"], metadata=np.array({"a": 1}))
    data = load(tmp_path / "g.npz")
    assert (get_edges(data), get_labels(data)) == ({("0", "1"): 2, ("1", "2"): 1}, {"0": "q", "1": "p", "2": "q"})
    np.savez(tmp_path / "g.npz", **csr_arrays | {"adj_indices": [1, 99]})
    with pytest.raises(InputError, match="as a numpy archive: indices"):
        load(tmp_path / "g.npz")


def test_invalid_npz_files_are_rejected(tmp_path):
    path = tmp_path / "g.npz"
    for arrays, message in (
        ({"x": [1]}, "holds no graph"),
        ({"edges": [[0, 5]], "node_labels": [0, 1]}, "does not exist"),
        ({"edges": [[0, 10**12]]}, "limit"),
    ):
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=message):
            load(path)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**6)})
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("node_features.npy", header.getvalue())
    with pytest.raises(InputError, match=r"80,000\.0 GB"):
        load(path)


def test_a_file_large_enough_for_threads_agrees_with_pandas_and_scipy(tmp_path):
    write_edges(tmp_path / "e.csv", 650_000)
    codes, ids = pd.factorize(pd.read_csv(tmp_path / "e.csv").stack())
    sources, targets = codes.reshape(-1, 2)[codes[::2] != codes[1::2]].T
    expected = sparse.csr_array((np.ones(len(sources)), (sources, targets)), (len(ids), len(ids)))
    data = load(tmp_path / "e.csv")
    assert data.ids.equals(ids)
    assert (data.adjacency != (expected + expected.T).sign()).nnz == 0
