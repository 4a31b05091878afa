"""The scores of the presets in docs/accuracy.md, and of the lessons in docs/lessons.md."""

import time

import numpy as np

import core

PRESETS = "cora-gcn citeseer-gcn cora-gcn-basic cora-mlp cora-chebyshev cora-sgc cora-appnp cora-gat"
PRESETS += " cora-best citeseer-best cora-links citeseer-links"
# Per lesson: the seed count, and whether each seed also generates new data.
LESSONS = {
    "gaussians-shallow": (20, True),
    "circles-perceptron": (20, True),
    "circles-mlp": (40, True),
    "blobs-mlp": (20, False),
    "karate-logistic": (200, False),
    "circles-graph-logistic": (40, True),
    "circles-graph-mlp": (40, True),
}


def measure_presets(device, names=PRESETS):
    for preset in names.split():
        start_time = time.perf_counter()
        result = core.train(preset=preset, seeds=10, workers=1, device=device)
        score, seconds = result.settings.score, (time.perf_counter() - start_time) / 10
        mean, std = (100 * statistics["test"][score] for statistics in (result.metrics, result.std))
        print(f"{preset:<24} {score} {mean:.2f} ± {std:.2f}, {seconds:.1f} s a seed", flush=True)


def measure_lessons():
    for lesson, (seed_count, resample_data) in LESSONS.items():
        runs = (
            core.train(preset=lesson, seed=seed, data_seed=seed if resample_data else None)
            for seed in range(seed_count)
        )
        scores = [100 * run.metrics["test"]["accuracy"] for run in runs]
        default_score = 100 * core.train(preset=lesson).metrics["test"]["accuracy"]
        summary = f"mean {np.mean(scores):.1f}, median {np.median(scores):.1f}, worst {min(scores):.1f}"
        print(f"{lesson:<24} default seed {default_score:.1f}; {seed_count} seeds: {summary}", flush=True)


def run_benchmark(device):
    measure_presets(device)
    measure_lessons()
