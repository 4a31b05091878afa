import importlib.util
import json
import logging
import re
import sys

import pandas as pd
import pytest

from core.datasets.loader import load
from core.errors import InputError
from core.io.pathpyg import _import_pathpyg, plot_pathpyg, to_pathpyg

IDS = ["007", "</script><b>", r"$\input{x}_%", "lone"]
needs_pathpyg = pytest.mark.skipif(not importlib.util.find_spec("pathpyG"), reason="needs the extra pathpyg")


@pytest.fixture
def data():
    edges = pd.DataFrame({"source": IDS[:2], "target": IDS[1:3], "weight": [2, 3]})
    return load(edges, nodes=pd.DataFrame({"id": IDS, "class": ["<i>", "size", "<i>", None]}))


@pytest.fixture
def predictions():
    columns = {"split": "train", "label": ["<i>", "size", "<i>", None], "predicted": ["<i>", "size", "<i>", "size"]}
    probabilities = {"confidence": 0.75, "<i>": [0.75, 0.25, 0.75, 0.25], "size": [0.25, 0.75, 0.25, 0.75]}
    return pd.DataFrame({"id": IDS} | columns | probabilities)[::-1]


def test_missing_pathpyg_gives_installation_instructions(data, predictions, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pathpyG", None)
    with pytest.raises(InputError, match=r"pip install.*pathpyg"):
        to_pathpyg(data, predictions)
    with pytest.raises(InputError, match=r"pip install.*pathpyg"):
        plot_pathpyg(data, predictions, tmp_path / "graph.html")


@needs_pathpyg
def test_round_trip_has_no_side_effects(data, predictions, tmp_path, monkeypatch, get_edges):
    monkeypatch.chdir(tmp_path)
    logger, handlers = logging.getLogger("the user's"), list(logging.root.handlers)
    graph = to_pathpyg(data, predictions)
    assert (list(tmp_path.iterdir()), logger.disabled, logging.root.handlers) == ([], False, handlers)
    assert (graph.nodes, graph.m, graph.is_undirected()) == (IDS, 2, True)
    assert (graph["node_predicted", "lone"], float(graph["node_probability_size", "lone"])) == ("size", 0.75)
    restored = load(graph, label="label")
    assert (get_edges(restored), list(restored.ids), restored.target.values.tolist()) == (
        get_edges(data),
        IDS,
        [0, 1, 0, -1],
    )


@needs_pathpyg
def test_ids_are_escaped_in_html_and_tex(data, predictions, tmp_path):
    page = plot_pathpyg(data, predictions, tmp_path / "graph.html").read_text()
    nodes = json.loads(re.search("const data = (.*)", page)[1])["nodes"]
    assert [node["uid"] for node in nodes] == IDS
    assert nodes[0]["color"] == nodes[2]["color"] != nodes[1]["color"]
    assert "</script><b>" not in page and "&lt;i&gt;" in page
    tex = plot_pathpyg(data, predictions, tmp_path / "graph.tex").read_text()
    assert (tex.count(r"\Vertex["), tex.count(r"\Edge[")) == (4, 2)
    assert r"\input{x}" not in tex and r"\$\symbol{92}input\{x\}\_\%" in tex


@needs_pathpyg
def test_a_temporal_graph_keeps_its_edges_as_given():
    graph = _import_pathpyg().TemporalGraph.from_edge_list([("a", "b", 1), ("b", "c", 5), ("a", "b", 9)])
    graph.data["edge_amount"] = graph.data.time * -2.0
    data = load(graph)
    edges = data.edges
    assert (list(data.ids[edges.sources]), list(data.ids[edges.targets])) == (list("aba"), list("bcb"))
    assert (edges.directed, edges.times.tolist()) == (True, [1, 5, 9])
    assert edges.columns["edge_amount"].tolist() == [-2, -10, -18]
