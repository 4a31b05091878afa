"""Every task, by the tabular and by the network route, passes the same checks."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import core
from core.data.edges import Edges
from core.data.target import Target
from core.tasks.registry import TASKS

GRAPH = core.load("block-model", size=300, classes=3, noise=0.1)
RNG = np.random.default_rng(0)
COMMUNITIES = GRAPH.target.values
TARGETS = {
    "classify": GRAPH.target,
    "regress": Target(COMMUNITIES + RNG.normal(0, 0.2, len(GRAPH))),
    "links": GRAPH.target,
    "multilabel": Target(np.array([[1, 1, 0], [0, 1, 1], [1, 0, 0]], np.int8)[COMMUNITIES], ("a", "b", "c")),
}
# For each task: a metric whose chance level is known, that level, and its models: a tabular one, a network, any others.
CASES = {
    "classify": ("accuracy", 1 / 3, "trees", "gcn"),
    "regress": ("r2", 0.0, "trees", "gcn"),
    "links": ("auc", 0.5, "rerank", "autoencoder"),
    "multilabel": ("average_precision", 5 / 9, "trees", "gcn", "stacked"),
}
COMBINATIONS = [(task, model) for task, case in CASES.items() for model in case[2:]]
SETTINGS = {"patience": 0, "split": "50/10/40", "lr": 0.05}


def make_dataset(task, shuffled=False):
    """With `shuffled`, the labels are permuted; the labels of pairs are the edges, so those are rewired."""
    target, order = TARGETS[task], np.random.default_rng(1).permutation(len(GRAPH))
    data = replace(GRAPH, target=replace(target, values=target.values[order]) if shuffled else target)
    if shuffled and not TASKS[task].load_level().has_fixed_samples:
        endpoints = np.random.default_rng(1).integers(len(GRAPH), size=(2, len(GRAPH.edges)))
        data = replace(data, edges=Edges(*endpoints))
    return data.replace_provenance(source=None)


def test_every_task_has_a_case():
    assert CASES.keys() == TASKS.keys()


@pytest.mark.parametrize(("task", "model"), COMBINATIONS)
def test_task_trains_resumes_reopens_predicts_and_explains(task, model):
    data, (metric, chance_level, *_) = make_dataset(task), CASES[task]
    expected = core.train(data, task=task, model=model, epochs=30, **SETTINGS)
    assert expected.metrics["test"][metric] > chance_level + 0.1

    core.train(data, task=task, model=model, epochs=10, record=True, name="run", **SETTINGS)
    assert core.resume("run", epochs=30).metrics["test"] == pytest.approx(expected.metrics["test"], abs=1e-5)

    reopened = core.open_run("run")
    pd.testing.assert_frame_equal(reopened.predictions, expected.predictions, atol=1e-5)
    pd.testing.assert_frame_equal(reopened.predict(data), expected.predictions, atol=1e-5)
    if TASKS[task].load_level().has_fixed_samples:
        assert reopened.explain(data.ids[0])["effect"].abs().max() > 0
    else:
        assert reopened.recommend(3, data.ids[0], reasons=True)["reason"].str.len().min() > 0


@pytest.mark.parametrize(("task", "model"), COMBINATIONS)
def test_shuffled_labels_score_at_chance(task, model):
    metric, chance_level, *_ = CASES[task]
    result = core.train(make_dataset(task, shuffled=True), task=task, model=model, epochs=30, **SETTINGS)
    assert result.metrics["test"][metric] < chance_level + 0.1
