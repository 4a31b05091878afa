from dataclasses import replace
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import core
from core import progress
from core.data.metadata import TEST, VALIDATION
from core.graph import pairs as measure
from core.inference.link_inference import build_link_predictor
from core.models.registry import list_task_models
from core.tasks.links import inputs, recommender
from core.tasks.links.holdout import EdgeHoldout
from tests.support.link_graphs import load_likes_graph, load_messages_graph, make_likes_frame, make_messages_frame

SOCIAL_GRAPH = nx.relabel_nodes(nx.powerlaw_cluster_graph(300, 3, 0.8, seed=0), lambda node: f"user {node}")
SOCIAL_GRAPH.add_node("newcomer")


@cache
def train_cached(model="rerank"):
    return core.train(SOCIAL_GRAPH, task="links", model=model, epochs=15)


def get_pairs(table):
    return list(zip(table["source"], table["target"], strict=True))


@pytest.mark.parametrize("model", [entry.name for entry in list_task_models("links")])
def test_every_node_gets_new_targets_in_rank_order(model):
    result = train_cached(model)
    table = result.recommend(top=5)
    assert list(table) == ["source", "target", "rank", "score"] and list(result.predictions) == [
        "source",
        "target",
        "score",
    ]
    assert table["source"].tolist() == np.repeat(list(SOCIAL_GRAPH), 5).tolist()
    assert not any(
        source == target or SOCIAL_GRAPH.has_edge(source, target)
        for source, target in get_pairs(table) + get_pairs(result.predictions)
    )
    assert (table["rank"] == table.groupby("source")["score"].rank(method="min", ascending=False)).all()
    assert result.predictions["score"].is_monotonic_decreasing
    assert len(set(map(frozenset, get_pairs(result.predictions)))) == len(result.predictions) > 900
    for pairs in (table, table.rename(columns={"source": "target", "target": "source"})):
        np.testing.assert_allclose(result.score_pairs(pairs)["score"], table["score"], rtol=1e-3)


def test_recommendations_do_not_depend_on_batching(monkeypatch):
    all_recommendations = train_cached().recommend()
    subset = train_cached().recommend(nodes=["user 70", "user 3", "user 70"])
    expected = pd.concat(
        [all_recommendations[all_recommendations["source"] == node] for node in ("user 70", "user 3")],
        ignore_index=True,
    )
    pd.testing.assert_frame_equal(subset, expected)
    monkeypatch.setattr(measure, "BLOCK_SIZE", 20_000)
    for module in (inputs, recommender):
        monkeypatch.setattr(module, "PAIR_BATCH_SIZE", 9000)
    pd.testing.assert_frame_equal(train_cached().recommend(), all_recommendations)


def test_candidate_generation_keeps_the_top_scoring_pairs():
    all_scores = train_cached().score_pairs(
        [pair for pair in nx.non_edges(SOCIAL_GRAPH.to_directed()) if pair[0].endswith("7")]
    )
    best = all_scores.sort_values("score").groupby("source").tail(10)
    assert len(set(get_pairs(best)) & set(get_pairs(train_cached().recommend()))) > 0.95 * len(best)
    assert len(train_cached().recommend(top=10**9, nodes="newcomer")) == 300


def test_the_printed_score_is_that_of_the_recommendations():
    result = train_cached()
    held_out = EdgeHoldout.from_dataset(result.data, result.settings, 0)
    training_data = replace(result.data, edges=held_out.training_graph.edges)
    recommendations = (
        build_link_predictor(result.fitted_model.members[0], training_data)
        .recommend_links(30, None, False)
        .groupby("source")["target"]
        .agg(list)
    )
    test_graph, validation_graph = (
        nx.Graph(result.data.ids.to_numpy()[held_out.split.held_out_edges[split_index]].tolist())
        for split_index in (TEST, VALIDATION)
    )
    top_targets = {
        node: [target for target in recommendations[node] if not validation_graph.has_edge(node, target)][:10]
        for node in test_graph
    }
    recall = np.mean(
        [len(set(top_targets[node]) & set(test_graph[node])) / len(test_graph[node]) for node in test_graph]
    )
    assert result.metrics["test"]["recall_at_10"] == pytest.approx(recall, abs=0.005)  # tied scores get partial credit


def test_an_isolated_node_gets_popular_or_similar_nodes():
    table = train_cached().recommend(top=3, nodes="newcomer", reasons=True)
    assert (
        min(SOCIAL_GRAPH.degree[node] for node in table["target"]) > 15
        and table["reason"].str.startswith("popular").all()
    )

    positions = np.random.default_rng(0).random((400, 2))
    graph = nx.random_geometric_graph(400, 0.09, pos=dict(enumerate(positions)))
    graph.remove_edges_from(list(graph.edges(0)))
    result = core.train(nx.to_scipy_sparse_array(graph), features=positions, task="links", epochs=15)
    table = result.recommend(top=3, nodes=0, reasons=True)
    assert np.linalg.norm(positions[table["target"].astype(int)] - positions[0], axis=1).max() < 0.12
    assert (table["reason"] == "similar features").all()


def test_reasons_match_common_neighbors():
    for source, target, _, _, reason in train_cached().recommend(top=2, reasons=True).itertuples(index=False):
        if common_neighbors := nx.common_neighbors(SOCIAL_GRAPH, source, target):
            count, neighbor_names = reason.split(": ")
            assert (
                int(count.split()[0]) == len(common_neighbors)
                and set(neighbor_names.removesuffix(", …").split(", ")) <= common_neighbors
            )
        else:
            assert "shared" not in reason


def test_tied_candidates_share_a_rank_and_give_no_predictions():
    result = core.train(nx.star_graph(60), task="links")
    assert result.recommend(top=3, nodes=[1])["rank"].tolist() == [1, 1, 1]
    assert result.recommend(nodes=[0]).empty and result.predictions.empty


def test_observed_pairs_impossible_pairs_and_invalid_input():
    result, edge = train_cached(), next(iter(SOCIAL_GRAPH.edges))
    assert result.score_pairs([edge, edge[::-1], ("user 1", "user 1")])["score"].tolist() == [1, 1, 0]
    assert result.score_pairs([], reasons=True).empty and result.recommend(nodes=[], reasons=True).empty
    for invalid_call, message in {
        lambda: result.recommend(nodes=["newcomber"]): "Unknown node 'newcomber'. Did you mean 'newcomer'",
        lambda: result.score_pairs([("user 1", "usr 299")]): "Did you mean 'user 299'",
        lambda: result.score_pairs(("user 1", "user 2")): "list such as",
        lambda: result.score_pairs([("user 1", None)]): "has no id",
        lambda: result.recommend(top=0): "top must be",
        lambda: core.train("karate", epochs=1).recommend(): "not links",
    }.items():
        with pytest.raises(core.InputError, match=message):
            invalid_call()


def test_bipartite_sides_with_overlapping_ids():
    result = core.train(load_likes_graph(), task="links", epochs=15)
    liked = set(map(tuple, make_likes_frame().astype(str).to_numpy()))
    table = result.recommend(top=3, reasons=True)
    assert table["source"].nunique() == 150 and not liked & set(get_pairs(table))
    assert (table["source"].astype(int) % 6 == table["target"].astype(int) % 6).mean() > 0.9
    for user, reason in zip(table["source"], table["reason"], strict=True):
        assert {(user, item) for item in reason.removeprefix("often goes with ").split(", ") if item != "…"} <= liked
    users = result.recommend(top=3, nodes="item:7")
    assert not liked & {(user, "7") for user in users["target"]}
    scores = result.score_pairs([*((user, 7) for user in users["target"]), ("user:1", "user:7")])["score"]
    np.testing.assert_allclose(scores, [*users["score"], 0], rtol=1e-3)
    with pytest.raises(core.InputError, match="Unknown node '149'"):  # 149 is a user id but not an item id
        result.score_pairs([(1, 149)])


def test_a_directed_graph_gets_directed_edges():
    result = core.train(load_messages_graph(), task="links", epochs=10)
    sent = set(get_pairs(make_messages_frame().astype(str)))
    table = result.recommend(top=1, reasons=True)
    replies = table[table["reason"].str.contains("not yet returned")]
    assert (
        len(replies) > 50 and not sent & set(get_pairs(table)) and {pair[::-1] for pair in get_pairs(replies)} <= sent
    )


def test_without_reciprocal_edges_no_reverse_edge_is_recommended():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame([rng.permutation(edge) for edge in SOCIAL_GRAPH.edges], columns=["source", "target"])
    result = core.train(frame, task="links", directed=True, epochs=5)
    assert not any(SOCIAL_GRAPH.has_edge(*pair) for pair in get_pairs(result.recommend()))


@pytest.mark.parametrize("model", ["rerank", "autoencoder"])
def test_predict_on_a_grown_graph(model, recwarn):
    grown = nx.compose(SOCIAL_GRAPH, nx.complete_graph([f"new {node}" for node in range(12)]))
    grown.remove_edge("new 0", "new 1")
    table = train_cached(model).predict(grown)
    assert not any(grown.has_edge(*pair) for pair in get_pairs(table))
    assert ("new 0", "new 1") in get_pairs(table)
    assert any("refitted" in str(warning.message) for warning in recwarn) == (model != "rerank")


def test_a_saved_run_and_the_best_model_recommend():
    result = core.train(load_messages_graph(), task="links", epochs=5, record=True)
    pd.testing.assert_frame_equal(core.open_run(result.run).recommend(), result.recommend())
    ranking = core.compare(make_messages_frame(700, 60), task="links", seeds=1, epochs=5, workers=1)
    assert {"popularity", "resource allocation", "rerank", "ease", "walks"} <= set(ranking.results)
    assert ranking.model.members[0].settings.split == "time 100"
    assert len(ranking.model.recommend(top=2, nodes=[3])) == 2 == len(ranking.model.score_pairs([(1, 2), (2, 1)]))


def test_an_extended_run_recommends_as_one_long_run_does():
    short_run = core.train("karate", task="links", epochs=4, weights="last", record=True)
    long_run = core.train("karate", task="links", epochs=12, weights="last")
    pd.testing.assert_frame_equal(core.resume(short_run.run, epochs=12).recommend(), long_run.recommend())


def test_recommending_can_be_cancelled():
    def cancel_ranking(phase, fraction):
        if phase == "Ranking candidates":
            raise progress.Cancelled

    with progress.use_listener(cancel_ranking), pytest.raises(progress.Cancelled):
        train_cached().recommend()
