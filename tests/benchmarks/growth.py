"""Inputs whose cost could grow superlinearly, at two sizes a factor of ten apart; and CPU contention."""

import subprocess
import sys

import numpy as np

import core
from tests.benchmarks import datasets
from tests.benchmarks.harness import measure_in_subprocess, print_row, time_call


def time_path_eigenmap(path_count):
    center_nodes = np.arange(path_count) * 3 + 1
    edges = np.column_stack([np.tile(center_nodes, 2), np.concatenate([center_nodes - 1, center_nodes + 1])])
    data, eigenmap = core.load(datasets.build_adjacency(3 * path_count, edges)), core.eigenmap
    return time_call(lambda: eigenmap(data, dimensions=8))


def time_recorded_seeds(seed_count):
    core.train("circles", epochs=1)
    return time_call(lambda: core.train("circles", epochs=5, seeds=seed_count, workers=1, record=True))


def time_training():
    data = core.load("block-model", size=50_000)
    core.train(data, model="gcn", epochs=1)
    return time_call(lambda: core.train(data, model="gcn", epochs=60))


def run_benchmark(device):
    for function, title, size in (
        (time_path_eigenmap, "paths' eigenmap", 10_000),
        (time_recorded_seeds, "recorded seeds", 100),
    ):
        small, large = measure_in_subprocess(function, size), measure_in_subprocess(function, 10 * size)
        print_row(f"{size:,} {title}", small)
        print_row(f"Ten times that: {large.value / small.value:.1f} times as long", large, target="15 times")
    print_row("GCN on 50,000 nodes, alone", measure_in_subprocess(time_training))
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
        try:
            print_row("The same, beside a busy process", measure_in_subprocess(time_training))
        finally:
            busy_process.kill()
