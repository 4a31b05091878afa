"""Explanations, checked against modifying the data and predicting again on the full graph."""

import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.nn import GCNConv

import core
from core.inspection.explanations import perturbation_graph
from tests.support import planted

GRAPH = core.load("block-model", size=150, classes=3)
PAYMENTS = core.load("payments", size=1500)


def predict_on_full_graph(model, data):
    """Predict on `data` with the same weights, even if `model` is transductive."""
    member_predictions = []
    for member in model.members:
        with member.rebuild_estimator(data) as (_, estimator):
            member_predictions.append(member.objective.to_predictions(estimator.compute_outputs()))
    return model.combine_predictions(member_predictions)


def remove_edge(data, node, neighbor):
    endpoints = data.edges.sources, data.edges.targets
    return data.select_edges(~(np.isin(endpoints[0], (node, neighbor)) & np.isin(endpoints[1], (node, neighbor))))


def compute_true_effects(model, data, node, table):
    column = data.classes.index(table.attrs["about"]) if data.classes else 0
    before = predict_on_full_graph(model, data)[node, column]
    return [
        before - predict_on_full_graph(model, remove_edge(data, node, int(node_id)))[node, column]
        for node_id in table["name"]
    ]


def select_neighbor_rows(table):
    return table[table["kind"] == "neighbour"]


class CustomGCN(torch.nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first, self.second = GCNConv(inputs, 8), GCNConv(8, outputs)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({"model": "sage"}, 0.001),
        ({"model": "sage", "shown_labels": 0.5}, 0.001),
        ({"model": "gat"}, 0.001),
        ({"model": "gat", "batch_size": 30}, 0.001),
        ({"model": "sage", "shown_labels": 0.5, "batch_size": 30}, 0.001),
        ({"model": "gcn"}, 0.02),
        ({"model": "gcn", "input": "identity"}, 0.02),
        ({"model": lambda inputs, outputs: CustomGCN(inputs, outputs)}, 0.02),
        ({"model": "sgc"}, 0.02),
        ({"model": "chebyshev"}, 0.2),
        ({"model": "appnp"}, 0.2),
        ({"model": "grand"}, 0.2),
        ({"model": "gcn", "hidden": [16] * 4, "skip": True, "norm": "batch"}, 0.2),
    ],
)
def test_a_neighbours_effect_is_that_of_removing_the_edge(settings, tolerance):
    """`tolerance` is relative to the largest effect. In deeper models, removal also acts through distant nodes."""
    result = core.train(GRAPH, epochs=25, weights="last", **settings)
    for node in (3, 77):
        table = select_neighbor_rows(result.explain(node, top=None))
        assert set(table["name"].astype(int)) == set(GRAPH.adjacency[[node]].indices)
        expected = compute_true_effects(result.fitted_model, GRAPH, node, table)
        np.testing.assert_allclose(table["effect"], expected, atol=tolerance * np.abs(expected).max())


def test_edges_with_a_direction_and_a_weight():
    rng = np.random.default_rng(0)
    edges = replace(GRAPH.edges, directed=True, weights=rng.uniform(0.5, 2, len(GRAPH.edges)))
    data = replace(GRAPH, edges=edges)
    result = core.train(data, model="directed", edge_weights="raw", epochs=25, weights="last")
    table = select_neighbor_rows(result.explain(77, top=None))
    expected = compute_true_effects(result.fitted_model, data, 77, table)
    np.testing.assert_allclose(table["effect"], expected, atol=0.05 * np.abs(expected).max())


def test_label_propagation_is_explained_by_propagating_again():
    settings = {"model": "label-propagation", "weights": "last", "calibrate": False}
    result = core.train("karate", **settings)
    node = int(result.predictions.query("split == 'test'")["id"].iloc[0])
    table = result.explain(node)
    about = table.attrs["about"]
    ablated_predictions = [
        core.train(remove_edge(result.data, node, int(node_id)), **settings).predictions for node_id in table["name"]
    ]
    expected = [table.attrs["probability"] - predictions[about][node] for predictions in ablated_predictions]
    np.testing.assert_allclose(table["effect"], expected, atol=0.25 * np.abs(expected).max())


@pytest.mark.parametrize("model", ["gcn", "trees", "mlp"])
def test_a_words_effect_is_that_of_removing_it(model):
    rng = np.random.default_rng(0)
    has_word = rng.random((150, 120)) < 0.02 + 0.1 * (np.arange(120) // 4 == GRAPH.target.values[:, None])
    has_word[5, :12] = True
    data = core.load(GRAPH.adjacency, features=has_word.astype(float), label=GRAPH.target.values)
    extra_settings = {"input": "surroundings"} if model == "mlp" else {}
    result = core.train(data, model=model, scaling="none", epochs=25, weights="last", **extra_settings)
    table = result.explain(5, top=None)
    word_reasons, column = table[table["name"].str.startswith("x")][:5], data.classes.index(table.attrs["about"])
    assert len(word_reasons) and set(word_reasons["value"]) == {1} and set(word_reasons["typical"]) == {0}
    for word, effect in zip(word_reasons["name"], word_reasons["effect"], strict=True):
        features = data.features.copy()
        features[5, int(word[1:])] = 0
        after = predict_on_full_graph(result.fitted_model, replace(data, features=features))[5, column]
        assert effect == pytest.approx(table.attrs["probability"] - after, rel=0.01, abs=1e-6)


def test_a_graph_larger_than_the_neighbourhood_gives_nearly_the_same_reasons(monkeypatch):
    result = core.train("block-model", size=1500, model="appnp", epochs=20)
    full_effects = result.explain(9).set_index("name")["effect"]
    monkeypatch.setattr(perturbation_graph.find_neighborhood, "__defaults__", (600, 6))
    local_effects = result.explain(9, top=None).set_index("name")["effect"]
    assert not local_effects[full_effects.index].equals(full_effects)
    np.testing.assert_allclose(local_effects[full_effects.index], full_effects, atol=0.25 * full_effects.abs().max())


def test_a_hub_whose_neighbours_do_not_all_fit(monkeypatch):
    star = core.load(nx.star_graph(149)).adjacency
    result = core.train(replace(GRAPH, adjacency=star, edges=None), model="sage", hidden=[], epochs=20)
    full_effects = result.explain(0, top=5).set_index("name")["effect"]
    monkeypatch.setattr(perturbation_graph.find_neighborhood, "__defaults__", (30, 6))
    table = result.explain(0, top=None)
    assert len(select_neighbor_rows(table)) == 29
    np.testing.assert_allclose(table.set_index("name")["effect"][full_effects.index], full_effects, rtol=0.01)


@pytest.mark.parametrize("model", ["sage", "trees"])
@pytest.mark.parametrize("make_graph", [planted.make_feature_cause_graph, planted.make_neighbor_cause_graph])
def test_a_planted_cause_comes_first(make_graph, model):
    data, causes = make_graph(1500)
    assert planted.compute_recovery_rate(core.train(data, model=model), causes, 30) >= 0.9


def test_reasons_are_in_the_users_terms():
    result = core.train(PAYMENTS, model="trees", epochs=80, weights="last")
    flagged_node = int(result.predictions.query("label.isna()")["mule"].idxmax())
    table = result.explain(flagged_node, about="mule", top=None)
    assert list(table.columns[:4]) == ["kind", "name", "value", "effect"]
    assert table["effect"].abs().is_monotonic_decreasing
    assert not table["name"].str.match(r"x\d").any()
    edges = pd.DataFrame({"to": PAYMENTS.edges.targets, "amount": PAYMENTS.edges.columns["amount"]})
    means, reasons = edges.groupby("to")["amount"].mean(), table.set_index("name")
    assert tuple(reasons.loc["mean amount received", ["value", "typical"]]) == pytest.approx(
        (means[flagged_node], means.median())
    )
    for name, value in zip(select_neighbor_rows(table)["name"], select_neighbor_rows(table)["value"], strict=True):
        label = PAYMENTS.target.values[int(name)]
        assert value == (
            PAYMENTS.classes[label] if label >= 0 else f"probably {result.predictions['predicted'][int(name)]}"
        )
    opposite_table = result.explain(flagged_node, about="honest", top=None)
    np.testing.assert_allclose(opposite_table["effect"][:5], -table["effect"][:5], rtol=1e-3)


def test_words_categories_and_dates():
    rng = np.random.default_rng(0)
    is_spam = rng.random(400) < 0.3
    table = pd.DataFrame(
        {
            "body": pd.array(
                [f"hello there {'lottery lottery' if is_spam_row else 'meeting'}" for is_spam_row in is_spam], "str"
            ),
            "city": pd.Categorical(np.where(is_spam & (rng.random(400) < 0.6), "Oslo", "Rome")),
            "joined": pd.to_datetime(np.where(is_spam, "2024-05-01", "2020-01-01")),
        }
    )
    data = core.load(table.assign(label=np.where(is_spam, "spam", "ham")), text="body", keep=list(table))
    node = int(np.flatnonzero(table["city"] == "Oslo")[0])
    reasons = core.train(data, model="logistic").explain(node).set_index("name")
    displayed_values = {
        name: tuple(reasons.loc[name, ["value", "typical"]]) for name in ("body: lottery", "city", "joined")
    }
    assert displayed_values == {
        "body: lottery": (2, 0),
        "city": ("Oslo", "Rome"),
        "joined": ("2024-05-01", "2020-01-01"),
    }
    assert (reasons.loc[list(displayed_values), "effect"] > 0).all()


def test_a_regression_target_is_explained_in_its_own_units():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"rooms": rng.normal(4, 1, 3000), "noise": rng.normal(0, 1, 3000)})
    rows["price"] = 1000 * rows["rooms"] + rng.normal(0, 50, 3000)
    result, node = core.train(rows, label="price", model="ridge"), int(rows["rooms"].idxmax())
    first = result.explain(node).iloc[0]
    assert first["name"] == "rooms" and first["effect"] == pytest.approx(1000 * (rows["rooms"].max() - 4), rel=0.05)
    assert list(result.explain()["name"]) == ["rooms", "noise"]
    with pytest.raises(core.InputError, match="no class to name"):
        result.explain(node, about="high")


def test_an_ensemble_is_explained_as_one_model():
    first, second = (core.train(GRAPH, model=model, epochs=20).fitted_model for model in ("sage", "gat"))
    members = replace(first.members[0], weight=0.3), replace(second.members[0], weight=0.7)
    ensemble = replace(first, members=members, ensemble_objective=replace(first.objective, slope=1.3))
    table = select_neighbor_rows(ensemble.explain(3))
    np.testing.assert_allclose(table["effect"], compute_true_effects(ensemble, GRAPH, 3, table), atol=1e-5)


def test_global_importance_separates_columns_from_the_graph():
    feature_case, neighbor_case = planted.make_feature_cause_graph(800), planted.make_neighbor_cause_graph(800)
    table = core.train(feature_case[0], model="trees", epochs=60).explain()
    assert table["name"][0] == feature_case[1]["0"][1] and table["effect"][0] > 5 * table["effect"][1]
    assert table.attrs["without_graph"] > 0.95
    result = core.train(neighbor_case[0], model="trees", epochs=100)
    table = result.explain()
    assert set(table["name"][:2]) == {"carrier", "the graph"}
    assert table.attrs["with_graph"] == result.metrics["test"]["accuracy"] > table.attrs["without_graph"] + 0.2
    json.dumps(table.attrs)


def test_isolated_nodes_node_names_and_invalid_requests():
    nodes = pd.DataFrame({"id": list("abcde"), "name": ["Ann", "Bo", "Bo", "Di", "Ed"], "label": list("xxyyx")})
    data = core.load(pd.DataFrame({"source": list("abc"), "target": list("bcd")}), nodes=nodes)
    data = replace(data, names=pd.Index(nodes["name"]))
    for model in ("gcn", "logistic", "trees", "label-propagation", "majority"):
        result = core.train(data, model=model, epochs=5, split="100")
        assert select_neighbor_rows(result.explain("e")).empty
        assert np.isfinite(result.explain("Ann")["effect"]).all()
    for node, about, message in [("Bo", None, "2 nodes are called"), ("z", None, "Unknown node"), ("a", "q", "class")]:
        with pytest.raises(core.InputError, match=message):
            result.explain(node, about)
    with pytest.raises(core.InputError, match="predicts links"):
        core.train("karate", task="links", epochs=2).explain(0)
