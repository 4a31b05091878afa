"""Large files: time to read them, and time from files to predictions."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import core
from core.io.writers import write_table
from tests.benchmarks import datasets
from tests.benchmarks.harness import measure_in_subprocess, measure_median_time, print_row, time_call
from tests.benchmarks.reading import write_edges


def time_load(path):
    return measure_median_time(lambda: core.load(path))


def time_pandas_load(path):
    """Time the equivalent pandas script: read the CSV, factorize the ids and build the adjacency matrix."""

    def read_adjacency():
        frame = pd.read_csv(path)
        codes, ids = pd.factorize(pd.concat([frame["source"], frame["target"]]))
        datasets.build_adjacency(len(ids), codes.reshape(2, -1).T)

    return measure_median_time(read_adjacency)


def write_graph(directory, node_count):
    ids = "n" + pd.Index(np.arange(node_count)).astype("str")
    edges = datasets.generate_community_edges(node_count, 10 * node_count, 8)
    write_table(pd.DataFrame({"source": ids[edges[:, 0]], "target": ids[edges[:, 1]]}), Path(directory, "edges.csv"))
    table = pd.DataFrame(datasets.generate_noisy_features(node_count, 32, 8).round(3)).add_prefix("x")
    table.insert(0, "id", ids)
    table["team"] = (
        pd.Series(np.arange(node_count) % 8).astype("str").where(np.random.default_rng(0).random(node_count) < 0.3)
    )
    write_table(table, Path(directory, "nodes.csv"))
    return 0


def time_files_to_predictions(directory, device):
    results = []

    def train_and_save():
        data = core.load(Path(directory, "edges.csv"), nodes=Path(directory, "nodes.csv"), label="team")
        results.append(core.train(data, model="gcn", device=device))
        results[0].save_predictions(Path(directory, "out.csv"))

    assert core.train  # imports torch before timing starts; including the import would understate the ratio
    return time_call(train_and_save), f"test accuracy {results[0].metrics['test']['accuracy']:.3f}"


def write_edge_file(path, edge_count):
    write_edges(Path(path), edge_count)
    return 0


def run_benchmark(device):
    directory = os.environ["GRAPHLEARN_HOME"]
    for edge_count in (1_000_000, 10_000_000):
        measure_in_subprocess(write_edge_file, path := f"{directory}/text-ids.csv", edge_count)
        title, measurement = f"Read {edge_count:,} edges, text ids", measure_in_subprocess(time_load, path)
        print_row(title, measurement, measure_in_subprocess(time_pandas_load, path), "read_csv, factorize, CSR", "1x")
    measurements = []
    for node_count in (100_000, 1_000_000):
        measure_in_subprocess(write_graph, directory, node_count)
        measurements.append(measure_in_subprocess(time_files_to_predictions, directory, device))
        print_row(f"Files to predictions, {node_count:,} nodes", measurements[-1])
    print(
        f"Ten times the graph takes {measurements[1].value / measurements[0].value:.1f} times as long (target: "
        "15, under 8 GB)"
    )
