"""Held-out labels reach no estimator, for any model and any setting that affects the loss."""

from dataclasses import replace

import numpy as np
import pytest

import core
from core.config.resolution import list_applicable_settings, resolve_settings
from core.data.dataset import Dataset, make_default_ids
from core.data.edges import Edges
from core.data.metadata import TRAIN
from core.data.target import Target
from core.graph.links.pair_space import PairSpace
from core.models.registry import MODELS
from core.tasks.links import edge_splits
from core.tasks.splitters import split_stratified
from core.training.loop import Trial

GRAPH = core.load("block-model", size=120, classes=3, noise=0.1)
GRAPH = replace(
    GRAPH,
    target=Target(GRAPH.target.values, ("1", "2", "3")),
    splits=split_stratified(GRAPH.target.values, (0.4, 0.3, 0.3), 0)[None],
)
OPTIONS = [
    {},
    {"consistency": 50, "dropout": 0.3},
    {"loss": "squared", "batch_size": 16},
    {"batch_size": 16, "shown_labels": 0.5},
    {"input": "surroundings"},
    {"shown_labels": 0.5},
    {"norm": "batch", "skip": True, "averaging": 0.5, "input_dropout": 0.2},
]
LINK_OPTIONS = [{"input": "degree"}, {"input": "eigenmap"}]


def iter_cases(for_links):
    for entry in MODELS:
        for task in (task for task in entry.tasks if (task == "links") == for_links and task != "multilabel"):
            for options in [candidate for candidate in OPTIONS if not (for_links and "input" in candidate)] + (
                LINK_OPTIONS if for_links else []
            ):
                settings = resolve_settings(
                    {"model": entry.name, "task": task, "epochs": 4} | options, GRAPH.summary, options
                )
                if not options or options.keys() & set(list_applicable_settings(settings)):
                    yield pytest.param(settings, id="-".join([task, entry.name, *options]))


def train_final_weights(data, settings):
    trial = Trial(data, settings, 0)
    list(trial.train_epochs())
    return trial.estimator.get_weights()


def assert_same_weights(first, second):
    assert all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("settings", list(iter_cases(for_links=False)))
def test_held_out_labels_change_no_weight(settings):
    scrambled = replace(
        GRAPH,
        target=Target(
            np.where(GRAPH.splits[0] == TRAIN, GRAPH.target.values, (GRAPH.target.values + 1) % 3), GRAPH.classes
        ),
    )
    assert_same_weights(train_final_weights(GRAPH, settings), train_final_weights(scrambled, settings))


@pytest.mark.parametrize("settings", list(iter_cases(for_links=True)))
def test_held_out_pairs_and_their_labels_change_no_weight(settings, monkeypatch):
    """With a fixed split, a graph with different held-out edges must train an identical model."""
    pair_space = PairSpace.from_dataset(GRAPH)
    split = edge_splits.split_randomly(GRAPH.edges, pair_space, (0.6, 0.2, 0.2), 0)
    is_held_out = split.split_assignment != TRAIN
    labels = np.where(is_held_out, 1 - split.labels, split.labels)
    hidden = {
        split_index: split.pairs[(split.split_assignment == split_index) & (labels == 1)]
        for split_index in split.held_out_edges
    }
    training_edges = GRAPH.edges.endpoints[
        np.isin(pair_space.encode_pairs(GRAPH.edges.endpoints), pair_space.encode_pairs(split.pairs[~is_held_out]))
    ]
    altered_graph = replace(GRAPH, edges=Edges(*np.concatenate([training_edges, *hidden.values()]).T))
    weights = []
    for data, edge_split in ((GRAPH, split), (altered_graph, replace(split, labels=labels, held_out_edges=hidden))):
        monkeypatch.setattr(edge_splits, "split_randomly", lambda *_, edge_split=edge_split: edge_split)
        weights.append(train_final_weights(data, settings))
    assert_same_weights(*weights)


@pytest.mark.parametrize("model", [entry.name for entry in MODELS if "links" in entry.tasks])
def test_future_edges_change_no_weight_and_test_edges_no_validation_score(model):
    rng = np.random.default_rng(0)
    endpoints = rng.permutation(np.argwhere(rng.random((80, 80)) < 0.2))[:1000]
    endpoints = endpoints[endpoints[:, 0] != endpoints[:, 1]]
    endpoints, amounts = np.insert(endpoints, 500, endpoints[:200], axis=0), rng.lognormal(size=len(endpoints) + 200)

    def train_with_changed_edges(changed_count):
        """Train after replacing the last `changed_count` edges with as many new pairs of larger weight."""
        new_pairs = np.argwhere(~np.eye(80, dtype=bool))
        new_pairs = new_pairs[~np.isin(new_pairs @ [80, 1], endpoints @ [80, 1])][:changed_count]
        sources, targets = np.concatenate([endpoints[: len(endpoints) - changed_count], new_pairs]).T
        weights = np.concatenate([amounts[: len(endpoints) - changed_count], np.full(changed_count, 99.0)])
        edges = Edges(sources, targets, weights, np.arange(len(endpoints), dtype=float), directed=True)
        data = Dataset(
            "timed", make_default_ids(80), Target(np.full(80, -1)), edges=edges, features=GRAPH.features[:80]
        )
        settings = {"task": "links", "model": model, "epochs": 4, "split": "60/20/20"}
        trial = Trial(data, resolve_settings(settings, data.summary), 0)
        return [event.metrics for event in trial.train_epochs()][-1], trial.estimator.get_weights()

    (scores, weights), (other_scores, _), (_, other_weights) = map(train_with_changed_edges, (0, 190, 390))
    assert scores["validation"] == other_scores["validation"] and scores["test"] != other_scores["test"]
    assert_same_weights(weights, other_weights)
