"""Default settings on every labelled graph, against the best of the single models with their own defaults.

Set GRAPHLEARN_BENCHMARK_CACHE to a JSON file to reuse the single models' scores between invocations.
"""

import json
import os
import time
from pathlib import Path

import numpy as np

import core
from core.models import registry
from core.tasks.registry import get_primary_metric
from tests.benchmarks import datasets

SMALL_GRAPH_NODE_COUNT = 1000  # a smaller graph has few test rows, so it gets more seeds
MAX_GAP = 0.02
GROWTH_NODE_COUNTS, GROWTH_CLASS_COUNT = (20_000, 200_000), 5


def get_test_score(result):
    return result.metrics["test"][get_primary_metric(result.settings).name]


def score_single_models(name, data, task, seed_count, device):
    """Return the mean test score, by model name, of each model that can train on `data`."""
    cache_path = Path(path) if (path := os.environ.get("GRAPHLEARN_BENCHMARK_CACHE")) else None
    cache = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {}
    scores = cache.setdefault(f"{name}, {seed_count} seeds", {})
    for entry in registry.list_task_models(task):
        if entry.name not in scores and not entry.find_incompatibility(data.summary):
            scores[entry.name] = get_test_score(core.train(data, model=entry.name, seeds=seed_count, device=device))
            if cache_path:
                cache_path.write_text(json.dumps(cache, indent=1))
    return scores


def measure_default_run(data, **settings):
    """Return the result of the default run on `data`, and its CPU seconds."""
    start_seconds = time.process_time()
    result = core.train(data, threads=1, workers=1, **settings)
    return result, time.process_time() - start_seconds


def report_accuracy(device):
    for name, load in datasets.get_labelled_loaders().items():
        data = load()
        seed_count = 20 if len(data) < SMALL_GRAPH_NODE_COUNT else 3
        _, cpu_seconds = measure_default_run(data, device=device)
        result = core.train(data, seeds=seed_count, device=device)
        score, scores = (
            get_test_score(result),
            score_single_models(name, data, result.settings.task, seed_count, device),
        )
        best_model = max(scores, key=scores.get)
        line = (
            f"{name:<20} {result.settings.model:<18} {score:.3f}, one seed in {cpu_seconds:.1f} CPU s; "
            f"{best_model} {scores[best_model]:.3f}"
        )
        if scores[best_model] - score > MAX_GAP:
            line += " (MISSED)"
        if result.per_seed[0].sizes["validation"] >= 500 and "calibration_error" in result.metrics["test"]:
            line += f"; calibration error {result.metrics['test']['calibration_error']:.3f}"
        print(line, flush=True)


def generate_community_graph(node_count, feature_count):
    edges = datasets.generate_community_edges(node_count, 3 * node_count, GROWTH_CLASS_COUNT)
    features = (
        datasets.generate_noisy_features(node_count, feature_count, GROWTH_CLASS_COUNT) if feature_count else None
    )
    labels = np.arange(node_count) % GROWTH_CLASS_COUNT
    return core.load(datasets.build_adjacency(node_count, edges), features=features, label=labels)


def report_growth(device):
    for feature_count in (0, 16):
        (small, small_seconds), (large, large_seconds) = (
            measure_default_run(generate_community_graph(node_count, feature_count), device=device)
            for node_count in GROWTH_NODE_COUNTS
        )
        print(
            f"Ten times the nodes, {feature_count} features: {large_seconds / small_seconds:.1f} times the CPU time "
            f"(target 12), accuracy from {get_test_score(small):.3f} to {get_test_score(large):.3f}",
            flush=True,
        )


def run_benchmark(device):
    core.train("karate", model="trees", epochs=1)  # so that no measurement includes an import
    report_accuracy(device)
    report_growth(device)
