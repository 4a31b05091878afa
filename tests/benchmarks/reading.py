"""Read times for files of unusual shapes, and accuracy from text features. Also the edge list for `scale`."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import core
from tests.benchmarks.datasets import get_data_path
from tests.benchmarks.harness import measure_in_subprocess, measure_median_time, print_row

EDGES_PER_BLOCK = 1_000_000


def write_edges(path, edge_count):
    """Write a seeded CSV of `edge_count` random edges on a tenth as many nodes, with ids like user_00c0ffee."""
    rng = np.random.default_rng(0)
    node_count = max(2, edge_count // 10)
    ids = pa.array([f"user_{number:08x}" for number in rng.choice(2**32, node_count, replace=False)])
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with Path(path).open("wb") as file:
        file.write(b"source,target\n")
        for start in range(0, edge_count, EDGES_PER_BLOCK):
            endpoints = rng.integers(node_count, size=(2, min(EDGES_PER_BLOCK, edge_count - start)))
            pyarrow.csv.write_csv(
                pa.table([pc.take(ids, endpoint) for endpoint in endpoints], ["source", "target"]), file, options
            )


def time_load(path):
    def load_file():
        with suppress(core.InputError):
            core.load(path)

    return measure_median_time(load_file)


def time_read_csv(path):
    return measure_median_time(lambda: pd.read_csv(path))


def run_benchmark(device):
    path, rng = str(Path(os.environ["GRAPHLEARN_HOME"], "awkward.txt")), np.random.default_rng(0)
    for kind, values in {"decimals": rng.normal(size=(300, 5000)), "counts": rng.poisson(1, (300, 5000))}.items():
        table = pd.DataFrame(values.round(4)).add_prefix("gene")
        pd.concat([table, pd.Series(["a", "b"] * 150, name="label")], axis=1).to_csv(path, index=False)
        print_row(
            f"300 rows of 5,000 {kind}",
            measure_in_subprocess(time_load, path),
            measure_in_subprocess(time_read_csv, path),
            "read_csv",
            "0.2x",
        )
    lines = {
        "a printed dictionary": str(dict.fromkeys(range(200_000), "x")),
        "numbers": ",".join(map(str, range(400_000))),
        "braces": "a b {}\na b" + " {" * 500_000,
        "40 MB": "x," * 20_000_000,
    }
    for kind, line in lines.items():
        Path(path).write_text(line)
        print_row(f"One long line: {kind}", measure_in_subprocess(time_load, path), target="1 s")
    result = core.train(get_data_path("cora-text"), model="gcn", split="20/10/70", seeds=5, device=device)
    print(f"cora-text, GCN, 20/10/70, 5 seeds: {result.metrics['test']['accuracy']:.1%} (target: 85%)")
