from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import core
from core.data.target import Target
from core.features.neighbor_aggregates import LabelFolds, ObservedLabels, iter_label_aggregates
from core.graph.structure import compute_clustering, compute_pagerank
from core.storage.record import Control
from core.storage.run import RunDirectory

GRAPH = core.load("block-model", size=900, classes=3, noise=0.15)


def test_structural_features_match_networkx():
    graph = nx.watts_strogatz_graph(200, 6, 0.1, seed=0)
    adjacency = core.load(graph).adjacency
    is_low_degree = np.diff(adjacency.indptr) <= 8
    np.testing.assert_allclose(
        compute_clustering(adjacency)[is_low_degree], np.array(list(nx.clustering(graph).values()))[is_low_degree]
    )
    digraph = nx.gnp_random_graph(100, 0.04, seed=1, directed=True)
    expected = 100 * np.array(list(nx.pagerank(digraph).values()))
    np.testing.assert_allclose(
        compute_pagerank(nx.to_scipy_sparse_array(digraph, dtype=np.float32)), expected, rtol=0.02
    )


def test_neighbor_label_features_exclude_the_rows_own_label():
    rows, values = np.arange(0, 900, 2), np.random.default_rng(0).random((450, 1))
    changed = values.copy()
    changed[7] += 100
    before, after = (
        np.hstack(
            list(
                iter_label_aggregates(
                    [GRAPH.adjacency], LabelFolds.from_labels(ObservedLabels(rows, label_values), 900)
                )
            )
        )
        for label_values in (values, changed)
    )
    assert np.array_equal(before[rows[7]], after[rows[7]]) and not np.array_equal(before, after)


def test_on_shuffled_labels_trees_score_chance():
    data = core.load("block-model", size=3000, classes=2)
    shuffled = replace(data, target=Target(np.random.default_rng(0).permutation(data.target.values), data.classes))
    assert core.train(shuffled, model="trees", split="40/20/40").metrics["test"]["auc"] == pytest.approx(0.5, abs=0.05)


def test_trees_use_neighbor_labels_when_there_are_no_features():
    assert core.train(replace(GRAPH, features=None), model="trees", epochs=60).metrics["test"]["accuracy"] > 0.95


@pytest.mark.parametrize("cuts", ["best", "random"])
def test_a_stored_run_resumes_and_predicts_from_its_text(cuts):
    initial = core.train(GRAPH, model="trees", cuts=cuts, epochs=8, weights="last", record=True)
    resumed = core.resume(initial.run, epochs=20)
    uninterrupted = core.train(GRAPH, model="trees", cuts=cuts, epochs=20, weights="last")
    pd.testing.assert_frame_equal(resumed.predictions, uninterrupted.predictions, atol=1e-6)
    assert resumed.weights["trees"].tobytes().startswith(b"tree\n")
    # So that it differs from the training data.
    modified = replace(GRAPH, table=pd.DataFrame({"unused": np.arange(900.0)}))
    np.testing.assert_allclose(
        core.open_run(initial.run).predict(modified)["confidence"], uninterrupted.predictions["confidence"], atol=1e-5
    )


def test_trees_on_a_table_and_on_constant_columns():
    assert core.train("xor", model="trees").metrics["test"]["accuracy"] > 0.9
    constant_data = replace(core.load("xor"), features=np.zeros((400, 2), np.float32))
    assert core.train(constant_data, model="trees").predictions["predicted"].nunique() == 1


def test_a_run_resumes_after_its_learning_rate_was_steered(monkeypatch):
    settings = {"model": "trees", "weights": "last"}
    with monkeypatch.context() as patch:
        patch.setattr(RunDirectory, "read_control", lambda _: Control(lr=0.3))
        steered = core.train(GRAPH, epochs=4, record=True, **settings)
    expected = core.train(GRAPH, epochs=8, lr_changes="1:0.3", **settings)
    pd.testing.assert_frame_equal(core.resume(steered.run, epochs=8).predictions, expected.predictions, atol=1e-6)
