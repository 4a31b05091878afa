"""Accuracy from suggested labels against randomly sampled labels, with the true labels as the oracle."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import core
from core.active_learning.active_learner import ActiveLearner
from core.active_learning.query_model import QueryModel
from core.data.metadata import ACTIVELY_SELECTED
from core.io import answers
from tests.benchmarks.explaining import get_facebook_source

SEEDS = range(10)


def _select_sequentially(active_learner, y_true, count, path):
    """Select `count` nodes as the labelling screen does: each while the previous one is still unanswered."""
    path.unlink(missing_ok=True)
    selected_ids = [active_learner.compute_round(path).selected_nodes[0].id]
    while len(selected_ids) < count:
        next_id = active_learner.compute_round(path, selected_ids[-1:]).selected_nodes[0].id
        answers.record_answer(path, selected_ids[-1], y_true[selected_ids[-1]], ACTIVELY_SELECTED)
        selected_ids.append(next_id)
    return selected_ids


def _compute_accuracies(active_learner, y_true, nodes, seed, path):
    """Return the accuracy of the default model and of the query model, on labelled nodes outside `nodes`."""
    pd.DataFrame({"id": nodes, "label": y_true[nodes].to_numpy()}).to_csv(path, index=False)
    data = core.load(active_learner.data, answers=path)
    default_predictions = core.train(data, seed=seed, threads=1).predictions["predicted"].to_numpy()
    query_predictions = np.array(data.classes)[
        QueryModel(data, active_learner.embeddings).predict_probabilities(np.arange(len(data))).argmax(axis=1)
    ]
    is_evaluated = (y_true.notna() & ~y_true.index.isin(nodes)).to_numpy()
    return [
        100 * np.mean(predictions[is_evaluated] == y_true.to_numpy()[is_evaluated])
        for predictions in (default_predictions, query_predictions)
    ]


def compare_strategies(name, data, path):
    y_true = pd.Series(np.array([*data.classes, None])[data.target.values], data.ids, object)
    y_true, unlabelled_data, scores = (
        y_true.where(y_true.notna(), None),
        replace(data.without_labels(), splits=None),
        {},
    )
    for seed in SEEDS:
        active_learner = ActiveLearner(unlabelled_data, seed)
        shuffled_ids = np.random.default_rng(seed).permutation(y_true.dropna().index).tolist()
        nodes_by_strategy = {
            "40 random": shuffled_ids[:40],
            "80 random": shuffled_ids[:80],
            "40 from suggest": active_learner.suggest_nodes(40)["id"].tolist(),
            "40 one by one": _select_sequentially(active_learner, y_true, 40, path),
        }
        for strategy, nodes in nodes_by_strategy.items():
            scores.setdefault(strategy, []).append(_compute_accuracies(active_learner, y_true, nodes, seed, path))
    for strategy, values in scores.items():
        (default_mean, query_mean), (default_std, query_std) = np.mean(values, axis=0), np.std(values, axis=0, ddof=1)
        print(
            f"{name}, {strategy}: default model {default_mean:.1f} ± {default_std:.1f}, the screen's "
            f"{query_mean:.1f} ± {query_std:.1f}",
            flush=True,
        )


def run_benchmark(device):
    source = get_facebook_source(features=None)
    datasets = {"Cora": core.load("cora"), "Citeseer": core.load("citeseer")}
    datasets["Facebook, bare"] = core.load(source.pop("dataset"), **source)
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, data in datasets.items():
            compare_strategies(name, data, Path(temporary_directory, "answers.csv"))
