"""Regression tests derived from public bug reports and public data files. All inputs are synthetic."""

import csv
from collections.abc import Callable

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.transforms import RandomLinkSplit, ToSparseTensor

import core

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning")
NODE_COUNT = 60
EDGE_COUNT = 240


def build_edge_pairs() -> list[tuple[int, int]]:
    """Return EDGE_COUNT distinct undirected pairs that cover all NODE_COUNT nodes."""
    graph = nx.connected_watts_strogatz_graph(NODE_COUNT, 2 * EDGE_COUNT // NODE_COUNT, 0.3, seed=0)
    return list(graph.edges)


def build_pyg_data(**attributes) -> Data:
    """Return an undirected PyG graph with two classes; `attributes` are added or override the defaults."""
    edge_index = torch.tensor(build_edge_pairs()).T
    defaults = {
        "x": torch.randn(NODE_COUNT, 3, generator=torch.Generator().manual_seed(0)),
        "edge_index": torch.cat([edge_index, edge_index.flip(0)], dim=1),
        "y": torch.arange(NODE_COUNT) // (NODE_COUNT // 2),
    }
    return Data(**(defaults | attributes))


def write_rows(path, rows, **writer_options) -> str:
    with path.open("w", newline="") as stream:
        csv.writer(stream, **writer_options).writerows(rows)
    return str(path)


def write_workbook(path, rows_by_sheet: dict[str, list]) -> str:
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for sheet_name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(sheet_name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return str(path)


def count_edges(data) -> int:
    """Return the number of edges as given, or 0 if `data` is a plain table."""
    return 0 if data.edges is None else len(data.edges.sources)


def contains_any(text: str, keywords: list[str]) -> bool:
    return any(keyword.lower() in text.lower() for keyword in keywords)


def call_or_accept_refusal(function: Callable, cause_keywords: list[str]):
    """Return the result of `function`, or None if it raises an InputError that contains one of `cause_keywords`."""
    try:
        return function()
    except core.InputError as error:
        assert contains_any(str(error), cause_keywords), f"The error contains none of {cause_keywords}: {error}"
        return None


def test_pyg_sparse_features_are_loaded():
    """A PyG graph whose `x` is a torch sparse tensor loads with one feature for each column of `x`."""
    data = core.load(build_pyg_data(x=torch.eye(NODE_COUNT).to_sparse()))
    assert data.features.shape == (NODE_COUNT, NODE_COUNT)


def test_pyg_sparse_adjacency_is_loaded():
    """A PyG graph after `ToSparseTensor` keeps its edges, or is refused with an error that names `adj_t`."""
    graph = ToSparseTensor(layout=torch.sparse_csr)(build_pyg_data())
    data = call_or_accept_refusal(lambda: core.load(graph), ["adj_t"])
    assert data is None or count_edges(data) == 2 * EDGE_COUNT


def test_pyg_supervision_labels_are_not_an_edge_column():
    """`edge_label` describes `edge_label_index`, so it is no column of `edge_index` and the graph stays undirected."""
    torch.manual_seed(0)
    training_graph, _, _ = RandomLinkSplit(is_undirected=True)(build_pyg_data())
    data = call_or_accept_refusal(lambda: core.load(training_graph), ["edge_label"])
    assert data is None or ("edge_label" in data.edges.columns, data.edges.directed) == (False, False)


def test_numeric_column_before_the_ends_is_not_the_weight(tmp_path):
    """In a headerless file, a carrier id that precedes both end columns is not used as the edge weight."""
    carriers = [("QA", 17), ("QB", 905), ("QC", 14200), ("QD", 3310)]
    rows = [
        [*carriers[index % 4], f"P{source:02}", 500 + source, f"P{target:02}", 500 + target]
        for index, (source, target) in enumerate(np.random.default_rng(0).permutation(build_edge_pairs()))
    ]
    path = write_rows(tmp_path / "ferries.dat", rows)
    data = call_or_accept_refusal(lambda: core.load(path, ends=["column 3", "column 5"]), ["column 2"])
    assert data is None or data.edges.weights is None or set(data.edges.weights) == {1}


@pytest.mark.parametrize("null_marker", ["\\N", "-"])
def test_null_marker_in_an_end_column_is_not_a_node(tmp_path, null_marker):
    """A null marker among numeric ids does not become a hub node, unless a note or an error quotes the marker."""
    rows = [
        [500 + source, null_marker if index % 8 == 7 else 500 + target]
        for index, (source, target) in enumerate(build_edge_pairs())
    ]
    path = write_rows(tmp_path / "edges.csv", [["source", "target"], *rows])
    quoted_markers = [f"'{null_marker}'", repr(null_marker)]
    data = call_or_accept_refusal(lambda: core.load(path), [*quoted_markers, "two ends"])
    assert data is None or null_marker not in list(data.ids) or contains_any(" ".join(data.notes), quoted_markers)


def test_nodexl_vertices_sheet_is_the_node_table(tmp_path):
    """A workbook with the sheets `Edges` and `Vertices`, also passed as `nodes`, takes its labels from `Vertices`."""
    edge_rows = [[f"member{source}", f"member{target}"] for source, target in build_edge_pairs()]
    node_rows = [[f"member{index}", "north" if index < 30 else "south"] for index in range(NODE_COUNT)]
    path = write_workbook(
        tmp_path / "club.xlsx",
        {"Edges": [["Vertex 1", "Vertex 2"], *edge_rows], "Vertices": [["Vertex", "Region"], *node_rows]},
    )
    data = core.load(path, nodes=path, label="Region")
    assert (len(data.ids), count_edges(data), set(data.classes)) == (NODE_COUNT, EDGE_COUNT, {"north", "south"})


@pytest.mark.parametrize("separator", ["|", ";"])
def test_delimited_tags_are_a_list_when_combinations_repeat(separator):
    """A column of delimited tags has the role `list` even if its combinations repeat, so a model sees each tag."""
    rng = np.random.default_rng(0)
    tags = ["folk", "jazz", "metal", "opera", "pop", "reggae", "soul", "techno"]
    cells = [separator.join(sorted(rng.choice(tags, rng.integers(1, 4), replace=False))) for _ in range(600)]
    albums = pd.DataFrame({"id": range(600), "genres": cells, "label": rng.choice(["hit", "miss"], 600)})
    data = core.load(albums, label="label")
    assert {column.name: column.role for column in data.reading.columns}["genres"] == "list"


def test_double_colon_delimiter_is_supported(tmp_path):
    """A ratings file delimited by `::` loads as edges when `delimiter` is `::`."""
    path = tmp_path / "ratings.dat"
    path.write_text(
        "".join(
            f"{source}::{900 + target}::{1 + index % 5}::{1_600_000_000 + 60 * index}\n"
            for index, (source, target) in enumerate(build_edge_pairs())
        )
    )
    data = core.load(str(path), delimiter="::", ends=["column 1", "column 2"])
    assert count_edges(data) == EDGE_COUNT


@pytest.mark.parametrize(
    "time_format", ["%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]", "%a %b %d %H:%M:%S +0100 %Y"], ids=["neo4j", "twitter"]
)
def test_exported_timestamp_formats_are_parsed(tmp_path, time_format):
    """Timestamps in the export formats of Neo4j and Twitter become the times of the edges."""
    times = pd.date_range("2023-01-09 08:00", periods=EDGE_COUNT, freq="h")
    rows = [[*pair, time.strftime(time_format)] for pair, time in zip(build_edge_pairs(), times, strict=True)]
    data = core.load(write_rows(tmp_path / "messages.csv", [["source", "target", "created_at"], *rows]))
    assert data.edges.times is not None
    assert set(np.diff(data.edges.times)) == {3600}


def test_combined_node_and_relationship_export_is_not_a_plain_table(tmp_path):
    """An APOC CSV export with node rows and relationship rows loads as a graph, or the error names `_start`."""
    node_rows = [[index, ":Member", "red" if index < 30 else "blue", "", "", ""] for index in range(NODE_COUNT)]
    edge_rows = [["", "", "", source, target, "MENTORS"] for source, target in build_edge_pairs()]
    header = ["_id", "_labels", "team", "_start", "_end", "_type"]
    path = write_rows(tmp_path / "export.csv", [header, *node_rows, *edge_rows], quoting=csv.QUOTE_ALL)
    data = call_or_accept_refusal(lambda: core.load(path, label="team"), ["_start"])
    assert data is None or (len(data.ids), count_edges(data)) == (NODE_COUNT, EDGE_COUNT)
