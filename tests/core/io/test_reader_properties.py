"""Property-based tests of the readers against plain Python implementations."""

import contextlib
import csv
import io

import networkx as nx
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core.datasets.loader import load
from core.errors import InputError
from core.features.encoders import FeatureEncoder
from core.inspection.dataset_report import build_dataset_report
from core.io.tables.cells import PADDING

quick_settings = settings(
    max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
ids = st.one_of(
    st.sampled_from(["007", "7", "7.0", "NA", "null", "-1", "=1+1", "a b", 'say "hi"', "x,y;z", "x" * 70, "x" * 71]),
    st.text(st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=12).filter(
        lambda text: text[0] not in "#%`"
    ),
).filter(lambda text: text == text.strip(PADDING))
edge_lists = st.lists(ids, min_size=2, max_size=8, unique=True).flatmap(
    lambda nodes: st.lists(st.tuples(st.sampled_from(nodes), st.sampled_from(nodes), st.integers(1, 9)), min_size=1)
)


def get_max_weights(edges):
    max_weights = {}
    for source, target, weight in edges:
        if source != target:
            max_weights[min(source, target), max(source, target)] = max(
                weight, max_weights.get((min(source, target), max(source, target)), 0)
            )
    return max_weights


def to_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@quick_settings
@given(edge_lists, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.booleans())
def test_edge_lists_round_trip(write_file, get_edges, edges, delimiter, line_ending, quote_all, weighted):
    rows = [row[: 2 + weighted] for row in [("source", "target", "weight"), *edges]]
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    data = load(write_file("e.csv", to_csv(rows, delimiter=delimiter, lineterminator=line_ending, quoting=quoting)))
    assert sorted(data.ids) == sorted({endpoint for edge in edges for endpoint in edge[:2]})
    assert get_edges(data) == {pair: weight if weighted else 1 for pair, weight in get_max_weights(edges).items()}
    assert data.adjacency.has_canonical_format


@quick_settings
@given(edge_lists, st.randoms(use_true_random=False))
def test_labels_follow_their_ids_in_any_order(write_file, get_labels, edges, rng):
    nodes = sorted({endpoint for edge in edges for endpoint in edge[:2]})
    teams = {node: rng.choice(["red", "blue", ""]) for node in rng.sample(nodes, len(nodes))}
    table = write_file("n.csv", to_csv([("team", "id"), *((team, node) for node, team in teams.items())]))
    data = load(write_file("e.csv", to_csv([("from", "to", "weight"), *edges])), nodes=table, label="team")
    assert get_labels(data) == {node: team for node, team in teams.items() if team}


@quick_settings
@given(edge_lists, st.sampled_from(["graphml", "gexf"]))
def test_graph_files_round_trip(tmp_path, get_edges, edges, suffix):
    graph = nx.MultiDiGraph()
    graph.add_weighted_edges_from(edges)
    getattr(nx, f"write_{suffix}")(graph, tmp_path / f"g.{suffix}")
    assert get_edges(load(tmp_path / f"g.{suffix}")) == get_max_weights(edges)


def check_loads_or_raises_input_error(path, **settings):
    with contextlib.suppress(InputError):
        data = load(path, **settings)
        assert data.ids.is_unique and build_dataset_report(data).outline.nodes == len(data.target.values) > 0
        encoded = FeatureEncoder.fit(data, np.arange(len(data))).transform(data)
        assert np.isfinite(encoded.sum())


@settings(quick_settings, max_examples=200)
@given(st.lists(st.sampled_from([*',,,;\t \n\n\n\r"#-.01ab', "id", "label", "split", "1e30", "NA"])), st.booleans())
def test_any_text_loads_or_is_refused(write_file, pieces, as_nodes):
    path = write_file("t.csv", "".join(pieces))
    check_loads_or_raises_input_error(
        write_file("e.csv", "a,b\nb,0\n0,1\n"), nodes=path
    ) if as_nodes else check_loads_or_raises_input_error(path)


@pytest.mark.parametrize("suffix", ["gml", "graphml", "gexf", "npz"])
def test_a_file_truncated_anywhere_is_rejected(tmp_path, suffix):
    path = tmp_path / f"g.{suffix}"
    if suffix == "npz":
        np.savez(path, edges=[[0, 1], [1, 2]])
    else:
        getattr(nx, f"write_{suffix}")(nx.path_graph(3), path)
    content = path.read_bytes().rstrip()
    for length in range(0, len(content) - 1, 7):
        path.write_bytes(content[:length])
        with pytest.raises(InputError):
            load(path)
