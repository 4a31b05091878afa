"""Under a time split, nothing later than a node affects its features or its prediction."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import core
from core.config.resolution import resolve_settings
from core.data.edges import Edges
from core.data.metadata import TEST, TRAIN
from core.features.timeline import Timeline
from core.tasks.registry import get_task
from core.training.estimators.registry import create_estimator
from tests.support.dependent_data import make_trust_network

CPU = torch.device("cpu")


def load_network(directed, seed):
    edges, source = make_trust_network(150, seed).get_source(False)
    edges = edges[edges["source"].isin(source["nodes"]["id"]) & edges["target"].isin(source["nodes"]["id"])]
    weights = np.random.default_rng(seed).lognormal(size=len(edges))
    return core.load(edges.assign(weight=weights), nodes=source["nodes"], label="label", directed=directed)


def change_future(data, node_times, cutoff, rng):
    """Rewire the edges after `cutoff`, change their values, and flip the labels after it."""
    edges, is_later = data.edges, data.edges.times > cutoff
    edges = replace(
        edges,
        sources=np.where(is_later, rng.integers(len(data), size=len(edges)), edges.sources),
        targets=np.where(is_later, rng.integers(len(data), size=len(edges)), edges.targets),
        weights=np.where(is_later, 50 * edges.weights, edges.weights),
        columns={"rating": np.where(is_later, -9, edges.columns["rating"])},
    )
    labels = np.where(node_times > cutoff, 1 - data.target.values, data.target.values)
    return replace(data, edges=edges, target=replace(data.target, values=labels))


def compute_inputs_and_outputs(data, settings):
    problem = get_task(settings).load_level().build_problem(data, settings, 0, CPU)
    torch.manual_seed(0)
    estimator = create_estimator(problem, settings, 0, CPU)
    estimator.start_training(problem.training_set)
    for epoch in range(1, 4):
        estimator.train_epoch(epoch)
    return problem, estimator.compute_outputs().numpy()


@pytest.mark.parametrize(("directed", "seed"), [(True, 0), (False, 1)])
@pytest.mark.parametrize(
    "values",
    [
        {"model": "logistic", "input": "everything", "dimensions": 4},
        {"model": "logistic", "input": "degree"},
        {"model": "gcn", "input": "features", "dropout": 0, "input_dropout": 0, "shown_labels": 0.5},
        {"model": "directed", "input": "both", "dimensions": 4, "dropout": 0},
        {"model": "label-propagation"},
    ],
    ids=lambda values: f"{values['model']}-{values.get('input')}",
)
def test_later_edges_and_labels_change_nothing_before_them(values, directed, seed):
    data = load_network(directed, seed)
    settings = resolve_settings(values | {"split_time": "joined"}, data.summary)
    problem, outputs = compute_inputs_and_outputs(data, settings)
    node_times = Timeline.from_dataset(data, "joined").node_times
    for cutoff in (
        node_times[problem.split_assignment == TRAIN].max(),
        np.median(node_times[problem.split_assignment == TEST]),
    ):
        changed_data = change_future(data, node_times, cutoff, np.random.default_rng(seed))
        changed_problem, changed_outputs = compute_inputs_and_outputs(changed_data, settings)
        is_past = node_times <= cutoff
        np.testing.assert_allclose(changed_problem.inputs.matrix[is_past], problem.inputs.matrix[is_past], atol=1e-5)
        np.testing.assert_allclose(changed_outputs[is_past], outputs[is_past], atol=1e-4)
        assert not np.allclose(changed_outputs, outputs, atol=1e-4)


def test_a_training_node_aggregates_only_its_own_past_edges():
    data = load_network(True, 0)
    settings = resolve_settings(
        {"model": "logistic", "input": "features", "split_time": "joined", "scaling": "none"}, data.summary
    )
    inputs = get_task(settings).load_level().build_problem(data, settings, 0, CPU).inputs
    edges, node_times = data.edges, Timeline.from_dataset(data, "joined").node_times
    expected = [((edges.sources == node) & (edges.times <= node_times[node])).sum() for node in range(len(data))]
    assert inputs.matrix[:, inputs.encoder.feature_names.index("edges sent")].tolist() == expected


def test_an_edge_without_a_time_is_visible_to_its_later_node():
    data = core.load(pd.DataFrame({"year": [2003.0, 2001.0, np.nan, 2002.0], "label": list("abab")}), label="label")
    data = replace(data, edges=Edges(np.array([0, 1, 2]), np.array([1, 3, 3])))
    adjacency = Timeline.from_dataset(data, "year").build_adjacencies("none")[0]
    assert sorted(zip(*adjacency.nonzero(), strict=True)) == [(0, 1), (2, 3), (3, 1), (3, 2)]
