"""Common checks for every link model, and the quality of the default model."""

import networkx as nx
import numpy as np
import pytest

import core
from core.models.registry import list_task_models
from tests.support.link_graphs import load_likes_graph, load_messages_graph

parametrize_models = pytest.mark.parametrize("model", [entry.name for entry in list_task_models("links")])


@parametrize_models
@pytest.mark.parametrize("side_count", [1, 2])
def test_on_a_random_graph_no_model_beats_the_baselines(model, side_count):
    graph = nx.gnm_random_graph(300, 3000, seed=0)
    if side_count == 2:  # the bipartition is visible only in the structure
        graph = nx.Graph(list(nx.bipartite.gnmk_random_graph(120, 180, 3000, seed=0).edges))
    result = core.train(graph, task="links", model=model, epochs=10, split="70/5/25")
    assert result.metrics["test"]["auc"] == pytest.approx(0.5, abs=0.06)
    assert result.metrics["test"]["ndcg_at_10"] < result.baseline["test"]["ndcg_at_10"] + 0.02
    assert any("does not" in note and "beat the best baseline" in note for note in result.notes)
    if side_count == 2:
        is_first_side = result.predictions[["source", "target"]].astype(int) < 120
        assert len(is_first_side) > 900 and (is_first_side["source"] != is_first_side["target"]).all()


@pytest.mark.parametrize("model", ["rerank", "evidence", "heuristic"])
def test_on_a_tree_no_model_beats_the_degree_baseline_or_outputs_mostly_ties(model):
    result = core.train(nx.random_labeled_tree(300, seed=1), task="links", model=model, epochs=20, split="70/5/25")
    assert result.baselines["few edges"]["test"]["auc"] > max(0.6, result.metrics["test"]["auc"] - 0.05)
    assert not any("two sides" in note for note in result.notes)
    assert result.predictions["score"].nunique() > len(result.predictions) / 2 > 100


@parametrize_models
def test_a_path_of_four_trains(model):
    result = core.train(nx.path_graph(4), task="links", model=model, epochs=3)
    assert len(result.predictions) == 3


@pytest.mark.parametrize("graph", [nx.complete_graph(4), nx.complete_bipartite_graph(5, 6)])
def test_a_complete_graph_is_refused(graph):
    with pytest.raises(core.InputError, match="no non-edges"):
        core.train(graph, task="links")


@pytest.mark.parametrize("model", ["rerank", "ease", "walks"])
def test_bipartite_methods_recover_club_preferences(model):
    result = core.train(load_likes_graph(), task="links", model=model)
    assert result.metrics["test"]["ndcg_at_10"] > 2 * result.baselines["popularity"]["test"]["ndcg_at_10"]


def test_the_reranker_learns_replies_and_recency():
    """Neither pattern is visible in common-neighbour counts or degrees."""
    result = core.train(load_messages_graph(), task="links", epochs=20)
    assert result.settings.model == "rerank" and result.settings.split == "time 85/5/10"
    assert result.metrics["test"]["ndcg_at_10"] > 2 * result.baseline["test"]["ndcg_at_10"]
    assert any("a repeat of an old pair" in note for note in result.notes)


def test_the_rerankers_scores_compare_across_nodes():
    """With 10% of the edges hidden, top-1 recommendations with higher scores are correct more often."""
    graph = nx.powerlaw_cluster_graph(900, 6, 0.7, seed=0)
    hidden = [
        edge for edge, sample in zip(graph.edges, np.random.default_rng(0).random(10**4), strict=False) if sample < 0.1
    ]
    observed_graph = nx.restricted_view(graph, [], hidden)
    table = core.train(nx.Graph(observed_graph), task="links", epochs=20).recommend(top=1).sort_values("score")
    is_correct = [graph.has_edge(int(a), int(b)) for a, b in zip(table["source"], table["target"], strict=True)]
    low, middle, high = np.mean(np.split(np.array(is_correct), 3), axis=1)
    assert low < middle < high and high > 2 * low


def test_a_link_run_logs_auc_and_ndcg_for_any_selection_metric():
    history = core.train("karate", task="links", score="accuracy", epochs=2, record=True).history
    assert history[["validation_auc", "validation_ndcg_at_10"]].notna().all(axis=None)


def test_a_neural_network_setting_selects_the_neural_model():
    assert core.train("karate", task="links", hidden=[4], epochs=2).settings.model == "evidence"


def test_the_default_beats_resource_allocation_on_real_data(data_directory):
    result = core.train(data_directory / "gml" / "polblogs.gml", task="links", epochs=20)
    assert result.metrics["test"]["ndcg_at_10"] > 1.4 * result.baseline["test"]["ndcg_at_10"]
