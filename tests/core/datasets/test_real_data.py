from pathlib import Path

import numpy as np
import pytest

from core.data.metadata import TEST, TRAIN, VALIDATION
from core.datasets.loader import load
from core.inspection.dataset_report import build_dataset_report

TWITCH = {"nodes": "twitch-ptbr/PTBR_target.csv", "features": "twitch-ptbr/PTBR.json"}
FACEBOOK = {"nodes": "facebook/facebook_target.csv", "features": "facebook/facebook.json"}
AIRPORTS = {"nodes": "airports-brazil/labels-brazil-airports.txt"}


@pytest.fixture(autouse=True)
def use_data_directory(data_directory, monkeypatch):
    monkeypatch.setenv("GRAPHLEARN_DATA", str(data_directory))
    monkeypatch.chdir(data_directory)


@pytest.mark.parametrize(
    ("name", "settings", "counts", "label", "columns"),
    [
        ("cora", {}, (2708, 5278, 78, 7), None, []),
        ("citeseer", {}, (3327, 4552, 438, 6), None, []),
        ("planetoid/ind.pubmed", {}, (19717, 44324, 1, 3), None, []),
        ("gml/polbooks.gml", {}, (105, 441, 1, 3), "value", []),
        ("gml/karate.gml", {}, (34, 78, 1, 0), None, []),
        ("gml/dolphins.gml", {}, (62, 159, 1, 0), None, []),
        ("gexf/LesMiserables.gexf", {}, (77, 254, 1, 9), "Modularity Class", []),
        ("graphml/karate.GraphML", {}, (34, 78, 1, 2), "Faction", []),
        ("airports-brazil/brazil-airports.edgelist", AIRPORTS, (131, 1003, 1, 4), "label", []),
        (
            "twitch-ptbr/PTBR_edges.csv",
            TWITCH | {"label": "mature"},
            (1912, 31299, 1, 2),
            "mature",
            ["days", "views", "partner"],
        ),
        ("facebook/facebook_edges.csv", FACEBOOK, (22470, 170823, 1, 4), "page_type", []),
        (
            "quakers/quaker-edges.csv",
            {"nodes": "quakers/quaker-nodes.csv"},
            (96, 162, 1, 2),
            "gender",
            ["birthdate", "deathdate"],
        ),
        ("npz/cora_ml.npz", {}, (2995, 8158, 61, 7), None, []),
        ("npz/minesweeper.npz", {}, (10000, 39402, 1, 2), None, []),
        ("netzschleuder/internet_as.csv.zip", {}, (22963, 48436, 1, 0), None, []),
        ("netzschleuder/karate-77-rebuilt.csv.zip", {}, (34, 77, 1, 2), "groups", []),
    ],
)
def test_counts(name, settings, counts, label, columns):
    data = load(name, **settings)
    report = build_dataset_report(data)
    assert (report.outline.nodes, report.outline.edges, report.components, len(report.classes)) == counts
    assert (data.target.name, [] if data.table is None else list(data.table)) == (label, columns)
    assert (
        all(Path(file).is_absolute() and Path(file).is_file() for file in data.provenance.files)
        and data.provenance.files
    )


def test_cora_and_citeseer_are_assembled_correctly():
    cora, citeseer = load("cora"), load("citeseer")
    assert build_dataset_report(cora).homophily == pytest.approx(0.810, abs=5e-4)
    assert [(cora.splits == split_index).sum() for split_index in (TRAIN, VALIDATION, TEST)] == [140, 500, 1000]
    assert cora.features.shape == (2708, 1433) and cora.features.nnz == 49216 and set(cora.features.data) == {1}
    assert load("planetoid/ind.cora.x").fingerprint == cora.fingerprint
    assert (citeseer.target.values < 0).sum() == 15 and citeseer.features[citeseer.target.values < 0].nnz == 0
    assert "leaves out 124 loops" in citeseer.notes[0]


def test_both_forms_of_polblogs_agree():
    gml, export = load("gml/polblogs.gml"), load("netzschleuder:polblogs")
    report = build_dataset_report(gml)
    assert (len(gml), report.outline.edges, report.components, gml.classes) == (1490, 16715, 268, export.classes)
    assert "266 nodes have no edges." in report.notes
    np.testing.assert_array_equal(gml.target.values, export.target.values)
    assert (gml.adjacency != export.adjacency).nnz == 0
    assert (gml.names == export.names).mean() > 0.99
    assert "source=Blogarama" in export.feature_names and export.positions.shape == (1490, 2)


def test_twitch_joins_on_the_column_that_matches_and_asks_for_its_label():
    data = load("twitch-ptbr/PTBR_edges.csv", **TWITCH)
    roles = {column.name: column.role for column in data.columns}
    assert (roles["new_id"], roles["id"]) == ("id", "left out")
    assert (data.classes, data.target.candidate_columns) == ((), ("mature", "partner"))
    assert data.features[[data.ids.get_loc("1058")]].nnz == 15


def test_minesweeper_keeps_its_ten_splits():
    stored, data = np.load("npz/minesweeper.npz"), load("npz/minesweeper.npz")
    np.testing.assert_array_equal(data.splits == TEST, stored["test_masks"])
    np.testing.assert_array_equal(data.splits == TRAIN, stored["train_masks"])


@pytest.mark.parametrize("name", ["penguins.csv", "penguins_raw.csv"])
def test_penguins(name):
    data = load(f"tables/{name}", label="species")
    assert sorted(build_dataset_report(data).classes.values()) == [68, 124, 152] and data.adjacency is None
    sex = data.table["sex" if "sex" in data.table else "Sex"]
    assert (len(sex.cat.categories), sex.isna().sum()) == (2, 11)
    assert not {"Sample Number", "Individual ID"} & set(data.table)


@pytest.mark.parametrize(
    ("name", "directed", "timed", "sides"),
    [
        ("collegemsg/CollegeMsg.txt", True, True, {}),
        ("lastfm-plays/user_artist.dat", False, False, {"source": 1892, "target": 17632}),
        ("npz/chameleon_directed.npz", True, False, {}),
        ("wiki-chameleon/chameleon_edges.csv", True, False, {}),
        ("npz/minesweeper.npz", False, False, {}),
        ("facebook/facebook_edges.csv", False, False, {}),
        ("counties", False, False, {}),
        ("quakers/quaker-edges.csv", False, False, {}),
    ],
)
def test_the_kind_of_graph_needs_no_setting(name, directed, timed, sides):
    report = build_dataset_report(load(name))
    assert (report.outline.directed, report.outline.timed, report.sides) == (directed, timed, sides)
