"""Zip archives and directories of Parquet parts load like the file that they stand for."""

import zipfile

import networkx as nx
import pandas as pd
import pytest

import core

EDGES = pd.DataFrame({"source": list("abcd"), "target": list("bcda")})
NODES = pd.DataFrame({"id": list("abcd"), "team": ["amber", "teal"] * 2})
TEAMS = dict(zip(NODES["id"], NODES["team"], strict=True))


def write_archive(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return path


def test_zipped_tables_and_features(tmp_path, get_labels):
    EDGES.to_csv(tmp_path / "contacts.csv.zip", index=False)
    nodes = write_archive(tmp_path / "n.zip", {"d/nodes.csv": NODES.to_csv(index=False), "__MACOSX/d/._nodes.csv": "x"})
    features = write_archive(tmp_path / "f.zip", {"words.json": '{"a": [0], "b": [1, 2]}'})
    data = core.load(tmp_path / "contacts.csv.zip", nodes=nodes, features=features, label="team")
    assert (len(data.edges), get_labels(data), data.features.shape) == (4, TEAMS, (4, 3))
    assert set(data.provenance.files) == {str(tmp_path / "contacts.csv.zip"), str(nodes), str(features)}


def test_a_zipped_graph_file_with_a_description(tmp_path):
    contents = {"club.gml": "\n".join(nx.generate_gml(nx.path_graph(4))), "club.txt": "A club."}
    data = core.load(write_archive(tmp_path / "club.zip", contents))
    assert len(data.edges) == 3 and "Not used from club.zip: 'club.txt' (not the data file)." in data.notes


def test_an_archive_with_several_tables_is_refused_as_nodes(tmp_path):
    with pytest.raises(core.InputError, match=r"one data file, but holds 'a\.csv', 'b\.csv'"):
        core.load(EDGES, nodes=write_archive(tmp_path / "two.zip", {"a.csv": "id\na", "b.csv": "id\nb"}))


def test_directories_of_parquet_parts(tmp_path, write_file, get_edge_pairs, get_labels):
    write_file("edges.parquet/_SUCCESS", "")
    for number in range(2):
        EDGES[2 * number : 2 * number + 2].to_parquet(tmp_path / f"edges.parquet/part-{number}.parquet")
    NODES.to_parquet(tmp_path / "members", partition_cols=["team"])
    data = core.load(tmp_path / "edges.parquet", nodes=tmp_path / "members", label="team")
    assert (get_edge_pairs(data), get_labels(data)) == (list(EDGES.itertuples(index=False)), TEAMS)
    assert len(data.provenance.files) == 4


def test_parquet_files_with_different_columns_are_not_concatenated(tmp_path):
    (tmp_path / "tables").mkdir()
    EDGES.to_parquet(tmp_path / "tables/contacts.parquet")
    NODES.to_parquet(tmp_path / "tables/members.parquet")
    with pytest.raises(core.InputError, match="is a directory"):
        core.load(EDGES, nodes=tmp_path / "tables")
