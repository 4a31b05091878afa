"""From files to predictions on 5 million nodes and 50 million edges, by `train` with no settings. Writes 3 GB."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import core
from tests.benchmarks.harness import measure_in_subprocess, print_row, time_call
from tests.benchmarks.scale import write_graph


def time_files_to_predictions(directory, device):
    """Time the full pipeline. Accuracy comes from the written file, on nodes that are unlabelled in the input."""
    output_path, notes = Path(directory, "out.csv"), []

    def train_and_save():
        data = core.load(Path(directory, "edges.csv"), nodes=Path(directory, "nodes.csv"), label="team")
        result = core.train(data, device=device)
        result.save_predictions(output_path)
        notes.extend(result.notes[-2:])

    seconds = time_call(train_and_save)
    table = pd.read_csv(output_path, usecols=["id", "label", "predicted"]).query("label.isna()")
    accuracy = np.mean(table["id"].str[1:].astype(int) % 8 == table["predicted"])
    return seconds, f"right on {accuracy:.1%} of the unlabelled nodes. {notes}"


def run_benchmark(device):
    measure_in_subprocess(write_graph, directory := os.environ["GRAPHLEARN_HOME"], 5_000_000)
    print_row(
        "Files to predictions",
        measure_in_subprocess(time_files_to_predictions, directory, device),
        target="600 s, 12 GB",
    )
