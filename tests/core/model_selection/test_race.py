"""The race that resolves `auto`."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import core
from core import progress
from core.config.label_statistics import prepare_and_summarize
from core.config.request import Request
from core.data.metadata import TEST
from core.features.cache import clear_cache
from core.model_selection import race, subsampling
from core.model_selection.plan_builder import build_plan
from core.storage.record import PlanKind
from core.tasks.splitters import split_stratified

BLOCK_GRAPH = core.load("block-model", size=1200, classes=3, noise=0.3)


def make_degree_labelled_graph():
    graph = nx.barabasi_albert_graph(900, 3, seed=0)
    return core.load(graph, label=["hub" if degree > 4 else "leaf" for _, degree in graph.degree])


def select_model(data, **settings):
    clear_cache()
    data, summary = prepare_and_summarize(data, request := Request.from_values(settings))
    return race.select_model(data, request, summary)


def resolve_settings(data, **settings):
    return build_plan(data, Request.from_values(settings))[0].runs[0].settings


def test_auto_uses_a_feature_that_separates_a_rare_class():
    rng = np.random.default_rng(0)
    is_rare = np.isin(np.arange(1200), [*range(9), *range(400, 406), *range(600, 618)])
    nodes = pd.DataFrame(rng.normal(size=(1200, 4)).round(3)).add_prefix("sensor_")
    nodes["voltage"] = np.where(is_rare, 230 + np.resize([-40, 40], 1200), 230) + rng.normal(0, 2, 1200).round(1)
    nodes["split"] = np.repeat(["train", "validation", "test"], [400, 200, 600])
    nodes = nodes.assign(id=rng.permutation(1200), state=np.where(is_rare, "faulty", "normal"))
    edges = pd.DataFrame(rng.integers(1200, size=(4000, 2)), columns=["source", "target"])
    assert core.train(edges, nodes=nodes, label="state").metrics["test"]["average_precision"] >= 0.6


def test_auto_matches_label_propagation_on_40_classes():
    rng = np.random.default_rng(0)
    sources = rng.integers(1600, size=8000)
    same_class = sources % 40 + 40 * rng.integers(40, size=8000)
    targets = np.where(rng.random(8000) < 0.27, same_class, rng.integers(1600, size=8000))
    ids = np.array([f"n{number}" for number in rng.permutation(1600)])
    nodes = pd.DataFrame({"id": ids, "topic": [f"topic{node % 40}" for node in range(1600)]})
    edges = pd.DataFrame({"source": ids[sources], "target": ids[targets]})
    data = core.load(edges, nodes=nodes, label="topic", directed=False)
    expected = core.train(data, model="label-propagation").metrics["test"]["accuracy"]
    assert core.train(data).metrics["test"]["accuracy"] >= expected - 0.02


def test_train_and_stream_learn_a_structural_label_with_the_same_model():
    result = core.train(data := make_degree_labelled_graph())
    assert result.metrics["test"]["accuracy"] > 0.97
    assert result.notes[0].startswith(f"Chose {result.settings.model}: ") and "race" in result.notes[0]
    clear_cache()
    events = list(core.stream(data))
    assert (len(events), events[-1].best_epoch) == (result.per_seed[0].epochs, result.per_seed[0].best_epoch)


@pytest.mark.parametrize("fractions", [(0.5, 0.25, 0.25), (0.1, 0.02, 0.88), (0.5, 0, 0.5)])
def test_test_labels_do_not_affect_the_race(fractions):
    labels = BLOCK_GRAPH.target.values
    split_assignment = split_stratified(labels, fractions, 0)
    # Folds are drawn in the order of the classes' first rows, which must therefore be the same.
    is_changed = (split_assignment == TEST) & (np.arange(1200) >= 50)
    first, second = (
        select_model(
            replace(BLOCK_GRAPH, splits=split_assignment[None], target=replace(BLOCK_GRAPH.target, values=values))
        )
        for values in (labels, np.where(is_changed, (labels + 1) % 3, labels))
    )
    assert first == second and "%" in first.reason


def test_only_models_with_the_given_settings_race():
    data = make_degree_labelled_graph()
    assert resolve_settings(data, leaves=5).model == "trees"
    settings = resolve_settings(data, hidden=8)
    assert (settings.model, settings.hidden) == ("mlp", (8,))
    assert resolve_settings(data, hidden=8, split="80/20").patience == 0
    assert resolve_settings(data, input="eigenmap").input == "eigenmap"
    with pytest.raises(core.InputError, match="heads does not apply"):
        resolve_settings(data, heads=2)
    plan, _ = build_plan(data, Request(), PlanKind.SWEEP, vary={"leaves": [4, 8]})
    assert [(run.settings.model, run.settings.leaves) for run in plan.runs] == [("trees", 4), ("trees", 8)]


def test_the_schedule_does_not_change_the_choice_and_is_not_overridden():
    assert select_model(BLOCK_GRAPH, epochs=3, lr=0.5, patience=0).model == select_model(BLOCK_GRAPH, patience=9).model
    settings = resolve_settings(BLOCK_GRAPH, epochs=300, input="features", dropout=0.2)
    assert (settings.epochs, settings.dropout) == (300, 0.2)


def test_the_race_reports_progress_and_can_be_cancelled():
    fractions = []

    def cancel_after_two_candidates(phase, fraction):
        if phase == race.PROGRESS_PHASE and fraction not in fractions:
            fractions.append(fraction)
        if phase is None and len(fractions) == 2:
            raise progress.Cancelled

    with pytest.raises(progress.Cancelled), progress.use_listener(cancel_after_two_candidates):
        select_model(make_degree_labelled_graph())
    assert 0 == fractions[0] < fractions[1] < 1


@pytest.fixture
def small_subsample(monkeypatch):
    monkeypatch.setattr(subsampling, "MAX_NODE_COUNT", 700)
    monkeypatch.setattr(subsampling, "MIN_SEED_NODE_COUNT", 60)


def test_a_subsample_retains_the_neighbors_and_labels_of_its_seed_nodes(small_subsample):
    graph = nx.gnm_random_graph(5000, 10_000, seed=0)
    data = core.load(graph, label=np.arange(5000) < 20, features=np.arange(5000.0)[:, None])
    split_assignment = split_stratified(data.target.values, (0.6, 0.2, 0.2), 0)
    holdout = subsampling.subsample_holdout(data, split_assignment, 0)
    nodes = holdout.data.ids.astype(int).to_numpy()
    assert len(nodes) <= 700 and (holdout.split_assignment == split_assignment[nodes]).all()
    assert (holdout.data.target.values == data.target.values[nodes]).all()
    for index in np.flatnonzero(holdout.is_seed):
        assert set(nodes[holdout.data.adjacency[[index]].indices]) == set(graph[nodes[index]])
    assert set(holdout.split_assignment[holdout.is_seed & (nodes < 20)]) == {0, 1}  # the rare class


def test_a_race_on_a_subsample_finds_the_structural_model(small_subsample):
    assert select_model(make_degree_labelled_graph()).model in ("mlp", "trees")
