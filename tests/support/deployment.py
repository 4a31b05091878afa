"""Small inputs for the tests of model files, moved runs and drift."""

import numpy as np
import pandas as pd


def write_graph_files(directory, node_count, seed=0):
    """Write a graph of two classes with two informative columns. Return the edge file and the node file."""
    directory.mkdir(exist_ok=True)
    rng, nodes = np.random.default_rng(seed), np.arange(node_count)
    pairs = [(f"v{node}", f"v{(node + offset) % node_count}") for node in nodes for offset in (2, 6)]
    table = pd.DataFrame(rng.normal(nodes[:, None] % 2, 0.6, (node_count, 2)).round(3), columns=["depth", "flow"])
    table = table.assign(id=[f"v{node}" for node in nodes], water=np.where(nodes % 2, "hard", "soft"))
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(directory / "pipes.csv", index=False)
    table.to_csv(directory / "wells.csv", index=False)
    return directory / "pipes.csv", directory / "wells.csv"


def make_parcels(seed):
    """Return 400 rows whose `tariff` depends on `mass` and not on `length`."""
    rng = np.random.default_rng(seed)
    mass, length = rng.uniform(1, 9, 400).round(2), rng.uniform(20, 60, 400).round(1)
    tariff = np.array(["light", "medium", "heavy"])[np.digitize(mass + rng.normal(0, 0.3, 400), [4, 7])]
    return pd.DataFrame({"id": 1000 * seed + np.arange(400), "mass": mass, "length": length, "tariff": tariff})
