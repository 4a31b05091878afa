"""Sampled mini-batches, against full-batch training and against PyG's NeighborLoader.

NeighborLoader needs a compiled sampler, rarely built for the newest torch. Set PYG_PYTHON to a Python
interpreter that has one.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import core
from core.tasks.splitters import split_stratified
from tests.benchmarks import datasets
from tests.benchmarks.harness import format_duration, measure_in_subprocess, measure_median_time, print_row, time_call

MILLION_NODE_SETTINGS = {"size": 1_000_000, "model": "sage", "split": "5/5/90"}


def measure_accuracy(data, model, device, extra_settings):
    result = core.train(datasets.load_by_name(data), model=model, seeds=5, workers=1, device=device, **extra_settings)
    return 100 * result.metrics["test"]["accuracy"]


def time_wide_sage(device, extra_settings):
    results = []
    assert core.train  # imports torch before timing starts
    seconds = time_call(
        lambda: results.append(
            core.train("block-model", **MILLION_NODE_SETTINGS, hidden=[256, 256], device=device, **extra_settings)
        )
    )
    return seconds, f"{results[0].metrics['test']['accuracy']:.1%} in {results[0].per_seed[0].epochs} epochs"


def time_sampled_epoch(settings):
    epochs = core.stream("block-model", **MILLION_NODE_SETTINGS, batch_size=512, epochs=10_000, **settings)
    return measure_median_time(lambda: next(epochs))


def write_graph(path):
    data = core.load("block-model", size=MILLION_NODE_SETTINGS["size"])
    rows = np.flatnonzero(split_stratified(data.target.values, (0.05, 0.05, 0.9), 0) == 0)
    np.savez(
        path, x=data.features, y=data.target.values, edge_index=np.stack(data.adjacency.nonzero(), dtype=int), rows=rows
    )
    return 0


def compare_with_full_batch(device):
    for data in ("pubmed", "facebook"):
        for model in ("sage", "gcn"):
            full_batch, sampled = (
                measure_in_subprocess(measure_accuracy, data, model, device, extra_settings).value
                for extra_settings in ({}, {"batch_size": 512})
            )
            print(
                f"{model}, {data}: sampled {sampled:.1f}%, whole graph {full_batch:.1f}% (target: within 1)", flush=True
            )
    measurement = measure_in_subprocess(time_wide_sage, device, {})
    full_batch = measure_in_subprocess(time_wide_sage, device, {"batch_size": 0, "epochs": 20})
    print_row("SAGE 256,256, 1 million nodes", measurement, full_batch, "the whole graph", "5x, half its memory")


def time_neighbor_loader(path, settings):
    """Return the seconds of an epoch by PyG's implementation, or nothing if NeighborLoader cannot run."""
    script = Path(__file__).with_name("pyg_neighbor_loader.py")
    command = [os.environ.get("PYG_PYTHON", sys.executable), "-I", script, path, json.dumps(settings)]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        print(f"  NeighborLoader did not run; set PYG_PYTHON. {process.stderr.splitlines()[-1]}")
    return {} if process.returncode else json.loads(process.stdout)


def compare_with_pyg(device):
    measure_in_subprocess(write_graph, path := f"{os.environ['GRAPHLEARN_HOME']}/graph.npz")
    for hidden, neighbours in (([32], [10, 5]), ([256, 256], [10, 5, 3])):
        settings = {"hidden": hidden, "neighbours": neighbours, "device": device}
        print_row(f"Sampled epoch, SAGE {hidden}", measurement := measure_in_subprocess(time_sampled_epoch, settings))
        for implementation, seconds in time_neighbor_loader(path, settings).items():
            ratio, target = seconds / measurement.value, 2 if device == "cpu" else 3
            print(
                f"  NeighborLoader, {implementation}: {format_duration(seconds)}, {ratio:.2f}x (target {target}x)",
                flush=True,
            )


def run_benchmark(device):
    compare_with_pyg(device)
    compare_with_full_batch(device)
