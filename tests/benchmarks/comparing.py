"""`compare` with no settings but the split and the score: the table in docs/accuracy.md. It takes about an hour.

GRAPHLEARN_ONLY=cora,income picks rows.
"""

import os
import time
from dataclasses import replace

import numpy as np
from sklearn.metrics import average_precision_score

import core
from core.data.metadata import TRAIN
from core.datasets.payments import payments_truth
from core.tasks.metrics import METRICS
from core.tasks.splitters import split_stratified
from tests.benchmarks import datasets

# Per case: the dataset, the settings, and the number of splits on which `compare` runs, each with the full budget.
CASES = [
    *((name, {}, 1) for name in ("cora", "citeseer", "pubmed")),
    ("chameleon_filtered", {}, 5),
    ("chameleon_directed", {}, 5),
    ("minesweeper", {"score": "auc"}, 2),
    ("minesweeper", {"score": "auc", "budget": 600}, 1),
    ("facebook", {"split": "10/10/80"}, 1),
    *((name, {}, 3) for name in ("income", "election", "log_traffic")),
]


def time_comparison(data, **settings):
    start_time = time.perf_counter()
    ranking = core.compare(data, **settings)
    ranked_time = time.perf_counter()
    assert len(ranking.predictions) == len(data)
    return ranking, (ranked_time - start_time, time.perf_counter() - ranked_time)


def print_scores(name, scores, times, best_model_names):
    selection_seconds, prediction_seconds = np.max(times, axis=0)
    formatted_scores = " ".join(f"{score:.3f}" for score in scores)
    print(
        f"{name:<34} {np.mean(scores):.4f} ({formatted_scores}) {selection_seconds:.0f} s + "
        f"{prediction_seconds:.0f} s; {best_model_names}",
        flush=True,
    )


def measure_test_scores(name, settings, split_count, device):
    full_data, scores, times, best_model_names = datasets.get_labelled_loaders()[name](), [], [], []
    for split_index in range(split_count):
        data = (
            full_data
            if full_data.splits is None
            else replace(full_data, splits=full_data.splits[[split_index]]).replace_provenance(source=None)
        )
        ranking, seconds = time_comparison(data, seed=10 * split_index, device=device, **settings)
        scores.append(ranking.winner.metrics["test"][ranking.winner.score])
        times.append(seconds)
        best_model_names.append(ranking.winner.name)
    print_scores(
        f"{name} {METRICS[ranking.winner.score].short_title} {settings.get('budget', '')}",
        scores,
        times,
        best_model_names,
    )


def measure_payments(device):
    """Score the predictions on the accounts whose labels were not given to `compare`."""
    scores, times, best_model_names = [], [], []
    for seed in range(3):
        data = core.load("payments", data_seed=seed)
        ranking, seconds = time_comparison(data, device=device)
        is_hidden, is_mule = ~data.target.is_labelled, payments_truth(data_seed=seed) == data.classes.index("mule")
        scores.append(average_precision_score(is_mule[is_hidden], ranking.predictions["mule"][is_hidden]))
        times.append(seconds)
        best_model_names.append(ranking.winner.name)
    print_scores("payments AP, hidden labels", scores, times, best_model_names)


def measure_with_hidden_labels(name, data, device):
    is_hidden = split_stratified(data.target.values, (0.3, 0, 0.7), 0) != TRAIN
    masked_data = data.replace_target(replace(data.target, values=np.where(is_hidden, -1, data.target.values)))
    ranking, seconds = time_comparison(masked_data.replace_provenance(source=None), device=device)
    is_correct = ranking.predictions["predicted"] == np.array(data.classes)[data.target.values]
    print_scores(f"{name}, hidden labels", [is_correct[is_hidden].mean()], [seconds], ranking.winner.name)


def run_benchmark(device):
    selected_names = os.environ.get("GRAPHLEARN_ONLY", "").split(",")

    def is_selected(name):
        return selected_names == [""] or name in selected_names

    for name, settings, split_count in CASES:
        if is_selected(f"{name}{settings.get('budget', '')}"):
            measure_test_scores(name, settings, split_count, device)
    if is_selected("payments"):
        measure_payments(device)
    if is_selected("large"):
        measure_with_hidden_labels("block-model of 200,000", core.load("block-model", size=200_000), device)
